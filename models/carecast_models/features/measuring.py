"""Measures: from the rows that each index time sees to one value for each."""

from dataclasses import replace

import numpy as np
import pandas as pd

from carecast_models.clock import NEVER, Duration
from carecast_models.features import ranges
from carecast_models.features.columns import column_values, meeting
from carecast_models.features.diagnoses import charlson
from carecast_models.features.seen import Seen
from carecast_models.features.tables import Mentions
from carecast_models.features.values import Values
from carecast_models.features.view import Hindsight, View
from carecast_models.study.measures import Measure, Rows


def window_of(view: View, measure: Measure) -> Duration | str:
    return view.study.look_back if measure.window is None else measure.window


def looks_back(view: View, measure: Measure) -> Duration | str:
    """A change compares its window with the stretch before it."""
    window = window_of(view, measure)
    return window * 2 if measure.aggregate == "change" else window


def select(view: View, measure: Measure) -> Seen:
    """The rows that a measure aggregates."""
    rows = (measure.table, looks_back(view, measure), measure.skip)
    seen = view.remembering(
        "where",
        (*rows, list(measure.where.items())),
        lambda: meeting(view, view.window(*rows), measure.table, measure.where),
    )
    if isinstance(view, Hindsight) and measure.aggregate not in ("bed_days", "cost"):
        seen = view.newly(seen)
    if measure.column == "entry":
        seen = view.marking_entry(seen)
    return _having(view, seen, measure.having) if measure.having else seen


def _having(view: View, spans: Seen, wanted: Rows) -> Seen:
    """The spans on one of whose days a wanted row falls."""
    table = spans.table
    opens = view.clock.start_of(table.start_day[spans.rows])
    ended = table.end[spans.rows] < NEVER
    last_day = np.where(ended, table.end_day[spans.rows], view.until_day[spans.first])
    closes = view.clock.end_of(last_day)
    if isinstance(view, Hindsight):
        # A stay that begins within the horizon may be coded after it.
        until = np.maximum(view.until, spans.maximum(closes))
        view = Hindsight(view.records, view.study, view.moments, until)
    inner = meeting(view, view.known(wanted.table), wanted.table, wanted.where).slot_by_slot()
    times = inner.table.time[inner.rows]
    order = np.lexsort((times, inner.first))
    begin, end = (
        np.searchsorted(inner.first[order], spans.first, side) for side in ("left", "right")
    )
    earliest, beyond = (
        ranges.locate(times[order], begin, end, edge) for edge in (opens, closes + 1)
    )
    return spans.take(earliest < beyond)


def by_level(seen: Seen, levels: np.ndarray, count: int) -> Seen:
    """Give each of `count` levels its own run of slots, so that one pass aggregates them all."""
    kept = (levels >= 0) & (levels < count)
    seen, shift = seen.take(kept), levels[kept].astype(np.int32) * seen.size
    return replace(seen, first=seen.first + shift, stop=seen.stop + shift, size=seen.size * count)


def events(seen: Seen) -> Seen:
    """Each event once: a spell, not its stays, and a passage, not its copies."""
    if isinstance(seen.table, Mentions):
        return seen.once_per(pd.factorize(seen.table.integers("passage", seen.rows))[0])
    return seen.once_per(seen.derived["spell"]) if "spell" in seen.derived else seen


def aggregate(view: View, seen: Seen, measure: Measure) -> Values:
    """One value for each slot of `seen`."""
    if measure.column:
        values = column_values(view, seen, measure.table, measure.column)
        return _of_column(seen, values, measure)
    match measure.aggregate:
        case "any":
            result = np.minimum(seen.count(), 1)
        case "days_since":
            result = _days_since(view, seen)
        case "change":
            result = _change(view, events(seen), window_of(view, measure))
        case "bed_days":
            result = _bed_days(view, seen, window_of(view, measure))
        case "cost":
            result = _cost(view, seen, measure)
        case "charlson":
            result = charlson(seen)
        case _:
            result = events(seen).count()
    return Values(result)


def measure_all(view: View, measure: Measure) -> Values:
    return aggregate(view, select(view, measure), measure)


def _of_column(seen: Seen, values: Values, measure: Measure) -> Values:
    if measure.aggregate not in ("latest", "earliest", "distinct"):
        values = Values(values.numbers())
    present = values.present
    if not present.all():
        seen, values = seen.take(present), values.take(present)
    match measure.aggregate:
        case "distinct":
            return Values(seen.once_per(values.categories().data).count())
        case "sum":
            return Values(seen.total(values.data))
        case "mean":
            count = seen.count()
            return Values(seen.total(values.data) / np.where(count, count, np.nan))
        case "min" | "max":
            sign = 1 if measure.aggregate == "max" else -1
            best = seen.maximum(sign * values.data)
            return Values(np.where(best == -np.inf, np.nan, sign * best))
    order = np.arange(len(seen.rows))
    if measure.table not in ("patients", "index"):
        order = seen.table.in_order(seen.rows)[:: 1 if measure.aggregate == "latest" else -1]
    best = seen.take(order).maximum(np.arange(len(order)))
    return values.take(order).take_or_missing(np.maximum(best, -1))


def _days_since(view: View, seen: Seen) -> np.ndarray:
    """Days since the latest event, or since a span ended; 0 while it is open."""
    seen = seen if seen.table.is_span else events(seen)
    latest = seen.maximum(seen.table.end[seen.rows])
    slots = np.flatnonzero(latest != ranges.LOWEST)
    days = np.full(seen.size, np.nan)
    days[slots] = np.maximum(view.day[slots % view.moments.size] - view.clock.day(latest[slots]), 0)
    return days


def _change(view: View, seen: Seen, window: Duration | str) -> np.ndarray:
    """Events in the window, less those in the equal stretch before it."""
    shift = seen.first - seen.first % view.moments.size
    unshifted = replace(seen, first=seen.first - shift)
    recent = seen.within(None, view.outside(unshifted, window) + shift).count()
    return 2 * recent - seen.count()


def _nights_inside(
    view: View, stays: Seen, window: Duration | str
) -> tuple[np.ndarray, np.ndarray]:
    """The days on which each stay's first and last nights inside the window begin and end."""
    slots, table = stays.first % view.moments.size, stays.table
    first = np.maximum(table.start_day[stays.rows], view.opening_day(window)[slots])
    return first, np.minimum(table.end_day[stays.rows], view.until_day[slots])


def _bed_days(view: View, stays: Seen, window: Duration | str) -> np.ndarray:
    first, last = _nights_inside(view, stays, window)
    # A midnight within two overlapping stays counts once.
    kept, first = ranges.without_overlap(stays.first, first, last)
    return np.bincount(stays.first[kept], last[kept] - first, stays.size).astype(np.int64)


def _cost(view: View, seen: Seen, measure: Measure) -> np.ndarray:
    """Rows' own costs. A stay's is shared between its nights, and those in the window count."""
    costs = np.nan_to_num(column_values(view, seen, measure.table, "cost").numbers())
    if seen.table.is_span:
        table, window = seen.table, window_of(view, measure)
        first, last = _nights_inside(view, seen, window)
        # A predictor knows nothing of the nights to come; an outcome does, once the stay has ended.
        ended = (table.end[seen.rows] < NEVER) & isinstance(view, Hindsight)
        nights = np.where(ended, table.end_day[seen.rows], last) - table.start_day[seen.rows]
        begins_inside = (
            table.time[seen.rows] >= view.opening(window)[seen.first % view.moments.size]
        )
        costs = costs * np.where(nights > 0, (last - first) / np.maximum(nights, 1), begins_inside)
    return seen.total(costs)
