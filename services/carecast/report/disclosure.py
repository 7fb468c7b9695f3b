"""Small-number rules: counts under 5 are hidden and the rest are rounded to the nearest 5.

Hiding a count is not enough where its fellows add up to a total that is shown. Each function
here closes one way of getting it back by subtraction.
"""

import re
from collections.abc import Sequence

from carecast.report.cells import HIDDEN, Cell, number
from carecast_models.evaluation.small_numbers import SMALLEST_COUNT

_COUNTED = "rows?|patients?|people|events?|stays?|deaths?|presentations?|admissions?|cases?|values?"
_SMALL_COUNT_IN_TEXT = re.compile(
    rf"(?<![\d.,])\b[1-{SMALLEST_COUNT - 1}]"
    rf"(?=(?: of (?:the )?[\d,]+)?(?: development| validation| outlying)? (?:{_COUNTED})\b)"
)


def is_small(*counts: float) -> bool:
    return min(counts) < SMALLEST_COUNT


def rounded(count: float) -> int:
    return SMALLEST_COUNT * round(count / SMALLEST_COUNT)


def count_cell(count: float | None) -> Cell:
    if count is None:
        return number(None)
    return HIDDEN if is_small(count) else number(rounded(count), 0)


def absorb(counts: Sequence[int], hidden: Sequence[bool]) -> tuple[list[int | None], int | None]:
    """Parts of a known whole, with the hidden ones counted in the largest, and which that is."""
    shown = [None if hide else count for count, hide in zip(counts, hidden, strict=True)]
    if all(hidden) or not any(hidden):
        return shown, None
    largest = max(range(len(shown)), key=lambda index: shown[index] or 0)
    shown[largest] = counts[largest] + sum(counts) - sum(count or 0 for count in shown)
    return shown, largest


def hide_further(counts: Sequence[float], hidden: Sequence[bool]) -> list[bool]:
    """Also hide the next smallest, until what is hidden is several parts and not itself small."""
    hidden = list(hidden)
    for index in sorted(range(len(counts)), key=counts.__getitem__):
        covered = [count for count, hide in zip(counts, hidden, strict=True) if hide]
        if not covered or (len(covered) > 1 and not is_small(sum(covered))):
            break
        hidden[index] = True
    return hidden


def without_small_counts(sentence: str) -> str:
    """A warning or note, with "3 rows" made "fewer than 5 rows"."""
    masked = _SMALL_COUNT_IN_TEXT.sub(f"fewer than {SMALLEST_COUNT}", sentence)
    return masked.replace("f", "F", 1) if sentence[:1].isdigit() and masked[0] == "f" else masked
