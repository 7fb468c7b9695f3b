"""Keys a, b and d of R's reference values, at the tolerances that come with them."""

import numpy as np
import pytest

from carecast_models.fitting.design import Design
from carecast_models.fitting.encoding import learn_terms
from carecast_models.fitting.mixed import fit_mixed
from carecast_models.fitting.sample import Sample
from carecast_models.fitting.screening import standardised_residuals
from carecast_models.method import Method


def close(value, tolerance=1e-6):
    return pytest.approx(value, rel=tolerance, abs=tolerance)


def column(model, key):
    return {line["term"]: line[key] for line in model["coefficients"]}


def step(model, name):
    return next(found for found in model["steps"] if found["step"] == name)


def assert_fit(model, wanted):
    assert model["variables"] == wanted["variables"]
    for ours, theirs in (("coefficient", "coef"), ("se", "se"), ("z", "z")):
        assert column(model, ours) == close(wanted[theirs])
    assert column(model, "p") == pytest.approx(wanted["p"], rel=1e-4, abs=0)
    names = {"parameters": "n_params", "log_likelihood": "loglik"}
    for key in ("n", "events", "aic", "mcfadden_r2", "nagelkerke_r2", *names):
        assert model["development"][key] == close(wanted[names.get(key, key)])


def assert_test(ours, wanted):
    assert (ours["chi2"], ours["df"]) == (close(wanted["chi2"]), wanted["df"])
    assert ours["p"] == pytest.approx(wanted["p"], rel=1e-4, abs=0)


def assert_search(ours, wanted):
    assert ours["start_criterion"] == close(wanted["start_criterion"])
    assert ours["path"] == [
        move | {"criterion": close(move["criterion"])} for move in wanted["path"]
    ]


def test_plain_fits(run, cohort, expected):
    results = run(cohort, name="plain").results
    assert_fit(results["models"]["structured"], expected["a"]["structured"])
    assert_fit(results["models"]["text"], expected["a"]["full"])
    assert_test(results["text_gain"], expected["a"]["lr_test"])


def test_each_step_of_the_papers_method(run, cohort, expected):
    wanted, results = expected["b"], run(cohort, name="paper").results
    final, gain = results["models"]["text"], results["text_gain"]
    for name, test in wanted["univariate"]["tests"].items():
        assert_test(step(final, "screen")["tests"][name], test)
    assert step(final, "screen")["dropped"] == wanted["univariate"]["dropped"]
    assert step(final, "outliers")["removed"] == len(wanted["outliers"]["ids"])
    assert step(final, "gvif")["rounds"] == [close(one) for one in wanted["gvif"]["rounds"]]
    assert step(final, "gvif")["dropped"] == wanted["gvif"]["dropped"]
    assert_search(step(final, "search"), wanted["stepwise"])
    assert_fit(final, wanted["final"])
    assert_fit(results["models"]["structured"], wanted["without_text"])

    compared = wanted["text_comparison"]
    assert_test(gain, compared)
    assert gain["aic_reduction_pct"] == close(compared["aic_reduction_pct"])
    assert gain["r2_gain_pct"] == close(compared["r2_gain_pct_of_final"])
    assert gain["r2_gain_pct_of_structured"] == close(compared["r2_gain_pct_of_without_text"])
    for period, area in wanted["final_auc"].items():
        ours = [final[period]["auc"], final[period]["auc_se"], *final[period]["auc_ci"]]
        assert ours == close([area[key] for key in ("value", "se", "ci_low", "ci_high")])


def test_outliers(as_dataset, cohort, expected):
    dataset = as_dataset(
        cohort[["id", "index_date", "outcome", *expected["b"]["univariate"]["kept"]]]
    )
    sample = Sample.of(dataset).take(dataset.in_development)
    residuals = standardised_residuals(
        Design.of(sample, learn_terms(sample, Method(name="plain"))[0])
    )
    by_id = dict(zip(dataset.rows["id"][dataset.in_development], residuals, strict=True))
    wanted = expected["b"]["outliers"]
    assert [key for key, value in by_id.items() if abs(value) > 3] == wanted["ids"]
    largest = wanted["largest_residuals"]
    assert {key: by_id[int(key)] for key in largest} == close(largest)


@pytest.mark.parametrize(
    ("key", "selection", "k"),
    [("forward_k5", "forward", 5), ("both_from_empty", "both_from_empty", 2)],
)
def test_searches_from_the_intercept(run, cohort, expected, key, selection, k):
    model = run(cohort, name="plain", selection=selection, k=k).results["models"]["text"]
    assert_search(step(model, "search"), expected["d"][key])
    assert_fit(model, expected["d"][key]["final"])


@pytest.mark.parametrize("key", ["unadjusted", "adjusted"])
def test_restricted_cubic_spline(run, cohort, expected, key):
    wanted = expected["d"]["spline"]
    predictors = expected["meta"]["structured"] if key == "adjusted" else ["age"]
    table = cohort[["index_date", "outcome", *predictors]]
    curved = run(table, name="plain", splines=["age"])
    model = curved.results["models"]["structured"]
    assert curved.model.structured.terms[0].knots == close(wanted["knots"])
    assert column(model, "coefficient") == close(wanted[key]["coef"])
    assert model["development"]["log_likelihood"] == close(wanted[key]["loglik"])
    tests = run(table, name="plain", checks=["splines"]).results["checks"][0]["tests"]
    assert_test(next(test for test in tests if test["term"] == "age"), wanted[key])


@pytest.mark.parametrize("key", ["lasso", "elastic_net"])
def test_glmnet(run, cohort, expected, key):
    wanted = expected["d"][key]
    model = run(cohort, penalty=wanted["lambda"], l1_ratio=wanted["alpha"]).results["models"][
        "text"
    ]
    ours = column(model, "coefficient")
    assert len(ours) - 1 == wanted["n_nonzero"]
    assert dict.fromkeys(wanted["coef"], 0) | ours == close(wanted["coef"], 1e-5)


def test_random_intercept(run, as_dataset, visits, expected):
    wanted, table = expected["d"]["glmer"], visits.drop(columns="visit")
    analysis = run(table, {"scheme": "kfold", "folds": 2}, name="plain", random_intercept=True)
    model = analysis.results["models"]["structured"]
    assert column(model, "coefficient") == close(wanted["coef"], 1e-4)
    assert column(model, "se") == close(wanted["se"], 1e-4)
    assert analysis.model.structured.random_sd == close(wanted["random_sd"], 1e-4)
    assert model["development"]["log_likelihood"] == close(wanted["loglik"], 1e-6)
    assert model["development"]["aic"] == close(wanted["aic"], 1e-6)

    sample = Sample.of(as_dataset(table))
    design = Design.of(sample, learn_terms(sample, Method(name="plain"))[0])
    mixed = fit_mixed(design.matrix, sample.outcome, sample.patients, design.fit())
    change = design.to_original_scale()
    conditional = np.sqrt(np.diag(change @ mixed.conditional_covariance @ change.T))
    assert conditional == close(list(wanted["se_conditional"].values()), 1e-4)
