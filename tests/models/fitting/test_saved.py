import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from carecast_models.analysis import assess
from carecast_models.errors import StudyError
from carecast_models.saved import RiskModel, SavedModel

AGE = {"kind": "bands", "name": "age", "edges": [17, 70], "scores": [0, 1, 2], "lowest": 0}
SEX = {
    "kind": "factor",
    "name": "sex",
    "reference": "female",
    "levels": ["male"],
    "coefficients": [0.5],
}


def written(*terms):
    return SavedModel.from_json(json.dumps({"structured": {"intercept": -3, "terms": terms}}))


def test_a_hand_written_model():
    patients = pd.DataFrame({"sex": ["female", "Male", "male"], "age": [16.9, 17, 70]})
    risk = written(AGE, SEX).structured.risk(patients)
    assert logit(risk) == pytest.approx([-3, -3 + 1 + 0.5, -3 + 2 + 0.5])


@pytest.mark.parametrize(
    ("patient", "message"),
    [
        ({"sex": "male"}, "not there: age"),
        ({"sex": "male", "age": None}, "'age' is missing, first in row 1,"),
        ({"sex": "male", "age": -1}, "below 0"),
        ({"sex": "male", "age": "old"}, "needs numbers"),
        ({"sex": "m", "age": 3}, "not one of female, male"),
    ],
)
def test_what_a_hand_written_model_has_no_rule_for_is_refused(patient, message):
    with pytest.raises(StudyError, match=message):
        written(AGE, SEX | {"strict": True}).structured.risk(pd.DataFrame([patient]))


@pytest.mark.parametrize(
    "term",
    [
        AGE | {"edges": [70, 17]},
        SEX | {"coefficients": []},
        {"kind": "pickle"},
        {"kind": "number", "name": "x", "knots": [1, 1, 1], "coefficients": [1, 1]},
        {"kind": "words", "name": "x", "vocabulary": ["a"], "idf": [], "coefficients": [1]},
    ],
)
def test_a_faulty_model_is_refused(term):
    with pytest.raises(StudyError, match="not a carecast model"):
        written(term)


def test_risks_are_averaged_over_a_random_intercept(random):
    (risk,) = RiskModel(intercept=-2, random_sd=1.5).risk(pd.DataFrame(index=[0]))
    assert risk == pytest.approx(expit(random.normal(-2, 1.5, 10**6)).mean(), abs=1e-3)


def test_cut_offs_and_summaries_come_from_the_development_rows(run, cohort):
    analysis = run(cohort, name="plain")
    earlier = analysis.predictions.query("period == 'development'")
    model = analysis.model.text
    for share in (0.02, 0.05, 0.333):
        flagged = earlier["risk_text"] >= model.cutoff_for_share(share)
        assert flagged.mean() == pytest.approx(share, abs=0.003)
    flagged = earlier["risk_text"] >= model.cutoff_for_ppv(0.4)
    assert 0.4 <= earlier["outcome"][flagged].mean() < 0.42
    with pytest.raises(StudyError, match="the best was"):
        run(cohort[["index_date", "outcome", "male"]]).model.structured.cutoff_for_ppv(0.9)
    rows = cohort.loc[earlier.index]
    assert analysis.model.base_rate == rows["outcome"].mean()
    assert analysis.model.distributions["age"].mean == pytest.approx(rows["age"].mean())
    shares = rows["referral"].value_counts(normalize=True).to_dict()
    assert analysis.model.distributions["referral"].shares == pytest.approx(shares)
    assert analysis.model.learnt_until == datetime(2021, 12, 31, 23, 59, 59, 999999, UTC)


def test_recalibration_moves_every_rows_log_odds_alike(run, cohort):
    model = run(cohort, tree_leaves=2).model.structured
    cohort.loc[:5, "referral"] = "new"
    moved = model.recalibrated(0.3, 0.8).risk(cohort)
    assert logit(moved) == pytest.approx(0.3 + 0.8 * logit(model.risk(cohort)))


@pytest.mark.parametrize("one_period", [False, True])
def test_a_given_model_is_tested_as_it_stands(as_dataset, cohort, one_period):
    dataset = as_dataset(cohort[cohort["index_date"] >= "2022"] if one_period else cohort)
    analysis = assess(dataset, written(AGE))
    wanted = expit(np.where(dataset.predictors["age"] >= 70, -1, -2))
    assert analysis.predictions["risk_structured"].to_numpy() == pytest.approx(wanted)
    assert analysis.results["cohort"]["validation"]["n"] == 984
    assert analysis.model.structured.cutoff_for_share(0.02) == pytest.approx(expit(-1))
