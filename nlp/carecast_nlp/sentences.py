"""Reduces a sentence to the outline that ConText reads: its cues, lists and clauses."""

from carecast_nlp import rules
from carecast_nlp.clauses import AND, AND_CLAUSE, CLAUSE, COMMA, Clauses, Cue, Event
from carecast_nlp.context import Context, Outline
from carecast_nlp.layout import Note
from carecast_nlp.targets import Target, phrase_finder
from carecast_nlp.vocabulary import Vocabulary

NOTHING: frozenset[str] = frozenset()
_STOP, _OPEN, _CLOSE, _GIVEN, _OWNED = ("stop",), ("open",), ("close",), ("given",), ("owned",)
_DEFINITE = (" the ", " his ", " her ", " their ", " these ", " my ")


class SentenceReader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._context = context = Context(vocabulary)
        self._clauses = Clauses(vocabulary)
        self._finder = phrase_finder(context.phrases)
        self._names = list(context.phrases.values())
        self._active = {names for names in self._names if not context.active.isdisjoint(names)}
        self._instances = vocabulary.codes(rules.load("words")["instances"])

    def categories(
        self, note: Note, codes: str, start: int, end: int, targets: list[Target]
    ) -> list[frozenset[str]]:
        """The categories of cue that bear on each target of the sentence `codes[start:end]`."""
        names, active = self._names, self._active
        matches = self._finder.find_matches_as_indexes(codes[start:end])
        for match in matches:
            if names[match[0]] in active:
                break
        else:
            return [NOTHING] * len(targets)

        events: list[Event] = []
        number = covered = 0  # the next target, and the end of those before it
        for index, first, after in matches:
            first += start
            after += start
            while number < len(targets) and targets[number][0] < first:
                events.append(targets[number])
                covered = max(covered, targets[number][1])
                number += 1
            upcoming = targets[number][0] if number < len(targets) else end
            if (first >= covered and after <= upcoming) or names[
                index
            ] in self._context.inside_terms:
                events.append((first, after, names[index]))
            elif covered <= first < upcoming:
                events += self._cues(codes, first, upcoming)
            # Otherwise it is part of a term, like the "no" of "no motivation".
        events += targets[number:]
        outline, lists = self._outline(note, codes, end, events)
        found = self._context.categories(outline)
        return [found[number] for number in lists]

    def _cues(self, codes: str, start: int, end: int) -> list[Cue]:
        matches = self._finder.find_matches_as_indexes(codes[start:end])
        return [
            (start + first, start + after, self._names[index]) for index, first, after in matches
        ]

    def _outline(
        self, note: Note, codes: str, end: int, events: list[Event]
    ) -> tuple[Outline, list[int]]:
        """The outline, and each target's number in it: the items of a list share one."""
        outline: list[int | str | tuple[str, ...]] = []
        lists: list[int] = []
        ranks, active, clauses = note.ranks, self._active, self._clauses
        reached = events[0][0]
        last_target: Target | None = None
        since_target = number = -1
        cue_in_brackets = False
        item: str | tuple[str, ...] | None
        for position, event in enumerate(events):
            first = event[0]
            if len(event) == 5:
                if (
                    last_target
                    and outline[-1] != CLAUSE
                    and outline[-1] != AND_CLAUSE
                    and clauses.continues_list(codes, end, last_target, event)
                ):
                    del outline[since_target:]
                else:
                    # "Not troubled by the voices" takes it as given that there are voices.
                    if outline and note.plain.endswith(_DEFINITE, 0, event[2]):
                        is_object = first <= reached and outline[-1] in active
                        if not is_object and codes[first - 2] not in self._instances:
                            outline.append(_GIVEN)
                        if not note.plain.endswith(" the ", 0, event[2]):
                            outline.append(_OWNED)
                    if first > reached:
                        outline.append(ranks[first] - ranks[reached])
                    outline.append(event[4].type)
                    number += 1
                    since_target = len(outline)
                lists.append(number)
                last_target = event
            else:
                item = event[2]
                if item in active:
                    cue_in_brackets = True
                elif item in (COMMA, AND):
                    item = clauses.role(note, codes, end, events, position)
                elif item == _OPEN:
                    cue_in_brackets = False
                elif item == _CLOSE and cue_in_brackets:
                    item = _STOP
                if first > reached:
                    outline.append(ranks[first] - ranks[reached])
                if item:
                    outline.append(item)
                if event[1] - first > 1 and codes[event[1] - 1] in ",;":
                    outline.append(CLAUSE)  # the cue has taken in the mark that ends it
            if event[1] > reached:
                reached = event[1]
        return tuple(outline), lists
