"""Reduces a sentence to the outline that ConText reads: its cues, lists and clauses."""

from bisect import bisect_left

from carecast_nlp import rules
from carecast_nlp.context import Context
from carecast_nlp.layout import Note
from carecast_nlp.targets import Target, phrase_finder
from carecast_nlp.vocabulary import Vocabulary

NOTHING: frozenset[str] = frozenset()
_COMMA, _AND, _OR, _CLAUSE, _STOP = ("comma",), ("and",), ("or",), ("clause",), ("stop",)
_AND_CLAUSE, _GIVEN, _OWNED = ("and_clause",), ("given",), ("owned",)
_DEFINITE = (" the ", " his ", " her ", " their ", " these ", " my ")
_OPEN, _CLOSE = ("open",), ("close",)
_ADJECTIVE_ENDINGS = (
    "ed",
    "ful",
    "ous",
    "ive",
    "less",
    "able",
    "oid",
    "ic",
    "ile",
    "dal",
    "wn",
    "ly",
)

# First token, token after the last, and the names of its rules.
Cue = tuple[int, int, tuple[str, ...]]


class SentenceReader:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._context = context = Context(vocabulary)
        self._finder = phrase_finder(context.phrases)
        self._names = list(context.phrases.values())
        self._active = {names for names in self._names if not context.active.isdisjoint(names)}
        words = rules.load("words")
        self._clause_openers = vocabulary.codes(words["clause_openers"])
        self._statement_openers = vocabulary.codes(words["statement_openers"])
        self._statement_marks = vocabulary.codes(words["statement_marks"])
        self._joints = "".join(vocabulary.codes("and or nor / ,"))
        self._or = vocabulary.codes("or nor")
        self._and = vocabulary.code("and")

    def categories(
        self, note: Note, codes: str, start: int, end: int, targets: list[Target]
    ) -> list[frozenset[str]]:
        """The categories of cue that bear on each target of the sentence `codes[start:end]`."""
        cues: list[Cue] = []
        active = False
        upcoming = iter(targets)
        target: Target | None = next(upcoming)
        for index, first, after in self._finder.find_matches_as_indexes(codes[start:end]):
            first += start
            after += start
            while target and target[1] <= first:
                target = next(upcoming, None)
            names = self._names[index]
            if target and target[0] < after and self._context.inside_terms.isdisjoint(names):
                continue  # the "no" of "no motivation" is part of the term
            active = active or names in self._active
            cues.append((first, after, names))
        if not active:
            return [NOTHING] * len(targets)
        outline, lists = self._outline(note, codes, end, cues, targets)
        found = self._context.categories(outline)
        return [found[number] for number in lists]

    def _outline(
        self, note: Note, codes: str, end: int, cues: list[Cue], targets: list[Target]
    ) -> tuple[tuple[int | str | tuple[str, ...], ...], list[int]]:
        """The outline, and each target's number in it: the items of a list share one."""
        outline: list[int | str | tuple[str, ...]] = []
        lists: list[int] = []
        places = note.stem_tokens
        events: list[Cue | Target] = sorted([*cues, *targets], key=_first)
        reached = events[0][0]
        last_target: Target | None = None
        since_target = number = -1
        cue_in_brackets = False
        for position, event in enumerate(events):
            first, after = event[0], event[1]
            if len(event) == 5:
                if last_target and self._continues_list(codes, end, last_target, event, outline):
                    del outline[since_target:]
                    lists.append(number)
                    last_target, reached = event, max(after, reached)
                    continue
                item: str | tuple[str, ...] = event[4].type
                # "Not troubled by the voices" takes it as given that there are voices.
                if outline and note.plain.endswith(_DEFINITE, 0, event[2]):
                    if first > reached or outline[-1] not in self._active:
                        outline.append(_GIVEN)
                    if not note.plain.endswith(" the ", 0, event[2]):
                        outline.append(_OWNED)
            else:
                item = event[2]
                if item in (_COMMA, _AND):
                    if self._opens_clause(note, codes, end, events, position):
                        item = _CLAUSE if item == _COMMA else _AND_CLAUSE
                elif item == _OPEN:
                    cue_in_brackets = False
                elif item == _CLOSE:
                    item = _STOP if cue_in_brackets else item
                elif item in self._active:
                    cue_in_brackets = True
            if first > reached:
                outline.append(bisect_left(places, first) - bisect_left(places, reached))
            outline.append(item)
            reached = max(after, reached)
            if len(event) == 5:
                number += 1
                lists.append(number)
                last_target, since_target = event, len(outline)
            elif codes[after - 1] == "," and after - first > 1:
                outline.append(_CLAUSE)  # the cue has taken in the comma that ends it
        return tuple(outline), lists

    def _continues_list(
        self,
        codes: str,
        end: int,
        previous: Target,
        target: Target,
        outline: list[int | str | tuple[str, ...]],
    ) -> bool:
        if previous[4].type != target[4].type or outline[-1] == _CLAUSE:
            return False
        between = codes[previous[1] : target[0]]
        if between == ",":
            # Only a list that goes on to "and" or "or": not "on lithium, sertraline stopped".
            rest = codes[target[1] : end].lstrip(",")[:12]
            return self._and in rest or not self._or.isdisjoint(rest)
        if not between:
            return target[4].type == "DRUG" or target[0] < previous[1]
        return not between.strip(self._joints) or (
            between == "(" and previous[4].concepts[0] == target[4].concepts[0]
        )

    def _opens_clause(
        self, note: Note, codes: str, end: int, events: list[Cue | Target], position: int
    ) -> bool:
        """Whether this comma or "and" starts a statement, as against the next item of a list."""
        after = events[position][1]
        if after >= end or codes[after] in self._clause_openers:
            return True
        item_end, target = end - 1, None
        closed_by_or = False
        for event in events[position + 1 : position + 24]:
            if len(event) == 5:
                if event[0] < item_end:
                    target = target or event
            elif event[2] == _OR:
                closed_by_or = True
                break
            else:
                item_end = min(item_end, event[0] if event[2] in (_COMMA, _AND) else item_end)
                if event[2] not in (_COMMA, _OPEN, _CLOSE):
                    break
        if closed_by_or and codes[after - 1] == ",":
            return False
        if target is None:
            return False
        first, last, _, _, sense = target
        if sense.type in ("FINDING", "CONDITION"):
            return codes[after - 1] == "," and codes[last] in self._statement_marks
        if codes[after - 1] != ",":
            return codes[first] in self._statement_openers and sense.type != "DRUG"
        if sense.type == "DRUG":
            return False
        return (
            first > after + 1
            or codes[first] in self._statement_openers
            or codes[last] in self._statement_marks
            or codes[last - 1] in self._statement_openers
            or note.tokens[last - 1].endswith(_ADJECTIVE_ENDINGS)
        )


def _first(event: Cue | Target) -> int:
    return event[0]
