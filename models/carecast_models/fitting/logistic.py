"""Unpenalised logistic regression by Newton's method.

The searches refit hundreds of models that differ by one term, which needs the warm starts and the
reuse of an information matrix that statsmodels does not offer. The tests hold it to statsmodels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.special import expit, logit

_MOST_STEPS = 200
_BLOCK = 4096


def log_likelihood(log_odds: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Each row's log-likelihood."""
    softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
    return outcome * log_odds - softplus


class Tally(NamedTuple):
    """Each distinct row of a matrix once, with its event rate and the times that it occurs.

    The likelihood is the same as the matrix's, and a population has far fewer rows this way.
    """

    matrix: np.ndarray
    outcome: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, outcome: np.ndarray) -> "Tally":
        """The columns must be of like size, as a design's are, or small ones would be lost."""
        codes = pd.factorize(matrix @ np.cos(np.arange(matrix.shape[1])))[0]
        counts = np.bincount(codes)
        examples = np.empty(len(counts), dtype=int)
        examples[codes] = np.arange(len(codes))
        distinct = matrix.T.take(examples, axis=1).T
        return cls(distinct, np.bincount(codes, outcome) / counts, counts.astype(float))

    def fit(self, tolerance: float) -> "Fit":
        return fit_logistic(self.matrix, self.outcome, tolerance=tolerance, counts=self.counts)


def information_of(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """X'WX, from a block of rows at a time so that a long matrix is never copied whole."""
    information = np.zeros((matrix.shape[1], matrix.shape[1]))
    for start in range(0, len(matrix), _BLOCK):
        rows = slice(start, start + _BLOCK)
        weighted = matrix[rows] * np.sqrt(weights[rows])[:, None]
        information += weighted.T @ weighted
    return information


def cholesky(information: np.ndarray) -> np.ndarray:
    """The lower factor. Separation can leave the matrix singular to rounding error."""
    steadied = information.copy()
    steadied.flat[:: len(steadied) + 1] += 1e-13 * information.diagonal().max() + 1e-300
    # LAPACK directly, because SciPy's checks take longer than a small matrix does.
    factor, failed = lapack.dpotrf(steadied.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The information matrix is not positive definite.")
    return factor


def solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    return lapack.dpotrs(factor, right, lower=True)[0]


def divide(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Solve for one term's small block, which separation can leave indefinite."""
    if len(vector) == 1:
        return vector / max(matrix[0, 0], 1e-100)
    try:
        return solve(cholesky(matrix), vector)
    except np.linalg.LinAlgError:
        return np.linalg.lstsq(matrix, vector, rcond=None)[0]


@dataclass
class Fit:
    coefficients: np.ndarray
    log_odds: np.ndarray
    deviance: float
    information: np.ndarray
    # Under separation, the direction in which the coefficients would grow without limit.
    runaway: np.ndarray | None = None
    # The risks after one more, linearised, step. These satisfy the score equations exactly.
    balanced: np.ndarray = field(default_factory=lambda: np.empty(0))

    @cached_property
    def risk(self) -> np.ndarray:
        return expit(self.log_odds)

    @cached_property
    def weights(self) -> np.ndarray:
        return self.risk * (1 - self.risk)

    @cached_property
    def covariance(self) -> np.ndarray:
        lower = lapack.dpotri(cholesky(self.information), lower=True)[0]
        return lower + np.tril(lower, -1).T

    def change_without(self, own: slice | np.ndarray) -> np.ndarray:
        """The linearised change in every coefficient if those at `own` are held at zero."""
        pull = divide(self.covariance[own][:, own], self.coefficients[own])
        return -pull @ self.covariance[own]


class AboveCeilingError(Exception):
    """`risk` satisfies the model's score equations, and is the proof."""

    def __init__(self, risk: np.ndarray) -> None:
        self.risk = risk


def entropy_bound(risk: np.ndarray, counts: np.ndarray) -> float:
    """The least deviance of a model whose score equations these risks satisfy."""
    inside = np.minimum(np.maximum(risk, 1e-300), 1 - 1e-16)
    if counts @ np.abs(risk - inside) >= 1e-6:
        return -np.inf
    return -2 * (counts @ (inside * np.log(inside) + (1 - inside) * np.log(1 - inside)))


def fit_logistic(
    matrix: np.ndarray,
    outcome: np.ndarray,
    *,
    counts: np.ndarray | None = None,
    starts: Sequence[np.ndarray] = (),
    nearby: tuple[np.ndarray, np.ndarray] | None = None,
    tolerance: float = 1e-15,
    ceiling: float = np.inf,
) -> Fit:
    """Maximum likelihood, until less than `tolerance` of deviance is left to gain.

    The first column is the intercept, and `counts` are a tally's. The fit begins at the best of
    `starts` and the intercept alone. `nearby` is the rows' weights somewhere near there, and the
    information matrix that they give. Raises `AboveCeilingError` as soon as the deviance is sure
    to end above `ceiling`.
    """
    counts = np.ones(len(outcome)) if counts is None else counts

    def deviance_at(log_odds: np.ndarray) -> float:
        return -2 * float(counts @ log_likelihood(log_odds, outcome))

    null = np.zeros(matrix.shape[1])
    null[0] = logit(counts @ outcome / counts.sum())
    options = [(start, matrix @ start) for start in starts]
    options.append((null, np.full(len(outcome), null[0])))
    deviance, coefficients, log_odds = min(
        ((deviance_at(linear), start, linear) for start, linear in options), key=itemgetter(0)
    )
    # The wider the matrix, the more steps a new information matrix costs.
    shrinkage = max(5, 500 / matrix.shape[1])
    weights, information = nearby or (np.empty(0), None)
    factor = None if information is None else cholesky(information)
    last_gain = np.inf
    for steps in range(_MOST_STEPS + 1):
        risk = expit(log_odds)
        score = (counts * (outcome - risk)) @ matrix
        step = None if factor is None else solve(factor, score)
        # An old information matrix serves for as long as the steps shrink quickly.
        fresh = step is None or not tolerance / 10 < score @ step < last_gain / shrinkage
        if step is None or fresh:
            weights = risk * (1 - risk)
            information = information_of(matrix, counts * weights)
            factor = cholesky(information)
            step = solve(factor, score)
        last_gain = score @ step
        change = matrix @ step
        balanced = risk + weights * change
        if deviance - last_gain > ceiling and entropy_bound(balanced, counts) > ceiling:
            raise AboveCeilingError(balanced)
        # Separation: the likelihood has stopped rising, yet the log-odds still move.
        separated = fresh and last_gain < 1e-7 and np.abs(change).max() > 0.1
        if separated or (fresh and last_gain < tolerance) or steps == _MOST_STEPS:
            break
        # A row that is already certain may go as far as it likes, or it would hold the rest back.
        length = min(1, 10 / np.max(np.abs(change) / np.maximum(np.abs(log_odds) / 10, 1)))
        while (trial := deviance_at(log_odds + length * change)) > deviance * (1 + 1e-13) + 1e-12:
            length /= 2
        coefficients, log_odds = coefficients + length * step, log_odds + length * change
        deviance = trial
    assert information is not None
    runaway = step if separated or last_gain > 1e-7 else None
    return Fit(coefficients, log_odds, deviance, information, runaway, balanced)


def fit_without(
    larger: Fit, kept: np.ndarray, matrix: np.ndarray, outcome: np.ndarray, **settings: Any
) -> Fit:
    """Carry on from the fit of a larger model. `matrix` has its columns at `kept`."""
    dropped = np.delete(np.arange(len(larger.coefficients)), kept)
    starts = [(larger.coefficients + larger.change_without(dropped))[kept]]
    if np.abs(matrix @ starts[0] - larger.log_odds).max() > 5:
        starts.append(larger.coefficients[kept])
    else:
        settings["nearby"] = larger.weights, larger.information[kept][:, kept]
    return fit_logistic(matrix, outcome, starts=starts, **settings)


def leverage(matrix: np.ndarray, fit: Fit) -> np.ndarray:
    return fit.weights * np.einsum("ij,ij->i", matrix @ fit.covariance, matrix)


def fit_firth(matrix: np.ndarray, outcome: np.ndarray) -> Fit:
    """Firth's bias-reduced estimates, which stay finite under separation."""

    def at(coefficients: np.ndarray) -> tuple[Fit, float]:
        log_odds = matrix @ coefficients
        deviance = -2 * float(log_likelihood(log_odds, outcome).sum())
        information = information_of(matrix, expit(log_odds) * expit(-log_odds))
        penalised = deviance - 2 * np.log(cholesky(information).diagonal()).sum()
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
