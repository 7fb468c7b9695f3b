"""Where to draw a chart's marks. Places are percentages, so that text keeps its size on a phone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Interval = Sequence[float | None]


class Series(NamedTuple):
    label: str
    # A CSS class: colour alone never tells two series apart.
    style: str
    values: Sequence[float | None]
    intervals: Sequence[Interval] | None = None


class Point(NamedTuple):
    x: float
    y: float
    low: float | None
    high: float | None
    follows: "Point | None"


@dataclass(frozen=True)
class Chart:
    labels: Sequence[str]
    series: Sequence[Series]
    is_share: bool = False
    floor: float = 0
    ceiling: float | None = None

    @property
    def is_empty(self) -> bool:
        return all(value is None for series in self.series for value in series.values)

    @cached_property
    def levels(self) -> list[float]:
        """Round values for the grid, from the floor to just above the data."""
        ends = [end for series in self.series for pair in series.intervals or () for end in pair]
        values = [value for series in self.series for value in series.values]
        top = self.ceiling or max((value for value in values + ends if value), default=1)
        rough = (top - self.floor) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
        return [self.floor + at * step for at in range(math.ceil(round(5 * rough / step, 6)) + 1)]

    @property
    def grid(self) -> list[tuple[float, str]]:
        return [
            (self._y(level), f"{100 * level:.6g}%" if self.is_share else f"{level:,.9g}")
            for level in self.levels
        ]

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Few enough to fit a phone."""
        step = math.ceil(len(self.labels) / 3)
        return [(self._x(at), self.labels[at]) for at in range(step // 2, len(self.labels), step)]

    def points(self, series: Series) -> list[Point]:
        points, previous = [], None
        for at, value in enumerate(series.values):
            if value is None:
                previous = None
                continue
            ends = series.intervals[at] if series.intervals else (None, None)
            low, high = (None if end is None else self._y(end) for end in ends)
            previous = Point(self._x(at), self._y(value), low, high, previous)
            points.append(previous)
        return points

    def _x(self, at: int) -> float:
        return round(100 * (at + 0.5) / len(self.labels), 2)

    def _y(self, value: float) -> float:
        return round(100 - 100 * max(value - self.floor, 0) / (self.levels[-1] - self.floor), 2)
