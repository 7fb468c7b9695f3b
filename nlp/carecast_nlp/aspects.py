"""Aspects of the mental state and their values: "poor sleep and appetite", "Insight: nil"."""

import re
from collections.abc import Container
from typing import Generic, TypeVar

from ahocorasick_rs import AhoCorasick, MatchKind

from carecast_nlp import rules
from carecast_nlp.patterns import Expander, any_of

Meaning = TypeVar("Meaning")
_LONGEST_VALUE = 4
_FURTHEST_VALUE = 5
_LONGEST_LIST = 14


class Aspects(Generic[Meaning]):
    """Pairs each aspect with the value that belongs to it, which may be shared along a list."""

    def __init__(self, expand: Expander) -> None:
        self._expand = expand
        # For each name of an aspect, its values: whether each is abnormal, and the two meanings.
        self._values: dict[str, tuple[dict[str, bool], Meaning, Meaning]] = {}

    def add(self, aspect: dict[str, str], abnormal: Meaning, normal: Meaning) -> None:
        values = dict.fromkeys(self._expand(aspect["good"]), False)
        values |= dict.fromkeys(self._expand(aspect["bad"]), True)
        self._values |= dict.fromkeys(self._expand(aspect["names"]), (values, abnormal, normal))

    def compile(self) -> None:
        words = rules.load("words")
        self._names = list(self._values)
        self._finder = AhoCorasick(self._names, matchkind=MatchKind.LeftmostLongest)
        self._negators = frozenset(self._expand("<not>"))
        self._only_after = frozenset(self._expand(words["values_only_after"]))
        self._only_before = frozenset(self._expand(words["values_only_before"]))
        self._barriers = frozenset(self._expand(words["never_between_aspect_and_value"]))
        self._barriers |= {name[0] for name in self._names}
        self._value_starts = {
            value[0] for values, _, _ in self._values.values() for value in values
        }
        name = any_of(self._names + self._expand(words["listed_with_aspects"]))
        joint = "[" + "".join(self._expand("and; or; ,; /")) + "]{1,2}"
        self._list_after = re.compile(f"(?:{joint}(?:{name})){{1,6}}")
        self._list_before = re.compile(f"(?:(?:{name}){joint})+$")
        self._joints = frozenset(joint[1:-6])

    def find(self, stems: str, taken: Container[int]) -> list[tuple[int, int, Meaning]]:
        found = []
        used = 0  # values up to here belong to the aspect before them
        for index, start, end in self._finder.find_matches_as_indexes(stems):
            if start in taken:
                continue
            values, abnormal, normal = self._values[self._names[index]]
            value = None
            is_heading = stems[end] == ":"
            # After a colon the value comes first, unless the heading has its own: "Poor sleep: no".
            if not is_heading or stems[start - 2] in ".,;-":
                value = self._before(stems, start, values, used)
            value = value or self._after(stems, end, values)
            if not value and is_heading:
                value = self._before(stems, start, values, used)
            if not value and stems[start - 1] in self._joints:
                items = self._list_before.search(stems, max(0, start - _LONGEST_LIST), start)
                value = items and self._before(stems, items.start(), values, used)
            if not value and (items := self._list_after.match(stems, end)):
                value = self._after(stems, items.end(), values)
            if value:
                first, after, is_bad = value
                if after > end:
                    used = after
                found.append((min(start, first), max(end, after), abnormal if is_bad else normal))
        return found

    def _before(
        self, stems: str, end: int, values: dict[str, bool], used: int
    ) -> tuple[int, int, bool] | None:
        for start in range(max(used, end - _LONGEST_VALUE), end):
            value = stems[start:end]
            if value in values and value not in self._only_after:
                if not values[value] and stems[start - 1] in self._negators:
                    return start - 1, end, True
                return start, end, values[value]
        return None

    def _after(
        self, stems: str, start: int, values: dict[str, bool]
    ) -> tuple[int, int, bool] | None:
        denied = False
        for place in range(start, min(start + _FURTHEST_VALUE, len(stems))):
            if stems[place] in self._value_starts:
                for end in range(min(place + _LONGEST_VALUE, len(stems) - 1), place, -1):
                    value = stems[place:end]
                    if value in values and (value not in self._only_before or stems[end] in ".,;"):
                        return place, end, values[value] != denied
            if stems[place] in self._negators:
                denied = True
            elif stems[place] in self._barriers:
                break
        return None
