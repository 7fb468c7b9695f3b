"""What holds of every synthetic trust, checked on the files as a user would read them."""

from datetime import date

import pandas as pd
import pytest

from carecast_demo import trust
from carecast_demo.trust import TrustError, write_trust
from carecast_store.records import TABLES
from tests.support import carecast

TODAY = date(2026, 3, 30)
TIMES = ["time", "start", "end", "recorded_at"]
DATES = ["birth_date", "registered_from", "registered_to", "death_date"]
EVENTS = [name for name in TABLES if name != "patients"]


def read(folder):
    tables = {path.stem: pd.read_csv(path, dtype=str) for path in folder.glob("*.csv")}
    for rows in tables.values():
        for column in rows.columns.intersection(TIMES + DATES):
            rows[column] = pd.to_datetime(rows[column], format="ISO8601")
    return tables


def latest(tables, name):
    rows = tables[name].sort_values("recorded_at")
    return rows.drop_duplicates(list(TABLES[name].key), keep="last")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trust")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trust, "BLOCK", 1_500)
        counts = write_trust(folder, patients=4_000, seed=3, today=TODAY)
    tables = read(folder)
    assert counts == {name: len(rows) for name, rows in tables.items()}
    return tables


@pytest.mark.parametrize("name", TABLES)
def test_required_columns_are_filled_and_versions_are_distinct(tables, name):
    rows, table = tables[name], TABLES[name]
    assert rows[[column.name for column in table.columns if column.required]].notna().all(axis=None)
    assert not rows.duplicated(rows.columns.intersection([*table.key, "recorded_at"])).any()
    assert rows["patient_id"].isin(tables["patients"]["patient_id"]).all()


@pytest.mark.parametrize("name", EVENTS)
def test_care_covers_the_six_years_before_today(tables, name):
    rows = tables[name]
    times = rows[rows.columns.intersection(TIMES)]
    today = pd.Timestamp(TODAY)
    assert today - pd.Timedelta(days=7) < times.max().max() < today
    assert (
        pd.Timedelta(0)
        <= times.min().min() - (today - pd.DateOffset(years=6))
        < pd.Timedelta(days=30)
    )
    assert times.max(axis=1).eq(rows["recorded_at"]).all()


@pytest.mark.parametrize("name", EVENTS)
def test_clock_changes_leave_no_time_unclear(tables, name):
    for column in tables[name].columns.intersection(TIMES):
        times = tables[name][column].dropna()
        local = times.dt.tz_localize("Europe/London", ambiguous="NaT", nonexistent="NaT")
        assert local.notna().all()


@pytest.mark.parametrize("name", EVENTS)
def test_care_is_given_only_to_the_living_and_registered(tables, name):
    rows = tables[name].merge(tables["patients"], on="patient_id")
    day = rows[TABLES[name].event_time].dt.normalize()
    assert (day >= rows["birth_date"]).all()
    assert (day >= rows["registered_from"]).all()
    assert not (day > rows["death_date"]).any()
    assert not (day > rows["registered_to"]).any()


@pytest.mark.parametrize("name", ["referrals", "stays", "legal_status"])
def test_spans_open_and_then_close(tables, name):
    rows = latest(tables, name)
    assert rows["end"].isna().any()
    assert not (rows["end"] <= rows["start"]).any()
    assert len(tables[name]) > 1.5 * len(rows)


def test_nobody_is_in_two_beds_and_transfers_follow_a_stay(tables):
    stays = latest(tables, "stays").sort_values(["patient_id", "start"])
    left = stays.groupby("patient_id")["end"].shift()
    assert not (stays["start"] < left).any()
    transfers = stays["method"] == "transfer"
    assert set(stays.loc[transfers, "ward"]) >= {"general", "acute"}
    assert (stays["start"].dt.date == left.dt.date)[transfers].all()


def test_diagnoses_point_to_the_same_patients_stays_and_contacts(tables):
    for name, key in (("stays", "stay_id"), ("contacts", "contact_id")):
        linked = tables["diagnoses"].dropna(subset=key)
        owners = latest(tables, name).set_index(key)["patient_id"]
        assert len(linked) > 1_000
        assert linked[key].map(owners).eq(linked["patient_id"]).all()


@pytest.mark.parametrize(
    ("name", "column"), [("contacts", "attended"), ("observations", "value"), ("notes", "text")]
)
def test_some_rows_are_late_and_a_few_are_corrected(tables, name, column):
    rows = tables[name]
    late = rows["recorded_at"] - rows["time"] > pd.Timedelta(days=1)
    corrected = rows.groupby(list(TABLES[name].key))[column].nunique() > 1
    assert 0.02 < late.mean() < 0.15
    assert 0 < corrected.mean() < 0.02


def test_patients_are_marked_synthetic_and_have_gaps(tables):
    patients = tables["patients"]
    assert len(patients) == 4_000
    assert set(patients["synthetic"]) == {"true"}
    assert 0.01 < (patients["opt_out"] == "true").mean() < 0.1
    for column in ("ethnicity", "marital_status", "imd_quintile"):
        assert 0 < patients[column].isna().mean() < 0.2


def test_cost_is_skewed_and_referrals_grow(tables):
    spent = pd.concat([latest(tables, "stays"), latest(tables, "contacts")])
    by_patient = spent["cost"].astype(float).groupby(spent["patient_id"]).sum()
    assert by_patient.nlargest(len(by_patient) // 10).sum() > 0.5 * by_patient.sum()
    by_year = latest(tables, "referrals")["start"].dt.year.value_counts()
    assert by_year[2025] > 1.1 * by_year[2021]


def test_notes_are_many_and_varied(tables):
    text = latest(tables, "notes")["text"]
    assert 8 < len(text) / 4_000 < 12
    assert text.nunique() > 0.9 * len(text)
    assert not text.str.contains(r"[{}|\[\]_]").any()
    for wording in ("Denies ", "mother ", "/52", "was stopped", "nocte"):
        assert text.str.contains(wording, regex=False).any()


def test_the_same_seed_and_day_give_the_same_bytes(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        carecast("synth", tmp_path / name, "--patients", 60, "--seed", seed, "--today", TODAY)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")


@pytest.mark.parametrize("format", ["csv", "mhsds"])
@pytest.mark.parametrize("seed", range(4))
def test_a_trust_can_have_one_patient_and_be_written_again(tmp_path, seed, format):
    for _ in range(2):
        counts = write_trust(tmp_path, patients=1, seed=seed, today=TODAY, format=format)
    assert counts.get("patients", counts.get("MHS001MPI")) == 1
    assert {path.stem for path in tmp_path.iterdir()} == set(counts)


def test_progress_counts_up_to_the_patients(tmp_path, monkeypatch):
    monkeypatch.setattr(trust, "BLOCK", 20)
    steps = []
    write_trust(tmp_path, patients=30, progress=steps.append)
    assert steps == [20, 30]


@pytest.mark.parametrize(
    "theirs",
    [
        "note_id,patient_id,text\n1,7,Seen today\n",
        "note_id,patient_id,time,kind,text,recorded_at\n1,7,2024-01-01,,Seen today,\n",
    ],
)
def test_other_data_are_never_replaced(tmp_path, theirs):
    (tmp_path / "notes.csv").write_text(theirs)
    with pytest.raises(TrustError, match=r"notes\.csv is not from a synthetic trust"):
        write_trust(tmp_path, patients=10)
    assert contents(tmp_path) == {"notes.csv": theirs.encode()}


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--patients", 0, "patients must be at least 1"),
        ("--seed", -1, "seed must be 0 or more"),
        ("--text-signal", "nan", "text signal must be from 0 to 10"),
        ("--today", "0001-01-01", "today must be in the years"),
        ("--format", "xml", "format must be csv or mhsds"),
    ],
)
def test_a_bad_option_is_named(tmp_path, option, value, message):
    done = carecast("synth", tmp_path / "trust", option, value, check=False)
    assert done.returncode != 0
    assert message in done.stderr
    assert not (tmp_path / "trust").exists()


def test_the_command_lists_its_files_and_says_they_are_synthetic(tmp_path):
    done = carecast("synth", tmp_path, "--patients", 20)
    assert len(done.stdout.splitlines()) == len(TABLES)
    assert "synthetic" in done.stderr
