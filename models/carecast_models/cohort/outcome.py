"""Outcomes: what happened after each index time, and whether follow-up is long enough to say."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from carecast_models.clock import DAY, NEVER, Duration
from carecast_models.errors import StudyError
from carecast_models.features.columns import column_values
from carecast_models.features.measuring import aggregate, events, select
from carecast_models.features.seen import Moments, spells_on_file
from carecast_models.features.tables import Records
from carecast_models.features.view import Hindsight
from carecast_models.study import Study


def end_of_data(study: Study, records: Records, now: int) -> int:
    """The study's setting, or the latest event up to today in a table that the outcome uses."""
    clock = records.clock
    if study.data.end:
        return clock.end_of_date(study.data.end)
    tonight = clock.end_of_date(clock.date(now))
    latest = []
    for name in study.outcome.tables:
        table = records["notes" if name == "mentions" else name]
        for times in (table.time[table.latest], table.end[table.latest]):
            latest += [int(past.max())] if len(past := times[times <= tonight]) else []
    if not latest:
        raise StudyError(
            f"The outcome needs {' or '.join(study.outcome.tables)}, and there are none up to "
            "today. Load them, or set data.end in the study if the dates have been shifted."
        )
    return max(latest)


def discharges(records: Records, moments: Moments) -> np.ndarray:
    """When each entry spell ended, in the latest versions."""
    table = records["stays"]
    spells = spells_on_file(table)
    by_key = np.full(len(table), NEVER)
    by_key[table.key[spells.rows]] = spells.derived["discharge"]
    return by_key[table.key[moments.row]]


def horizon_ends(study: Study, records: Records, moments: Moments, threshold: float) -> np.ndarray:
    """The time by which each outcome is settled. `NEVER` while it waits on a discharge."""
    outcome, clock = study.outcome, records.clock
    if outcome.further_days:
        return clock.start_of(clock.day(moments.time) + math.ceil(threshold))
    begins = moments.time if outcome.horizon_from == "index" else discharges(records, moments)
    return clock.shift(begins, outcome.horizon or Duration())


@dataclass(frozen=True)
class Followed:
    """The total that is compared with the threshold, up to the horizon or the end of the data."""

    amounts: np.ndarray
    view: Hindsight

    def rows_without_cost(self) -> int:
        missing = 0
        for part in self.view.study.outcome.add:
            if part.aggregate == "cost":
                seen = select(self.view, part)
                costs = column_values(self.view, seen, part.table, "cost").numbers()
                missing += len(np.unique(seen.rows[np.isnan(costs)]))
        return missing

    def times_to_event(self, threshold: float) -> pd.DataFrame | None:
        """For outcomes that count events: days until the one that reaches the threshold."""
        view, outcome = self.view, self.view.study.outcome
        if (
            outcome.is_cost
            or {part.aggregate for part in outcome.add} != {"count"}
            or threshold <= 0
        ):
            return None
        counted = [events(select(view, part)) for part in outcome.add]
        slots = np.concatenate([seen.first for seen in counted])
        times = np.concatenate(
            [seen.table.time[seen.derived.get("admission", seen.rows)] for seen in counted]
        )
        order = np.lexsort((times, slots))
        happened = np.flatnonzero(self.amounts >= threshold)
        index = view.moments.time
        ends = np.minimum(view.until, view.records.death[view.moments.patient])
        deciding = np.searchsorted(slots[order], happened) + math.ceil(threshold) - 1
        ends[happened] = times[order][deciding]
        return pd.DataFrame({"time": (ends - index) / DAY, "event": self.amounts >= threshold})


def follow(study: Study, records: Records, moments: Moments, data_end: int) -> Followed:
    outcome, clock = study.outcome, records.clock
    if outcome.further_days:
        until = np.minimum(discharges(records, moments), data_end)
        days = np.maximum(clock.day(until) - clock.day(moments.time), 0)
        return Followed(days.astype(float), Hindsight(records, study, moments, until))
    until = np.minimum(horizon_ends(study, records, moments, 0), data_end)
    view = Hindsight(records, study, moments, until)
    amounts = np.zeros(moments.size)
    for part in outcome.add:
        amount = np.nan_to_num(aggregate(view, select(view, part), part).numbers())
        amounts += amount * (1 if part.unit_cost is None else part.unit_cost)
    # So that a total which equals the threshold is not lost to binary fractions.
    return Followed(amounts.round(8), view)


def deaths_left_out(
    study: Study, records: Records, moments: Moments, ends: np.ndarray
) -> np.ndarray:
    """Later deaths stay in, unless a study asks otherwise."""
    death = records.death[moments.patient]
    if study.outcome.leave_out_deaths == "in_hospital":
        discharged = discharges(records, moments)
        return (death < NEVER) & (records.clock.day(death) <= records.clock.day(discharged))
    return (death <= ends) & (death < NEVER) & (study.outcome.leave_out_deaths == "all")
