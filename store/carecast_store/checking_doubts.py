"""Rows that would load, but are probably wrong."""

import re
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from itertools import compress
from typing import Any

import nhs_number
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import simple_icd_10

from carecast_store.reading.batches import each_distinct, mask, matches, present
from carecast_store.reading.mapping import national_codes
from carecast_store.reading.names import squash
from carecast_store.reading.rows import all_columns
from carecast_store.records import TABLES

Columns = dict[str, pa.Array]

_OLDEST = timedelta(days=365.25 * 115)
# Letters and reports are written for a while after a death.
_AFTER_DEATH = np.timedelta64(30, "D")
_SHOWN_CODE = re.compile(r"[A-Za-z]{0,2}\d{1,4}[A-Za-z]?|[A-Z]\d\d[0-9A-Z]{1,4}|[a-z]{1,2}|[A-Z]")
_LOST_ZEROS = "the id differs from one in patients by leading zeros or .0; export ids as text"
_EXPECTED = {
    ("stays", "method"): ("emergency", "elective", "transfer", "maternity", "birth"),
    ("contacts", "kind"): ("community", "outpatient", "emergency", "gp"),
}
# What a further column's name suggests that it is, and what to do about it.
_TELLING_NAMES = {
    "(?:sur|fore|first|last|given|family|full|patient|client)name|^name$|address|postcode"
    "|phone|mobile|email|nhsn(?:o|um)": "may identify people, and would be stored; leave it out",
    "delet|enteredinerror": "would delete nothing; map it to deleted",
    "optout|optedout": "would opt nobody out; map it to opt_out in patients",
}


@dataclass
class Doubt:
    kind: str
    table: str
    finding: str
    file: str
    line: int
    rows: int = 0
    codes: list[str] = field(default_factory=list)


class Doubts:
    def __init__(self) -> None:
        self.found: dict[tuple[str, str], Doubt] = {}

    def place(self, table: str, file: str, lines: np.ndarray) -> "Place":
        return Place(self, table, file, lines.astype(np.uint32))

    def as_json(self) -> list[dict[str, Any]]:
        return [asdict(doubt) for doubt in sorted(self.found.values(), key=lambda d: d.kind)]


@dataclass
class Place:
    """Some rows of one file, about which doubts can be raised."""

    doubts: Doubts
    table: str
    file: str
    lines: np.ndarray

    def doubt(
        self, kind: str, rows: np.ndarray, finding: str, codes: pa.Array | None = None
    ) -> None:
        if not rows.any():
            return
        first = Doubt(kind, self.table, finding, self.file, int(self.lines[rows.argmax()]))
        doubt = self.doubts.found.setdefault((self.table, finding), first)
        doubt.rows += int(rows.sum())
        if codes is not None:
            # A misplaced column could hold anything, so only what has a code's shape is shown.
            shown = filter(_SHOWN_CODE.fullmatch, codes.filter(rows).unique().to_pylist())
            doubt.codes = sorted({*doubt.codes, *shown})[:10]


def doubt_times(place: Place, columns: Columns, tomorrow: datetime) -> None:
    # Registrations and sections are often entered with the day on which they will end.
    for name in ("time", "start", "birth_date", "death_date", "recorded_at"):
        if name in columns and pa.types.is_timestamp(columns[name].type):
            future = mask(pc.greater(columns[name], tomorrow))
            place.doubt("impossible date", future, f"{name} is in the future")
    if place.table == "stays":
        future = mask(pc.greater(columns["end"], tomorrow))
        place.doubt("impossible date", future, "end is in the future")
    if place.table == "patients":
        birth, death = columns["birth_date"], columns["death_date"]
        place.doubt("impossible date", mask(pc.less(death, birth)), "death is before birth")
        age = pc.subtract(death.fill_null(tomorrow), birth)
        place.doubt("impossible date", mask(pc.greater(age, _OLDEST)), "age is over 115")


def doubt_further_columns(place: Place, columns: Columns) -> None:
    ours = {column.name for column in all_columns(TABLES[place.table])}
    for name in (name for name in columns if name not in ours):
        for pattern, advice in _TELLING_NAMES.items():
            if re.search(pattern, squash(name)):
                place.doubt("further column", present(columns[name]), f"{name} {advice}")


def _is_icd10(code: str) -> bool:
    """Fifth characters, the filler X and places of injury are not in the library's list."""
    category = code[:3]
    if not re.fullmatch(r"[A-Z]\d\d[0-9A-Z-]{0,4}", code):
        return False
    return simple_icd_10.is_valid_item(category) and (
        code[3:4] in ("", "X", "-")
        or simple_icd_10.is_valid_item(code[:4])
        or (category[0] in "VWXY" and simple_icd_10.is_leaf(category))
    )


def doubt_codes(place: Place, columns: Columns) -> None:
    def unknown(name: str, rows: np.ndarray, finding: str) -> None:
        place.doubt("unknown code", rows & present(columns[name]), finding, columns[name])

    for (table, name), values in _EXPECTED.items():
        if table == place.table:
            listed = mask(pc.is_in(columns[name], pa.array(values)))
            unknown(name, ~listed, f"{name} is not one of {', '.join(values)}")
    for name in ("service", "source", "ward", "marital_status", "ethnicity"):
        if name in TABLES[place.table].names:
            raw = matches(columns[name], r"(?i)^(?:[a-z]?\d+[a-z]?|[a-z])$")
            unknown(name, raw, f"{name} is a code that no mapping translates")
    if place.table == "diagnoses":
        known = mask(each_distinct(columns["code"], _is_icd10, pa.bool_()))
        unknown("code", ~known & ~present(columns["system"]), "code is not in the WHO's ICD-10")
    if place.table == "legal_status":
        national = national_codes("legal_status", "section")
        sections = pa.array([*national.values(), "cto", "7", "17", "41", "49", "117", "135(1)"])
        finding = "section is not one of the Mental Health Act's"
        unknown("section", ~mask(pc.is_in(columns["section"], sections)), finding)
    if place.table == "observations":
        item = matches(columns["name"], r"^honos_\d+$")
        rated = mask(pc.is_in(columns["value"], pa.array([0.0, 1.0, 2.0, 3.0, 4.0, 9.0])))
        place.doubt("unknown code", item & ~rated, "a HoNOS rating is not 0 to 4, or 9")


@dataclass
class _Rows:
    place: Place
    patients: np.ndarray
    times: np.ndarray
    keys: np.ndarray | None


def _times(cells: pa.Array) -> np.ndarray:
    return cells.to_numpy(zero_copy_only=False)


def _as_number(name: str) -> str:
    return name.lstrip("0").removesuffix(".0")


class Patients:
    """Whose each row is and when, kept small so that tables can be compared at the end."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._rows: list[_Rows] = []
        self._deaths: list[np.ndarray] = []

    def add(self, place: Place, columns: Columns) -> None:
        table, numbers = TABLES[place.table], self._numbers
        patients = each_distinct(
            columns["patient_id"], lambda name: numbers.setdefault(name, len(numbers)), pa.int32()
        )
        keys = None
        if table.event_time and len(table.key) == 1:
            keys = np.fromiter(map(hash, columns[table.key[0]].to_pylist()), np.int64)
        times = _times(columns[table.event_time or "birth_date"])
        self._rows.append(_Rows(place, patients.to_numpy(), times, keys))
        if place.table == "patients":
            self._deaths.append(_times(columns["death_date"]))

    def doubt_events(self) -> None:
        listed = np.zeros(len(self._numbers), bool)
        birth, death = np.full((2, len(listed)), "NaT", "datetime64[us]")
        registers = (rows for rows in self._rows if rows.place.table == "patients")
        for rows, deaths in zip(registers, self._deaths, strict=True):
            listed[rows.patients] = True
            birth[rows.patients], death[rows.patients] = rows.times, deaths
        bare = {_as_number(name) for name in compress(self._numbers, listed)}
        alike = ~listed & np.array([_as_number(name) in bare for name in self._numbers], bool)
        for rows in self._rows:
            if rows.place.table != "patients" and self._deaths:
                doubt, whose = rows.place.doubt, rows.patients
                unknown = ~listed[whose] & ~alike[whose]
                doubt("unknown patient", unknown, "the patient is not in patients")
                doubt("unknown patient", alike[whose], _LOST_ZEROS)
                early = rows.times < birth[whose] - np.timedelta64(25, "h")
                doubt("impossible date", early, "it is dated before the patient's birth")
                late = rows.times > death[whose] + _AFTER_DEATH
                doubt("impossible date", late, "it is dated over 30 days after the patient's death")
        for table in TABLES:
            self._doubt_shared_ids([rows for rows in self._rows if rows.place.table == table])

    def _doubt_shared_ids(self, pieces: list[_Rows]) -> None:
        if not (keys := [rows.keys for rows in pieces if rows.keys is not None]):
            return
        patients = np.concatenate([rows.patients for rows in pieces])
        _, first, group = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
        moved = np.split(patients != patients[first][group], np.cumsum(list(map(len, keys)))[:-1])
        for rows, flags in zip(pieces, moved, strict=True):
            rows.place.doubt("shared id", flags, "its id was used before for another patient")

    def doubt_nhs_numbers(self) -> dict[str, int] | None:
        """If most ids have an NHS number's shape, how many there are and how many fail."""
        shaped = [bool(re.fullmatch(r"\d{3}[ -]?\d{3}[ -]?\d{4}", name)) for name in self._numbers]
        if sum(shaped) * 2 <= len(shaped):
            return None
        failing = np.array([not nhs_number.is_valid(name) for name in self._numbers])
        # One in eleven of any ten-digit ids passes by chance.
        if failing.mean() < 0.75:
            for rows in self._rows:
                finding = "patient_id fails the NHS number's check digit"
                rows.place.doubt("NHS number", failing[rows.patients], finding)
        return {"ids": len(failing), "failing": int(failing.sum())}
