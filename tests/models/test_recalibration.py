import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from carecast_models.dataset import Dataset
from carecast_models.errors import StudyError
from carecast_models.fitting.terms import Number
from carecast_models.recalibration import recalibrate, usable_rows
from carecast_models.saved import RiskModel, SavedModel

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"honos": RANDOM.normal(size=3000)})
OUTCOME = RANDOM.binomial(1, expit(-1 + 0.8 * TABLE["honos"]))
MODEL = RiskModel(intercept=-3, terms=[Number(name="honos", coefficients=[1.6])])


def recalibrated(model=MODEL, outcome=OUTCOME, **options):
    dataset = Dataset(
        pd.DataFrame({"index_time": "", "period": "development", "outcome": outcome}),
        np.arange(3000),
        TABLE,
    )
    saved, results = recalibrate(SavedModel(structured=model), dataset, **options)
    return SavedModel.from_json(saved.to_json()), results


@pytest.mark.parametrize("random_sd", [0, 1.5])
def test_one_predictor_recalibrates_to_its_own_regression(random_sd):
    saved, results = recalibrated(MODEL.model_copy(update={"random_sd": random_sd}))
    direct = sm.Logit(OUTCOME, sm.add_constant(TABLE)).fit(disp=False).predict()
    assert saved.structured.risk(TABLE) == pytest.approx(direct)
    measured = results["models"]["structured"]
    assert measured["before"]["observed_expected"] > 1.5
    assert measured["after"]["calibration_slope"] == pytest.approx(1)
    assert (
        measured["after"]["brier"] < measured["validation"]["brier"] < measured["before"]["brier"]
    )
    assert measured["after"]["auc"] == pytest.approx(measured["before"]["auc"])


def test_intercept_only_shifts_every_log_odds_alike():
    saved, results = recalibrated(intercept_only=True)
    risk = saved.structured.risk(TABLE)
    assert risk.sum() == pytest.approx(OUTCOME.sum())
    assert logit(risk) - logit(MODEL.risk(TABLE)) == pytest.approx(
        results["models"]["structured"]["intercept"]
    )


def test_cutoffs_and_baselines_become_local():
    saved, _ = recalibrated()
    flagged = saved.structured.risk(TABLE) >= saved.structured.cutoff_for_share(0.1)
    assert flagged.mean() == pytest.approx(0.1, abs=0.001)
    assert saved.base_rate == OUTCOME.mean()
    assert saved.distributions["honos"].mean == pytest.approx(TABLE["honos"].mean())


@pytest.mark.parametrize(
    ("model", "outcome", "message"),
    [
        (MODEL, 1 - OUTCOME, "higher risks do not mean more outcomes"),
        (MODEL, np.arange(3000) < 9, "at least 10 patients"),
        (MODEL, TABLE["honos"] > 0, "No slope"),
        (RiskModel(intercept=-2), OUTCOME, "No slope"),
    ],
)
def test_refusals(model, outcome, message):
    with pytest.raises(StudyError, match=message):
        recalibrated(model, outcome)


@pytest.mark.parametrize(
    ("fingerprint", "all_rows", "kept"),
    [("abc", False, [2]), ("abc", True, [0, 2]), (None, False, [0, 2])],
)
def test_rows_that_the_model_was_fitted_to_are_left_out(fingerprint, all_rows, kept):
    table = pd.DataFrame(
        {
            "row": range(3),
            "period": ["development", "validation", "validation"],
            "y": ["yes", None, "no"],
        }
    )
    saved = SavedModel(structured=MODEL, fingerprint=fingerprint)
    rows, warnings = usable_rows(saved, table, "y", all_rows=all_rows)
    assert rows["row"].tolist() == kept
    assert "no outcome" in warnings[0]
    assert len(warnings) == 1 + bool(fingerprint)
