"""What each method, step and validation scheme does with a cohort."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.special import expit

from benchmarks.cohorts import simulate
from carecast_models.analysis import analyse
from carecast_models.errors import StudyError
from carecast_models.evaluation.discrimination import compare_aucs
from carecast_models.fitting import splitting
from carecast_models.method import Method, Validation

EVERY_KIND = [
    {},
    {"name": "paper"},
    {"name": "plain", "scorecard": True, "screen_p": 0.05, "vif_limit": 10},
    {"name": "plain", "tree_leaves": 3, "tree_on": ["age", "diagnosis"], "selection": "forward"},
    {
        "name": "plain",
        "selection": "lasso",
        "logs": ["bed_days"],
        "interactions": [("age", "referral")],
    },
    {"screen_p": 0.2, "min_count": 40, "outlier_limit": 3},
]


def test_real_text_helps_and_noise_does_no_harm():
    def gain(signal):
        dataset = simulate(3, rows=1500, structured=12, text=30, text_signal=signal, rate=0.2)
        return analyse(dataset, Method(), Validation()).results["text_gain"]

    assert gain(1)["verdict"] == "helps"
    noise = gain(0)
    assert (noise["verdict"], noise["validation_auc"], noise["delong_p"]) == ("unclear", 0, 1)


@pytest.mark.parametrize("method", EVERY_KIND)
def test_nothing_is_learnt_from_the_validation_rows(run, cohort, method):
    later = cohort["index_date"] >= "2022"
    changed = cohort.copy()
    changed.loc[later, "outcome"] = 1 - changed["outcome"]
    changed.loc[later, ["age", "bed_days"]] *= 7
    changed.loc[later, "referral"] = "new"
    assert run(changed, **method).model == run(cohort, **method).model


@pytest.mark.parametrize("method", EVERY_KIND)
def test_the_saved_model_gives_the_runs_risks_and_explains_them(run, cohort, method):
    analysis = run(cohort, **method)
    model = type(analysis.model).from_json(analysis.files()["model.json"]).text
    reordered = analysis.features.iloc[:, ::-1]
    risk = model.risk(reordered)
    assert risk == pytest.approx(analysis.predictions["risk_text"].to_numpy())
    assert model.risk(reordered.iloc[[7]]) == pytest.approx(risk[7])
    log_odds = np.log(risk / (1 - risk))
    assert np.ptp(log_odds - model.contributions(reordered).sum(axis=1)) < 1e-9


def test_results_repeat_whatever_the_order_of_the_rows(run, cohort):
    first = run(cohort)
    assert run(cohort).files() == first.files()
    shuffled = run(cohort.sample(frac=1, random_state=1))
    assert shuffled.model.fingerprint == first.model.fingerprint
    risks = shuffled.predictions.sort_values("id")["risk_text"]
    assert risks.to_numpy() == pytest.approx(first.predictions["risk_text"].to_numpy())


def test_the_default_finds_a_curve(run, cohort):
    model = run(cohort).model.structured
    young, middle, old = model.risk(cohort.iloc[[0, 0, 0]].assign(age=[20, 46, 85]))
    assert young > middle < old


def test_the_papers_verdict_is_against_a_model_with_its_own_selection(run, cohort, expected):
    analysis = run(cohort, {"resampling": None}, name="paper")
    alone = run(
        cohort[["id", "index_date", "outcome", *expected["meta"]["structured"]]], name="paper"
    )
    later = analysis.predictions.assign(alone=alone.predictions["risk_structured"])
    later = later[later["period"] == "validation"]
    gain = compare_aucs(*(later[name].to_numpy() for name in ("outcome", "risk_text", "alone")))
    assert analysis.results["text_gain"]["delong_p"] == pytest.approx(gain.p)
    assert len(analysis.predictions) == len(cohort)
    assert analysis.results["resampling"]["splits"] == 5
    ranks = [abs(line["z"]) for line in analysis.results["models"]["text"]["coefficients"][:-1]]
    assert ranks == sorted(ranks, reverse=True)


@pytest.mark.parametrize("scheme", ["kfold", "repeated"])
def test_selection_is_repeated_inside_each_split(run, random, scheme):
    """Selection outside the splits would make this noise seem to predict."""
    noise = pd.DataFrame(random.normal(size=(300, 150))).add_prefix("x")
    table = noise.assign(outcome=random.binomial(1, 0.4, 300))
    results = run(table, {"scheme": scheme, "repeats": 6}, name="plain", screen_p=0.1).results
    model = results["models"]["structured"]
    assert model["development"]["auc"] > 0.7
    assert model["validation"]["auc"] < 0.58
    assert results["resampling"]["models"]["structured"]["validation_auc"]["mean"] < 0.58


def test_splits_keep_patients_whole(run, visits):
    rows = run(visits, {"scheme": "patients", "share": 0.5}).predictions
    assert rows.groupby("period")["patient_id"].nunique().tolist() == [300, 300]
    folds = splitting.folds(visits["patient_id"].to_numpy(), visits["outcome"].to_numpy(), 5, 0)
    assert visits.groupby(folds)["patient_id"].nunique().tolist() == [120] * 5


def test_another_population_is_held_out_and_is_no_predictor(run, cohort):
    analysis = run(cohort, {"scheme": "site", "by": "referral", "validate_on": ["self"]})
    assert (analysis.predictions["period"] == "validation").equals(cohort["referral"] == "self")
    assert "referral" not in analysis.model.text.variables


def test_copies_of_a_patients_rows_do_not_narrow_the_intervals(run, cohort):
    def error(table):
        lines = run(table, name="plain").results["models"]["structured"]["coefficients"]
        return next(line["se"] for line in lines if line["term"] == "age")

    assert error(pd.concat([cohort] * 4)) == pytest.approx(error(cohort), rel=0.2)


def test_rare_and_collinear_predictors_are_filtered(run, cohort):
    table = cohort.assign(seldom=(cohort["id"] % 40 == 0) * 1)
    for rule in ({"min_count": 40}, {"min_expected_events": 10}):
        steps = run(table, name="plain", vif_limit=5, **rule).results["models"]["structured"][
            "steps"
        ]
        assert steps[0]["dropped"] == ["seldom"]
        assert steps[1]["dropped"] in (["bed_days"], ["prior_cost"])


def test_a_scorecard_adds_up_to_the_models_odds(run, cohort):
    analysis = run(
        cohort[["index_date", "outcome", "bed_days", "referral"]], name="plain", scorecard=True
    )
    model = analysis.model.structured
    assert len(model.terms[0].scores) > 2
    assert np.all(np.diff(model.terms[0].scores) > 0)
    card = next(
        table for table in analysis.results["tables"] if table["name"].startswith("scorecard")
    )
    points = {row["level"]: row["points"] for row in card["rows"]}
    total = points[""] + points[model.terms[0].band_names[-1]] + points["gp"]
    patient = pd.DataFrame({"bed_days": [999], "referral": ["gp"]})
    (risk,) = model.risk(patient)
    assert total == pytest.approx(9 + 1.442695 * np.log((1 - risk) / risk))
    assert model.points(patient) == pytest.approx([total])


@pytest.fixture
def crossed(random):
    """The effect of `dose` changes sign with `group`."""
    table = pd.DataFrame(
        {"group": random.choice(["a", "b"], 3000), "dose": random.normal(size=3000)}
    )
    log_odds = np.where(table["group"] == "a", 1 + table["dose"], -1 - table["dose"])
    return table.assign(outcome=random.binomial(1, expit(log_odds)))


def test_a_tree_gives_each_leaf_its_own_slope(run, crossed):
    model = run(crossed, {"scheme": "patients"}, name="plain", tree_leaves=2).model.structured
    slopes = sorted(leaf.model.terms[0].coefficients[0] for leaf in model.leaves)
    assert slopes == pytest.approx([-1, 1], abs=0.2)


def test_checks_find_the_interaction_and_nothing_else(run, crossed):
    checks = ["interactions", "logs", "splines", "lasso"]
    found = run(crossed, {"scheme": "patients"}, name="plain", checks=checks).results["checks"]
    assert [check["adopted"] for check in found] == [["group:dose"], [], [], []]
    assert found[0]["auc"] > found[0]["base_auc"] + 0.05


def test_a_random_intercept_that_ruins_prediction_is_not_saved(run, random):
    """Within a patient `count` lowers the risk, while between patients it raises it."""
    level, within = np.repeat(random.normal(0, 2, 200), 12), random.normal(size=2400)
    table = pd.DataFrame({"patient_id": np.arange(2400) // 12, "count": level + within})
    table["outcome"] = random.binomial(1, expit(1.5 * level - within))
    analysis = run(table, {"scheme": "patients"}, name="plain", random_intercept=True)
    assert analysis.results["models"]["structured"]["validation"]["auc"] > 0.7
    assert "mixed_structured" in [table["name"] for table in analysis.results["tables"]]


def test_codes_are_told_from_amounts(run, random):
    table = pd.DataFrame({"ward": random.integers(0, 12, 2000), "visits": random.poisson(3, 2000)})
    log_odds = 1.5 * (table["ward"] % 3 == 1) + 0.4 * table["visits"] - 3
    table["outcome"] = random.binomial(1, expit(log_odds))
    terms = run(table, {"scheme": "patients"}).model.structured.terms
    assert [term.kind for term in terms] == ["factor", "number"]


def test_settings_that_cannot_work_are_refused(run, cohort):
    with pytest.raises(ValidationError, match="random_intercept needs"):
        Method(random_intercept=True)
    with pytest.raises(ValidationError, match="go together"):
        Validation(scheme="site")
    with pytest.raises(StudyError, match="not there: height"):
        run(cohort, splines=["height"])
    with pytest.raises(StudyError, match="need numbers"):
        run(cohort, logs=["referral"])
