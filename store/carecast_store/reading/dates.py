"""One date or one time of day, as people and programs write them."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = date(1970, 1, 1).toordinal()
_EXCEL_EPOCH = date(1899, 12, 30).toordinal()

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {"sept": 9} | {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, None)
}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_GAP = r"[-/., ]{1,2}"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_UNAMBIGUOUS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?P<year>\d{{4}}){_GAP}(?P<month>\d\d?|[a-z]+){_GAP}{_DAY}",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}(?: of |{_GAP})?(?P<month>[a-z]+)(?:{_GAP})?{_YEAR}",
        rf"(?P<month>[a-z]+){_GAP}{_DAY}{_GAP}{_YEAR}",
    )
]
EITHER_ORDER = r"(\d\d?)[-/. ](\d\d?)[-/. ](\d{4}|\d\d)"
_EITHER_ORDER = re.compile(EITHER_ORDER, re.ASCII)
_SERIAL = re.compile(r"(\d{5}|[3-9]\d{3})(?:[.,](\d+))?", re.ASCII)
_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:.]?(?P<minute>\d\d)(?:[:.]?(?P<second>\d\d)(?:[.,:](?P<part>\d+))?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<zone>z|utc|gmt|bst|(?P<sign>[+-])(?P<hours>[01]\d)(?::?(?P<minutes>[0-5]\d))?)?",
    re.ASCII,
)


class Clock(NamedTuple):
    microseconds: int
    # From UTC, in microseconds; None for local time.
    offset: int | None


def _day_number(year: str, month: int, day: int, last_year: int) -> int | None:
    full_year = int(year) if len(year) == 4 else last_year - (last_year - int(year)) % 100
    try:
        return date(full_year, month, day).toordinal() - _EPOCH
    except ValueError:
        return None


@lru_cache(maxsize=100_000)
def parse_day(text: str, day_first: bool, last_year: int) -> int | None:
    """Days since 1970. A two-digit year is the latest such year up to `last_year`."""
    text = _WEEKDAY.sub("", " ".join(text.lower().split()))
    if found := _EITHER_ORDER.fullmatch(text):
        day, month = (found[1], found[2]) if day_first else (found[2], found[1])
        return _day_number(found[3], int(month), int(day), last_year)
    for pattern in _UNAMBIGUOUS:
        if found := pattern.fullmatch(text):
            number = (
                int(found["month"]) if found["month"].isdigit() else _MONTHS.get(found["month"])
            )
            return _day_number(found["year"], number or 0, int(found["day"]), last_year)
    return None


def parse_serial(text: str) -> tuple[int, int | None] | None:
    """An Excel serial as days since 1970 and any time of day. Bare years are not serials."""
    found = _SERIAL.fullmatch(text)
    if not found:
        return None
    seconds = round(float(f"0.{found[2] or 0}") * 86_400)
    return int(found[1]) + _EXCEL_EPOCH - _EPOCH, seconds * SECOND or None


@lru_cache(maxsize=100_000)
def parse_clock(text: str) -> Clock | None:
    found = _CLOCK.fullmatch(" ".join(text.lower().split()))
    if not found:
        return None
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    microseconds = (hour * 3600 + minute * 60 + second) * SECOND
    microseconds += int((found["part"] or "")[:6].ljust(6, "0"))
    if minute > 59 or second > 59 or microseconds > DAY:
        return None
    if not found["zone"]:
        return Clock(microseconds, None)
    minutes = 60 if found["zone"] == "bst" else int(found["hours"] or 0) * 60
    minutes += int(found["minutes"] or 0)
    return Clock(microseconds, (-60 if found["sign"] == "-" else 60) * minutes * SECOND)
