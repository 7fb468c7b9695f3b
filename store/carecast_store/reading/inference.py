"""Deciding whether a flat table's column holds numbers, dates or text."""

import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.reading import bodies, limits
from carecast_store.reading.batches import Batch, Unreadable, matches, present, tidy, without
from carecast_store.reading.numbers import MarkEvidence, parse_numbers, plain_numbers, tidy_values
from carecast_store.reading.options import ReadOptions
from carecast_store.reading.rows import NOT_A_DATE
from carecast_store.reading.times import EARLIEST, LATEST, OrderEvidence, parse_times

# Leading zeros mark a code, and a float cannot hold sixteen digits.
_CODE = r"^0\d+(?:\.\d+)?$|^\d{16,}$"
_NUMERAL = r"^[-+−(£$€ ]*(?:GBP ?)?[.,]?\d[\d.,'’ \x{a0}\x{202f}]*(?:[eE][-+]?\d+)?[ £$€%)]*$"
_NOT_AVAILABLE = pa.array(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"])


def _numbers(cells: pa.Array, batch: Batch) -> pa.Array | None:
    given = present(cells)
    if (given & ~matches(cells, _NUMERAL)).any() or matches(cells, _CODE).any():
        return None
    numbers = plain_numbers(cells)
    if numbers is None:
        marks = MarkEvidence()
        marks.add(cells)
        numbers = parse_numbers(cells, marks, batch.semicolons)
        if (unread := given & ~present(numbers)).any():
            if parse_numbers(cells, MarkEvidence(point=True), False).null_count > cells.null_count:
                return None
            raise Unreadable(
                "has a mark that could be for thousands or for decimals; write it as 1234.5",
                int(batch.lines[unread.argmax()]),
            )
    if numbers.null_count or matches(cells, r"[.,eE]").any():
        return numbers
    return numbers.cast(pa.int64(), safe=False)


def _dates(cells: pa.Array, batch: Batch, options: ReadOptions) -> pa.Array | None:
    sample = cells.drop_null()[:200]
    readings = (parse_times(sample, order, serials=False).valid for order in (True, False))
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


def infer(cells: pa.Array, batch: Batch, options: ReadOptions, as_text: bool) -> pa.Array:
    if not as_text:
        values = tidy_values(cells)
        if values.null_count < len(values) or not matches(cells, "(?i)none").any():
            if (numbers := _numbers(values, batch)) is not None:
                return numbers
            if (dates := _dates(values, batch, options)) is not None:
                return dates
    text, unreadable = bodies.note_text(cells)
    long = bodies.too_long(text, limits.TEXT_CHARACTERS)
    for rows, cause in ((unreadable, bodies.BAD_MARKUP), (long, bodies.TOO_LONG)):
        if rows.any():
            raise Unreadable(cause, int(batch.lines[rows.argmax()]))
    return tidy(text) if as_text else without(tidy(text), _NOT_AVAILABLE)
