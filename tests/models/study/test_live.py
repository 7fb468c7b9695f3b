"""Live scores: who gets one, when, why, and that it is the study's."""

import io
import json
from datetime import timedelta

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from carecast_models.clock import instant
from carecast_models.errors import StudyError
from carecast_models.features.tables import Records
from carecast_models.live import observed_outcomes, score_patients
from carecast_models.published import published_model
from carecast_models.running.preparing import prepare
from carecast_models.saved import SavedModel
from tests.models.features import obvious
from tests.models.features.histories import TABLES, Histories
from tests.models.features.making import ZONE, frames, study, when
from tests.models.features.test_properties import PREDICTORS
from tests.models.study.population import NOW, records, run


@pytest.fixture(scope="module")
def files():
    return run({"words": True, "method": {"name": "penalised"}})


@pytest.fixture(scope="module")
def model():
    return SavedModel.from_json(run()["model.json"])


def score(model, tables, now=NOW, use_text=True, **options):
    return score_patients(model, tables, timezone=ZONE, now=when(now), use_text=use_text, **options)


def test_live_scores_and_outcomes_are_the_studys(files):
    model = SavedModel.from_json(files["model.json"])
    live = score(model, records()).scores.merge(
        observed_outcomes(model, records(), timezone=ZONE, now=NOW)
    )
    study = pd.read_csv(io.BytesIO(files["predictions.csv"]), dtype={"patient_id": str})
    live = live.set_index("patient_id")
    for column in ("risk_structured", "risk_text", "outcome"):
        assert live[column][study["patient_id"]].tolist() == pytest.approx(study[column].tolist())
    assert "0300" in live.index and "0300" not in set(study["patient_id"])  # An opt-out.
    assert live["outcome"].isna().tolist() == (live["index_time"] > when("2023-11-30")).tolist()


ENTRIES = [
    {"entry": "referral", "keep": "first_on_file"},
    {"entry": "admission", "where": {"ward": "acute"}, "keep": "first_each_year"},
    {"entry": "contact", "require": [{"table": "referrals", "otherwise": "No referral"}]},
]


@settings(max_examples=25)
@given(st.randoms(use_true_random=True), st.sampled_from(ENTRIES))
def test_a_score_from_what_was_on_record_that_day_is_the_score_in_the_study(random, cohort):
    history = Histories(random).history()
    chosen = study(
        PREDICTORS,
        cohort=cohort,
        index={"after": "3 days"},
        data={"end": "2030-01-01"},
        validation={"scheme": "kfold"},
    )
    try:
        prepared = prepare(chosen, Records(frames(**history), ZONE), instant(NOW))
    except StudyError as error:
        assume("empty" not in str(error))
        raise
    predictors = prepared.dataset.predictors
    terms = [
        {"kind": "number", "name": name, "fill": 0, "log": True, "coefficients": [0.01 * place]}
        for place, name in enumerate(predictors.columns.drop("funder"), 1)
    ]
    model = SavedModel(study=prepared.study.settings(), structured={"terms": terms})
    row = random.randrange(len(predictors))
    patient, index = prepared.dataset.rows.iloc[row, :2]
    index = when(index)
    then = history | {
        table: [each for each in history[table] if obvious.recorded(each) <= index]
        for table in TABLES
    }
    live = score(model, frames(**then), index, since=index, patients=[patient]).scores
    same = (prepared.dataset.rows["patient_id"] == patient) & (
        prepared.dataset.rows["index_time"].map(when) == index
    )
    assert live["risk"].tolist() == pytest.approx(model.structured.risk(predictors[same]).tolist())


PEOPLE = {
    "patients": """
        patient_id,birth_date,sex,death_date
        due,1980-01-01,male,
        waiting,1980-01-01,male,
        child,2015-01-01,male,
        died,1980-01-01,male,2024-05-25
        never_referred,1980-01-01,male,
    """,
    "referrals": """
        referral_id,patient_id,start
        r1,due,2024-04-01T09:00
        r2,waiting,2024-05-20T09:00
        r3,child,2024-04-01T09:00
        r4,died,2024-05-20T09:00
    """,
    "notes": """
        note_id,patient_id,time,text
        1,due,2024-04-02,Some paranoia
        2,due,2024-04-03,Some paranoia. Now paranoia again
        3,due,2024-05-02,Later paranoia
    """,
}


def test_each_patient_has_a_score_or_a_reason(model):
    found = score(model, frames(**PEOPLE))
    assert found.scores[["patient_id", "episode", "index_time"]].to_numpy().tolist() == [
        ["due", "r1", when("2024-05-01T09:00")]
    ]
    assert dict(found.excluded.to_numpy().tolist()) == {
        "waiting": "The index time has not yet been reached",
        "child": "Not aged 18 or over",
        "died": "Died by the index time",
        "never_referred": "No referral on file",
    }
    assert found.upcoming.to_numpy().tolist() == [["waiting", when("2024-06-19T09:00")]]
    assert list(score(model, frames(**PEOPLE), "2024-06-19T09:00").scores["patient_id"]) == [
        "due",
        "waiting",
    ]


def test_a_score_keeps_its_inputs_and_the_mentions_behind_it(model):
    (row,) = score(model, frames(**PEOPLE)).scores.to_dict("records")
    assert row["risk"] == row["risk_text"] != row["risk_structured"]
    assert row["inputs"] | {"age": 44, "text_paranoia": 2, "contacts": 0} == row["inputs"]
    largest = json.loads(json.dumps(row["contributions"], allow_nan=False))[0]
    assert (largest["variable"], largest["is_text"], largest["value"]) == ("text_paranoia", True, 2)
    assert largest["evidence"] == [
        {"note_row": 101, "start": 19, "end": 27},
        {"note_row": 100, "start": 5, "end": 13},
    ]
    (plain,) = score(model, frames(**PEOPLE), use_text=False).scores.to_dict("records")
    assert plain["risk"] == row["risk_structured"]
    assert not any(each["is_text"] for each in plain["contributions"])


def test_no_records_give_no_scores(model):
    empty = {name: frame.iloc[:0] for name, frame in records().items()}
    for tables in ({}, empty):
        found = score(model, tables, patients=["nobody"])
        assert found.scores.empty and found.upcoming.empty
        assert found.excluded.to_numpy().tolist() == [["nobody", "No records on file"]]
        assert observed_outcomes(model, tables, timezone=ZONE, now=NOW).empty


def test_since_keeps_only_recent_index_times(model):
    every = model.model_copy(update={"study": model.study | {"cohort": {"entry": "referral"}}})
    referrals = """
        referral_id,patient_id,start
        1,a,2020-01-01
        2,a,2021-01-01
        3,a,2022-01-01
        4,b,2020-01-01
    """
    tables = frames(patients=[], referrals=referrals)
    assert list(score(every, tables).scores["episode"]) == ["1", "2", "3", "4"]
    assert list(score(every, tables, since=when("2021-01-31")).scores["episode"]) == ["2", "3"]


def test_a_calendar_study_scores_its_latest_date_and_waits_for_the_next():
    model = published_model("emergency-admission")
    patients = """
        patient_id,birth_date,sex,imd_quintile,death_date,registered_to
        here,1940-01-01,male,1,,
        died_since,1940-01-01,male,1,2024-01-01,
        moved,1940-01-01,male,1,,2023-06-01
    """
    found = score(model, frames(patients=patients))
    assert found.scores[["patient_id", "episode"]].to_numpy().tolist() == [
        ["died_since", "2023-12-01"],
        ["here", "2023-12-01"],
    ]
    assert found.excluded.to_numpy().tolist() == [
        ["moved", "Not born or not registered on the date"]
    ]
    assert found.upcoming.to_numpy().tolist() == [
        [each, when("2024-12-01")] for each in ("here", "moved")
    ]
    earlier = score(model, frames(patients=patients), since=NOW - timedelta(600), patients=["here"])
    assert list(earlier.scores["episode"]) == ["2022-12-01", "2023-12-01"]


def test_a_stratums_model_scores_that_stratum_alone():
    model = SavedModel.from_json(run({"strata": {"by": "sex"}})["strata/sex_female/model.json"])
    found = score(model, frames(**PEOPLE), patients=["due"])
    assert found.excluded.to_numpy().tolist() == [["due", "The sex is not female"]]
