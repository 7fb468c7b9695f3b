"""Whether risks are the right size."""

import math
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, expit, logit

from carecast_models.evaluation.discrimination import has_both_classes
from carecast_models.evaluation.intervals import UNKNOWN, Estimate, Z, patient_codes
from carecast_models.fitting import logistic

# A separated fit gives risks of exactly 0 and 1, which have no log-odds.
_NEAREST = 1e-15


def log_odds(risk: np.ndarray) -> np.ndarray:
    return logit(np.clip(risk, _NEAREST, 1 - _NEAREST))


def log_likelihood(outcome: np.ndarray, risk: np.ndarray) -> float:
    return float(logistic.log_likelihood(log_odds(risk), outcome).sum())


def calibration_intercept(
    outcome: np.ndarray, risk: np.ndarray, patients: np.ndarray | None = None
) -> Estimate:
    """The shift in log-odds that makes the expected events equal the observed."""
    if not has_both_classes(outcome):
        return UNKNOWN
    linear, events = log_odds(risk), np.sum(outcome)
    shift = brentq(lambda shift: expit(linear + shift).sum() - events, -80, 80)
    design = np.ones((len(linear), 1))
    return _estimates(design, np.array([shift]), linear + shift, outcome, patients)[0]


def calibration_line(
    outcome: np.ndarray, risk: np.ndarray, patients: np.ndarray | None = None
) -> tuple[Estimate, Estimate]:
    """Intercept and slope of the outcome on the log-odds; unknown if the classes do not overlap."""
    if not has_both_classes(outcome):
        return UNKNOWN, UNKNOWN
    linear = log_odds(risk)
    cases, others = linear[outcome == 1], linear[outcome == 0]
    if min(cases.max() - others.min(), others.max() - cases.min()) < 1e-9:
        return UNKNOWN, UNKNOWN
    design = np.column_stack([np.ones(len(linear)), linear])
    fit = logistic.fit_logistic(design, outcome.astype(float))
    intercept, slope = _estimates(design, fit.coefficients, fit.log_odds, outcome, patients)
    return intercept, slope


def observed_to_expected(
    outcome: np.ndarray, risk: np.ndarray, patients: np.ndarray | None = None
) -> tuple[float, tuple[float, float]]:
    """Events over the sum of risks, with an interval on the log scale."""
    observed, expected = float(np.sum(outcome)), float(np.sum(risk))
    if not expected:
        return math.nan, (math.nan, math.nan)
    if not observed:
        return 0.0, (0.0, -math.log(0.025) / expected)  # the exact Poisson limit
    ratio = observed / expected
    totals = np.bincount(patient_codes(patients, len(risk)), outcome - ratio * risk)
    factor = math.exp(Z * math.sqrt(totals @ totals) / observed)
    return ratio, (ratio / factor, ratio * factor)


def quantile_groups(risk: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, closed on the right, and the cuts between groups."""
    cuts = np.quantile(risk, np.arange(1, groups) / groups)
    return np.searchsorted(cuts, risk, side="left"), cuts


def hosmer_lemeshow(outcome: np.ndarray, risk: np.ndarray, *, fitted_here: bool) -> dict[str, Any]:
    """By tenth of risk. Rows that the model was fitted to lose two degrees of freedom."""
    group = np.unique(quantile_groups(risk, 10)[0], return_inverse=True)[1]
    rows, observed = np.bincount(group), np.bincount(group, outcome)
    expected = np.bincount(group, np.clip(risk, _NEAREST, 1 - _NEAREST))
    with np.errstate(divide="ignore", invalid="ignore"):
        chi2 = np.sum((observed - expected) ** 2 / (expected * (1 - expected / rows)))
    df = len(rows) - 2 * fitted_here
    return {
        "chi2": chi2,
        "df": max(df, 0),
        "p": chdtrc(df, chi2) if df > 0 else math.nan,
        "n": rows,
        "observed": observed.astype(int),
        "expected": expected,
    }


def _estimates(
    design: np.ndarray,
    coefficients: np.ndarray,
    linear: np.ndarray,
    outcome: np.ndarray,
    patients: np.ndarray | None,
) -> list[Estimate]:
    """Standard errors from the information matrix; where patients repeat, from its sandwich."""
    information = logistic.information_of(design, expit(linear) * expit(-linear))
    fit = logistic.Fit(coefficients, linear, math.nan, information)
    codes = patient_codes(patients, len(outcome))
    if codes.max() == 0:
        variances = np.full(len(coefficients), np.nan)
    elif codes.max() + 1 < len(outcome):
        variances = logistic.clustered_covariance(design, outcome, fit, codes).diagonal()
    else:
        variances = fit.covariance.diagonal()
    return [Estimate(*pair) for pair in zip(coefficients, np.sqrt(variances.clip(0)), strict=True)]
