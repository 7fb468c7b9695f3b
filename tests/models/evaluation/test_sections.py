import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from carecast_models.errors import StudyError
from carecast_models.evaluation.groups import as_groups
from carecast_models.evaluation.sections import ModelRisks, evaluate

pytestmark = pytest.mark.filterwarnings("error")

SIZE = 3000
RANDOM = np.random.default_rng(0)
RECORD, NOTES, NOISE = RANDOM.normal(size=(3, SIZE))
OUTCOME = RANDOM.binomial(1, expit(RECORD + NOTES - 2))
LATER = np.arange(SIZE) >= SIZE / 2
WEAK, STRONG, NOISY = expit(RECORD - 2), expit(RECORD + NOTES - 2), expit(RECORD + 2 * NOISE - 2)


def evaluated(outcome=OUTCOME, options=None, **risks):
    # An index out of order shows up any alignment by label.
    rows = pd.DataFrame(
        {"period": np.where(LATER, "validation", "development"), "outcome": outcome},
        index=np.arange(SIZE)[::-1],
    )
    models = {
        name: risk if isinstance(risk, ModelRisks) else ModelRisks(risk, 3)
        for name, risk in risks.items()
    }
    results = evaluate(rows, models, **options or {})
    return json.loads(json.dumps(results, allow_nan=False))


@pytest.mark.parametrize(("text", "verdict"), [(STRONG, "helps"), (NOISY, "harms")])
def test_verdict(text, verdict):
    assert evaluated(structured=WEAK, text=text)["text_gain"]["verdict"] == verdict


def test_a_gain_on_development_data_alone_earns_nothing():
    gain = evaluated(structured=WEAK, text=np.where(LATER, WEAK, STRONG))["text_gain"]
    assert gain["aic"] < -100
    assert (gain["verdict"], gain["delong_p"], gain["validation_auc_ci"]) == ("unclear", 1, [0, 0])


def test_rounding_error_that_breaks_ties_earns_nothing():
    tied = WEAK.round(1) + 0.01
    gain = evaluated(structured=tied, text=tied * (1 + 1e-15 * OUTCOME))["text_gain"]
    assert (gain["verdict"], gain["delong_p"]) == ("unclear", 1)


def test_the_verdict_is_against_the_named_baseline():
    gain = evaluated(
        options={"baseline": "structured_selected"},
        structured=WEAK,
        structured_selected=STRONG,
        text=STRONG,
    )["text_gain"]
    assert (gain["verdict"], gain["against_structured"]["verdict"]) == ("unclear", "helps")
    assert gain["mcfadden_r2"] > 0.05


def test_without_text_its_parts_are_null():
    results = evaluated(structured=WEAK)
    assert results["models"]["text"] is None
    assert results["text_gain"] is None


def test_a_handful_of_events_gives_no_verdict():
    outcome = np.where(LATER, 0, OUTCOME)
    outcome[-3:] = 1
    results = evaluated(outcome, structured=WEAK, text=np.where(outcome, 0.99, WEAK))
    assert results["text_gain"]["verdict"] == "unclear"
    assert "Fewer than 100" in results["warnings"][0]


def test_one_class_in_validation_is_explained():
    results = evaluated(np.where(LATER, 0, OUTCOME), structured=WEAK, text=STRONG)
    assert results["models"]["text"]["validation"]["auc"] is None
    assert results["text_gain"]["verdict"] == "unclear"
    assert "same outcome" in results["warnings"][0]


@pytest.mark.parametrize(
    ("risk", "auc"), [(np.full(SIZE, 0.2), 0.5), (OUTCOME * 1.0, 1), (1.0 - OUTCOME, 0)]
)
def test_constant_or_separated_risks_have_no_slope(risk, auc):
    measures = evaluated(structured=risk)["models"]["structured"]["validation"]
    assert (measures["auc"], measures["calibration_slope"]) == (auc, None)


def test_an_empty_period_is_refused():
    rows = pd.DataFrame({"period": "development", "outcome": OUTCOME})
    with pytest.raises(StudyError, match="validation period has no rows"):
        evaluate(rows, {"structured": ModelRisks(WEAK, 2)})


def test_development_measures_use_the_rows_that_were_fitted():
    fitted = NOISE < 1
    results = evaluated(structured=ModelRisks(WEAK, 2, fitted=fitted))
    rows = fitted & ~LATER
    assert results["cohort"]["development"]["n"] == SIZE / 2
    assert results["models"]["structured"]["development"]["auc"] == pytest.approx(
        roc_auc_score(OUTCOME[rows], WEAK[rows])
    )


def test_cutoffs_are_chosen_on_development_data_and_kept():
    drifted = np.where(LATER, expit(RECORD - 1), WEAK)
    rules = evaluated(structured=drifted)["models"]["structured"]["cutoffs"]
    tenth = next(rule for rule in rules if rule["share"] == 0.1)
    assert tenth["development"]["n_flagged"] == 150
    assert (
        tenth["validation"]["n_flagged"]
        == (drifted[LATER] >= np.sort(WEAK[~LATER])[-150]).sum()
        > 400
    )


def test_fairness_finds_a_group_whose_risk_is_understated():
    group = np.where(NOISE > 0.5, "Black", "White")
    understated = np.where(group == "Black", STRONG / 2, STRONG)
    options = {"subgroups": pd.DataFrame({"ethnicity": group})}
    fairness = evaluated(options=options, structured=STRONG, text=understated)["fairness"]
    black, white = fairness["attributes"]["ethnicity"]["groups"]
    assert black["n"] == (LATER & (group == "Black")).sum()
    assert black["text"]["observed_expected_ci"][0] > 1.5
    assert black["structured"]["observed_expected"] == pytest.approx(1, abs=0.2)
    assert black["text"]["share_flagged"] < white["text"]["share_flagged"] / 2


def test_comparators_use_the_rows_that_have_a_score():
    lace = np.where(NOISE > 1, np.nan, RECORD.round())
    (ours,) = evaluated(options={"comparators": pd.DataFrame({"LACE": lace})}, structured=STRONG)[
        "comparators"
    ]
    rows = LATER & (NOISE <= 1)
    assert ours["auc"] == pytest.approx(roc_auc_score(OUTCOME[rows], lace[rows]))
    assert ours["auc"] + ours["structured"]["auc_gain"] == pytest.approx(
        roc_auc_score(OUTCOME[rows], STRONG[rows])
    )


def test_contributions_are_shares_of_variance():
    sign = np.array([1.0, -1.0])
    parts = pd.DataFrame(
        {"age": 2 * sign, "voices": sign, "paranoia": sign, "lithium": 2**0.5 * sign, "unused": 0.0}
    )
    options = {
        "text_columns": ["voices", "paranoia", "lithium"],
        "domains": {"voices": "positive", "paranoia": "positive"},
    }
    results = evaluated(
        options=options, structured=WEAK, text=ModelRisks(STRONG, 5, contributions=parts)
    )
    found = results["models"]["text"]["contributions"]
    assert {entry["variable"]: entry["share"] for entry in found["variables"]} == pytest.approx(
        {"age": 4 / 8, "lithium": 2 / 8, "voices": 1 / 8, "paranoia": 1 / 8}
    )
    assert {entry["domain"]: entry["share"] for entry in found["text_domains"]} == pytest.approx(
        {"positive": 2 / 8, "other": 2 / 8}
    )


@pytest.mark.parametrize(
    ("name", "values", "groups"),
    [
        (
            "age",
            [*range(10, 90), np.nan],
            ["Under 18", "18–24", "25–44", "45–64", "65–79", "80+", "Not recorded"],
        ),
        ("deprivation", [10.0, 2.0] * 5, ["2", "10"]),
        (
            "ethnicity",
            ["b", "A"] * 5 + ["rare", None],
            ["A", "b", "All other groups", "Not recorded"],
        ),
    ],
)
def test_groups(name, values, groups):
    everyone = np.ones(len(values), dtype=bool)
    found = as_groups(pd.Series(values, name=name), np.arange(len(values)), everyone)
    assert list(found.categories) == groups


def test_one_patient_with_many_rows_is_still_a_small_group():
    values = pd.Series(["common"] * 10 + ["rare"] * 10)
    found = as_groups(values, np.minimum(np.arange(20), 10), np.ones(20, dtype=bool))
    assert "rare" not in found.categories
