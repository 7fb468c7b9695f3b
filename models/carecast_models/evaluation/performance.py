"""The summary measures of one model on one set of rows."""

import math
from typing import Any

import numpy as np
from scipy.special import xlogy

from carecast_models.evaluation import calibration
from carecast_models.evaluation.discrimination import Ranking, auc
from carecast_models.evaluation.intervals import mean

# With enough patients any departure is significant; one this small changes no decision.
_TOLERATED = 0.1


def performance(
    outcome: np.ndarray,
    risk: np.ndarray,
    patients: np.ndarray | None = None,
    *,
    fitted_here: bool = False,
) -> dict[str, Any]:
    """Discrimination, fit and calibration. What the rows cannot give is NaN."""
    ranking = Ranking.of(outcome, risk)
    brier = mean((risk - outcome) ** 2, patients)
    intercept = calibration.calibration_intercept(outcome, risk, patients)
    return {
        **headline(outcome, risk, patients),
        **explained(outcome, calibration.log_likelihood(outcome, risk)),
        "average_precision": ranking.average_precision,
        "ks": ranking.ks,
        "brier": brier.value,
        "brier_ci": brier.unit_interval,
        "calibration_intercept": intercept.value,
        "calibration_intercept_ci": intercept.interval,
        "hosmer_lemeshow": calibration.hosmer_lemeshow(outcome, risk, fitted_here=fitted_here),
    }


def headline(
    outcome: np.ndarray, risk: np.ndarray, patients: np.ndarray | None = None
) -> dict[str, Any]:
    """The few measures that are also given for each subgroup."""
    area = auc(outcome, risk, patients)
    slope = calibration.calibration_line(outcome, risk, patients)[1]
    ratio, ratio_interval = calibration.observed_to_expected(outcome, risk, patients)
    return {
        "n": len(outcome),
        "events": int(np.sum(outcome)),
        "mean_risk": np.mean(risk),
        "auc": area.value,
        "auc_se": area.se,
        "auc_ci": area.unit_interval,
        "calibration_slope": slope.value,
        "calibration_slope_ci": slope.interval,
        "observed_expected": ratio,
        "observed_expected_ci": ratio_interval,
    }


def explained(outcome: np.ndarray, log_likelihood: float) -> dict[str, float]:
    """Both R², against a model that gives every row the event rate of these same rows."""
    rows, rate = len(outcome), np.mean(outcome)
    null = rows * (xlogy(rate, rate) + xlogy(1 - rate, 1 - rate))
    mcfadden = nagelkerke = math.nan
    if null:
        mcfadden = 1 - log_likelihood / null
        nagelkerke = math.expm1(2 * (null - log_likelihood) / rows) / math.expm1(2 * null / rows)
    return {"log_likelihood": log_likelihood, "mcfadden_r2": mcfadden, "nagelkerke_r2": nagelkerke}


def is_miscalibrated(measures: dict[str, Any], key: str) -> bool:
    """Whether `observed_expected` or `calibration_slope` is both surely and usefully off 1."""
    low, high = measures[f"{key}_ci"]
    if low is None or high is None:
        return False
    return bool((low > 1 or high < 1) and abs(measures[key] - 1) > _TOLERATED)
