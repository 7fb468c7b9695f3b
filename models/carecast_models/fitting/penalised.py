"""The penalised method: scale the terms into blocks, tune a penalty for each, and fit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from carecast_models.fitting import splitting
from carecast_models.fitting.elastic_net import Columns, ElasticNet
from carecast_models.fitting.sample import Fitted, Sample
from carecast_models.fitting.terms import Factor, Number, Term, Words, dense
from carecast_models.fitting.tuning import Penalties, Penalty, Tuner, column_penalties
from carecast_models.fitting.unpenalised import estimate, estimates_without_errors
from carecast_models.method import Method
from carecast_models.saved import RiskModel

BLOCKS = {
    "levels": "factors with many levels",
    "structured": "structured predictors",
    "curves": "non-linear parts of splines",
    "text": "text predictors",
    "words": "words and phrases",
}
_STRUCTURED_BLOCKS = ["levels", "structured", "curves"]
# A column with fewer non-zero rows than this is faster kept sparse.
_THIN = 0.12
# With fewer levels, a factor says too little about the penalty that would suit it.
_WIDE_FACTOR = 10
# The tuned penalty counts for this many well-measured levels.
_ANCHOR = 4


class _Scaled(NamedTuple):
    """A term's columns as the penalty sees them: encoded @ change, less a constant."""

    matrix: Any
    change: Any
    blocks: list[str]
    means: np.ndarray


class PenalisedFitter:
    """Fits the structured terms, and then, carrying on from there, all of them."""

    def __init__(self, sample: Sample, terms: list[Term], method: Method, seed: int) -> None:
        self.sample, self.terms, self.method, self.seed = sample, terms, method, seed
        scaled = [_scale(sample, term, method) for term in terms]
        self.columns, order = _assemble(len(sample), [part.matrix for part in scaled])
        self.scaled = [part._replace(matrix=None) for part in scaled]
        blocks = ["intercept", *(block for part in scaled for block in part.blocks)]
        self.blocks = np.array(blocks)[order]
        ends = np.cumsum([1, *(len(part.blocks) for part in scaled)])
        self.places = np.split(np.argsort(order), ends)[1:-1]
        self.tuner = None
        if method.penalty is None:
            folds = splitting.folds(sample.patients, sample.outcome, method.tuning_folds, seed)
            self.tuner = Tuner(self.columns, self.blocks, sample.outcome, folds, method.l1_ratio)
        self._structured: Fitted | None = None

    def structured(self) -> Fitted:
        if self._structured is None:
            if self.tuner:
                self._admit(_STRUCTURED_BLOCKS)
            self._structured = self._finish(_STRUCTURED_BLOCKS)
        return self._structured

    def with_text(self) -> Fitted:
        structured = self.structured()
        if self.tuner and not self._admit(["text", "words"]):
            summary = "No text predictor improved the cross-validated fit, so none was kept."
            step = {"step": "penalty", "summary": summary}
            return replace(structured, steps=[*structured.steps, step])
        return self._finish(list(BLOCKS))

    def _admit(self, blocks: list[str]) -> bool:
        """Try each block in turn, then retune the penalties that the last to join has unsettled."""
        assert self.tuner is not None
        admitted = [block for block in blocks if self.tuner.admit(block)]
        for block in BLOCKS if admitted else ():
            if block != admitted[-1]:
                self.tuner.revisit(block)
        return bool(admitted)

    def _finish(self, blocks: list[str]) -> Fitted:
        rows = len(self.sample)
        net = ElasticNet(self.columns, self.sample.outcome, np.ones((rows, 1)))
        if self.tuner:
            best = self.tuner.best
            penalties, start = best.penalties, np.median(best.coefficients, axis=1, keepdims=True)
        else:
            l1_ratio = 0.5 if self.method.l1_ratio is None else self.method.l1_ratio
            given = Penalty(rows * (self.method.penalty or 0), l1_ratio)
            penalties, start = {block: given for block in blocks if block in self.blocks}, net.null
        l1, l2 = column_penalties(self.blocks, penalties)
        solution, log_odds = net.fit(l1, l2, start, 1e-4 if self.tuner else 1e-12)

        if self.tuner and (suited := self._suit_factors(net, solution, l2)) is not None:
            l2 = suited
            solution, log_odds = net.fit(l1, l2, solution, 1e-4)

        terms, ranked = [], []
        for term, part, places in zip(self.terms, self.scaled, self.places, strict=True):
            own = solution[places, 0]
            if own.any():
                terms.append(_with_coefficients(term, part.change @ own, part.means))
                ranked.append(
                    (
                        terms[-1].log_odds(self.sample.inputs).std(),
                        estimates_without_errors(terms[-1]),
                    )
                )
        intercept = log_odds.mean() - sum(term.average for term in terms)
        ranked.sort(key=lambda pair: -pair[0])
        return Fitted(
            RiskModel(intercept=intercept, terms=terms),
            net.effective_df(solution, l2, self.seed),
            np.ones(rows, dtype=bool),
            [
                *(line for _, lines in ranked for line in lines),
                estimate(None, "intercept", intercept),
            ],
            held_out_risk=self.tuner.best.held_out_risk if self.tuner else None,
            steps=self._steps(penalties),
        )

    def _suit_factors(
        self, net: ElasticNet, solution: np.ndarray, l2: np.ndarray
    ) -> np.ndarray | None:
        """Ridge penalties with each wide factor's moved towards what its own levels suggest.

        A diagnosis whose levels differ greatly needs less shrinking than a ward whose levels do
        not. This is one step of MacKay's empirical Bayes update, anchored at the tuned penalty.
        """
        wide = [places for places in self.places if self.blocks[places[0]] == "levels"]
        if not wide or self.method.l1_ratio:
            return None
        information = self.columns.diagonal(net.weights(solution)[:, 0])
        suited = l2.copy()
        for own in wide:
            df = np.sum(information[own] / (information[own] + l2[own]))
            suited[own] = (df + _ANCHOR) / (np.sum(solution[own] ** 2) + _ANCHOR / l2[own])
        return suited

    def _steps(self, penalties: Penalties) -> list[dict[str, Any]]:
        how = f"{self.method.tuning_folds}-fold cross-validation" if self.tuner else "the study"
        return [
            {
                "step": "penalty",
                "summary": f"For the {BLOCKS[block]}, {how} set lambda to "
                f"{strength / len(self.sample):.3g} with an L1 ratio of {l1_ratio:g}.",
                "block": block,
                "lambda": strength / len(self.sample),
                "l1_ratio": l1_ratio,
            }
            for block, (strength, l1_ratio) in penalties.items()
        ]


def _scale(sample: Sample, term: Term, method: Method) -> _Scaled:
    encoded: Any = term.encode(sample.inputs)
    means = np.asarray(encoded.mean(axis=0))
    width = len(means)
    blocks = ["words" if isinstance(term, Words) else "text" if term.is_text else "structured"]
    if isinstance(term, Factor) and width >= _WIDE_FACTOR and not term.is_text:
        blocks = ["levels"]
    blocks *= width
    if sparse.issparse(encoded):
        scales = np.ones(width)
        if method.penalty is not None:
            scales = np.sqrt(np.maximum(encoded.power(2).mean(axis=0) - means**2, 1e-12))
        change = sparse.diags_array(1 / scales)
        return _Scaled(encoded @ change, change, blocks, means)

    scales = encoded.std(axis=0)
    if method.penalty is None:
        # Two SDs of a number count as much as an even flag does. Standardising would let rare
        # flags and counts off almost unpenalised, so they are magnified only part of the way.
        lowest = encoded.min(axis=0)
        first_step = np.where(encoded > lowest, encoded, encoded.max(axis=0)).min(axis=0) - lowest
        scales = np.max([2 * scales, np.sqrt(2 * scales * first_step), first_step / 2], axis=0)
    change = np.diag(1 / np.where(np.ptp(encoded, axis=0) > 0, scales, np.inf))
    if isinstance(term, Number) and term.knots and method.penalty is None:
        # Each curve is made independent of the line and of the curves before it, so that the
        # penalty on curves shrinks a spline towards a straight line.
        last = len(term.knots) - 1
        upper: Any = np.linalg.qr((encoded - means)[:, :last] / np.sqrt(len(sample)), mode="r")
        if np.abs(upper.diagonal()).min() > 1e-7 * np.abs(upper).max():
            change[:last, 1:last] = np.linalg.inv(upper)[:, 1:] / (2 * np.arange(1, last))
        if not term.is_text:
            blocks[1:last] = ["curves"] * (last - 1)
    matrix = encoded @ change
    thin = np.count_nonzero(matrix, axis=0) < _THIN * len(sample)
    return _Scaled(matrix - np.where(thin, 0, means @ change), change, blocks, means)


def _assemble(rows: int, matrices: list[Any]) -> tuple[Columns, np.ndarray]:
    """The columns with the dense ones first, and where each was among the terms' columns."""
    full, thin, is_thin = [np.ones((rows, 1))], [sparse.csc_array((rows, 0))], [False]
    for matrix in matrices:
        own = np.asarray((matrix != 0).sum(axis=0)) < _THIN * rows
        is_thin += own.tolist()
        if not own.all():
            full.append(dense(matrix[:, ~own]))
        if own.any():
            thin.append(sparse.csc_array(matrix[:, own]))
    columns = Columns(np.hstack(full), sparse.hstack(thin, format="csc").tocsr())
    return columns, np.argsort(is_thin, kind="stable")


def _with_coefficients(term: Term, coefficients: np.ndarray, means: np.ndarray) -> Term:
    update: dict[str, Any] = {}
    if isinstance(term, Factor) and term.reference is None:
        # Odds ratios are read against a level; the commonest serves.
        commonest = int(means.argmax())
        update = {"reference": term.levels[commonest]}
        update["levels"] = [level for level in term.levels if level != update["reference"]]
        coefficients = np.delete(coefficients - coefficients[commonest], commonest)
        means = np.delete(means, commonest)
    elif (
        isinstance(term, Number) and term.knots and not coefficients[1 : len(term.knots) - 1].any()
    ):
        curves = slice(1, len(term.knots) - 1)
        update = {"knots": []}
        coefficients, means = np.delete(coefficients, curves), np.delete(means, curves)
    if isinstance(term, Factor):
        # A level never seen is likelier to be like any one level than like the commonest.
        update["unseen"] = float(coefficients.sum() / (len(coefficients) + 1))
    update |= {"coefficients": coefficients.tolist(), "average": float(means @ coefficients)}
    return term.model_copy(update=update)
