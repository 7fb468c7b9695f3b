"""Stepwise search that takes the same path as refitting every candidate, and refits few.

Any risks that satisfy a model's score equations bound its deviance from below, by twice their
entropy (convex duality). One linearised step from the current fit gives such risks for every
candidate, so only those whose bound beats the best criterion so far need a real fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from carecast_models.fitting.design import Design
from carecast_models.fitting.logistic import (
    AboveCeilingError,
    Fit,
    best_start,
    cholesky,
    entropy_bound,
    fit_logistic,
    information_of,
    solve,
)

_FIT_TOLERANCE = 1e-9
# The bounds assume an exact fit. This is far more than the tolerance above can cost them.
_SLACK = 1e-3
# As in R's stepAIC, a step must gain more than rounding error.
_LEAST_GAIN = 1e-7


class Search(NamedTuple):
    kept: list[str]
    start_criterion: float
    path: list[dict[str, Any]]


class _Move(NamedTuple):
    action: str
    name: str
    # The deviance after the move: its quadratic approximation, and a cheap lower bound.
    guess: float
    bound: float
    # The linearised change in the current coefficients, then in any added ones.
    change: np.ndarray


def stepwise(design: Design, *, start_full: bool, add: bool, drop: bool, k: float) -> Search:
    """Make the single best move, a whole term at a time, until none lowers the criterion."""
    searcher = _Searcher(design, k)
    names = design.names if start_full else []
    matrix = design.matrix[:, design.columns_of(names)]
    state = _State(names, matrix, fit_logistic(matrix, design.outcome, tolerance=_FIT_TOLERANCE))
    start = searcher.criterion(state)
    path = []
    while found := searcher.best_move(state, add, drop):
        move, state = found
        path.append(
            {"action": move.action, "variable": move.name, "criterion": searcher.criterion(state)}
        )
    return Search([name for name in design.names if name in state.names], start, path)


@dataclass
class _State:
    names: list[str]
    matrix: np.ndarray
    fit: Fit


@dataclass
class _Searcher:
    design: Design
    k: float
    # By term: the model that moving it last led to, and the least that model's deviance can be.
    refitted: dict[str, tuple[set[str], float]] = field(default_factory=dict)

    @cached_property
    def reach(self) -> np.ndarray:
        """The most that a unit of each coefficient can move any row's log-odds."""
        return np.maximum(self.design.matrix.max(axis=0), -self.design.matrix.min(axis=0))

    @cached_property
    def squares(self) -> np.ndarray:
        return self.design.matrix**2

    def criterion(self, state: _State) -> float:
        return state.fit.deviance + self.k * state.matrix.shape[1]

    def best_move(self, state: _State, add: bool, drop: bool) -> tuple[_Move, _State] | None:
        moves = [*(self._drops(state) if drop else ()), *(self._additions(state) if add else ())]

        def cost(move: _Move) -> float:
            width = len(self.design.columns[move.name])
            return self.k * (state.matrix.shape[1] + (width if move.action == "add" else -width))

        best, found = self.criterion(state) - _LEAST_GAIN, None
        for move in sorted(moves, key=lambda move: move.guess + cost(move)):
            if max(move.bound, self._nested_bound(state, move)) + cost(move) > best + _SLACK:
                continue
            if self._entropy_bound(state, move) + cost(move) > best + _SLACK:
                continue
            try:
                after = self._make(state, move, best + _SLACK - cost(move))
            except AboveCeilingError as hopeless:
                self.refitted[move.name] = set(state.names) ^ {move.name}, hopeless.least_deviance
                continue
            self.refitted[move.name] = set(after.names), after.fit.deviance
            if self.criterion(after) < best:
                best, found = self.criterion(after), (move, after)
        return found

    def _places(self, state: _State) -> dict[str, slice]:
        """Where each term's coefficients are in the current fit."""
        ends = np.cumsum([1, *(len(self.design.columns[name]) for name in state.names)]).tolist()
        return {name: slice(*ends[at : at + 2]) for at, name in enumerate(state.names)}

    def _drops(self, state: _State) -> Iterator[_Move]:
        """If no row's log-odds move by more than m, a drop costs at least Wald / (1 + m)."""
        fit = state.fit
        reach = self.reach[self.design.columns_of(state.names)]
        for name, own in self._places(state).items():
            pull = _divide(fit.covariance[own, own], fit.coefficients[own])
            change = -fit.covariance[:, own] @ pull
            wald = fit.coefficients[own] @ pull
            least = wald / (1 + np.abs(change) @ reach)
            yield _Move("drop", name, fit.deviance + wald, fit.deviance + least, change)

    def _additions(self, state: _State) -> Iterator[_Move]:
        """If m < 1, an addition gains at most its score statistic × min(2, 1 / (1 - m))."""
        design, fit = self.design, state.fit
        outside = [name for name in design.names if name not in state.names]
        if not outside:
            return
        reach = self.reach[design.columns_of(state.names)]
        cross = (state.matrix * fit.weights[:, None]).T @ design.matrix
        regression = fit.covariance @ cross
        score = (design.outcome - fit.risk) @ design.matrix
        diagonal = fit.weights @ self.squares
        for name in outside:
            own = slice(design.columns[name][0], design.columns[name][-1] + 1)
            information = (
                diagonal[own, None]
                if own.stop - own.start == 1
                else information_of(design.matrix[:, own], fit.weights)
            )
            added = _divide(information - cross[:, own].T @ regression[:, own], score[own])
            change = -regression[:, own] @ added
            most = np.abs(change) @ reach + np.abs(added) @ self.reach[own]
            gain = score[own] @ added
            bound = fit.deviance - gain / max(1 - most, 0.5) if most < 1 else -np.inf
            yield _Move("add", name, fit.deviance - gain, bound, np.concatenate([change, added]))

    def _nested_bound(self, state: _State, move: _Move) -> float:
        """No model fits better than one that contains it. This holds under separation too."""
        larger, deviance = self.refitted.get(move.name, (None, -np.inf))
        return deviance if larger and larger >= set(state.names) ^ {move.name} else -np.inf

    def _entropy_bound(self, state: _State, move: _Move) -> float:
        fit, width = state.fit, state.matrix.shape[1]
        shift = state.matrix @ move.change[:width]
        if move.action == "add":
            shift += self.design.matrix[:, self.design.columns[move.name]] @ move.change[width:]
        # Part of a dropping step still satisfies the smaller model's equations.
        for length in (1,) if move.action == "add" else (1, 0.5, 0.25, 0.1):
            if (bound := entropy_bound(fit.risk + length * fit.weights * shift)) > -np.inf:
                return bound
        return -np.inf

    def _make(self, state: _State, move: _Move, ceiling: float) -> _State:
        fit, guess, outcome = state.fit, None, self.design.outcome
        names = [name for name in state.names if name != move.name]
        names += [move.name] * (move.action == "add")
        matrix = self.design.matrix[:, self.design.columns_of(names)]
        if move.action == "add":
            added = self.design.matrix[:, self.design.columns[move.name]]
            start = np.r_[fit.coefficients, np.zeros(added.shape[1])]
            cross = (added.T * fit.weights) @ state.matrix
            if fit.runaway is None:
                own = information_of(added, fit.weights)
                guess = np.block([[fit.information, cross.T], [cross, own]])
        else:
            kept = np.delete(np.arange(len(move.change)), self._places(state)[move.name])
            start = (fit.coefficients + move.change)[kept]
            guess = fit.information[np.ix_(kept, kept)]
            if np.abs(state.matrix @ move.change).max() > 5:
                start, guess = best_start(matrix, outcome, [start, fit.coefficients[kept]]), None
        fit = fit_logistic(matrix, outcome, start, guess, _FIT_TOLERANCE, ceiling)
        return _State(names, matrix, fit)


def _divide(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    if len(vector) == 1:
        return vector / max(matrix[0, 0], 1e-100)
    try:
        return solve(cholesky(matrix), vector)
    except np.linalg.LinAlgError:
        return np.linalg.lstsq(matrix, vector, rcond=None)[0]
