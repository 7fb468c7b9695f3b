"""A note's text cut into plain and marked pieces, for a template to escape and show."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_REACH = 160
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[^\sa-z])|\s*\n\s*")


class Excerpt(NamedTuple):
    before: str
    marked: str
    after: str


@dataclass
class Piece:
    start: int
    text: str
    mentions: list[Mapping[str, Any]] = field(default_factory=list)


def sentence_around(text: str, start: int, end: int) -> Excerpt:
    """The sentence that holds `text[start:end]`. One that runs on is cut between words."""
    *earlier, before = _SENTENCE_END.split(text[max(start - _REACH, 0) : start] + "X")
    after, *later = _SENTENCE_END.split(text[end : end + _REACH])
    before = before[:-1]
    if not earlier and start > _REACH:
        before = "…" + before.partition(" ")[2]
    if not later and end + _REACH < len(text):
        after = after.rpartition(" ")[0] + "…"
    return Excerpt(before, text[start:end], after)


def pieces(text: str, mentions: Iterable[Mapping[str, Any]]) -> list[Piece]:
    """The whole text, in order. Mentions that overlap share a piece."""
    found: list[Piece] = []
    reached = 0
    for mention in sorted(mentions, key=lambda mention: mention["start"]):
        start, end = mention["start"], mention["end"]
        if start >= reached:
            found += [Piece(reached, text[reached:start]), Piece(start, "")]
        reached = max(reached, end)
        found[-1].text = text[found[-1].start : reached]
        found[-1].mentions.append(mention)
    return [piece for piece in (*found, Piece(reached, text[reached:])) if piece.text]
