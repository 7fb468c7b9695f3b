"""Awkward data gives a right result, or a message that says what to do."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carecast_models.analysis import analyse
from carecast_models.errors import StudyError
from carecast_models.flat.columns import on_or_after, read_outcome
from carecast_models.method import Method, Validation

METHODS = ["penalised", "plain", "paper"]


def warning(analysis, opening):
    return next((text for text in analysis.results["warnings"] if opening in text), "")


def test_a_sound_cohort_raises_no_warning(run, cohort):
    assert run(cohort).results["warnings"] == []


@pytest.mark.parametrize("name", METHODS)
def test_predictors_that_give_the_outcome_away_are_named(run, cohort, random, name):
    table = cohort.assign(
        bill=cohort["outcome"] * 1000 + random.gamma(2, 50, len(cohort)),
        destination=np.where(cohort["outcome"] * cohort["male"], "ward", "home"),
        discharged_on=np.where(cohort["outcome"] * cohort["lives_alone"], 3.0, np.nan),
    )
    analysis = run(table, name=name)
    assert ": bill, destination, discharged_on." in warning(analysis, "Possible leakage")
    assert analysis.predictions["risk_text"].between(0, 1).all()


def test_a_strong_predictor_that_was_on_record_is_not_called_leakage(as_dataset, cohort):
    dataset = as_dataset(cohort.assign(in_hospital=cohort["outcome"]))
    dataset.as_at_index = True
    warnings = analyse(dataset, Method(name="plain"), Validation()).results["warnings"]
    assert "settle the outcome for some patients: in_hospital" in warnings[0]
    assert not any("leakage" in text for text in warnings)


def test_a_word_that_gives_the_outcome_away_is_named(run, cohort):
    notes = np.where(cohort["outcome"] * cohort["male"], "seen, then Admitted", "seen at home")
    analysis = run(cohort.assign(note=notes), layout={"text": ["note"]})
    assert "'admitted'" in warning(analysis, "Possible leakage")
    assert "'seen'" not in warning(analysis, "Possible leakage")


@pytest.mark.parametrize("name", METHODS)
def test_nothing_that_few_patients_have_is_saved(run, cohort, name):
    earlier = cohort[cohort["index_date"] < "2022"]
    few = earlier.query("outcome == 1")["id"][:9]
    marked = cohort["id"].isin(few)
    table = cohort.assign(
        note=np.where(marked, "quillfeather called", np.where(cohort["outcome"], "unwell", "well")),
        town=np.where(marked, "Zennor", np.where(cohort["male"], "Leeds", "York")),
    )
    # Forty-five rows, but nine patients.
    table = pd.concat([table, *[table[marked]] * 4])
    files = run(table, layout={"text": ["note"]}, name=name).files()
    assert b"well" in files["model.json"]
    assert b"quil" not in files["model.json"] + files["results.json"]
    assert b"Zennor" not in files["model.json"]


def test_separation_is_named_and_estimates_stay_finite(run, cohort):
    analysis = run(cohort.assign(flag=cohort["outcome"] * (cohort["id"] % 12 == 0)), name="plain")
    assert "values of flag predict" in warning(analysis, "Separation")
    lines = analysis.results["models"]["text"]["coefficients"]
    assert 2 < next(line["coefficient"] for line in lines if line["term"] == "flag") < 8


@pytest.mark.parametrize("name", METHODS)
def test_constant_and_duplicate_columns_change_nothing(run, cohort, name):
    extra = {
        "same": 1,
        "blank": np.nan,
        "text_age": cohort["age"],
        "nhs": "N" + cohort["id"].astype(str),
    }
    analysis = run(cohort.assign(**extra), name=name)
    assert analysis.predictions.equals(run(cohort, name=name).predictions)
    assert "same, blank" in warning(analysis, "never vary")
    assert "text_age (the same as age)" in warning(analysis, "duplicate")
    assert "nhs" in warning(analysis, "identifier")


def test_a_column_that_others_add_up_to_is_left_out(run, cohort):
    analysis = run(cohort.assign(total=cohort["contacts"] + cohort["ed_visits"]), name="plain")
    assert "total" in warning(analysis, "add up")
    assert analysis.results["text_gain"] == run(cohort, name="plain").results["text_gain"]


@pytest.mark.parametrize("name", METHODS)
def test_missing_values_and_unseen_levels_lose_no_row(run, cohort, name):
    cohort.loc[::7, ["honos", "referral"]] = np.nan
    cohort.loc[3, "age"] = np.inf
    cohort.loc[(cohort["index_date"] >= "2022") & (cohort["id"] % 5 == 0), "diagnosis"] = "new"
    analysis = run(cohort, name=name)
    assert analysis.predictions["risk_text"].count() == len(cohort)
    assert "age, honos" in warning(analysis, "No row was dropped")
    assert "diagnosis" in warning(analysis, "unseen")


def test_rows_with_no_outcome_or_date_are_counted(run, cohort):
    cohort["outcome"] = cohort["outcome"].mask(cohort["id"] <= 6)
    cohort["index_date"] = cohort["index_date"].mask(cohort["id"] <= 15)
    analysis = run(cohort)
    assert [step.get("excluded") for step in analysis.results["flow"]] == [None, 6, 9]
    assert len(analysis.predictions) == 1985
    assert warning(analysis, "missing outcome")


@pytest.mark.parametrize("few", [0, 3, 12])
@pytest.mark.parametrize(("rarer", "name"), [(1, "events"), (0, "non-events")])
def test_too_few_events_are_refused_without_their_count(run, cohort, few, rarer, name):
    with pytest.raises(StudyError, match=f"Too few {name}") as refusal:
        run(cohort.assign(outcome=np.where(cohort["id"] <= few, rarer, 1 - rarer)))
    assert not any(map(str.isdigit, str(refusal.value).replace("10", "")))


def test_more_parameters_than_rows_needs_a_penalty(run, random):
    table = pd.DataFrame(random.normal(size=(80, 90))).add_prefix("x").assign(outcome=[0, 1] * 40)
    with pytest.raises(StudyError, match="Use the penalised method"):
        run(table, {"scheme": "patients"}, name="plain")
    assert len(run(table, {"scheme": "patients"}).predictions) == 80


@pytest.mark.parametrize(
    "written",
    [["yes", "No"], ["TRUE", "FALSE"], [True, False], [" y", "N"], [1.0, 0.0], ["1", "0"]],
)
def test_outcomes_are_read_by_meaning(written):
    assert read_outcome(pd.Series([*written, None])) == pytest.approx([1, 0, np.nan], nan_ok=True)


@pytest.mark.parametrize("written", [[1, 2], ["admitted", "home"], [0.5, 1]])
def test_the_event_is_never_guessed(written):
    with pytest.raises(StudyError, match="Recode it"):
        read_outcome(pd.Series(written, name="outcome"))


@pytest.mark.parametrize(
    "ordered",
    [
        [9, 10, 11],
        ["9", "10", "11"],
        ["wave9", "wave10", "wave11"],
        ["Q4 2020", "Q1 2021", "Q2 2021"],
    ],
)
def test_any_ordered_column_can_split(ordered):
    assert on_or_after(pd.Series(ordered), ordered[1])[0].tolist() == [False, True, True]


def test_labels_with_no_order_cannot():
    with pytest.raises(StudyError, match="put in order"):
        on_or_after(pd.Series(["Jan", "Feb", "Mar"]), "Feb")


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.integers(40, 300),
    st.sampled_from(
        [
            {},
            {"name": "plain"},
            {"name": "paper"},
            {"penalty": 0.02, "l1_ratio": 1},
            {"name": "plain", "scorecard": True, "random_intercept": True, "vif_limit": 5},
            {"name": "paper", "tree_leaves": 3, "selection": "both_from_empty"},
            {
                "name": "plain",
                "selection": "lasso",
                "checks": ["interactions", "logs", "splines", "lasso"],
            },
        ]
    ),
)
def test_any_table_ends_in_risks_or_a_clear_refusal(run, seed, rows, method):
    random = np.random.default_rng(seed)
    outcome = random.binomial(1, random.uniform(0.15, 0.85), rows)
    kinds = {
        "huge": random.lognormal(20, 4, rows),
        "tiny": random.normal(0, 1e-9, rows),
        "offset": 1e9 + random.integers(0, 5, rows),
        "rare": random.binomial(1, 0.02, rows),
        "ticked": np.where(random.random(rows) < 0.3, 1, np.nan),
        "leak": outcome * random.binomial(1, random.choice([0.3, 1]), rows),
        "level": random.choice(["a", "b", "(other)", None], rows),
        "text_count": random.poisson(0.5 + outcome),
        "note": random.choice(["", "low mood", "voices", None], rows),
    }
    names = random.choice(list(kinds), random.integers(1, 7), replace=False).tolist()
    table = pd.DataFrame({name: kinds[name] for name in names})
    table = table.assign(outcome=outcome, patient_id=random.integers(0, rows, rows))
    try:
        analysis = run(
            table, {"scheme": "patients"}, {"text": ["note"] * ("note" in names)}, **method
        )
    except StudyError as error:
        assert "Too few" in str(error)
        return
    assert analysis.predictions["risk_structured"].between(0, 1).all()
    assert (
        json.loads(analysis.files()["results.json"])["models"]["structured"]["development"]["aic"]
        > 0
    )
