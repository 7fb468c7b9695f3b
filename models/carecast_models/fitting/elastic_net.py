"""Elastic-net logistic regression with a penalty for each column, for all folds at once.

The libraries give every column the same penalty, and fit folds one by one. Here each fold is a
column of one matrix of coefficients, so one pass over the data serves them all. The method is
Newton's within an orthant; its steps come from conjugate gradients, preconditioned by the exact
information of the fullest columns.
"""

import numpy as np
from scipy import sparse
from scipy.special import logit

from carecast_models.fitting.logistic import cholesky, information_of, solve

_MOST_EXACT_COLUMNS = 400
_MOST_EXACT_DF = 1500
_PROBES = 24
_DAMPING = 0.01


class Columns:
    """A design matrix: dense columns, the intercept first, and then sparse ones."""

    def __init__(self, full: np.ndarray, thin: sparse.csr_array) -> None:
        # With few fits, BLAS is twice as fast when the long matrix is on the right, by columns.
        self.full, self.thin = np.asfortranarray(full), thin
        self.split = full.shape[1]
        self.width = self.split + thin.shape[1]

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        product = np.ascontiguousarray((coefficients[: self.split].T @ self.full.T).T)
        if self.thin.nnz:
            product += self.thin @ coefficients[self.split :]
        return product

    def against(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([(values.T @ self.full).T, self.thin.T @ values])

    def diagonal(self, weights: np.ndarray) -> np.ndarray:
        dense = np.einsum("i,ij,ij->j", weights, self.full, self.full)
        return np.r_[dense, self.thin.power(2).T @ weights]

    def information(self, chosen: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the columns `chosen`, which are in rising order."""
        full = self.full[:, chosen[chosen < self.split]]
        thin = self.thin[:, chosen[chosen >= self.split] - self.split]
        weighted = (thin * weights[:, None]).T.tocsr()
        cross = weighted @ full
        return np.block(
            [[information_of(full, weights), cross.T], [cross, (weighted @ thin).toarray()]]
        )


class ElasticNet:
    """Minimises -log-likelihood + Σ l1 |b| + Σ l2 b² / 2. An infinite `l1` leaves a column out.

    `training` has a column for each fit, which is 1 in the rows that the fit may use.
    """

    def __init__(self, columns: Columns, outcome: np.ndarray, training: np.ndarray) -> None:
        self.columns, self.training = columns, training
        self.sign = (2 * outcome - 1)[:, None]
        self.null = np.zeros((columns.width, training.shape[1]))
        self.null[0] = logit((outcome @ training + 0.5) / (training.sum(axis=0) + 1))
        self._weights = np.zeros(len(outcome))
        self._usable = np.zeros(columns.width, dtype=bool)

    def losses(self, log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row and fit: -log-likelihood, and the probability of the other outcome."""
        against = np.exp(np.minimum(-self.sign * log_odds, 500))
        total = 1 + against
        return np.log(total), against / total

    def weights(self, coefficients: np.ndarray) -> np.ndarray:
        wrong = self.losses(self.columns.times(coefficients))[1]
        return wrong * (1 - wrong)

    def fit(
        self, l1: np.ndarray, l2: np.ndarray, start: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and log-odds, once a step gains less than `tolerance` in every fit."""
        usable = np.isfinite(l1)
        l1, l2 = np.where(usable, l1, 0)[:, None], np.where(usable, l2, 0)[:, None]
        # The lasso adds no curvature, so among collinear columns an undamped step has no end.
        damped = np.maximum(l2, _DAMPING * l1)

        def objective(coefficients: np.ndarray, loss: np.ndarray) -> np.ndarray:
            penalty = l1 * np.abs(coefficients) + l2 * coefficients**2 / 2
            return np.einsum("ij,ij->j", loss, self.training) + penalty.sum(axis=0)

        coefficients = start * usable[:, None]
        log_odds = self.columns.times(coefficients)
        loss, wrong = self.losses(log_odds)
        value = objective(coefficients, loss)
        for _ in range(500):
            wrong *= self.training
            slope = l2 * coefficients - self.columns.against(self.sign * wrong)
            # A coefficient at zero moves only if its slope outweighs its penalty.
            orthant = np.where(coefficients != 0, np.sign(coefficients), -np.sign(slope))
            free = usable[:, None] & ((coefficients != 0) | (np.abs(slope) >= l1))
            slope = (slope + l1 * orthant) * free
            weights = wrong * (1 - wrong)
            self._refresh(weights.mean(axis=1), usable)
            step = self._solve(weights, damped, free, -slope, min(0.1, max(tolerance, 1e-3)))
            length = np.ones(len(value))
            for _ in range(30):
                trial = coefficients + length * step
                trial[(trial * orthant < 0) & (l1 > 0)] = 0
                log_odds = self.columns.times(trial)
                loss, wrong = self.losses(log_odds)
                reached = objective(trial, loss)
                worse = reached > value + max(tolerance / 100, 1e-14 * value.max())
                if not worse.any():
                    break
                length[worse] /= 3
            expected = -np.einsum("ij,ij->j", slope, step) / 2
            coefficients, value = trial, reached
            if expected.max() < tolerance:
                break
        return coefficients, log_odds

    def effective_df(self, coefficients: np.ndarray, l2: np.ndarray, seed: int) -> float:
        """The trace of the hat matrix of one fit; estimated by random probes if it is large."""
        weights = self.weights(coefficients)
        active = coefficients != 0
        active[0] = True
        chosen = np.flatnonzero(active)
        if len(chosen) <= _MOST_EXACT_DF:
            information = self.columns.information(chosen, weights[:, 0])
            factor = cholesky(information + np.diag(l2[chosen]))
            return float(np.trace(solve(factor, information)))
        l2 = np.where(active, l2[:, None], 0)
        probes = np.sqrt(l2) * np.random.default_rng(seed).choice((-1, 1), (len(l2), _PROBES))
        shrinkage = np.sum(probes * self._solve(weights, l2, active, probes, 1e-3)) / _PROBES
        return float(len(chosen) - shrinkage)

    def _refresh(self, weights: np.ndarray, usable: np.ndarray) -> None:
        """Renew the preconditioner, if the weights have moved far or new columns are in use."""
        drift = np.abs(weights - self._weights).sum() / weights.sum()
        if drift < 0.25 and not (usable & ~self._usable).any():
            return
        self._weights, self._usable = weights, usable | self._usable
        self._diagonal = self.columns.diagonal(weights)
        fullest = np.argsort(-self._diagonal * self._usable, kind="stable")[:_MOST_EXACT_COLUMNS]
        self._exact = np.sort(fullest[self._usable[fullest]])
        self._information = self.columns.information(self._exact, weights)

    def _solve(
        self,
        weights: np.ndarray,
        l2: np.ndarray,
        free: np.ndarray,
        right: np.ndarray,
        precision: float,
    ) -> np.ndarray:
        """(X'WX + l2) x = right on the free columns of each fit, by conjugate gradients."""
        used = np.flatnonzero(free[self._exact].any(axis=1))
        exact = self._exact[used]
        factor = cholesky(self._information[used][:, used] + np.diag(l2[exact, 0] + 1e-6))
        diagonal = self._diagonal[:, None] + l2 + 1e-6

        def precondition(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            eased = residual / diagonal
            eased[exact] = solve(factor, residual[exact])
            eased *= free
            return eased, np.einsum("ij,ij->j", eased, residual)

        solution, residual = np.zeros_like(right), right.copy()
        direction, size = precondition(residual)
        goal = precision**2 * size.max()
        for _ in range(200):
            product = self.columns.against(weights * self.columns.times(direction))
            product = (product + l2 * direction) * free
            length = size / np.maximum(np.einsum("ij,ij->j", direction, product), 1e-300)
            solution += length * direction
            residual -= length * product
            eased, left = precondition(residual)
            if left.max() <= goal:
                break
            direction, size = eased + left / np.maximum(size, 1e-300) * direction, left
        return solution
