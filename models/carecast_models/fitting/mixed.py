"""Logistic regression with a random intercept for each patient, by Laplace's approximation."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize
from scipy.special import expit

from carecast_models.fitting.logistic import Fit, information_of, log_likelihood


@dataclass(frozen=True)
class MixedFit:
    coefficients: np.ndarray
    random_sd: float
    log_likelihood: float
    # Allowing for the uncertainty in `random_sd`, and taking it as known.
    covariance: np.ndarray
    conditional_covariance: np.ndarray


class _Laplace:
    """The approximate log-likelihood, as a function of the coefficients and then the SD."""

    def __init__(self, matrix: np.ndarray, outcome: np.ndarray, patients: np.ndarray) -> None:
        self.matrix, self.outcome = matrix, outcome
        self.patients = np.unique(patients, return_inverse=True)[1]
        self.modes = np.zeros(self.patients.max() + 1)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.patients, values)

    def log_odds(self, parameters: np.ndarray) -> np.ndarray:
        """With each patient's effect, in SDs, at its conditional mode."""
        fixed, sd = self.matrix @ parameters[:-1], parameters[-1]
        limit = np.full(len(self.modes), 1 / max(abs(sd), 0.1))
        last = np.zeros(len(self.modes))
        for _ in range(200):
            risk = expit(fixed + sd * self.modes[self.patients])
            slope = sd * self.total(self.outcome - risk) - self.modes
            step = slope / (1 + sd**2 * self.total(risk * (1 - risk)))
            # Newton's steps can swing to and fro across a flat likelihood.
            limit[(step * last < 0) & (np.abs(step) > limit)] /= 2
            last = np.clip(step, -limit, limit)
            self.modes = self.modes + last
            if np.abs(step).max() < 1e-7:
                break
        return fixed + sd * self.modes[self.patients]

    def value_and_slope(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, sd = self.log_odds(parameters), parameters[-1]
        risk, modes = expit(log_odds), self.modes
        residual, weight = self.outcome - risk, risk * (1 - risk)
        bend = weight * (1 - 2 * risk)
        residuals, weights, bends = self.total(residual), self.total(weight), self.total(bend)
        curvature = 1 + sd**2 * weights
        value = (
            log_likelihood(log_odds, self.outcome).sum()
            - (modes @ modes + np.log(curvature).sum()) / 2
        )
        share = sd**2 / curvature
        by_row = residual - share[self.patients] / 2 * (
            bend - weight * (share * bends)[self.patients]
        )
        mode_shift = (residuals - sd * modes * weights) / curvature
        by_sd = (
            modes @ residuals
            - (sd * weights / curvature + share * bends * (modes + sd * mode_shift) / 2).sum()
        )
        return value, np.r_[self.matrix.T @ by_row, by_sd]

    def conditional_information(self, parameters: np.ndarray) -> np.ndarray:
        risk, variance = expit(self.log_odds(parameters)), parameters[-1] ** 2
        weight = risk * (1 - risk)
        totals = np.array([self.total(column * weight) for column in self.matrix.T]).T
        share = variance / (1 + variance * self.total(weight))
        return information_of(self.matrix, weight) - information_of(totals, share)


def fit_mixed(
    matrix: np.ndarray,
    outcome: np.ndarray,
    patients: np.ndarray,
    start: Fit,
    ridge: np.ndarray | None = None,
) -> MixedFit:
    """Maximise from the ordinary fit `start`. `ridge` is a prior precision for each coefficient."""
    laplace = _Laplace(matrix, outcome, patients)
    precision = np.r_[np.zeros(matrix.shape[1]) if ridge is None else ridge, 0]
    origin = np.r_[start.coefficients, 1.0]
    # In these coordinates the likelihood is close to a unit bowl.
    axes = linalg.block_diag(np.linalg.cholesky(start.covariance), 3 / np.sqrt(len(outcome)))

    def objective(position: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = origin + axes @ position
        value, slope = laplace.value_and_slope(parameters)
        return precision @ parameters**2 / 2 - value, axes.T @ (precision * parameters - slope)

    best = optimize.minimize(
        objective,
        np.zeros(len(origin)),
        jac=True,
        method="L-BFGS-B",
        options={"ftol": 1e-15, "gtol": 1e-6, "maxiter": 500, "maxcor": 30},
    ).x
    parameters = origin + axes @ best
    nudges = 1e-3 * np.eye(len(best))
    hessian = np.array([objective(best + by)[1] - objective(best - by)[1] for by in nudges]) / 2e-3
    covariance = axes @ np.linalg.pinv((hessian + hessian.T) / 2, hermitian=True) @ axes.T
    return MixedFit(
        parameters[:-1],
        abs(float(parameters[-1])),
        laplace.value_and_slope(parameters)[0],
        covariance[:-1, :-1],
        np.linalg.inv(laplace.conditional_information(parameters) + np.diag(precision[:-1])),
    )
