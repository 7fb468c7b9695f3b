"""Choose a penalty for each block of columns by cross-validation."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from carecast_models.fitting.elastic_net import Columns, ElasticNet

# Single predictors may be made sparse. The levels of a factor and the curves of splines differ
# only by degree, and get ridge.
L1_RATIOS = {
    "levels": (0.0,),
    "structured": (0.0, 0.9),
    "curves": (0.0,),
    "text": (0.0, 0.9),
    "words": (0.0, 0.5),
}
# Log-likelihood: what a fit may leave ungained, and the least change that is worth following.
_FIT_TOLERANCE = 0.5
_WORTHWHILE = 0.05
# A block joins the model only if it raises the held-out log-likelihood by this much.
_ENTRY_GAIN = 1.0
_CLEAR_GAIN = 3.0
_WEAKEST, _STRONGEST = 2.0**-6, 2.0**14


class Penalty(NamedTuple):
    """strength × (l1_ratio |b| + (1 - l1_ratio) b² / 2), against the summed log-likelihood."""

    strength: float
    l1_ratio: float


# A block that is not a key is left out of the model.
Penalties = dict[str, Penalty]


def column_penalties(blocks: np.ndarray, penalties: Penalties) -> tuple[np.ndarray, np.ndarray]:
    """The l1 and l2 of each column, given the block of each. The intercept has neither."""
    l1, l2 = np.full(len(blocks), np.inf), np.zeros(len(blocks))
    for block, (strength, l1_ratio) in penalties.items():
        l1[blocks == block], l2[blocks == block] = strength * l1_ratio, strength * (1 - l1_ratio)
    l1[0] = l2[0] = 0
    return l1, l2


class Trial(NamedTuple):
    penalties: Penalties
    # Held-out -log-likelihood.
    loss: float
    # One column for each fold.
    coefficients: np.ndarray
    held_out_risk: np.ndarray


class Tuner:
    """Walks each block's strength in steps, for as long as the held-out loss falls."""

    def __init__(
        self,
        columns: Columns,
        blocks: np.ndarray,
        outcome: np.ndarray,
        folds: np.ndarray,
        l1_ratio: float | None,
    ) -> None:
        self.blocks, self.folds, self.l1_ratio = blocks, folds, l1_ratio
        training = (folds[:, None] != np.arange(folds.max() + 1)).astype(float)
        self.net = ElasticNet(columns, outcome, training)
        self.tried: list[Penalties] = []
        self.best = self._try({}, self.net.null)

    def admit(self, block: str) -> bool:
        """Tune a block that is not yet in the model, and keep it if it helps."""
        if block not in self.blocks:
            return False
        trials = []
        for l1_ratio in L1_RATIOS[block] if self.l1_ratio is None else (self.l1_ratio,):
            first = Penalty(self._opening_strength(block, l1_ratio), l1_ratio)
            start = self._try(self.best.penalties | {block: first}, self.best.coefficients)
            trials.append(self._walk(block, start))
        found = min(trials, key=lambda trial: trial.loss)
        # The record's own predictors stay however little they add, and keep ridge unless it is
        # clearly beaten, since it carries to a new period or site better.
        if block in ("levels", "structured"):
            found = found if found.loss < trials[0].loss - _CLEAR_GAIN else trials[0]
        elif found.loss > self.best.loss - _ENTRY_GAIN:
            return False
        self.best = found
        return True

    def revisit(self, block: str) -> None:
        if block in self.best.penalties:
            self.best = self._walk(block, self.best)

    def _opening_strength(self, block: str, l1_ratio: float) -> float:
        """A guess at the best strength, from how the block's columns meet the residuals."""
        own = self.blocks == block
        risk = self.best.held_out_risk
        residual = (self.net.sign[:, 0] + 1) / 2 - risk
        scores = self.net.columns.against(residual[:, None])[own, 0]
        information = self.net.columns.diagonal(risk * (1 - risk))[own]
        if l1_ratio:
            # About the size of a score that is only noise, and weak enough to let a column in.
            noise = np.sqrt(np.average(information + 1e-9, weights=information + 1e-9))
            guess = min(noise, np.abs(scores).max() / 2) / l1_ratio
        else:
            # The method of moments, if the columns were uncorrelated.
            excess = max(scores @ scores - information.sum(), information.sum() / 10)
            guess = min(2 * information @ information / (excess + 1e-9), 256)
        return float(np.clip(2 ** np.round(np.log2(guess + 1e-9)), _WEAKEST, _STRONGEST))

    def _walk(self, block: str, best: Trial) -> Trial:
        ratio = 2.0 if best.penalties[block].l1_ratio == 0 else 2**0.5
        for factor in (1 / ratio, ratio):
            origin = best
            while True:
                strength, l1_ratio = best.penalties[block]
                if not _WEAKEST <= strength * factor <= _STRONGEST:
                    break
                penalties = best.penalties | {block: Penalty(strength * factor, l1_ratio)}
                trial = self._try(penalties, best.coefficients)
                if trial.loss > best.loss - _WORTHWHILE:
                    break
                best = trial
            if best is not origin:
                break
        return best

    def _try(self, penalties: Penalties, start: np.ndarray) -> Trial:
        self.tried.append(penalties)
        l1, l2 = column_penalties(self.blocks, penalties)
        coefficients, log_odds = self.net.fit(l1, l2, start, _FIT_TOLERANCE)
        held_out = log_odds[np.arange(len(self.folds)), self.folds]
        loss = float(self.net.losses(held_out[:, None])[0].sum())
        return Trial(penalties, loss, coefficients, expit(held_out))
