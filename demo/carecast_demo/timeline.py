"""The trust's calendar. The simulation counts time in days, as floats, from a Monday midnight."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.random import Generator

YEAR = 365.25
HOUR = 1 / 24
MINUTE = HOUR / 60
YEARS_OF_CARE = 6

_ARRIVALS_BY_HOUR = np.array(
    [26, 20, 17, 15, 14, 14, 16, 24, 40, 58, 66, 68, 65, 63, 60, 59, 60, 61, 63, 60, 55, 49, 41, 33]
)
_ARRIVALS_BY_WEEKDAY = np.array([16.0, 14.5, 14.0, 13.8, 13.9, 13.6, 14.2])


@dataclass(frozen=True)
class Timeline:
    """Six years that end as `today` begins, so no record is ahead of the clock at any hour."""

    today: date

    @property
    def first_day(self) -> date:
        earliest = self.today - timedelta(days=int(YEARS_OF_CARE * 365))
        return earliest + timedelta(days=-earliest.weekday() % 7)

    @property
    def days(self) -> int:
        return (self.today - self.first_day).days

    @property
    def weeks(self) -> int:
        return -(-self.days // 7)

    def winter(self, day: float) -> float:
        """1 in mid-January and -1 in mid-July."""
        return float(np.cos(2 * np.pi * (self.first_day.timetuple().tm_yday + day - 15) / YEAR))

    def dates(self, days: pd.Series) -> np.ndarray:
        return np.datetime64(self.first_day) + np.floor(days.to_numpy()).astype("timedelta64[D]")

    def clock_times(self, days: pd.Series) -> np.ndarray:
        """UK wall-clock times to the minute, never in the hour that a clock change blurs."""
        minutes = np.floor(days.to_numpy() / MINUTE + 1e-6)
        day, minute = np.divmod(minutes, 24 * 60)
        unclear = np.isin(day, self._clock_changes()) & (minute // 60 == 1)
        minutes = np.where(unclear, day * 24 * 60 + 120, minutes)
        return np.datetime64(self.first_day, "s") + minutes.astype("timedelta64[m]")

    def _clock_changes(self) -> list[int]:
        last_days = [
            date(year, month, 31)
            for year in range(self.first_day.year, self.today.year + 1)
            for month in (3, 10)
        ]
        return [
            (day - self.first_day).days - (day.weekday() - calendar.SUNDAY) % 7 for day in last_days
        ]


def week_of(days: np.ndarray) -> np.ndarray:
    return (np.asarray(days) // 7).astype(int)


def office_hours(rng: Generator, weeks: np.ndarray) -> np.ndarray:
    """A weekday appointment between 09:00 and 17:00 in each of the weeks."""
    quarter_hours = rng.integers(9 * 4, 17 * 4, len(weeks))
    return weeks * 7 + rng.integers(0, 5, len(weeks)) + quarter_hours * HOUR / 4


def any_hour(rng: Generator, weeks: np.ndarray) -> np.ndarray:
    """An unplanned arrival in each of the weeks: most by day, and most on Mondays."""
    count = len(weeks)
    day = rng.choice(7, count, p=_ARRIVALS_BY_WEEKDAY / _ARRIVALS_BY_WEEKDAY.sum())
    hour = rng.choice(24, count, p=_ARRIVALS_BY_HOUR / _ARRIVALS_BY_HOUR.sum())
    return weeks * 7 + day + hour * HOUR + rng.integers(0, 60, count) * MINUTE


def afternoon_of(rng: Generator, days: np.ndarray) -> np.ndarray:
    """A time between 11:00 and 18:00 on the same day, when wards discharge."""
    return np.floor(days) + rng.integers(11 * 60, 18 * 60, len(days)) * MINUTE


def latest_row(rows: pd.DataFrame, column: str, patient: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The position of each patient's latest row with `column` not after `at`, or -1."""
    spacing = 100_000  # more days than anyone lives, so that patients' keys cannot interleave
    owners = rows["patient"].to_numpy()
    keys = owners * spacing + rows[column].to_numpy()
    order = np.argsort(keys, kind="stable")
    found = np.append(order, -1)[np.searchsorted(keys[order], patient * spacing + at, "right") - 1]
    return np.where(np.append(owners, -1)[found] == patient, found, -1)


def within(spans: pd.DataFrame, patient: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Whether each time lies in one of its patient's spans, which must not overlap."""
    row = latest_row(spans, "start", patient, at)
    return at <= np.append(spans["end"].to_numpy(), -np.inf)[row]
