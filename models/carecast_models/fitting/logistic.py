"""Unpenalised logistic regression by Newton's method.

The searches refit hundreds of models that differ by one term, which needs the warm starts and the
reuse of an information matrix that statsmodels does not offer. The tests hold it to statsmodels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.special import expit, logit

_MOST_STEPS = 200


def log_likelihood(log_odds: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Each row's log-likelihood."""
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return outcome * log_odds - softplus


def information_of(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = matrix * np.sqrt(weights)[:, None]
    return weighted.T @ weighted


def cholesky(information: np.ndarray) -> tuple[np.ndarray, bool]:
    """A factor for `cho_solve`. Separation can leave the matrix singular to rounding error."""
    steadied = information.copy()
    steadied.flat[:: len(steadied) + 1] += 1e-13 * information.diagonal().max() + 1e-300
    return linalg.cho_factor(steadied, lower=True, overwrite_a=True, check_finite=False)


def solve(factor: tuple[np.ndarray, bool], right: np.ndarray) -> np.ndarray:
    return linalg.cho_solve(factor, right, check_finite=False)


@dataclass
class Fit:
    coefficients: np.ndarray
    log_odds: np.ndarray
    deviance: float
    information: np.ndarray
    # Under separation, the direction in which the coefficients would grow without limit.
    runaway: np.ndarray | None = None

    @cached_property
    def risk(self) -> np.ndarray:
        return expit(self.log_odds)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.risk * (1 - self.risk)

    @cached_property
    def covariance(self) -> np.ndarray:
        return solve(cholesky(self.information), np.eye(len(self.coefficients)))


class AboveCeilingError(Exception):
    def __init__(self, least_deviance: float) -> None:
        self.least_deviance = least_deviance


def entropy_bound(risk: np.ndarray) -> float:
    """The least deviance of a model whose score equations these risks satisfy."""
    inside = np.clip(risk, 1e-300, 1 - 1e-16)
    if np.abs(risk - inside).sum() >= 1e-6:
        return -np.inf
    return -2 * (inside @ np.log(inside) + (1 - inside) @ np.log(1 - inside))


def best_start(matrix: np.ndarray, outcome: np.ndarray, guesses: list[np.ndarray]) -> np.ndarray:
    """Of some coefficients and the intercept alone, those that fit best."""
    null = np.r_[logit(outcome.mean()), np.zeros(matrix.shape[1] - 1)]
    if not guesses:
        return null
    return max([*guesses, null], key=lambda start: log_likelihood(matrix @ start, outcome).sum())


def fit_logistic(
    matrix: np.ndarray,
    outcome: np.ndarray,
    start: np.ndarray | None = None,
    information: np.ndarray | None = None,
    tolerance: float = 1e-15,
    ceiling: float = np.inf,
) -> Fit:
    """Maximum likelihood, until less than `tolerance` of deviance is left to gain.

    The first column is the intercept. `information` is a guess at the matrix near `start`.
    Raises `AboveCeilingError` as soon as the deviance is sure to end above `ceiling`.
    """

    def deviance_at(log_odds: np.ndarray) -> float:
        return -2 * float(log_likelihood(log_odds, outcome).sum())

    coefficients = best_start(matrix, outcome, []) if start is None else start
    log_odds = matrix @ coefficients
    deviance = deviance_at(log_odds)
    factor = None if information is None else cholesky(information)
    last_gain = np.inf
    for steps in range(_MOST_STEPS + 1):
        risk = expit(log_odds)
        score = matrix.T @ (outcome - risk)
        step = None if factor is None else solve(factor, score)
        # An old information matrix serves for as long as the steps shrink quickly.
        fresh = step is None or not tolerance / 10 < score @ step < last_gain / 20
        if step is None or fresh:
            information = information_of(matrix, risk * (1 - risk))
            factor = cholesky(information)
            step = solve(factor, score)
        last_gain = score @ step
        change = matrix @ step
        if fresh and deviance - last_gain > ceiling:
            least = entropy_bound(risk + risk * (1 - risk) * change)
            if least > ceiling:
                raise AboveCeilingError(least)
        # Separation: the likelihood has stopped rising, yet the log-odds still move.
        separated = fresh and last_gain < 1e-7 and np.abs(change).max() > 0.1
        if separated or (fresh and last_gain < tolerance) or steps == _MOST_STEPS:
            break
        length = min(1, 10 / np.abs(change).max())
        while (trial := deviance_at(log_odds + length * change)) > deviance * (1 + 1e-13) + 1e-12:
            length /= 2
        coefficients, log_odds = coefficients + length * step, log_odds + length * change
        deviance = trial
    assert information is not None
    runaway = step if separated or last_gain > 1e-7 else None
    return Fit(coefficients, log_odds, deviance, information, runaway)


def leverage(matrix: np.ndarray, fit: Fit) -> np.ndarray:
    return fit.weights * np.einsum("ij,ij->i", matrix @ fit.covariance, matrix)


def fit_firth(matrix: np.ndarray, outcome: np.ndarray) -> Fit:
    """Firth's bias-reduced estimates, which stay finite under separation."""

    def at(coefficients: np.ndarray) -> tuple[Fit, float]:
        log_odds = matrix @ coefficients
        deviance = -2 * float(log_likelihood(log_odds, outcome).sum())
        information = information_of(matrix, expit(log_odds) * expit(-log_odds))
        penalised = deviance - 2 * np.log(cholesky(information)[0].diagonal()).sum()
        return Fit(coefficients, log_odds, deviance, information), penalised

    fit, objective = at(np.r_[logit(outcome.mean()), np.zeros(matrix.shape[1] - 1)])
    for _ in range(_MOST_STEPS):
        hat = leverage(matrix, fit)
        score = matrix.T @ (outcome - fit.risk + hat * (0.5 - fit.risk))
        step = solve(cholesky(information_of(matrix, fit.weights * (1 + hat))), score)
        if score @ step < 1e-9:
            break
        step *= min(1, 5 / np.abs(matrix @ step).max())
        while (trial := at(fit.coefficients + step))[1] > objective + 1e-8:
            step /= 2
        fit, objective = trial
    return fit


def clustered_covariance(
    matrix: np.ndarray, outcome: np.ndarray, fit: Fit, patients: np.ndarray
) -> np.ndarray:
    """The sandwich estimate, which allows for a patient's rows being alike."""
    residual = outcome - fit.risk
    scores = np.array([np.bincount(patients, column * residual) for column in matrix.T])
    groups = len(np.unique(patients))
    return fit.covariance @ (scores @ scores.T) @ fit.covariance * groups / (groups - 1)
