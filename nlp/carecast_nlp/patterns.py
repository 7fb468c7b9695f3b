"""The small language in which the data files write phrases.

Semicolons and line ends part one pattern from the next. In a pattern, `(a|b c)` is a choice,
`[a|b]` an optional choice and `<name>` a choice that words.toml defines under `macros`.
"""

import re
from collections.abc import Callable, Iterator

from carecast_nlp import rules

_PIECE = re.compile(r"[()\[\]|]|[^\s()\[\]|]+")


def split(patterns: str) -> list[str]:
    return [pattern.strip() for pattern in re.split(r"[;\n]", patterns) if pattern.strip()]


def any_of(phrases: list[str]) -> str:
    """A regular expression for the longest of these coded phrases."""
    endings: dict[str, list[str]] = {}
    for phrase in sorted(phrases, key=len, reverse=True):
        endings.setdefault(re.escape(phrase[0]), []).append(re.escape(phrase[1:]))
    choices = "|".join(f"{first}(?:{'|'.join(rest)})" for first, rest in endings.items())
    # Most words start no phrase, and the look-ahead turns them away at once.
    return f"(?=[{''.join(endings)}])(?:{choices})"


class Expander:
    """Spells patterns out as every phrase they stand for, with each word put through `encode`."""

    def __init__(self, encode: Callable[[str], str]) -> None:
        self._encode = encode
        self._macros: dict[str, list[str]] = {}

    def define(self, macro: str, patterns: str) -> None:
        self._macros[macro] = self(patterns)

    def __call__(self, patterns: str) -> list[str]:
        phrases = self._choice(iter(_PIECE.findall("|".join(split(patterns)))), closer=None)
        return [phrase for phrase in phrases if phrase]

    def _choice(self, pieces: Iterator[str], closer: str | None) -> list[str]:
        finished: list[str] = []
        growing = [""]
        for piece in pieces:
            if piece == closer:
                break
            if piece == "|":
                finished += growing
                growing = [""]
            else:
                endings = self._options(piece, pieces)
                growing = [start + ending for start in growing for ending in endings]
        else:
            if closer:
                raise ValueError(f"a pattern lacks its closing {closer}")
        return list(dict.fromkeys(finished + growing))

    def _options(self, piece: str, rest: Iterator[str]) -> list[str]:
        if piece == "(":
            return self._choice(rest, ")")
        if piece == "[":
            return ["", *self._choice(rest, "]")]
        if piece in ")]":
            raise ValueError(f"a pattern has a stray {piece}")
        if piece.startswith("<"):
            macro = piece[1:-1]
            if macro not in self._macros:
                self.define(macro, rules.load("words")["macros"][macro])
            return self._macros[macro]
        return [self._encode(piece)]
