"""Columns of dates and times."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.reading.batches import each_distinct, mask, matches, present
from carecast_store.reading.dates import DAY, EITHER_ORDER, parse_clock, parse_day, parse_serial

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
EARLIEST, LATEST = ((datetime(year, 1, 1) - _EPOCH) // _MICROSECOND for year in (1800, 2262))

_DAY_AND_CLOCK = (
    r"(?i)^(?P<day>.{1,40}?)"
    r"(?:(?:[ T,:]{1,3}| at )(?P<clock>\d\d?(?::\d\d|(?:\.\d\d)? ?[ap]\.?m).{0,25}))?$"
)
_COMPACT = r"^(\d{8})[T ]?(\d\d)(\d\d)"
_DOTTED_CLOCK = r"^(\S{6,11}) (\d\d?)\.(\d\d)"
# How SQL Server, and a Parquet timestamp, write a date.
_DATABASE_MIDNIGHT = r"^\d{4}-\d\d-\d\d 00:00:00\.000+$"
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass
class Written:
    """Times as written: microseconds since 1970 on the wall clock, or in UTC where `absolute`."""

    wall: np.ndarray
    valid: np.ndarray
    date_only: np.ndarray
    absolute: np.ndarray
    # Whether any was written with day and month in an order that the settings had to decide.
    needed_order: bool = False


def _integers(cells: pa.Array) -> np.ndarray:
    return cells.cast(pa.int64()).fill_null(0).to_numpy().copy()


def _iso(cells: pa.Array) -> Written | None:
    """Arrow reads a column that is wholly ISO 8601, with or without offsets, far faster."""
    valid = present(cells)
    if valid.any() and not _ISO_DAY.match(cells[int(valid.argmax())].as_py()):
        return None
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            # A cast that fails is slow, so a few rows go first.
            cells[:100].cast(pa.timestamp("us", zone))
            wall = _integers(cells.cast(pa.timestamp("us", zone)))
            date_only = mask(pc.equal(pc.binary_length(cells), 10))
            return Written(wall, valid, date_only, valid & (zone is not None))
    return None


def parse_times(
    cells: pa.Array, day_first: bool, *, past: bool = False, serials: bool = True
) -> Written:
    """Read tidied cells. With `past`, a two-digit year is never a later one than this."""
    if written := _iso(cells):
        return written
    if matches(cells, f"{_COMPACT}|{_DOTTED_CLOCK}").any():
        for pattern in (_COMPACT, _DOTTED_CLOCK):
            cells = pc.replace_substring_regex(cells, pattern, r"\1 \2:\3")
    parts = pc.extract_regex(cells, _DAY_AND_CLOCK)
    day_text, clock_text = parts.flatten()
    last_year = date.today().year + (0 if past else 5)
    days = each_distinct(day_text, lambda day: parse_day(day, day_first, last_year), pa.int64())
    kind = pa.struct([("microseconds", pa.int64()), ("offset", pa.int64())])
    clocks, offsets = each_distinct(clock_text, parse_clock, kind).flatten()
    date_only = mask(pc.equal(clock_text, ""))
    written = Written(
        _integers(days) * DAY + _integers(clocks) - _integers(offsets),
        present(days) & (date_only | present(clocks)),
        date_only,
        present(offsets),
        bool(matches(day_text.unique(), EITHER_ORDER + "$").any()),
    )
    if serials and (rest := ~present(days) & (date_only | present(clocks))).any():
        kind = pa.struct([("days", pa.int64()), ("microseconds", pa.int64())])
        days, fractions = each_distinct(day_text.filter(rest), parse_serial, kind).flatten()
        written.wall[rest] += _integers(days) * DAY + _integers(fractions)
        written.valid[rest] = present(days)
        written.date_only[rest] &= ~present(fractions)
    return written


def mid_period(cells: pa.Array) -> pa.Array:
    """Take a bare year as 1 July and a bare month as its 15th."""
    if not pc.less(pc.binary_length(cells), 8).true_count:
        return cells
    for pattern, date_text in (
        (r"^((?:19|20)\d\d)$", r"\1-07-01"),
        (r"^(\d{4})[-/](\d\d)$", r"\1-\2-15"),
        (r"^(\d\d?)[-/](\d{4})$", r"\2-\1-15"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, date_text)
    return cells


def only_database_midnights(cells: pa.Array) -> bool:
    cells = cells.drop_null()
    if len(cells) and not cells[0].as_py().endswith(".000", 0, 23):
        return False
    return bool(matches(cells, _DATABASE_MIDNIGHT).all())


@dataclass
class OrderEvidence:
    """What a whole column says about the order of day and month."""

    day_first: bool
    agreeing: int = 0
    contrary: int = 0
    first_contrary_line: int | None = None

    def add(self, cells: pa.Array, lines: np.ndarray) -> None:
        lead = r"^(?:[A-Za-z]{3,9},? )?"
        over_12, up_to_12, gap = r"(?:1[3-9]|2\d|3[01])", r"(?:0?[1-9]|1[0-2])", "[-/. ]"
        day_first = matches(cells, rf"{lead}{over_12}{gap}{up_to_12}{gap}\d\d")
        month_first = matches(cells, rf"{lead}{up_to_12}{gap}{over_12}{gap}\d\d")
        agreeing, contrary = (
            (day_first, month_first) if self.day_first else (month_first, day_first)
        )
        self.agreeing += int(agreeing.sum())
        self.contrary += int(contrary.sum())
        if self.first_contrary_line is None and contrary.any():
            self.first_contrary_line = int(lines[contrary.argmax()])

    @property
    def contradiction(self) -> str | None:
        """The cause for refusing the column. A rare slip among many costs only its own row."""
        if not self.contrary or self.contrary * 20 < self.agreeing:
            return None
        if self.agreeing:
            return "mixes day-first and month-first dates; export them one way, or as 2024-03-31"
        if self.day_first:
            return (
                "has month-first dates, but dates are read day-first; if the file is American, "
                "use --month-first or set CARECAST_DAY_FIRST=false"
            )
        return (
            "has day-first dates, but dates are being read month-first; "
            "leave out --month-first and CARECAST_DAY_FIRST"
        )


def _offset(zone: ZoneInfo, wall: int) -> int:
    return (zone.utcoffset(_EPOCH + wall * _MICROSECOND) or timedelta()) // _MICROSECOND


@lru_cache(maxsize=200_000)
def _offsets_of_day(zone: ZoneInfo, day: int) -> tuple[int, int]:
    return _offset(zone, day * DAY), _offset(zone, (day + 1) * DAY - 1)


def to_utc(written: Written, timezone: str) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds in UTC, and by how much each may be too late or early for want of detail.

    A date is its day's last instant. Around a clock change, a repeated or skipped local time
    takes the offset in force before the change.
    """
    zone = ZoneInfo(timezone)
    wall = np.where(written.valid, written.wall + written.date_only * (DAY - 1), 0)
    days = pa.array(wall // DAY).dictionary_encode()
    pairs = [_offsets_of_day(zone, day) for day in days.dictionary.to_pylist()]
    offsets, at_night = np.array(pairs, np.int64).reshape(-1, 2)[days.indices.to_numpy()].T
    change = np.where(written.absolute, 0, abs(at_night - offsets))
    for row in np.flatnonzero(change):
        offsets[row] = _offset(zone, int(wall[row]))
    return wall - np.where(written.absolute, 0, offsets), change + written.date_only * (DAY - 1)
