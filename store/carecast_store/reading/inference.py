"""Deciding whether a flat table's column holds numbers, dates or text."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.reading import bodies, limits
from carecast_store.reading.batches import (
    Batch,
    Unreadable,
    labels,
    matches,
    present,
    tidy,
    without,
)
from carecast_store.reading.numbers import MarkEvidence, parse_numbers, plain_numbers, tidy_values
from carecast_store.reading.options import ReadOptions
from carecast_store.reading.rows import NOT_A_DATE
from carecast_store.reading.times import EARLIEST, LATEST, OrderEvidence, parse_times

# Leading zeros mark a code, and a float cannot hold sixteen digits.
_CODE = r"^0\d+(?:\.\d+)?$|^\d{16,}$"
_NUMERAL = r"^[-+−(£$€ ]*(?:GBP ?)?[.,]?\d[\d.,'’ \x{a0}\x{202f}]*(?:[eE][-+]?\d+)?[ £$€%)]*$"
_UNKNOWN = r"(?i)^(?:unknown|missing|not (?:known|recorded|done|stated))$"
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|dob)(?![a-z]))|[a-z]Date")
_NUMBERED_DAY = r"^(?:\d{5}(?:[.,]\d+)?|(?:19|20)\d\d[01]\d[0-3]\d)$"
_STRAY_WORD = "is not a number, though the rest of the column is; correct it or leave it empty"
_NOT_AVAILABLE = pa.array(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"])


def _mostly_numbers(cells: pa.Array, words: np.ndarray) -> bool:
    """One stray word would otherwise turn a measurement into a category for every value."""
    given = len(cells) - cells.null_count
    return (
        words.sum() <= max(1, given // 100)
        and len(cells.filter(words).unique()) <= 3
        and len(cells.unique()) > 10
    )


def _numbers(cells: pa.Array, batch: Batch) -> pa.Array | None:
    given = present(cells)
    if matches(cells, _CODE).any():
        return None
    if (words := given & ~matches(cells, _NUMERAL)).any():
        if _mostly_numbers(cells, words):
            raise Unreadable(_STRAY_WORD, int(batch.lines[words.argmax()]))
        return None
    numbers = plain_numbers(cells)
    if numbers is None:
        marks = MarkEvidence()
        marks.add(cells)
        numbers = parse_numbers(cells, lambda: marks, batch.semicolons)
        if (unread := given & ~present(numbers)).any():
            if (
                parse_numbers(cells, lambda: MarkEvidence(point=True), False).null_count
                > cells.null_count
            ):
                return None
            raise Unreadable(
                "has a mark that could be for thousands or for decimals; write it as 1234.5",
                int(batch.lines[unread.argmax()]),
            )
    if numbers.null_count or matches(cells, r"[.,eE]").any():
        return numbers
    return numbers.cast(pa.int64(), safe=False)


def _dates(cells: pa.Array, batch: Batch, options: ReadOptions, serials: bool) -> pa.Array | None:
    sample = cells.drop_null()[:200]
    readings = (parse_times(sample, order, serials=serials).valid for order in (True, False))
    if not len(sample) or (next(readings) | next(readings)).mean() <= 0.5:
        return None
    order = OrderEvidence(options.day_first)
    order.add(cells, batch.lines)
    if order.contradiction:
        raise Unreadable(order.contradiction, order.first_contrary_line)
    written = parse_times(cells, options.day_first)
    valid = written.valid & (written.wall >= EARLIEST) & (written.wall < LATEST)
    if (unread := present(cells) & ~valid).any():
        raise Unreadable(NOT_A_DATE, int(batch.lines[unread.argmax()]))
    times = pa.array(written.wall, pa.timestamp("us"), mask=~valid)
    if not written.absolute.any():
        return times
    local = pc.local_timestamp(times.cast(pa.timestamp("us", options.timezone)))
    return pc.if_else(written.absolute, local, times)


def infer(
    name: str, cells: pa.Array, batch: Batch, options: ReadOptions, as_text: bool
) -> pa.Array:
    if not as_text:
        values = tidy_values(cells)
        if (unknown := matches(values, _UNKNOWN)).any():
            values = pc.if_else(unknown, None, values)
        # Only its name tells a column of Excel's serials from one of numbers.
        serials = bool(_DATE_NAME.search(name) and matches(values.drop_null(), _NUMBERED_DAY).all())
        if serials and (dates := _dates(values, batch, options, serials)) is not None:
            return dates
        if values.null_count < len(values) or not matches(cells, "(?i)none|known").any():
            if (numbers := _numbers(values, batch)) is not None:
                return numbers
            if (dates := _dates(values, batch, options, serials)) is not None:
                return dates
    text, unreadable = bodies.note_text(cells)
    long = bodies.too_long(text, limits.TEXT_CHARACTERS)
    for rows, cause in ((unreadable, bodies.BAD_MARKUP), (long, bodies.TOO_LONG)):
        if rows.any():
            raise Unreadable(cause, int(batch.lines[rows.argmax()]))
    return tidy(text) if as_text else labels(without(tidy(text), _NOT_AVAILABLE))
