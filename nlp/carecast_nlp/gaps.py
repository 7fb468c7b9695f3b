"""Phrases with a gap between their head and tail: "mood .. low"."""

import re
from collections import defaultdict
from functools import cache
from itertools import groupby
from operator import itemgetter
from sys import intern

from ahocorasick_rs import AhoCorasick

from carecast_nlp import rules
from carecast_nlp.patterns import Expander
from carecast_nlp.targets import Found, Sense

GAP = re.compile(r" (\.\.\.?|~~?) ")
_GAP_WORDS = {"..": 3, "...": 9, "~": 3, "~~": 9}

# The tails of one pattern that share a first word, longest first; its longest gap; its meaning.
_Tails = tuple[tuple[str, ...], int, Sense]


class Gaps:
    def __init__(self, expand: Expander) -> None:
        self._expand = expand
        self._barriers = frozenset([*".\n;", *expand(rules.load("words")["never_in_gap"])])
        self._patterns: list[dict[str, _Tails]] = []
        self._patterns_by_head: dict[str, list[int]] = defaultdict(list)

    def add(self, pattern: str, sense: Sense) -> None:
        before, gap, after = GAP.split(pattern)
        orders = [(before, after), (after, before)] if "~" in gap else [(before, after)]
        for heads, tails in orders:
            for head in self._expand(heads):
                self._patterns_by_head[head].append(len(self._patterns))
            ordered = sorted(self._expand(tails), key=lambda tail: (tail[0], -len(tail)))
            self._patterns.append(
                {
                    intern(first_word): (tuple(map(intern, alike)), _GAP_WORDS[gap], sense)
                    for first_word, alike in groupby(ordered, itemgetter(0))
                }
            )

    def compile(self) -> None:
        self._finder = AhoCorasick(self._patterns_by_head, store_patterns=False)
        shared = cache(self._sequel)  # most heads are variants of another, with the same tails
        self._sequels = [shared(*numbers) for numbers in self._patterns_by_head.values()]

    def _sequel(self, *numbers: int) -> tuple[int, frozenset[str], dict[str, tuple[_Tails, ...]]]:
        """How many words after a head may start a tail; such words; and the tails of each."""
        by_first_word: dict[str, tuple[_Tails, ...]] = {}
        reach = 0
        for number in numbers:
            for first_word, tails in self._patterns[number].items():
                by_first_word[first_word] = (*by_first_word.get(first_word, ()), tails)
                reach = max(reach, tails[1] + 1)
        return reach, frozenset(by_first_word), by_first_word

    def find(self, stems: str, taken: dict[int, Sense], ends: dict[int, int]) -> list[Found]:
        """`taken` has the meaning of each stem in a term, and `ends` a term's end by its start."""
        found = []
        sequels, barriers = self._sequels, self._barriers
        for index, start, end in self._finder.find_matches_as_indexes(stems, overlapping=True):
            reach, first_words, by_first_word = sequels[index]
            window = stems[end : end + reach].partition(".")[0]
            if first_words.isdisjoint(window):
                continue
            for place, stem in enumerate(window, end):
                for tails, words, sense in by_first_word.get(stem, ()):
                    if place - end > words or not stems.startswith(tails, place):
                        continue
                    for tail in tails:
                        after = place + len(tail)
                        if (
                            stems[place:after] == tail
                            # In "mood swings and low energy", "low" is not said of the mood.
                            and ends.get(place, after) <= after
                            and _is_news(sense, taken.get(start))
                            and _is_news(sense, taken.get(after - 1))
                        ):
                            taken[start] = taken[after - 1] = sense
                            found.append((start, after, sense))
                if stem in barriers:
                    break
        return found


def _is_news(sense: Sense, known: Sense | None) -> bool:
    return known is None or (bool(known.concepts) and sense.concepts[0] not in known.concepts)
