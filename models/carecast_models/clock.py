"""Calendar arithmetic in a trust's time zone, on arrays of microseconds since 1970 (UTC)."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

HOUR = 3_600_000_000
DAY = 24 * HOUR
# Far beyond any real time, yet safe to add to and subtract from.
NEVER = 2**61
ALWAYS = -NEVER

_UNITS = {"hour": (0, 0, 1), "day": (0, 1, 0), "week": (0, 7, 0), "month": (1, 0, 0)}
_UNITS["year"] = (12, 0, 0)
_DURATION = re.compile(rf"(\d{{1,5}}) *({'|'.join(_UNITS)})s?")


@dataclass(frozen=True)
class Duration:
    """Months and days are steps on the calendar; hours are elapsed time."""

    months: int = 0
    days: int = 0
    hours: int = 0

    @classmethod
    def parse(cls, text: object) -> "Duration":
        match = _DURATION.fullmatch(str(text).strip().lower())
        if not match:
            raise ValueError(
                f'needs a length of time such as "90 days" or "12 months", not {text!r}'
            )
        duration = cls(*(int(match[1]) * step for step in _UNITS[match[2]]))
        if duration.rough_days > 150 * 366:
            raise ValueError(f"{text!r} is longer than a lifetime")
        return duration

    def __bool__(self) -> bool:
        return bool(self.months or self.days or self.hours)

    def __mul__(self, times: int) -> "Duration":
        return Duration(self.months * times, self.days * times, self.hours * times)

    def __str__(self) -> str:
        unit = "month" if self.months else "hour" if self.hours else "day"
        count = self.months or self.hours or self.days
        return f"{count} {unit}{'s' * (count != 1)}"

    @property
    def rough_days(self) -> float:
        return self.months * 365.25 / 12 + self.days + self.hours / 24

    def after(self, moment: datetime, timezone: str) -> datetime:
        """The time that lies this long after `moment`."""
        clock = Clock(timezone)
        later = clock.shift(np.array([instant(moment)]), self)
        return clock.timestamps(later)[0].to_pydatetime()


def instant(moment: datetime) -> int:
    return int(pd.Timestamp(moment).as_unit("us").asm8.view("i8"))


def day_number(day: date) -> int:
    return (day - date(1970, 1, 1)).days


def day_date(day: int) -> date:
    return np.datetime64(int(day), "D").item()


def _months(days: np.ndarray) -> np.ndarray:
    return days.astype("M8[D]").astype("M8[M]").astype("i8")


def _first_day(months: np.ndarray) -> np.ndarray:
    return months.astype("M8[M]").astype("M8[D]").astype("i8")


def add_to_days(days: np.ndarray, step: Duration) -> np.ndarray:
    """Step through the calendar. A month after 31 January is the last day of February."""
    if step.months:
        months = _months(days)
        moved = _first_day(months + step.months) + days - _first_day(months)
        days = np.minimum(moved, _first_day(months + step.months + 1) - 1)
    return days + step.days


def month_of(days: np.ndarray) -> np.ndarray:
    """0 for January."""
    return _months(days) % 12


def year_of(days: np.ndarray) -> np.ndarray:
    return _months(days) // 12 + 1970


def whole_years(born: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Age on each day. Whoever was born on 29 February is a year older on 1 March."""
    born_month, month = _months(born), _months(days)
    before_birthday = days - _first_day(month) < born - _first_day(born_month)
    return (month - born_month - before_birthday) // 12


class Clock:
    def __init__(self, timezone: str) -> None:
        self.zone = ZoneInfo(timezone)

    def timestamps(self, times: np.ndarray) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(times.view("M8[us]"), tz="UTC").tz_convert(self.zone)

    def wall(self, times: np.ndarray) -> np.ndarray:
        """What the clock on the wall shows. `ALWAYS` and `NEVER` stay as they are."""
        real = np.abs(times) < NEVER
        shown = self.timestamps(np.where(real, times, 0)).tz_localize(None).asi8
        return np.where(real, shown, times)

    def from_wall(self, shown: np.ndarray) -> np.ndarray:
        """A repeated hour is read as its first pass; a skipped one, as the hour after."""
        return (
            pd.DatetimeIndex(shown.view("M8[us]"))
            .tz_localize(
                self.zone, ambiguous=np.ones(len(shown), bool), nonexistent=pd.Timedelta(hours=1)
            )
            .as_unit("us")
            .asi8
        )

    def day(self, times: np.ndarray) -> np.ndarray:
        """Local dates, as days since 1970."""
        return self.wall(times) // DAY

    def start_of(self, days: np.ndarray) -> np.ndarray:
        return self.from_wall(days * DAY)

    def end_of(self, days: np.ndarray) -> np.ndarray:
        return self.start_of(days + 1) - 1

    def end_of_date(self, day: date) -> int:
        return int(self.end_of(np.array([day_number(day)]))[0])

    def date(self, time: int) -> date:
        return day_date(self.day(np.array([time]))[0])

    def shift(self, times: np.ndarray, step: Duration) -> np.ndarray:
        real = np.abs(times) < NEVER
        moved = np.where(real, times, 0)
        if step.months or step.days:
            days, time_of_day = np.divmod(self.wall(moved), DAY)
            moved = self.from_wall(add_to_days(days, step) * DAY + time_of_day)
        return np.where(real, moved + step.hours * HOUR, times)

    def iso(self, times: np.ndarray) -> np.ndarray:
        """Local ISO 8601, with the offset."""
        distinct, places = np.unique(times, return_inverse=True)
        moments = self.timestamps(distinct).to_pydatetime()
        return np.array([moment.isoformat() for moment in moments], dtype=object)[places]
