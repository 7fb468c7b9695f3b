"""The filters that the papers apply to predictors and rows before a search."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from carecast_models.fitting.design import Design
from carecast_models.fitting.logistic import (
    Fit,
    Tally,
    fit_without,
    leverage,
    log_likelihood,
)
from carecast_models.fitting.sample import Sample
from carecast_models.fitting.terms import Factor, Term


def times_seen(sample: Sample, term: Term) -> int:
    """The rows in which a predictor departs from its commonest value."""
    if isinstance(term, Factor):
        values = term.positions(sample.inputs)
    else:
        values = term.encode(sample.inputs)[:, 0]
    return len(sample) - np.unique(values, return_counts=True)[1].max()


def likelihood_ratio(small: Fit, large: Fit, df: int | None = None) -> dict[str, Any]:
    chi2 = max(small.deviance - large.deviance, 0)
    df = df or len(large.coefficients) - len(small.coefficients)
    return {"chi2": chi2, "df": df, "p": chdtrc(df, chi2) if df > 0 else 1.0}


def univariate_tests(sample: Sample, terms: list[Term]) -> dict[str, dict[str, Any]]:
    """Each term, whole, against the intercept alone."""
    null = Tally.of(Design.of(sample, []).matrix, sample.outcome).fit(1e-11)
    tests = {}
    for term in terms:
        alone = Tally.of(Design.of(sample, [term]).matrix, sample.outcome).fit(1e-11)
        tests[term.name] = likelihood_ratio(null, alone)
    return tests


def standardised_residuals(design: Design) -> np.ndarray:
    """Deviance residuals over sqrt(1 - leverage), as R's `rstandard` gives."""
    fit = design.fit()
    deviances = -2 * log_likelihood(fit.log_odds, design.outcome)
    spare = np.maximum(1 - leverage(design.matrix, fit), 1e-6)
    return np.sign(design.outcome - 0.5) * np.sqrt(np.maximum(deviances, 0) / spare)


def _inflation(design: Design, matrix: np.ndarray, inverse: np.ndarray) -> dict[str, float]:
    """Fox and Monette's GVIF^(1/df), which for a term of one column is the ordinary VIF."""
    inflation, alone = {}, np.abs(matrix.diagonal() * inverse.diagonal())
    for name, columns in design.columns.items():
        if len(columns) == 1:
            inflation[name] = float(alone[columns[0] - 1])
            continue
        own = np.ix_(columns - 1, columns - 1)
        log_gvif = np.linalg.slogdet(matrix[own])[1] + np.linalg.slogdet(inverse[own])[1]
        inflation[name] = float(np.exp(log_gvif / len(columns)))
    return inflation


class Gvif:
    """GVIF^(1/2df) from the covariance of the fitted coefficients, as R's `car::vif` gives.

    Each design must be the one before with some terms dropped, so that its fit can carry on.
    """

    def __init__(self) -> None:
        self._last: tuple[Design, Fit] | None = None

    def __call__(self, design: Design) -> dict[str, float]:
        # Once every row is separated, the covariance depends on the way that the fit came.
        if self._last is None or self._last[1].deviance < 1:
            fit = design.fit()
        else:
            larger, fit = self._last
            fit = fit_without(fit, larger.columns_of(design.names), design.matrix, design.outcome)
        self._last = design, fit
        intercept, rest = fit.information[0], fit.information[1:, 1:]
        inverse = rest - np.outer(intercept[1:], intercept[1:]) / intercept[0]
        inflation = _inflation(design, fit.covariance[1:, 1:], inverse)
        return {name: value**0.5 for name, value in inflation.items()}


def vif(design: Design) -> dict[str, float]:
    """Variance inflation from the correlations of the predictors themselves."""
    correlations = design.matrix[:, 1:].T @ design.matrix[:, 1:] / len(design.matrix)
    return _inflation(design, correlations, np.linalg.inv(correlations))
