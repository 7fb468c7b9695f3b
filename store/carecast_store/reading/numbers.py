"""Columns of numbers."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.reading.batches import each_distinct, matches, tidy

_CURRENCY = re.compile(r"[£$€]|GBP")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(?!\d))")
_POINT = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+"
_COMMA = r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?"
_WITH_POINT, _WITH_COMMA = (
    re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?", re.ASCII) for digits in (_POINT, _COMMA)
)
_NO_VALUE = r"(?i)^(?:n/?a|nan|nat|none|null|<na>|\?+|-+|–|—|\.|#[^ ]{2,12}[!?]|#n/a)$"


def tidy_values(cells: pa.Array) -> pa.Array:
    """For numbers, dates and flags, spreadsheets' errors and marks such as `NA` are missing too."""
    cells = tidy(cells)
    marks = matches(cells, _NO_VALUE)
    return pc.if_else(marks, None, cells) if marks.any() else cells


def _readings(text: str) -> tuple[float | None, float | None]:
    """A cell's value if the decimal mark is a point, and if it is a comma."""
    if len(text) > 60:
        return None, None
    bare = _SPACED_THOUSANDS.sub("", _CURRENCY.sub("", text, 1).replace("−", "-")).strip()
    if bare.startswith("(") and bare.endswith(")"):
        bare = f"-{bare[1:-1].strip()}"
    bare = bare.replace("- ", "-", 1).removesuffix("%").rstrip()
    point = float(bare.replace(",", "")) if _WITH_POINT.fullmatch(bare) else None
    if not _WITH_COMMA.fullmatch(bare) or ("£" in text and point is not None):
        return point, None
    return point, float(bare.replace(".", "").replace(",", "."))


@dataclass
class MarkEvidence:
    """What a whole column says about its decimal mark, which settles `1,234` and `1.234`."""

    point: bool = False
    comma: bool = False

    def add(self, cells: pa.Array) -> None:
        for text in cells.filter(matches(cells, "[.,]")).unique().to_pylist():
            point, comma = _readings(text)
            self.point |= comma is None and point is not None
            self.comma |= point is None and comma is not None


def plain_numbers(cells: pa.Array) -> pa.Array | None:
    """The column if it is wholly plain numbers, which Arrow reads far faster."""
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.float64())
        numbers = cells.cast(pa.float64())
        return pc.if_else(pc.is_finite(numbers), numbers, None)
    return None


def parse_numbers(cells: pa.Array, marks: Callable[[], MarkEvidence], semicolons: bool) -> pa.Array:
    """Read tidied cells; one that is no number, or could be two, is missing."""

    def value(text: str) -> float | None:
        point, comma = _readings(text)
        if point is None or comma is None or point == comma:
            number = comma if point is None else point
        elif marks().point != marks().comma:
            number = point if marks().point else comma
        elif marks().comma or (semicolons and "," in text):
            number = None
        else:
            number = point
        return number if number is not None and math.isfinite(number) else None

    return each_distinct(cells, value, pa.float64())
