"""The rows that index times see."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from carecast_models.clock import NEVER
from carecast_models.features import ranges
from carecast_models.features.tables import Table

# Stands for the last day of a stay that is still open.
OPEN_DAY = 2**30


class Moments(NamedTuple):
    """Index times, sorted by patient and then by time."""

    patient: np.ndarray
    time: np.ndarray
    # The entry event: when it was, when its stay began, and its row (-1 for a calendar date).
    entered: np.ndarray
    began: np.ndarray
    row: np.ndarray

    def take(self, chosen: np.ndarray) -> "Moments":
        return Moments(*(column[chosen] for column in self))

    @property
    def size(self) -> int:
        return len(self.time)


@dataclass(frozen=True)
class Seen:
    """`table`'s row `rows[i]` is seen in the slots from `first[i]` up to, but not with, `stop[i]`.

    A slot is an index time. What differs from one index time to the next, such as whether a stay
    is open, is in `derived`; rows that have any are listed once for each slot.
    """

    table: Table
    rows: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    size: int
    derived: dict[str, np.ndarray] = field(default_factory=dict)

    def take(self, chosen: np.ndarray) -> "Seen":
        if chosen.dtype == bool:
            if chosen.all():
                return self
            chosen = np.flatnonzero(chosen)
        derived = {name: values[chosen] for name, values in self.derived.items()}
        first, stop = self.first[chosen], self.stop[chosen]
        return Seen(self.table, self.rows[chosen], first, stop, self.size, derived)

    def within(self, first: np.ndarray | None, stop: np.ndarray | None) -> "Seen":
        first = self.first if first is None else np.maximum(self.first, first)
        stop = self.stop if stop is None else np.minimum(self.stop, stop)
        return replace(self, first=first, stop=stop).take(first < stop)

    def slot_by_slot(self) -> "Seen":
        positions, slots = ranges.expand(self.first, self.stop)
        return replace(self.take(positions), first=slots, stop=slots + 1)

    def adding(self, **derived: np.ndarray) -> "Seen":
        return replace(self, derived=self.derived | derived)

    def once_per(self, groups: np.ndarray) -> "Seen":
        """Each slot sees one row of each group."""
        kept, first = ranges.without_overlap(groups, self.first, self.stop)
        return replace(self.take(kept), first=first)

    def count(self) -> np.ndarray:
        return ranges.count(self.first, self.stop, self.size)

    def total(self, values: np.ndarray) -> np.ndarray:
        return ranges.total(self.first, self.stop, self.size, values)

    def maximum(self, values: np.ndarray) -> np.ndarray:
        return ranges.maximum(self.first, self.stop, self.size, values)


def link_stays(stays: Seen, is_open: np.ndarray) -> Seen:
    """Join each slot's stays into spells, and sort them by slot and start.

    A stay that overlaps another, or begins on the day that another ends, is a transfer.
    """
    table = stays.table
    order = table.in_order(stays.rows)
    order = order[np.argsort(stays.first[order], kind="stable")]
    stays, is_open = stays.take(order), is_open[order]
    end_day = np.where(is_open, OPEN_DAY, table.end_day[stays.rows])
    begins = table.start_day[stays.rows] > ranges.reached_before(stays.first, end_day)
    spell, firsts = begins.cumsum() - 1, np.flatnonzero(begins)
    ends = np.where(is_open, NEVER, table.end[stays.rows])
    return stays.adding(
        open=is_open,
        transfer=~begins,
        spell=spell,
        admission=stays.rows[firsts][spell],
        discharge=np.maximum.reduceat(ends, firsts)[spell],
        discharge_day=np.maximum.reduceat(end_day, firsts)[spell],
    )


def spells_on_file(table: Table) -> Seen:
    """Stays in their latest versions, linked, with one slot for each patient."""
    patient = table.patient[table.latest]
    stays = Seen(table, table.latest, patient, patient + 1, len(table.patient_ids))
    return link_stays(stays, table.end[table.latest] == NEVER)
