"""The simulated tables as files in carecast's own layout."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from carecast_demo.timeline import Timeline

COLUMNS = {
    "patients": "patient_id birth_date sex ethnicity marital_status imd_quintile practice "
    "registered_from registered_to death_date opt_out synthetic",
    "referrals": "referral_id patient_id start end team service source accepted recorded_at",
    "stays": "stay_id patient_id start end ward method site cost recorded_at",
    "contacts": "contact_id patient_id time kind team attended arrival_mode triage disposal "
    "clinician cost recorded_at",
    "diagnoses": "patient_id time code setting primary stay_id contact_id recorded_at",
    "medications": "patient_id time name recorded_at",
    "observations": "patient_id time name value recorded_at",
    "legal_status": "patient_id start end section recorded_at",
    "notes": "note_id patient_id time kind text recorded_at",
}
_NUMBERED = {"referrals": "referral", "stays": "stay", "contacts": "contact", "notes": "note"}
_DATES = ("birth_date", "registered_from", "registered_to", "death_date")
_TIMES = ("time", "start", "end", "recorded_at")


def as_records(
    tables: Mapping[str, pd.DataFrame], timeline: Timeline, block: int, first_patient: int
) -> dict[str, pa.Table]:
    """Ids and calendar times in place of row numbers and days. Rows keep their `referral_id`."""
    records = {}
    for name, rows in tables.items():
        if name in _NUMBERED:
            rows = rows.assign(**{_NUMBERED[name]: rows.index})
        columns = {"patient_id": _ids("SYN", rows["patient"] + first_patient, digits=6)}
        for thing in _NUMBERED.values():
            if thing in rows:
                columns[f"{thing}_id"] = _ids(f"{thing[0].upper()}{block}-", rows[thing], digits=6)
        for column in COLUMNS[name].split():
            if column not in columns:
                columns[column] = _values(rows[column], timeline)
        records[name] = pa.table(columns)
    return records


def plain_files(records: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    return {name: rows.select(COLUMNS[name].split()) for name, rows in records.items()}


def _ids(prefix: str, numbers: pd.Series, digits: int) -> pa.Array:
    text = pa.array(numbers.to_numpy() + 1, from_pandas=True).cast(pa.int64()).cast(pa.string())
    return pc.binary_join_element_wise(prefix, pc.utf8_lpad(text, digits, "0"), "")


def _values(column: pd.Series, timeline: Timeline) -> pa.Array:
    if column.name in _DATES:
        return pa.array(timeline.dates(column), from_pandas=True)
    if column.name in _TIMES:
        return pa.array(timeline.clock_times(column), from_pandas=True)
    if column.name == "cost":
        return pa.array(np.round(column.to_numpy(dtype=float)), from_pandas=True)
    values = pa.array(column, from_pandas=True)
    is_text = values.type in (pa.null(), pa.large_string())
    return values.cast(pa.string()) if is_text else values
