"""The high-cost study finds the signal that was put in the notes, and none when there is none."""

import json
from collections import defaultdict
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pytest

from carecast_demo.trust import write_trust
from carecast_models.running import run_study
from carecast_models.study import load_study
from carecast_nlp.extractor import Extractor
from carecast_nlp.lexicon import concepts
from carecast_store.reading import ReadOptions, read_records

NOW = datetime(2026, 9, 15, tzinfo=UTC)


def read_for_study(folder):
    chunks = defaultdict(list)
    for chunk in read_records([folder], ReadOptions()):
        chunks[chunk.table].append(chunk.rows.drop_columns("deleted"))
    flags = {pa.bool_(): pd.BooleanDtype()}.get
    records = {
        name: pa.concat_tables(rows).to_pandas(types_mapper=flags) for name, rows in chunks.items()
    }
    notes = records["notes"].rename_axis("note_row").reset_index()

    # Only notes that the study can see are extracted, which keeps the test quick.
    presented = records["referrals"].query("accepted").groupby("patient_id")["start"].min()
    presented = presented[presented.dt.year.isin([2023, 2024])]
    early = notes[(notes["time"] - notes["patient_id"].map(presented)).dt.days.between(-2, 91)]
    extracted = zip(early["note_row"], Extractor().extract_many(early["text"]), strict=True)
    mentions = pd.DataFrame(
        [
            (row, m.concept, m.start, m.end, m.passage)
            for row, found in extracted
            for m in found
            if m.present
        ],
        columns=["note_row", "concept", "start", "end", "passage"],
    )
    return records | {
        "notes": notes.drop(columns="text"),
        "mentions": mentions.astype({"concept": "category"}),
        "concepts": pd.DataFrame(concepts(())),
    }


@pytest.mark.parametrize(("text_signal", "helps"), [(1, True), (0, False)])
def test_notes_help_only_with_a_signal(tmp_path, text_signal, helps):
    write_trust(tmp_path, patients=5_000, text_signal=text_signal, today=NOW.date())
    files = run_study(
        load_study("high-cost"), read_for_study(tmp_path), timezone="Europe/London", now=NOW
    )
    results = json.loads(files["results.json"])
    assert results["cohort"]["validation"]["events"] >= 50
    assert results["models"]["structured"]["validation"]["auc"] > 0.65
    assert (results["text_gain"]["verdict"] == "helps") == helps
