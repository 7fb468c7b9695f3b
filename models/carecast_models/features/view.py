"""The rules on time. Every predictor, criterion and outcome sees records through a view."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from carecast_models.clock import ALWAYS, NEVER, Duration, add_to_days
from carecast_models.features import ranges
from carecast_models.features.seen import Moments, Seen, link_stays
from carecast_models.features.tables import KEYS, KNOWN_AT_START, Records, Table
from carecast_models.study import Study
from carecast_models.study.measures import BeforeEntry

# Rows are placed this many at a time, so that the work stays in the processor's cache.
_BLOCK = 1 << 15


class View:
    """What was known at each index time."""

    def __init__(self, records: Records, study: Study, moments: Moments) -> None:
        self.records = records
        self.study = study
        self.moments = moments
        self.clock = records.clock
        # The last instant that each slot sees.
        self.until = moments.time
        self._slots = np.searchsorted(moments.patient, np.arange(len(records) + 1)).astype(np.int32)
        self._known: dict[str, Seen] = {}
        self._openings: dict[Duration | str, np.ndarray] = {}
        self._latest: dict[str, tuple[object, Seen]] = {}

    @cached_property
    def day(self) -> np.ndarray:
        return self.clock.day(self.moments.time)

    @cached_property
    def until_day(self) -> np.ndarray:
        return self.clock.day(self.until)

    def opening_day(self, window: Duration | str) -> np.ndarray:
        if isinstance(window, BeforeEntry):
            return add_to_days(self.clock.day(self.moments.began), window * -1)
        if isinstance(window, Duration):
            return add_to_days(self.day, window * -1)
        return np.full(self.moments.size, -(2**30))

    def opening(self, window: Duration | str) -> np.ndarray:
        """The first instant of each slot's window."""
        if window == "all":
            return np.full(self.moments.size, ALWAYS)
        if window not in self._openings:
            self._openings[window] = self.clock.start_of(self.opening_day(window))
        return self._openings[window]

    def reaching(
        self, bounds: np.ndarray, table: Table, rows: np.ndarray, times: np.ndarray, beyond: int = 0
    ) -> np.ndarray:
        """For each row, its patient's first slot whose bound is at least its time plus `beyond`."""
        slots = np.empty(len(rows), np.int32)
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            patient = table.patient.take(block).astype(np.intp)
            begin, end = self._slots.take(patient), self._slots[1:].take(patient)
            slots[start : start + _BLOCK] = ranges.locate(
                bounds, begin, end, times.take(block) + beyond
            )
        return slots

    def known(self, name: str) -> Seen:
        """Every row that each slot can see, however long ago it was."""
        if name not in self._known:
            if name in ("patients", "index"):
                self._known[name] = self._patients()
            elif name == "mentions":
                return self._mentions_in(self.known("notes"))
            else:
                seen = self._visible(self.records[name])
                self._known[name] = self._as_spans(seen) if seen.table.is_span else seen
        return self._known[name]

    def window(self, name: str, window: Duration | str, skip: Duration | None = None) -> Seen:
        """The rows in the window; stays, referrals and sections that overlap it."""
        return self.remembering(
            "window", (name, window, skip), lambda: self._cut(name, window, skip)
        )

    def remembering(self, step: str, asked: object, make: Callable[[], Seen]) -> Seen:
        """Keep each step's latest result, which the next predictor often shares."""
        if step not in self._latest or self._latest[step][0] != asked:
            self._latest.pop(step, None)
            self._latest[step] = asked, make()
        return self._latest[step][1]

    def _cut(self, name: str, window: Duration | str, skip: Duration | None) -> Seen:
        if name == "mentions":
            return self._mentions_in(self._cut("notes", window, skip))
        seen = self.known(name)
        if name in ("patients", "index") or not len(seen.rows):
            return seen
        if isinstance(window, BeforeEntry) or isinstance(skip, BeforeEntry):
            # Entry events need not be in the order of their index times.
            seen = self.marking_entry(seen)
        first = None if skip is None else self.outside(seen, skip)
        return seen.within(first, None if window == "all" else self.outside(seen, window))

    def _mentions_in(self, notes: Seen) -> Seen:
        """In the order in which they became known, so that an original comes before its copies."""
        table, arrival = notes.table, notes.table.in_order(notes.rows)
        known = np.maximum(table.time[notes.rows], table.known_from[notes.rows])
        arrival = arrival[np.argsort(known[arrival], kind="stable")]
        positions, rows = self.records.mentions.of_notes(notes.rows[arrival])
        return replace(notes.take(arrival).take(positions), table=self.records.mentions, rows=rows)

    def outside(self, seen: Seen, window: Duration | str) -> np.ndarray:
        """The first slot whose window opens after the row has ended."""
        opening = self.opening(window)
        if seen.derived:
            return seen.first + (seen.table.end[seen.rows] >= opening[seen.first])
        return self.reaching(opening, seen.table, seen.rows, seen.table.time, beyond=1)

    def _visible(self, table: Table) -> Seen:
        index, rows = self.moments.time, np.arange(len(table), dtype=np.int32)
        since = (
            table.time
            if table.known_from is table.time
            else np.maximum(table.time, table.known_from)
        )
        first = self.reaching(index, table, rows, since)
        stop = self._slots[1:][table.patient]
        replaced = np.flatnonzero(table.known_until < NEVER)
        stop[replaced] = self.reaching(index, table, replaced, table.known_until)
        return Seen(table, rows, first, stop, self.moments.size).take(first < stop)

    def _patients(self) -> Seen:
        """One row for each slot: the patient's, or -1 if none had been recorded."""
        table, slots = self.records["patients"], np.arange(self.moments.size)
        rows = table.version_at(self.moments.patient, self.moments.time)
        rows[np.append(table.known_from, ALWAYS)[rows] > self.moments.time] = -1
        return Seen(table, rows, slots, slots + 1, self.moments.size)

    def _as_spans(self, seen: Seen) -> Seen:
        seen = seen.slot_by_slot()
        is_open = seen.table.end[seen.rows] > self.until[seen.first]
        seen = (
            link_stays(seen, is_open) if seen.table.name == "stays" else seen.adding(open=is_open)
        )
        return self.marking_entry(seen)

    def marking_entry(self, seen: Seen) -> Seen:
        """Mark the entry event: its own row, the stays of its spell, and rows that cite its id."""
        if "entry" in seen.derived:
            return seen
        seen = seen.slot_by_slot()
        table, entries = seen.table, self.records[self.study.cohort.table]
        link = KEYS[entries.name][0]
        if entries.name == "patients" or link not in table.column_names:
            return seen.adding(entry=np.zeros(len(seen.rows), bool))
        if table is entries:
            entry = table.key[seen.rows] == table.key[self.moments.row[seen.first]]
        else:
            ids = entries.names_of(self.moments.row)
            entry = table.column(link).places_in(ids.levels)[seen.rows] == ids.data[seen.first]
        if "spell" in seen.derived:
            spell = seen.derived["spell"]
            entry = np.bincount(spell, entry)[spell] > 0
        return seen.adding(entry=entry)

    def hidden(self, seen: Seen, column: str) -> np.ndarray | None:
        """The rows in which a column still lies in the future."""
        name = seen.table.name
        declared = {str(table): each for table, each in self.study.data.known_at_start.items()}
        if seen.table.is_span and column not in (*KNOWN_AT_START[name], *declared.get(name, ())):
            return seen.derived["open"]
        return None


class Hindsight(View):
    """What happened after each index time and up to `until`, in the latest versions."""

    def __init__(self, records: Records, study: Study, moments: Moments, until: np.ndarray) -> None:
        super().__init__(records, study, moments)
        self.until = until

    def opening_day(self, window: Duration | str) -> np.ndarray:
        return self.day

    def opening(self, window: Duration | str) -> np.ndarray:
        return self.moments.time + 1

    def window(self, name: str, window: Duration | str, skip: Duration | None = None) -> Seen:
        seen = self.known(name)
        return seen.take(seen.table.end[seen.rows] > self.moments.time[seen.first])

    def _visible(self, table: Table) -> Seen:
        index, rows = self.moments.time, table.latest
        # Horizons need not rise from slot to slot, so take the longest and trim afterwards.
        first = self.reaching(index + (self.until - index).max(initial=0), table, rows, table.time)
        if table.is_span:
            stop = self._slots[table.patient[rows] + 1]
        else:
            stop = self.reaching(index, table, rows, table.time)
        seen = Seen(table, rows, first, stop, self.moments.size).take(first < stop).slot_by_slot()
        return seen.take(table.time[seen.rows] <= self.until[seen.first])

    def hidden(self, seen: Seen, column: str) -> None:
        return None

    def newly(self, seen: Seen) -> Seen:
        """The rows that began after the index. A transfer or the entry event is never new."""
        seen = self.marking_entry(seen) if seen.table.name == self.study.cohort.table else seen
        began = seen.table.time[seen.derived.get("admission", seen.rows)]
        return seen.take(
            (began > self.moments.time[seen.first]) & ~seen.derived.get("entry", np.False_)
        )
