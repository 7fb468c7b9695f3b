"""Tells a line end that closes a statement from one that was put in to wrap the text."""

import re
from itertools import pairwise

from carecast_nlp import rules

_WORDS = rules.load("words")
_ANSWER_LINE = re.compile(rf"\s*+(?:{'|'.join(_WORDS['answers'].split())})\b(?: \w+)?[\s.]*+$")
_NEW_ITEM = re.compile(r"\s*+(?:[-*•·–#>\[☐☒]|\d{1,2}[.)]\s|[\w/&' ]{1,30}+(?::|(?<= )- )|$)")
_CAPITAL = re.compile(r"\. ++[A-Z]")
_DANGLING = frozenset(_WORDS["dangling"].split())
_JOINING = ("or", "nor", "and", "of")
_WRAP_WIDTHS = range(36, 133)
_LONG_LINE = 45
_USUAL_WIDTH = 55


def unwrap(lowered: str, text: str) -> str:
    """`lowered`, the note in lower case, with a space for each line end inside a sentence."""
    lines = lowered.split("\n")
    if len(lines) == 1:
        return lowered
    width = max(map(len, lines))
    # A small first letter says little if the writer never uses capitals.
    uses_capitals = text[:1].isupper() and (". " not in text or bool(_CAPITAL.search(text)))
    sure: list[int] = []
    small_start: list[int] = []
    full_width: list[int] = []
    end = -1
    for line, following in pairwise(lines):
        end += len(line) + 1
        line = line.rstrip()
        if not line or not following or line[-1] in ".!¿" or _NEW_ITEM.match(following):
            continue
        if line[-1] == ":":
            if _ANSWER_LINE.match(following):
                sure.append(end)
            continue
        first_word, last_word = following.split(None, 1)[0], line.rsplit(None, 1)[-1]
        small = not text[end + 1 + following.index(first_word)].isupper()
        full = width in _WRAP_WIDTHS and len(line) + len(first_word) >= width * 0.85
        # "Voices: denies" and "zopiclone ON" end as an unfinished line does, but are short.
        unfinished = last_word in _DANGLING or line[-1] == "," or first_word in _JOINING
        if last_word in _JOINING or (unfinished and (small or full)):
            sure.append(end)
        elif small and uses_capitals:
            (sure if full or len(line) >= _LONG_LINE else small_start).append(end)
        elif full and width >= _USUAL_WIDTH:
            full_width.append(end)
    # Weaker signs count in a note that is plainly wrapped.
    breaks = sure + small_start if len(sure) >= 2 else sure
    if len(sure) + len(full_width) >= max(2, len(lines) / 3):
        breaks = breaks + full_width
    if not breaks:
        return lowered
    edges = [-1, *sorted(breaks), len(lowered)]
    return " ".join([lowered[start + 1 : end] for start, end in pairwise(edges)])
