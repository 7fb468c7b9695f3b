"""Record frames from a few lines of text, and studies from a few settings."""

import csv
import io
import tomllib
import zlib
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from carecast_models.clock import instant
from carecast_models.cohort.eligibility import screen
from carecast_models.cohort.entry import entry_events
from carecast_models.cohort.outcome import follow
from carecast_models.features.predictors import compute_columns, learn, list_columns
from carecast_models.features.seen import Moments
from carecast_models.features.tables import Records
from carecast_models.features.view import View
from carecast_models.study import check_study
from carecast_store.records import RECORDED_AT, TABLES

ZONE = "Europe/London"
LONDON = ZoneInfo(ZONE)
CONCEPTS = {
    "paranoia": ("symptom", "positive"),
    "agitation": ("symptom", "positive"),
    "low_mood": ("symptom", "depressive"),
    "homelessness": ("circumstance", None),
    "clozapine": ("medication", "antipsychotic"),
    "olanzapine": ("medication", "antipsychotic"),
    "depot_injection": ("medication", "antipsychotic"),
}


def when(text):
    """Local time; a date alone is its last instant."""
    if not isinstance(text, str):
        return text
    moment = datetime.fromisoformat(text)
    if len(text) == 10:
        moment = datetime.combine(date.fromisoformat(text), time.max)
    return (moment if moment.tzinfo else moment.replace(tzinfo=LONDON)).astimezone(UTC)


def _frame(name, rows):
    if isinstance(rows, str):
        lines = io.StringIO("\n".join(line.strip() for line in rows.strip().splitlines()))
        rows = [{k: v or None for k, v in row.items()} for row in csv.DictReader(lines)]
    known = {column.name: column for column in (*TABLES[name].columns, RECORDED_AT)}
    columns = {}
    for key in dict.fromkeys([*known, *(key for row in rows for key in row)]):
        values = [row.get(key) for row in rows]
        kind = known[key].type if key in known else "text"
        if kind == "time":
            columns[key] = pd.array([when(value) for value in values], "datetime64[us, UTC]")
        elif kind == "number":
            columns[key] = np.array(values, float)
        elif kind == "flag":
            flags = [known[key].default if v is None else v in (True, "true") for v in values]
            columns[key] = pd.array(flags, "boolean")
        else:
            columns[key] = pd.array(values, "str")
    return pd.DataFrame(columns)


def mentions_in(text):
    """Each concept's name that is in a note, with its sentence as the passage."""
    start = 0
    for sentence in text.split("."):
        for concept in CONCEPTS:
            if concept in sentence:
                at = start + sentence.index(concept)
                yield concept, at, at + len(concept), zlib.crc32(sentence.strip().encode())
        start += len(sentence) + 1


def frames(**tables):
    """Each table is comma-separated text or a list of dicts."""
    made = {name: _frame(name, rows) for name, rows in tables.items()}
    if "notes" in made:
        made["notes"]["note_row"] = np.arange(len(made["notes"])) + 100
        found = [
            (row, *mention)
            for row, text in zip(made["notes"]["note_row"], made["notes"]["text"], strict=True)
            for mention in mentions_in(text)
        ]
        types = dict.fromkeys(["note_row", "concept", "start", "end", "passage"], "int64")
        made["mentions"] = pd.DataFrame(found, columns=list(types)).astype(
            types | {"concept": "category"}
        )
        listed = [(concept, *rest) for concept, rest in CONCEPTS.items()]
        made["concepts"] = pd.DataFrame(listed, columns=["concept", "kind", "group"], dtype="str")
    return made


def study(toml="", **settings):
    """A study of discharges, but for what is given."""
    base = {
        "name": "test",
        "cohort": {"entry": "discharge"},
        "outcome": {"label": "a stay", "horizon": "30 days", "add": [{"table": "stays"}]},
        "predictors": {"age": {"table": "patients", "column": "age"}},
    }
    return check_study(base | tomllib.loads(toml) | settings)


def moments_at(records, index_times):
    """From sorted pairs of patient and time."""
    ids = records.patient_ids.to_pylist()
    patients = np.array([ids.index(patient) for patient, _ in index_times], np.int32)
    times = np.array([instant(when(moment)) for _, moment in index_times], np.int64)
    return Moments(patients, times, times, times, np.full(len(times), -1))


def columns_of(view):
    settled = {name: learn(view, each) for name, each in view.study.predictors.items()}
    computed = compute_columns(view, list_columns(settled).values())
    return {
        name: [None if pd.isna(v) else v for v in values.tolist()]
        for name, values in computed.items()
    }


DATED = {"entry": "date", "dates": ["01-01"]}


def predict(predictor, at, tables, **settings):
    """One predictor, written as an inline table, by patient at the index time `at`."""
    records = Records(frames(**tables), ZONE)
    chosen = study(f"predictors.x = {predictor}", cohort=DATED, **settings)
    ids = records.patient_ids.to_pylist()
    view = View(records, chosen, moments_at(records, [(patient, at) for patient in ids]))
    return dict(zip(ids, columns_of(view)["x"], strict=True))


def entrants(chosen, tables, data_end="2030-01-01"):
    """Each entry event's patient and index time, with its outcome total and predictors, or else
    the reason that it was left out."""
    records = Records(frames(**tables), ZONE)
    candidates = screen(chosen, records, entry_events(chosen, records))
    moments = candidates.moments
    table = pd.DataFrame(
        {
            "patient": records.ids(moments.patient),
            "index": [text[:16] for text in records.clock.iso(moments.time)],
            "reason": np.array([*candidates.reasons, "in"])[candidates.reason],
            "amount": follow(chosen, records, moments, instant(when(data_end))).amounts,
        }
    )
    return table.assign(**columns_of(View(records, chosen, moments)))
