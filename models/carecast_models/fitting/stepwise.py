"""Stepwise search that takes the same path as refitting every candidate, and refits few.

Any risks that satisfy a model's score equations bound its deviance from below, by twice their
entropy (convex duality). One linearised step from the current fit gives such risks for every
candidate, so only those whose bound beats the best criterion so far need a real fit.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from carecast_models.fitting.design import Design
from carecast_models.fitting.logistic import (
    AboveCeilingError,
    Fit,
    Tally,
    divide,
    entropy_bound,
    fit_logistic,
    fit_without,
    information_of,
)

_FIT_TOLERANCE = 1e-9
# More than rounding, and risks a hair outside 0 to 1, can cost the bounds.
_SLACK = 2e-4
# As in R's stepAIC, a step must gain more than rounding error.
_LEAST_GAIN = 1e-7
# Any part of a dropping step satisfies the smaller model's equations.
_PARTS = (1, 0.5, 0.25, 0.1)


class Search(NamedTuple):
    kept: list[str]
    start_criterion: float
    path: list[dict[str, Any]]


class _Move(NamedTuple):
    action: str
    name: str
    # The criterion's charge for the parameters of the model after the move.
    cost: float
    # That model's deviance, by a quadratic approximation.
    guess: float
    # The linearised change in each row's log-odds, worked out only if it is needed.
    shift: Callable[[], np.ndarray]


def stepwise(design: Design, *, start_full: bool, add: bool, drop: bool, k: float) -> Search:
    """Make the single best move, a whole term at a time, until none lowers the criterion."""
    rows = Tally.of(design.matrix, design.outcome)
    searcher = _Searcher(design, rows, k)
    names = design.names if start_full else []
    first = rows if start_full else rows._replace(matrix=rows.matrix[:, :1])
    state = _State(names, first.matrix, first.fit(_FIT_TOLERANCE))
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
    rows: Tally
    k: float
    # By term: the least that the deviance can be after moving it. No model fits better than one
    # that contains it, so these hold until a term is added, and under separation too.
    floors: dict[str, float] = field(default_factory=lambda: defaultdict(lambda: -np.inf))
    # By term: how the risks changed when dropping it was last fitted, and the deviance lost.
    # Under separation, the linearised change and Wald's statistic say nothing of either.
    tried: dict[str, tuple[np.ndarray, float]] = field(default_factory=dict)

    @cached_property
    def reach(self) -> np.ndarray:
        """The most that a unit of each coefficient can move any row's log-odds."""
        return np.maximum(self.rows.matrix.max(axis=0), -self.rows.matrix.min(axis=0))

    def criterion(self, state: _State) -> float:
        return state.fit.deviance + self.k * state.matrix.shape[1]

    def best_move(self, state: _State, add: bool, drop: bool) -> tuple[_Move, _State] | None:
        best, found = self.criterion(state) - _LEAST_GAIN, None
        for candidates in [self._drops] * drop + [self._additions] * add:
            for move in sorted(candidates(state, best), key=lambda move: move.guess + move.cost):
                after = self._attempt(state, move, best + _SLACK - move.cost)
                if after and self.criterion(after) < best:
                    best, found = self.criterion(after), (move, after)
        if found and found[0].action == "add":
            self.floors.clear()
            self.tried.clear()
        if found:
            self.floors[found[0].name] = state.fit.deviance
        return found

    def _drops(self, state: _State, best: float) -> Iterator[_Move]:
        fit = state.fit

        def shift(own: slice) -> np.ndarray:
            return state.matrix @ fit.change_without(own)

        for name, own in self._places(state.names).items():
            cost = self.k * (state.matrix.shape[1] - (own.stop - own.start))
            if self.floors[name] + cost <= best + _SLACK:
                coefficients = fit.coefficients[own]
                lost = coefficients @ divide(fit.covariance[own, own], coefficients)
                if name in self.tried:
                    lost = max(lost, self.tried[name][1])
                yield _Move("drop", name, cost, fit.deviance + lost, partial(shift, own))

    def _additions(self, state: _State, best: float) -> Iterator[_Move]:
        """If log-odds move by m < 1 at most, the gain is within min(2, 1 / (1 - m)) × score."""
        design, rows, fit = self.design, self.rows, state.fit
        costs = {
            name: self.k * (state.matrix.shape[1] + len(columns))
            for name, columns in design.columns.items()
            if name not in state.names
        }
        names = [name for name, cost in costs.items() if self.floors[name] + cost <= best + _SLACK]
        # Picking columns copies them, which pays only if most can be passed over.
        spanned = names if 3 * len(names) < len(design.names) else design.names
        columns = design.columns_of(spanned)
        outside = rows.matrix[:, columns] if spanned is names else rows.matrix
        weights = rows.counts * fit.weights
        cross = outside.T @ (state.matrix * weights[:, None])
        regression = cross @ fit.covariance
        score = (rows.counts * (rows.outcome - fit.balanced)) @ outside
        diagonal = np.einsum("i,ij,ij->j", weights, outside, outside)
        reach, places = self.reach[design.columns_of(state.names)], self._places(spanned)

        def shift(own: slice, added: np.ndarray) -> np.ndarray:
            return outside[:, own] @ added - state.matrix @ (added @ regression[own])

        for name in names:
            own = places[name]
            information = diagonal[own, None]
            if len(information) > 1:
                information = information_of(outside[:, own], weights)
            added = divide(information - cross[own] @ regression[own].T, score[own])
            gain = score[own] @ added
            most = (
                np.abs(added @ regression[own]) @ reach + np.abs(added) @ self.reach[columns[own]]
            )
            if most < 1:
                self.floors[name] = max(self.floors[name], fit.deviance - gain / max(1 - most, 0.5))
            yield _Move("add", name, costs[name], fit.deviance - gain, partial(shift, own, added))

    def _places(self, names: list[str]) -> dict[str, slice]:
        """Where each term's coefficients are in a model of these terms."""
        ends = np.cumsum([1, *(len(self.design.columns[name]) for name in names)]).tolist()
        return {name: slice(*ends[at : at + 2]) for at, name in enumerate(names)}

    def _attempt(self, state: _State, move: _Move, ceiling: float) -> _State | None:
        """The model after a move, unless its deviance is sure to be above `ceiling`."""
        bounds = self._bounds(state, move)
        while self.floors[move.name] <= ceiling and (bound := next(bounds, None)) is not None:
            self.floors[move.name] = max(self.floors[move.name], bound)
        if self.floors[move.name] > ceiling:
            return None
        try:
            after = self._make(state, move, ceiling)
        except AboveCeilingError as hopeless:
            risk, made = hopeless.risk, None
            least = entropy_bound(risk, self.rows.counts)
        else:
            least, risk, made = after.fit.deviance, after.fit.balanced, after
        self.floors[move.name] = least
        if move.action == "drop":
            self.tried[move.name] = risk - state.fit.balanced, least - state.fit.deviance
        return made

    def _bounds(self, state: _State, move: _Move) -> Iterator[float]:
        """Lower bounds on the deviance after a move, the cheapest first."""
        fit = state.fit
        if move.action == "drop" and move.name in self.tried:
            yield self._bound_along(fit, self.tried[move.name][0], _PARTS)
        lengths = _PARTS if move.action == "drop" else (1,)
        yield self._bound_along(fit, fit.weights * move.shift(), lengths)

    def _bound_along(self, fit: Fit, change: np.ndarray, lengths: tuple[float, ...]) -> float:
        """From the longest step that leaves every risk between 0 and 1."""
        bounds = (entropy_bound(fit.balanced + by * change, self.rows.counts) for by in lengths)
        return next((bound for bound in bounds if bound > -np.inf), -np.inf)

    def _make(self, state: _State, move: _Move, ceiling: float) -> _State:
        fit, (whole, outcome, counts) = state.fit, self.rows
        names = [name for name in state.names if name != move.name]
        names += [move.name] * (move.action == "add")
        matrix = whole[:, self.design.columns_of(names)]
        settings: Any = {"counts": counts, "tolerance": _FIT_TOLERANCE, "ceiling": ceiling}
        if move.action == "drop":
            kept = np.delete(np.arange(state.matrix.shape[1]), self._places(state.names)[move.name])
            return _State(names, matrix, fit_without(fit, kept, matrix, outcome, **settings))
        added = matrix[:, state.matrix.shape[1] :]
        border = (added.T * (counts * fit.weights)) @ matrix
        information = np.block([[fit.information, border.T[: len(fit.information)]], [border]])
        settings["starts"] = [np.r_[fit.coefficients, np.zeros(len(border))]]
        settings["nearby"] = fit.weights, information
        return _State(names, matrix, fit_logistic(matrix, outcome, **settings))
