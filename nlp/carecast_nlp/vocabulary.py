"""One character for each word that a rule knows.

A note becomes a short string of such codes. Aho-Corasick and regular expressions then match
whole words on it, and a position in the string is the number of a token.
"""

import re
from collections.abc import Iterable

from carecast_nlp import patterns, rules

UNKNOWN = "x"
SKIPPED = " "
_PUNCTUATION = {mark: mark for mark in ".,:;-/()\n"} | {"_open": "(", "_close": ")", "_semi": ";"}
_REMEMBERED_WORDS = 50_000
_SHORTEST_CORRECTED = 7
_NUMBER = re.compile(r"\d{1,6}(?:\.\d+)?")
_LOW_SCORE = re.compile(r"[0-4]/10")
_ENDING = re.compile(
    r"(?<=...)(?:ie[sd]|(?<=[sxh])es|(?<![sui])s|(?<!e)ed|ing)$|(?<=^us)(?:ed|ing)$"
)
_LOST_E = re.compile(r"[^aeiou]*[aeiou][^aeiouwxy]")
_DURATION = re.compile(r"\d+/(?:7|12|52|24)")


def nth_code(number: int) -> str:
    """Codes lie above ASCII, so that none is special in a regular expression."""
    point = 0x100 + number
    return chr(point if point < 0xD800 else point + 0x800)  # step over the surrogates


class Vocabulary(dict[str, str]):
    """Maps a token to its code, which is SKIPPED for a word that every rule skips.

    `stems` maps a code on to the one that terms use: inflections are merged, and auxiliary verbs
    are empty too.
    """

    def __init__(self) -> None:
        super().__init__(_PUNCTUATION)
        self.stems = {code: code for code in [*_PUNCTUATION.values(), UNKNOWN, ""]}
        self._near_misses: dict[str, str] = {}
        self._openings: set[str] = set()
        self._guessed: list[str] = []
        self._roots: dict[str, str] = {}
        words = rules.load("words")
        self._exact = _words_that_are_terms() - set(words["inflected_terms"].split())
        self._exact.update(words["uninflected"].split(), words["auxiliary"].split())
        self.stems["\n"] = "."
        self.update(dict.fromkeys(["", *words["skipped"].split()], SKIPPED))
        for first, *others in map(str.split, patterns.split(words["same"])):
            self.update(dict.fromkeys(others, self.code(first) or SKIPPED))
        for first, *others in map(str.split, patterns.split(words["families"])):
            self.stems.update(dict.fromkeys(map(self.code, others), self.stem(first)))
        self.stems.update(dict.fromkeys(map(self.code, words["auxiliary"].split()), ""))

    def code(self, word: str) -> str:
        """The code of a word in a rule, or nothing if it is skipped. A new word is given one."""
        word = word.lower()
        if word not in self:
            self[word] = code = nth_code(len(self.stems))
            self.stems[code] = code
            if word.isalpha() and word not in self._exact:
                # A root has a code of its own, for forms that no rule spells out.
                root = self._roots.setdefault(_root(word), nth_code(len(self.stems)))
                self.stems[code] = self.stems.setdefault(root, root)
        return self[word].replace(SKIPPED, "")

    def stem(self, word: str) -> str:
        return self.stems[self.code(word)]

    def codes(self, words: str) -> frozenset[str]:
        return frozenset(map(self.code, words.split()))

    def correct_towards(self, words: Iterable[str]) -> None:
        """Read a slip of one letter as one of these words, unless it is as near to another."""
        for word in words:
            if len(word) >= _SHORTEST_CORRECTED:
                code = self.code(word)
                for form in _less_one_letter(word):
                    self._openings.add(form[:3])
                    if self._near_misses.setdefault(form, code) != code:
                        self._near_misses[form] = UNKNOWN

    def __missing__(self, token: str) -> str:
        code = self._guess(token)
        if len(self._guessed) >= _REMEMBERED_WORDS:
            forgotten, self._guessed = self._guessed, []
            for word in forgotten:
                self.pop(word, None)
        if len(token) < 30:
            self[token] = code
            self._guessed.append(token)
        return code

    def _guess(self, token: str) -> str:
        if token.isalpha():
            if token.endswith(("s", "ed", "ing", "e")) or token in self._roots:
                root = self._roots.get(_root(token))
                if root and token not in self._exact:
                    return root
            if _SHORTEST_CORRECTED <= len(token) < 20 and (
                token[:3] in self._openings or token[:2] + token[3] in self._openings
            ):
                for form in _less_one_letter(token):
                    if form in self._near_misses:
                        return self._near_misses[form]
            return UNKNOWN
        if token[0].isdigit():
            return self[_number_class(token)]
        if token.endswith("'s"):
            return self[token[:-2]]
        if token[0] == "f" and token[1:3].isdigit():  # F20.0 counts as F20
            return self.get(token[:3], UNKNOWN)
        joined = re.sub("['. ]", "", token)
        return self[joined] if joined and joined != token else UNKNOWN


def _number_class(token: str) -> str:
    if not _NUMBER.fullmatch(token):
        if _LOW_SCORE.fullmatch(token):
            return "_low_score"
        return "_duration" if _DURATION.fullmatch(token) else "_figure"
    value = float(token)
    if value == 0:
        return "_zero"
    # 2000 is more often a dose than a year, and 2030 a time of day.
    if 1940 <= value < 2030 and value != 2000:
        return "_year"
    return "_couple" if value < 3 else "_few" if value < 6 else "_some" if value < 21 else "_many"


def _less_one_letter(word: str) -> list[str]:
    return [word] + [word[:place] + word[place + 1 :] for place in range(2, len(word))]


def _root(word: str) -> str:
    """What "scrub", "scrubs" and "scrubbing" have in common. It need not be a word."""
    if len(word) > 3 and (ending := _ENDING.search(word, len(word) - 3)):
        word = word[: ending.start()] + ("y" if ending[0] in ("ies", "ied") else "")
        if ending[0] in ("ed", "ing") and word[-1] == word[-2] and word[-1] not in "lsfz":
            word = word[:-1]
        # The "e" tells "stare" from "star"; after -ed and -ing it has to be guessed.
        elif ending[0] in ("ed", "ing") and _LOST_E.fullmatch(word):
            word += "e"
    return word if _LOST_E.fullmatch(word[:-1]) else word.removesuffix("e")


def _words_that_are_terms() -> set[str]:
    """These keep their exact form: "voices" is a symptom, and "voiced" is not."""
    found = set()
    for entry in rules.concept_rules().values():
        for pattern in patterns.split(f"{entry.get('terms', '')};{entry.get('normal', '')}"):
            required = re.sub(r"\[.*?\]|\(,\|.*", "", pattern).strip()
            if required.count("(") + required.count(" ") == 0 or re.fullmatch(
                r"\([^()]*\)", required
            ):
                found.update(required.strip("()").split("|"))
    return found
