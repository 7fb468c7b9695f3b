"""Whole runs: periods, counts, what is learnt, strata, variants and lists."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from carecast_models.clock import instant
from carecast_models.errors import StudyError
from carecast_models.features.tables import Records
from carecast_models.running.preparing import prepare
from carecast_models.study import load_study
from tests.models.features.making import ZONE, frames, study, when
from tests.models.study.population import NOW, STUDY, records, run


def results(files, folder=""):
    return json.loads(files[f"{folder}results.json"])


def table(files, name):
    return pd.read_csv(io.BytesIO(files[name]), dtype={"patient_id": str})


def prepared(changes=None, tables=None):
    chosen = study(STUDY).changed(changes or {})
    return prepare(chosen, Records(tables or records(), ZONE), instant(NOW))


def left_out(about):
    return {step["step"]: step["excluded"] for step in about["flow"][1:] if step["excluded"]}


def test_a_run_develops_and_validates_on_the_latest_two_years_with_full_follow_up():
    files = run()
    found, features = results(files), table(files, "features.csv")
    assert found["periods"] == {"development": "2021", "validation": "2022"}
    assert found["text_gain"]["verdict"] == "helps"
    assert left_out(found) == {"Opted out of research": 5}
    assert found["flow"][-1]["remaining"] == len(features) == len(table(files, "predictions.csv"))
    assert found["development_outcomes_overlap_validation"]
    assert found["patients_in_both_periods"] == 0
    # A concept that appears in the validation year alone is no predictor.
    assert list(features) == [
        *("patient_id", "index_time", "period", "outcome"),
        *("age", "sex", "contacts", "text_has_notes", "text_low_mood", "text_paranoia"),
    ]
    # Periods go by the referral, though its index may lie in the next year.
    last = features[features["period"] == "development"].iloc[-1]
    assert last["patient_id"] == "0499"
    assert last["index_time"] == "2022-01-28T23:59:59.999999+00:00"


def test_the_order_of_rows_changes_no_file():
    shuffled = {name: frame.sample(frac=1, random_state=1) for name, frame in records().items()}
    assert run(tables=shuffled) == run()


def test_short_follow_up_is_left_out_and_counted_never_a_non_event():
    dataset = prepared(
        {"periods": {"develop": 2022, "validate": 2023}, "data": {"end": "2023-12-30"}}
    ).dataset
    assert max(dataset.rows["index_time"]) < "2023-07"
    starts = records()["referrals"]["start"]
    late = (starts > when("2023-05-31")).sum()
    assert (
        left_out(dataset.about)["Follow-up runs past the end of the data"] == late - 1
    )  # An opt-out.


def test_the_data_end_at_the_latest_event_up_to_today():
    stays = records()["stays"]
    booked = stays.iloc[:1].assign(
        stay_id="booked", start=when("2030-01-01"), end=when("2030-01-02")
    )
    about = prepared(
        tables=records() | {"stays": pd.concat([stays, booked.astype(stays.dtypes)])}
    ).dataset.about
    assert about["data_end"] == str(stays["end"].max().tz_convert(ZONE).date())


def test_a_gap_keeps_development_outcomes_before_validation():
    about = prepared({"periods": {"gap": "7 months"}}).dataset.about
    assert left_out(about)["In the gap of 7 months before validation"] > 100
    assert not about["development_outcomes_overlap_validation"]
    about = prepared({"periods": {"gap": "12 months"}}).dataset.about
    assert about["periods"] == {"development": "2020", "validation": "2022"}


def test_a_wash_out_replaces_the_warning_about_the_start_of_the_data():
    early = {"periods": {"develop": 2020}}
    assert any("wash-out" in warning for warning in prepared(early).dataset.warnings)
    washed = prepared(early | {"cohort": {"washout": "6 months"}})
    assert not washed.dataset.warnings
    assert min(washed.dataset.rows["index_time"]) >= "2020-07-31"
    assert str(washed.study.data.start) == "2020-01-01"


BED_DAYS = {"add": [{"table": "stays", "aggregate": "bed_days", "unit_cost": 100}], "quantile": 0.9}


@pytest.mark.parametrize("validation", [{}, {"scheme": "patients", "share": 0.8}])
def test_the_outcome_quantile_comes_from_development_rows_alone(validation):
    files = run({"outcome": BED_DAYS, "validation": validation, "periods": {"years": 2}})
    rows, stays = table(files, "features.csv"), records()["stays"].set_index("patient_id")
    nights = (stays["end"] - stays["start"]).dt.round("D").dt.days
    costs = 100 * rows["patient_id"].map(nights).fillna(0)
    threshold = np.quantile(costs[rows["period"] == "development"], 0.9)
    assert threshold != np.quantile(costs, 0.9)
    assert results(files)["outcome_threshold"] == pytest.approx(threshold)
    assert rows["outcome"].tolist() == (costs >= threshold).tolist()


def test_the_report_says_that_costs_are_placeholders_until_they_are_changed():
    shipped = load_study("high-cost").settings()["outcome"]
    assert prepared({"outcome": shipped}).dataset.about["placeholder_costs"]
    assert not prepared({"outcome": BED_DAYS}).dataset.about["placeholder_costs"]


def test_an_open_stay_past_the_threshold_is_an_event_and_a_recent_one_waits():
    stays = """
        stay_id,patient_id,start,end
        1,short,2021-03-01,2021-03-17
        2,long,2021-03-01,2021-03-18
        3,open_long,2022-11-01,
        4,open_recent,2022-11-20,
        5,closed_recent,2022-11-20,2022-11-30
    """
    chosen = study(
        cohort={"entry": "admission"},
        index={"after": "7 days"},
        outcome={"label": "a long stay", "further_days": True, "threshold": 10},
        periods={"develop": 2021, "validate": 2022},
    )
    dataset = prepare(chosen, Records(frames(patients=[], stays=stays), ZONE), instant(NOW)).dataset
    assert dataset.rows[["patient_id", "outcome"]].to_numpy().tolist() == [
        ["long", 1],
        ["open_long", 1],
        ["short", 0],
    ]
    assert left_out(dataset.about) == {"Follow-up runs past the end of the data": 2}


def test_a_stay_that_was_never_closed_is_warned_of():
    def warned(stays):
        tables = records() | {
            "stays": pd.concat([records()["stays"], frames(stays=stays)["stays"]])
        }
        return any(
            "missing discharges" in each for each in prepared(tables=tables).dataset.warnings
        )

    stays = "stay_id,patient_id,start,end\nx,new,2021-01-01,\ny,{},2022-01-01,2022-01-05"
    assert warned(stays.format("new"))
    assert not warned(stays.format("another"))


def test_a_table_that_was_never_loaded_drops_its_predictors():
    found = results(run(tables=records("contacts", "notes", "mentions")))
    assert found["models"]["structured"]["variables"] == ["age", "sex"]
    assert found["models"]["text"] is found["text_gain"] is None
    assert (
        "No contacts were loaded, so these predictors are dropped: contacts." in found["warnings"]
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cohort": {"age": {"at_least": 100}}}, 'left out at the step "Not aged 100 or over"'),
        ({"periods": {"develop": 2022, "validate": 2022}}, "2022 cannot be in both"),
        (
            {"periods": {"develop": 2010, "validate": 2022}},
            r"no referrals in the development period \(2010\)",
        ),
        ({"outcome": {"horizon": "3 years"}}, "can be used: the data end on 2024"),
        ({"outcome": BED_DAYS | {"quantile": 0.5}}, "is 0, which everyone reaches"),
        ({"predictors": {"x": {"table": "stays", "column": "wrad"}}}, "stays has no column 'wrad'"),
        (
            {"predictors": {"x": {"table": "mentions", "where": {"concept": "paranoya"}}}},
            "no concept 'paranoya'. Did you mean paranoia",
        ),
        ({"cohort": {"require": [{"table": "diagnoses", "otherwise": "-"}]}}, "needs diagnoses"),
    ],
)
def test_a_study_that_cannot_run_says_why(changes, message):
    with pytest.raises(StudyError, match=message):
        run(changes)


def test_strata_are_modelled_unless_too_small_and_variants_run_beside_them():
    variants = {
        "short": {"outcome": {"horizon": "5 days"}},
        "earlier": {"same_model": True, "periods": {"back": 1}},
    }
    files = run({"strata": {"by": "sex"}, "variants": variants})
    main = results(files)
    assert [part["path"] for part in main["parts"]] == [
        "strata/sex_female",
        "strata/sex_male",
        None,
        None,
        "variants/earlier",
    ]
    assert any(
        "other was not modelled. The stratum is too small" in each for each in main["warnings"]
    )
    assert any("short was not modelled. Too few events" in each for each in main["warnings"])
    everyone = table(files, "features.csv")
    assert (
        table(files, "strata/sex_male/features.csv")["patient_id"].tolist()
        == everyone[everyone["sex"] == "male"]["patient_id"].tolist()
    )
    shared = table(files, "predictions.csv").merge(
        table(files, "variants/earlier/predictions.csv"), on="patient_id"
    )
    assert len(shared) > 200
    assert shared["risk_text_x"].tolist() == pytest.approx(shared["risk_text_y"].tolist())
    alone = run({"variants": variants}, variant="earlier")
    assert alone["predictions.csv"] == files["variants/earlier/predictions.csv"]


def test_lists_rank_the_latest_year_and_tables_describe_the_outcome():
    described = {"season": {"table": "index", "column": "season"}}
    files = run({"lists": {"top": [0.1], "by": "practice"}, "describe": described})
    ranked = table(files, "lists/ranked.csv").sort_values("rank")
    assert ranked["risk"].is_monotonic_decreasing
    assert ranked["top_10_percent"].tolist() == (ranked["rank"] <= round(len(ranked) / 10)).tolist()
    assert ranked.groupby("practice")["rank_in_practice"].first().tolist() == [1, 1]
    predictions = table(files, "predictions.csv")
    assert set(ranked["patient_id"]) == set(
        predictions[predictions["period"] == "validation"]["patient_id"]
    )
    (profile,) = (each for each in results(files)["tables"] if each["name"] == "profile_season")
    assert [row["level"] for row in profile["rows"]] == ["winter", "spring", "summer", "autumn"]
    in_summer = predictions["index_time"].str[5:7].isin(["06", "07", "08"])
    assert profile["rows"][2]["events"] == predictions["outcome"][in_summer].sum()


def test_words_come_from_the_look_back_with_copied_sentences_once():
    notes = """
        note_id,patient_id,time,text
        1,0301,2021-03-20,Slept badly. Eats well.
        2,0301,2021-03-21,Slept badly. Went out.
        3,0301,2021-06-01,After the index.
    """
    dataset = prepared({"words": True}, records() | frames(notes=notes)).dataset
    assert set(dataset.documents) == {"", "Slept badly.\nEats well.\nWent out."}


def test_lace_and_charlson_stand_beside_post_discharge():
    tables = frames(
        patients="patient_id,birth_date,death_date\np,1950-01-01,\nq,1950-01-01,\nr,1950-01-01,2022-03-08",
        stays="""
            stay_id,patient_id,start,end,method
            1,p,2022-03-01T10:00,2022-03-08T15:00,emergency
            2,q,2022-03-01T10:00,2022-03-03T15:00,elective
            3,r,2022-03-01T10:00,2022-03-08T15:00,emergency
            4,q,2022-03-13T08:00,,emergency
        """,
        diagnoses="patient_id,time,code\np,2022-01-01,I500\np,2022-01-01,N185\np,2022-01-01,J449",
        contacts="contact_id,patient_id,time,kind\n1,p,2021-12-01,emergency\n2,p,2022-03-01T08:00,emergency",
    )
    chosen = load_study("post-discharge").changed({"data": {"end": "2023-06-01"}})
    dataset = prepare(chosen, Records(tables, ZONE), instant(NOW)).dataset
    assert left_out(dataset.about) == {"Died in hospital": 1}
    assert dataset.comparators.to_dict("list") == {
        "Charlson": [1 + 2 + 1, 0],
        "LACE": [5 + 3 + 5 + 1, 2],
    }
    assert dataset.follow_up["event"].tolist() == [False, True]
    assert dataset.follow_up["time"][1] == 10


def test_a_value_that_no_record_has_is_named_in_a_warning():
    stays = {"table": "stays", "where": {"method": ["Emergency", "emergancy", "emer*"]}}
    results = json.loads(run({"outcome": {"add": [stays]}})["results.json"])
    (warning,) = [each for each in results["warnings"] if "none of its records" in each]
    assert warning.endswith("spell them: stays.method 'emergancy'.")
