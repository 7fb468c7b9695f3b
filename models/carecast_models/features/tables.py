"""Record frames as arrays, with the time during which each version of a row was the known one."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carecast_models.clock import ALWAYS, NEVER, Clock
from carecast_models.errors import StudyError
from carecast_models.features import ranges
from carecast_models.features.values import (
    Values,
    from_names,
    number_together,
    numbered,
    read_column,
)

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
_DERIVED_KEYS = {"deaths": ("patient_id",), "mentions": ("concept",)}
# For the tables whose rows last a while: the columns that are known while a row is open.
KNOWN_AT_START = {
    "referrals": ("referral_id", "team", "service", "source", "accepted"),
    "stays": ("stay_id", "ward", "method", "site"),
    "legal_status": ("section",),
}
_NAT = np.iinfo(np.int64).min


class Table:
    """Every version of every row of one table. A table that was never loaded has no rows."""

    def __init__(self, name: str, frame: pd.DataFrame | None, records: "Records") -> None:
        self.name = name
        self.frame = pd.DataFrame() if frame is None else frame
        self.patient_ids = records.patient_ids
        self._patient_of = records.patient_of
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
    def patient(self) -> np.ndarray:
        return self._patient_of.get(self.name, np.zeros(0, np.int32))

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
        revised = np.flatnonzero((np.bincount(self.key) > 1)[self.key])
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

    def names_of(self, rows: np.ndarray) -> Values:
        """The id, code or name that tells apart one patient's rows of one instant."""
        if not len(rows):
            return from_names(rows, [])
        return read_column(self.frame[(KEYS | _DERIVED_KEYS)[self.name][-1]].take(rows))

    @cached_property
    def key(self) -> np.ndarray:
        """Equal for the versions of one row."""
        if self.name in ("patients", "deaths") or not len(self):
            return self.patient
        *others, last = KEYS[self.name]
        key = numbered(self.frame[last])
        if others:
            key = pd.factorize(self.patient.astype(np.int64) << 32 | key)[0]
            key = pd.factorize(key << 32 | pd.factorize(self.time)[0])[0].astype(np.int32)
        return key

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """The positions that sort some rows by time, however the table's rows were listed."""
        times = self.time[rows]
        order = np.argsort(times)
        tied = ~ranges.starts_group(times[order])
        tied[:-1] |= tied[1:]
        among = order[tied]
        order[tied] = among[np.lexsort((self.names_of(rows[among]).data, times[among]))]
        return order

    def as_known(self, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For rows in their latest versions: the version known at each time, or else the first."""
        revised = np.isin(self.key, self.key[self.known_until < NEVER])
        rows, chosen = rows.copy(), revised[rows]
        rows[chosen] = self.version_at(self.key[rows[chosen]], times[chosen], revised)
        return rows

    def version_at(
        self, keys: np.ndarray, times: np.ndarray, among: np.ndarray | None = None
    ) -> np.ndarray:
        """Each key's version at a time, or its first if it had none by then, or else -1."""
        rows = np.arange(len(self)) if among is None else np.flatnonzero(among)
        rows = rows[np.lexsort((self.known_until[rows], self.known_from[rows], self.key[rows]))]
        begin, end = (np.searchsorted(self.key[rows], keys, side) for side in ("left", "right"))
        after = ranges.locate(self.known_from[rows], begin, end, times + 1)
        return np.append(rows, -1)[np.where(begin < end, np.maximum(after - 1, begin), -1)]


class Records:
    """The tables of one run or one batch of patients. Patients are numbered in order of id."""

    def __init__(self, frames: Mapping[str, pd.DataFrame], timezone: str) -> None:
        self.frames = frames
        self.clock = Clock(timezone)
        columns = {name: frames[name]["patient_id"] for name in KEYS if len(frames.get(name, ()))}
        self.patient_ids, self.patient_of = number_together(columns)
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

    @property
    def mentions(self) -> "Mentions":
        mentions = self["mentions"]
        assert isinstance(mentions, Mentions)
        return mentions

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
        self.patient = patients.patient[rows]
        self.time = self.known_from = records.death[self.patient]


class Mentions(Table):
    """Mentions are dated and versioned by their notes, and are found through them."""

    def __init__(self, name: str, frame: pd.DataFrame | None, records: Records) -> None:
        super().__init__(name, frame, records)
        self.notes = records["notes"]
        self.concepts = Table("concepts", records.frames.get("concepts"), records)

    def integers(self, name: str, rows: np.ndarray) -> np.ndarray:
        return self.frame[name].to_numpy()[rows] if len(rows) else rows

    @cached_property
    def note(self) -> np.ndarray:
        """Each mention's row of `notes`."""
        if not len(self):
            return np.zeros(0, np.int32)
        note_rows = pa.array(self.frame["note_row"]), pa.array(self.notes.frame["note_row"])
        return np.asarray(pc.index_in(*note_rows))

    @cached_property
    def patient(self) -> np.ndarray:
        return self.notes.patient[self.note]

    @cached_property
    def time(self) -> np.ndarray:
        return self.notes.time[self.note]

    @cached_property
    def _by_note(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order of their notes, and where each note's begin."""
        counts = np.bincount(self.note + 1, minlength=len(self.notes) + 1)
        return np.argsort(self.note, kind="stable").astype(np.int32), counts.cumsum()

    def of_notes(self, notes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each mention in some notes: its note's position among them, and its row."""
        order, begins = self._by_note
        positions, places = ranges.expand(begins[notes], begins[notes + 1])
        return positions, order[places]

    @property
    def column_names(self) -> list[str]:
        return [f"note_{name}" for name in self.notes.column_names]

    def of_concepts(self, column: str) -> dict[str, str | None]:
        concepts, values = (self.concepts.column(name).texts() for name in ("concept", column))
        return dict(zip(concepts, values, strict=True))

    def _read(self, name: str) -> Values:
        if name in ("kind", "group"):
            concept, of = self.column("concept").categories(), self.of_concepts(name)
            return from_names(concept.data, [of.get(each) for each in concept.names])
        if name.startswith("note_"):
            return self.notes.column(name.removeprefix("note_")).take(self.note)
        return super()._read(name)
