"""`compare` and `predict`, from the command line and from Python."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import carecast as api
from benchmarks.validity import TABLES
from carecast_models.errors import StudyError
from carecast_store.errors import InputError
from tests.support import carecast, shared

LATER = {"date": "seen", "validate_from": "2022-01-01"}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    rows = 900
    voices, fell = random.binomial(1, 0.3, (2, rows))
    age = random.integers(18, 90, rows)
    chance = 0.05 + 0.4 * voices + 0.25 * fell + age / 500
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 730, rows), "D")
    notes = np.where(voices, "Reports paranoia.", "Denies paranoia.").astype(object)
    return pd.DataFrame(
        {
            "ref": [f"{number:05}" for number in range(rows)],
            "seen": days.strftime("%d/%m/%Y"),
            "admitted": np.where(random.random(rows) < chance, "Yes", "No"),
            "age": age,
            "team": random.choice(["north", "south", "=east"], rows),
            "note": notes + np.where(fell, " Slipped on the stairs.", ""),
        }
    )


def test_compare_then_predict(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    out, split = tmp_path / "run", ("--date", "seen", "--validate-from", "01/02/2022")
    roles = ("--outcome", "admitted", "--id", "ref", "--text", "note")
    done = carecast("compare", tmp_path / "table.csv", *roles, *split, "--out", out)
    assert "AUC" in done.stdout
    assert (out / "report.html").exists()
    results = json.loads((out / "results.json").read_text())
    assert results["text_gain"]["verdict"] == "helps"
    assert {"concept:paranoia", "words and phrases"} & set(results["models"]["text"]["variables"])
    fitted = pd.read_csv(out / "predictions.csv", dtype={"id": str})
    assert fitted["id"].equals(table["ref"])
    days = pd.to_datetime(table["seen"], format="%d/%m/%Y")
    assert fitted["index_time"].equals(days.dt.strftime("%Y-%m-%d"))
    assert (fitted["period"] == "validation").equals(days >= "2022-02-01")
    features = pd.read_csv(out / "features.csv")
    assert (features["concept:paranoia"] == 1).equals(table["note"].str.startswith("Reports"))

    scored = pd.read_csv(
        io.StringIO(carecast("predict", out, tmp_path / "table.csv").stdout), dtype=str
    )
    assert list(scored) == [*table, "risk"]
    assert scored[["ref", "seen", "note"]].equals(table[["ref", "seen", "note"]].astype("str"))
    assert set(scored["team"]) == {"north", "south", "'=east"}
    assert scored["risk"].astype(float).to_numpy() == pytest.approx(fitted["risk_text"].to_numpy())


def test_settings_come_from_a_file_and_faults_are_reported_together(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "how.toml").write_text('[method]\nscorecard = true\n[validation]\nscheme = "kfold"')
    command = (
        "compare",
        tmp_path / "table.csv",
        "--out",
        tmp_path,
        "--settings",
        tmp_path / "how.toml",
    )
    carecast(*command, "--outcome", "admitted", "--method", "plain")
    assert (tmp_path / "tables" / "scorecard_structured.csv").exists()
    done = carecast(*command, "--outcome", "admited", "--drop", "height", check=False)
    assert done.returncode == 1
    assert "Did you mean 'admitted'?" in done.stderr
    assert "no column 'height'" in done.stderr


def test_a_frame_is_left_as_it_was_and_names_match_loosely(table):
    before = table.copy()
    result = api.compare(table, "Admitted", site="TEAM", validate_on="south", drop=["note", "ref"])
    assert table.equals(before)
    assert result.results["cohort"]["validation"]["n"] == (table["team"] == "south").sum()
    assert result.results["models"]["structured"]["variables"] == ["age"]
    assert result.results["models"]["text"] is result.results["text_gain"] is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "Say how to validate"),
        ({"date": "seen"}, "go together"),
        (LATER | {"validate_from": "2030"}, "no validation rows"),
        (LATER | {"validate_from": "2001"}, "no development rows"),
        (LATER | {"validate_from": "soon"}, "holds dates"),
        ({"site": "team", "validate_on": "west"}, "No row has 'west'"),
        (LATER | {"method": "forest"}, "'penalised', 'paper' or 'plain'"),
        (LATER | {"text_prefix": "nlp_"}, "starts with 'nlp_'"),
    ],
)
def test_mistakes_are_explained(table, settings, message):
    with pytest.raises((StudyError, InputError), match=message):
        api.compare(table, "admitted", **settings)


def test_predict_says_what_it_lacked(table):
    with_count = table.assign(text_falls=table["note"].str.count("Slipped"))
    saved = api.compare(with_count, "admitted", text_prefix="text_", drop="note", **LATER).model
    with pytest.raises(StudyError, match=r"text_falls\. Add them, or use --structured"):
        api.predict(saved, table)
    said = []
    odd = table.assign(team="west", age=table["age"].astype(str).mask(table.index == 0, "??"))
    assert api.predict(saved, odd, structured=True, warn=said.append)["risk"].between(0, 1).all()
    assert [name in " ".join(said) for name in ("age", "team")] == [True, True]


def test_predict_takes_a_result_or_its_folder_and_keeps_the_index(table, tmp_path):
    result = api.compare(table, "admitted", id="ref", text="note", out=tmp_path, **LATER)
    by_team = table.set_index("team", drop=False)
    for model in (result, tmp_path):
        risk = api.predict(model, by_team)["risk"]
        assert risk.index.equals(by_team.index)
        assert risk.to_numpy() == pytest.approx(result.predictions["risk_text"].to_numpy())


@pytest.mark.parametrize("name", ["patient_id", "Patient ID", "PatientId"])
@pytest.mark.parametrize("in_index", [False, True])
def test_patients_are_kept_whole_wherever_their_ids_are(table, name, in_index):
    visits = table[["admitted", "age"]].assign(**{name: table.index // 3})
    visits = visits.set_index(name) if in_index else visits
    result = api.compare(visits, "admitted", validation="patients", method="plain")
    assert result.predictions.groupby("patient_id")["period"].nunique().eq(1).all()
    assert result.model.structured.variables == ["age"]


def test_times_with_a_zone_are_split_by_local_time(table):
    times = pd.to_datetime(["2022-06-01 12:00", "2022-06-30 23:30"] * 450, utc=True)
    visits = table[["admitted", "age"]].assign(seen=times)
    result = api.compare(visits, "admitted", date="seen", validate_from="2022-07", method="plain")
    assert result.results["cohort"]["validation"]["n"] == 450


def test_a_synthetic_runs_features_stay_labelled_and_its_text_columns_are_noticed(table, tmp_path):
    given = table[["admitted", "seen", "age"]].assign(text_falls=table["note"].str.count("Slip"))
    given.attrs["synthetic"] = True
    first = api.compare(given, "admitted", method="plain", out=tmp_path, **LATER)
    assert "--text-prefix text_" in first.summary()
    split = {"site": "period", "validate_on": "validation", "drop": "index_time", "method": "plain"}
    for features in (first.features, tmp_path / "features.csv"):
        assert "Synthetic data" in api.compare(features, "outcome", **split).summary()
    assert (
        "Synthetic"
        not in api.compare(table[["admitted", "seen", "age"]], "admitted", **LATER).summary()
    )


def test_a_published_model_reads_sex_however_it_is_written():
    person = {"age": 74, "imd_quintile": 1, "long_term_conditions": 3, "emergency_admissions": 2}
    people = pd.DataFrame([person | {"sex": sex} for sex in ("M", "Male", "f")])
    risk = api.predict("published:emergency-admission", people)["risk"]
    assert risk.tolist() == pytest.approx([0.243792, 0.243792, 0.277078], abs=1e-5)


@pytest.mark.parametrize("name", ["neiss", "neiss_cspine", "meps", "ktas"])
def test_public_tables_reach_their_baselines(name):
    split, baselines = TABLES[name]
    models = api.compare(shared(f"data/{name}/table.csv.gz"), "outcome", **split).results["models"]
    for model, baseline in zip(("structured", "text"), baselines, strict=False):
        assert models[model]["validation"]["auc"] >= baseline - (0.03 if name == "ktas" else 0.005)


def test_the_words_that_give_vaers_away_are_named():
    reports = pd.read_csv(shared("data/vaers/table.csv.gz")).iloc[:7800]
    result = api.compare(reports, "outcome", method="plain", **TABLES["vaers"][0], drop="state")
    leaks = next(text for text in result.results["warnings"] if "these words" in text)
    assert all(
        f"'{word}'" in leaks for word in ("hospital", "hospitalized", "admitted", "admission")
    )
