"""Record frames as arrays, with the time during which each version of a row was the known one."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carecast_models.clock import ALWAYS, NEVER, Clock
from carecast_models.errors import StudyError
from carecast_models.features import ranges

KEYS = {
    "patients": ("patient_id",),
    "referrals": ("referral_id",),
    "stays": ("stay_id",),
    "contacts": ("contact_id",),
    "diagnoses": ("patient_id", "time", "code"),
    "medications": ("patient_id", "time", "name"),
    "observations": ("patient_id", "time", "name"),
    "legal_status": ("patient_id", "start", "section"),
    "notes": ("note_id",),
}
# For the tables whose rows last a while: the columns that are known while a row is open.
KNOWN_AT_START = {
    "referrals": ("referral_id", "team", "service", "source", "accepted"),
    "stays": ("stay_id", "ward", "method", "site"),
    "legal_status": ("section",),
}
_NAT = np.iinfo(np.int64).min


class Values(NamedTuple):
    """Numbers, with NaN for missing; or places in `levels`, with -1 for missing."""

    data: np.ndarray
    levels: pa.Array | None = None

    def take(self, rows: np.ndarray) -> "Values":
        return Values(self.data.take(rows), self.levels)

    def take_or_missing(self, rows: np.ndarray) -> "Values":
        """Row -1 is missing."""
        return Values(
            np.append(self.data, np.nan if self.levels is None else -1)[rows], self.levels
        )

    def hiding(self, hidden: np.ndarray) -> "Values":
        return Values(
            np.where(hidden, np.nan if self.levels is None else -1, self.data), self.levels
        )

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.data) if self.levels is None else self.data >= 0

    @property
    def names(self) -> list[str]:
        assert self.levels is not None
        return self.levels.to_pylist()

    def numbers(self) -> np.ndarray:
        """Text that is no number is missing."""
        if self.levels is None:
            return self.data
        parsed = pd.to_numeric(np.array([*self.names, ""], object), errors="coerce").astype(float)
        return np.where(np.isfinite(parsed), parsed, np.nan)[self.data]

    def categories(self) -> "Values":
        if self.levels is not None:
            return self
        codes, numbers = pd.factorize(self.data)
        return from_names(codes, [f"{number:.15g}" for number in numbers])

    def places_in(self, levels: pa.Array) -> np.ndarray:
        """Each value's place in other levels, or -1."""
        own = self.categories()
        places = np.asarray(pc.index_in(own.levels, levels).fill_null(-1))
        return np.append(places, np.int32(-1)).take(own.data)

    def texts(self) -> np.ndarray:
        named = self.categories()
        return np.array([*named.names, None], object)[named.data]


def from_names(codes: np.ndarray, names: list[str] | list[str | None]) -> Values:
    """`names[code]` for each code. Names may repeat or be None."""
    return _encode(pa.array([*names, None], pa.large_string())).take(codes)


def _encode(texts: pa.Array | pa.ChunkedArray) -> Values:
    """Levels are sorted, so that ties break the same way whichever other rows were loaded."""
    encoded = pc.dictionary_encode(texts)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    levels = encoded.dictionary.cast(pa.large_string())
    order = np.asarray(pc.array_sort_indices(levels))
    places = np.full(len(order) + 1, -1, np.int32)
    places[order] = np.arange(len(order))
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return Values(places.take(np.asarray(codes)), levels.take(order))


def read_column(column: pd.Series) -> Values:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return from_names(column.array.codes, column.dtype.categories.tolist())
    if column.dtype.kind in "biuf":
        return Values(column.to_numpy(float, na_value=np.nan))
    return _encode(pa.array(column.array))


class Table:
    """Every version of every row of one table. A table that was never loaded has no rows."""

    def __init__(self, name: str, frame: pd.DataFrame | None, records: "Records") -> None:
        self.name = name
        self.frame = pd.DataFrame() if frame is None else frame
        self.patient_ids = records.patient_ids
        self.patient = records.patient_of.get(name, np.zeros(0, np.int32))
        self.clock = records.clock
        self.is_span = name in KNOWN_AT_START
        self._columns: dict[str, Values] = {}

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def column_names(self) -> list[str]:
        return list(self.frame.columns)

    def column(self, name: str) -> Values:
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def _read(self, name: str) -> Values:
        if name not in self.frame or not len(self):
            return Values(np.full(len(self), np.nan))
        if self.frame[name].dtype.kind == "M":
            raise StudyError(
                f"{self.name}.{name} is a time, which a study cannot filter on or aggregate. "
                "Use a window, days_since, or the columns open and nights."
            )
        return read_column(self.frame[name])

    def times(self, name: str, missing: int) -> np.ndarray:
        if name not in self.frame or not len(self):
            return np.broadcast_to(missing, len(self))
        times = self.frame[name].to_numpy("M8[us]").view(np.int64)
        return np.where(times == _NAT, missing, times) if times.min() == _NAT else times

    @cached_property
    def time(self) -> np.ndarray:
        """When the event happened or began."""
        return self.times("start" if self.is_span else "time", ALWAYS)

    @cached_property
    def end(self) -> np.ndarray:
        return np.maximum(self.times("end", NEVER), self.time) if self.is_span else self.time

    @cached_property
    def start_day(self) -> np.ndarray:
        return self.clock.day(self.time)

    @cached_property
    def end_day(self) -> np.ndarray:
        return self.clock.day(self.end)

    @cached_property
    def known_from(self) -> np.ndarray:
        recorded = self.times("recorded_at", ALWAYS)
        if recorded.max(initial=ALWAYS) == ALWAYS:
            return self.time
        return np.where(recorded == ALWAYS, self.time, recorded)

    @cached_property
    def known_until(self) -> np.ndarray:
        """When the next version was recorded."""
        if self.known_from is self.time:
            return np.broadcast_to(NEVER, len(self))
        revised = np.flatnonzero(np.bincount(self.key)[self.key] > 1)
        recorded = self.times("recorded_at", ALWAYS)[revised]
        order = revised[np.lexsort((recorded, self.known_from[revised], self.key[revised]))]
        followed = self.key[order[1:]] == self.key[order[:-1]]
        until = np.full(len(self), NEVER)
        until[order[:-1][followed]] = self.known_from[order[1:][followed]]
        return until

    @cached_property
    def latest(self) -> np.ndarray:
        """The rows that no later version replaces."""
        return np.flatnonzero(self.known_until == NEVER)

    @cached_property
    def name_or_id(self) -> np.ndarray:
        """What tells apart one patient's rows of one instant."""
        if self.name == "patients":
            return self.patient
        return self.column(KEYS[self.name][-1]).categories().data

    @cached_property
    def key(self) -> np.ndarray:
        """Equal for the versions of one row."""
        if len(KEYS[self.name]) == 1:
            return self.name_or_id
        key = self.patient.astype(np.int64)
        for part in (pd.factorize(self.time)[0], self.name_or_id):
            key = pd.factorize(key << 32 | part)[0]
        return key

    @cached_property
    def by_time(self) -> np.ndarray:
        """The rows, earliest first."""
        order = np.argsort(self.time)
        tied = ~ranges.starts_group(self.time[order])
        tied[:-1] |= tied[1:]
        rows = order[tied]
        order[tied] = rows[np.lexsort((self.name_or_id[rows], self.time[rows]))]
        return order.astype(np.int32)

    @cached_property
    def rank(self) -> np.ndarray:
        """Each row's place in `by_time`."""
        rank = np.empty(len(self), np.int32)
        rank[self.by_time] = np.arange(len(self), dtype=np.int32)
        return rank

    @cached_property
    def _history(self) -> np.ndarray:
        return np.lexsort((self.known_until, self.known_from, self.key))

    def version_at(
        self, keys: np.ndarray, times: np.ndarray, among: np.ndarray | None = None
    ) -> np.ndarray:
        """Each key's version at a time, or its first if it had none by then, or else -1."""
        rows = self._history if among is None else self._history[among[self._history]]
        begin, end = (np.searchsorted(self.key[rows], keys, side) for side in ("left", "right"))
        after = ranges.locate(self.known_from[rows], begin, end, times + 1)
        return np.append(rows, -1)[np.where(begin < end, np.maximum(after - 1, begin), -1)]


class Records:
    """The tables of one run or one batch of patients. Patients are numbered in order of id."""

    def __init__(self, frames: Mapping[str, pd.DataFrame], timezone: str) -> None:
        self.frames = frames
        self.clock = Clock(timezone)
        ids = {
            name: read_column(frame["patient_id"])
            for name, frame in frames.items()
            if name in KEYS and len(frame)
        }
        every = pa.chunked_array([each.levels for each in ids.values()], pa.large_string())
        self.patient_ids = pc.unique(every).sort()
        self.patient_of = {name: each.places_in(self.patient_ids) for name, each in ids.items()}
        self._tables: dict[str, Table] = {}

    def __len__(self) -> int:
        return len(self.patient_ids)

    def __contains__(self, name: str) -> bool:
        return name in self.frames

    def __getitem__(self, name: str) -> Table:
        if name not in self._tables:
            derive = {"mentions": Mentions, "deaths": Deaths}.get(name, Table)
            self._tables[name] = derive(name, self.frames.get(name), self)
        return self._tables[name]

    def ids(self, patients: np.ndarray) -> pd.api.extensions.ExtensionArray:
        return pd.array(self.patient_ids.take(patients), dtype="str")

    def current(self, values: np.ndarray, missing: float) -> np.ndarray:
        """A column of `patients` in its latest version, by patient."""
        patients = self["patients"]
        result = np.full(len(self), missing, values.dtype)
        result[patients.patient[patients.latest]] = values[patients.latest]
        return result

    @cached_property
    def death(self) -> np.ndarray:
        return self.current(self["patients"].times("death_date", NEVER), NEVER)


class Deaths(Table):
    """One row for each patient who has died, with their columns."""

    def __init__(self, name: str, frame: pd.DataFrame | None, records: Records) -> None:
        patients = records["patients"]
        rows = patients.latest[records.death[patients.patient[patients.latest]] < NEVER]
        super().__init__(name, patients.frame.iloc[rows], records)
        self.patient = self.name_or_id = self.key = patients.patient[rows]
        self.time = self.known_from = records.death[self.patient]


class Mentions(Table):
    """Mentions, dated and versioned by their notes, in the order in which they became known."""

    def __init__(self, name: str, frame: pd.DataFrame | None, records: Records) -> None:
        super().__init__(name, frame, records)
        self.notes = notes = records["notes"]
        self.concepts = Table("concepts", records.frames.get("concepts"), records)
        note = self._order = np.zeros(0, np.int64)
        if len(self):
            note = pd.Index(notes.frame["note_row"]).get_indexer(self.frame["note_row"].to_numpy())
            arrival = np.lexsort((notes.rank, np.maximum(notes.time, notes.known_from)))
            self._order = np.argsort(np.argsort(arrival)[note], kind="stable")
        self.note = note[self._order]
        self.patient = notes.patient[self.note]
        self.time = notes.time[self.note]
        self.known_from = notes.known_from[self.note]
        self.known_until = notes.known_until[self.note]

    @cached_property
    def name_or_id(self) -> np.ndarray:
        return self.column("concept").categories().data

    @cached_property
    def passage(self) -> np.ndarray:
        return pd.factorize(self._integers("passage"))[0]

    @cached_property
    def places(self) -> np.ndarray:
        """Each mention's note row, start and end."""
        return np.column_stack([self._integers(name) for name in ("note_row", "start", "end")])

    def _integers(self, name: str) -> np.ndarray:
        return self.frame[name].to_numpy()[self._order] if len(self) else self._order

    @property
    def column_names(self) -> list[str]:
        of_notes = [f"note_{name}" for name in self.notes.column_names]
        return ["concept", "kind", "group", *of_notes]

    def of_concepts(self, column: str) -> dict[str, str | None]:
        concepts, values = (self.concepts.column(name).texts() for name in ("concept", column))
        return dict(zip(concepts, values, strict=True))

    def _read(self, name: str) -> Values:
        if name in ("kind", "group"):
            concept, of = self.column("concept").categories(), self.of_concepts(name)
            return from_names(concept.data, [of.get(each) for each in concept.names])
        if name.startswith("note_"):
            return self.notes.column(name.removeprefix("note_")).take(self.note)
        return super()._read(name).take(self._order)
