"""Reduces a sentence to the outline that ConText reads: its cues, lists and clauses."""

from collections.abc import Iterator
from functools import cache

from carecast_nlp import rules
from carecast_nlp.clauses import AND, AND_CLAUSE, CLAUSE, COMMA, OR, Clauses, Cue, Event
from carecast_nlp.context import NO_CHANGE, NOTHING, Context, Item
from carecast_nlp.layout import Note
from carecast_nlp.pronouns import SEX_OF_RELATIVE
from carecast_nlp.targets import Match, Target, phrase_finder
from carecast_nlp.vocabulary import Vocabulary

_STOP, _OPEN, _CLOSE, _GIVEN, _OWNED = "stop", "open", "close", "given", "owned"
_NO, _REPORT = "no", "report"
# ConText's time grows with the square of a sentence's cues, so a long one is read in windows.
_WINDOW_BEFORE, _WINDOW, _WINDOW_AFTER = 130, 70, 20
_NEARBY = 14
_JOINTS = frozenset({COMMA, AND})
_DEFINITE = (" the ", " his ", " her ", " their ", " these ", " this ", " my ")

# First token, token after the last, targets, and the categories of cue that bear on each.
Sentence = tuple[int, int, list[Target], list[frozenset[str]]]


class SentenceReader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._context = context = Context(vocabulary)
        self._clauses = Clauses(vocabulary, context.end_lists)
        self._finder = phrase_finder(context.phrases)
        self._names = list(context.phrases.values())
        # A term may cut a cue down to its first word, as "want to die" does to "not want".
        either = cache(lambda one, other: context.types[one] | context.types[other])
        self._types = [
            either(names, context.phrases.get(phrase[0], names))
            for phrase, names in context.phrases.items()
        ]
        self._active = context.active
        self._qualifiers = {cue for cue in self._names if "when" in cue.split()}
        self._relative = vocabulary.code("mother")
        self._instances = vocabulary.codes(rules.load("words")["instances"])

    def read(self, notes: list[Note], targets: list[list[Target]]) -> list[list[Sentence]]:
        """For each note, the sentences that have a target."""
        found: list[list[Sentence]] = [[] for _ in notes]
        find = self._finder.find_matches_as_indexes
        waiting = [
            (sentences, note, codes, start, end, group, find(codes[start:end]))
            for sentences, note, its_targets in zip(found, notes, targets, strict=True)
            for codes in [note.codes.replace("\n", ".")]
            for start, end, group in _split(codes, its_targets)
        ]
        for sentences, note, codes, start, end, group, matches in waiting:
            if self._may_modify(matches, group):
                events = self._events(codes, start, end, group, matches)
                categories = self._context.categories(*self._outline(note, codes, end, events))
            else:
                categories = [NOTHING] * len(group)
            sentences.append((start, end, group, categories))
        return found

    def _may_modify(self, cues: list[Match], targets: list[Target]) -> bool:
        for index, _, _ in cues:
            if types := self._types[index]:
                for target in targets:
                    if target[4].type in types:
                        return True
        return False

    def _events(
        self, codes: str, start: int, end: int, targets: list[Target], matches: list[Match]
    ) -> list[Event]:
        """The cues and targets of the sentence `codes[start:end]`, in order."""
        names, inside_terms = self._names, self._context.inside_terms
        events: list[Event] = []
        number = covered = 0  # the next target, and the end of those before it
        upcoming = targets[0][0]
        for index, first, after in matches:
            first += start
            after += start
            while upcoming < first:
                events.append(targets[number])
                covered = max(covered, targets[number][1])
                number += 1
                upcoming = targets[number][0] if number < len(targets) else end
            if (first >= covered and after <= upcoming) or names[index] in inside_terms:
                events.append((first, after, names[index]))
            elif covered <= first < upcoming:
                events += self._cues(codes, first, upcoming)
            else:
                # It starts within a term, like the "no" of "no motivation", but may run past it.
                if upcoming == first:
                    events.append(targets[number])
                    covered = max(covered, targets[number][1])
                    number += 1
                    upcoming = targets[number][0] if number < len(targets) else end
                if covered < after <= upcoming:
                    events += self._cues(codes, covered, after)
        events += targets[number:]
        return events

    def _cues(self, codes: str, start: int, end: int) -> list[Cue]:
        matches = self._finder.find_matches_as_indexes(codes[start:end])
        return [
            (start + first, start + after, self._names[index]) for index, first, after in matches
        ]

    def _outline(
        self, note: Note, codes: str, end: int, events: list[Event]
    ) -> tuple[list[Item], list[int], list[int]]:
        """Items, their distances in words, and each target's item: those in a list share one."""
        items: list[Item] = []
        places: list[int] = []
        positions: list[int] = []
        ranks, active, clauses = note.ranks, self._active, self._clauses
        reached = events[0][0]
        place = 0
        last_target: Target | None = None
        cue_in_brackets = False
        for number, event in enumerate(events):
            first, after = event[0], event[1]
            if first > reached:
                place += ranks[first] - ranks[reached]
            item: Item | None
            if len(event) == 3:
                item = event[2]
                if item in active:
                    cue_in_brackets = True
                    if codes[after - 1] in ",;":  # the cue has taken in the mark that ends it
                        items.append(item)
                        places.append(place)
                        item = CLAUSE
                elif item in _JOINTS:
                    item = clauses.role(note, codes, end, events, number)
                elif item in self._qualifiers and _stays_in_list(events, number):
                    item = None
                elif item == NO_CHANGE and _stays_in_list(events, number):
                    item = _NO
                elif item == _OPEN:
                    cue_in_brackets = False
                elif item == _CLOSE and cue_in_brackets:
                    item = _STOP
            elif (
                last_target
                and first - last_target[1] < 3
                and items[-1] not in (CLAUSE, AND_CLAUSE)
                and clauses.continues_list(codes, end, last_target, event)
            ):
                del items[positions[-1] + 1 :], places[positions[-1] + 1 :]
                positions.append(positions[-1])
                item, place, last_target = None, places[-1] + 1, event
            else:
                if items and note.plain.endswith(_DEFINITE, 0, event[2]):
                    is_object = first <= reached and items[-1] in self._context.take_objects
                    marks = self._definite(note, event, is_object)
                    items += marks
                    places += [place] * len(marks)
                positions.append(len(items))
                item, last_target = event[4].type, event
            if item:
                items.append(item)
                places.append(place)
                place += item != OR  # "not smoking or using cannabis" is no further for the "or"
            if after > reached:
                reached = after
        return items, places, positions

    def _definite(self, note: Note, target: Target, is_object: bool) -> list[Item]:
        """Marks for "the" or "his": "not troubled by the voices" takes the voices as given."""
        marks: list[Item] = []
        # "Denies that the voices are loud" grants the voices; a longer term is the claim itself.
        is_object = is_object and (note.word(target[0] - 1) != "that" or target[1] - target[0] > 2)
        if not is_object and note.codes[target[0] - 2] not in self._instances:
            marks.append(_GIVEN)
        if not note.plain.endswith(" the ", 0, target[2]):
            marks.append(_OWNED)
            # "His wife cannot cope with his drinking": whose it is outweighs who the subject is.
            relative = note.codes.rfind(self._relative, max(0, target[0] - _NEARBY), target[0])
            if relative >= 0:
                owner = "he" if note.plain.endswith(" his ", 0, target[2]) else "she"
                if SEX_OF_RELATIVE.get(note.word(relative)) != owner:
                    marks.append(_REPORT)
        return marks


def _split(codes: str, targets: list[Target]) -> Iterator[tuple[int, int, list[Target]]]:
    """Each sentence that has targets, with the full stop on either side of it."""
    number, count = 0, len(targets)
    while number < count:
        first, after = targets[number][:2]
        floor = first - _WINDOW_BEFORE if first > _WINDOW_BEFORE else 0
        start = codes.rfind(".", floor, first)
        stop = codes.find(".", after, after + _WINDOW)
        limit = after + _WINDOW if stop < 0 else stop
        following = number + 1
        while following < count and targets[following][0] < limit:
            if targets[following][1] > after:
                after = targets[following][1]
            following += 1
        if stop < after:
            stop = codes.find(".", after, after + _WINDOW_AFTER)
        end = min(after + _WINDOW_AFTER, len(codes)) if stop < 0 else stop + 1
        yield (floor if start < 0 else start), end, targets[number:following]
        number = following


def _stays_in_list(events: list[Event], number: int) -> bool:
    """Whether a comma or "or" comes before any target, and "or" before any other cue."""
    following = [
        event[2] if len(event) == 3 else None
        for event in events[number + 1 : number + 12]
        if event[2] != "subject"
    ]
    cues = [name for name in following if name not in (None, COMMA)]
    return bool(cues) and following[0] is not None and cues[0] == OR
