"""How well risks rank patients: the AUC with DeLong's variance, and its relatives."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from carecast_models.evaluation.intervals import UNKNOWN, Estimate, patient_codes


class Ranking(NamedTuple):
    """For each distinct risk, highest first: the events and non-events at or above it."""

    risks: np.ndarray
    events: np.ndarray
    non_events: np.ndarray

    @classmethod
    def of(cls, outcome: np.ndarray, risk: np.ndarray) -> "Ranking":
        risks, position, rows = np.unique(risk, return_inverse=True, return_counts=True)
        events = np.bincount(position, outcome, len(risks)).astype(np.int64)
        return cls(risks[::-1], events[::-1].cumsum(), (rows - events)[::-1].cumsum())

    @property
    def _separation(self) -> np.ndarray:
        # Youden's index times a constant: whole numbers, so that ties are exact.
        return self.events * self.non_events[-1] - self.non_events * self.events[-1]

    @property
    def ks(self) -> float:
        pairs = self.events[-1] * self.non_events[-1]
        return float(np.abs(self._separation).max() / pairs) if pairs else math.nan

    @property
    def average_precision(self) -> float:
        if not self.events[-1]:
            return math.nan
        precision = self.events / (self.events + self.non_events)
        return float(np.diff(self.events, prepend=0) @ precision / self.events[-1])

    @property
    def youden_cutoff(self) -> float:
        """Midway below the lowest risk flagged at the best sensitivity + specificity."""
        best = int(np.argmax(self._separation))
        return float(self.risks[best : best + 2].mean())


def has_both_classes(outcome: np.ndarray) -> bool:
    return 0 < np.count_nonzero(outcome) < len(outcome)


def auc(outcome: np.ndarray, risk: np.ndarray, patients: np.ndarray | None = None) -> Estimate:
    event = np.asarray(outcome, dtype=bool)
    if not has_both_classes(event):
        return UNKNOWN
    return _summarise(event, _placements(event, risk), patients)


def compare_aucs(
    outcome: np.ndarray, first: np.ndarray, second: np.ndarray, patients: np.ndarray | None = None
) -> Estimate:
    """The first AUC minus the second, on the same rows (DeLong's paired test)."""
    event = np.asarray(outcome, dtype=bool)
    if not has_both_classes(event):
        return UNKNOWN
    # Rounding error alone can break ties between risks, and must not decide a verdict.
    if np.allclose(first, second, rtol=1e-12, atol=0):
        return Estimate(0.0, 0.0)
    return _summarise(event, _placements(event, first) - _placements(event, second), patients)


def compare_samples(
    first: Estimate, first_size: int, second: Estimate, second_size: int
) -> dict[str, float]:
    """DeLong's unpaired test of two AUCs, with Welch's degrees of freedom as in pROC."""
    difference = Estimate(first.value - second.value, math.hypot(first.se, second.se))
    df = math.nan
    if difference.se > 0:
        df = difference.se**4 / (first.se**4 / (first_size - 1) + second.se**4 / (second_size - 1))
    return {
        "difference": difference.value,
        "statistic": difference.z,
        "df": df,
        "p": 2 * stdtr(df, -abs(difference.z)),
        "p_normal": difference.p,
    }


def _placements(event: np.ndarray, risk: np.ndarray) -> np.ndarray:
    """For each row, the share of the other class that it is rightly ordered against."""
    # Hashing first is several times faster than sorting where risks are often tied.
    position = pd.factorize(np.asarray(risk), sort=True, use_na_sentinel=False)[0]
    events, others = np.bincount(position, event), np.bincount(position, ~event)
    others_below = (others.cumsum() - others / 2) / others.sum()
    events_above = 1 - (events.cumsum() - events / 2) / events.sum()
    return np.where(event, others_below[position], events_above[position])


def _summarise(event: np.ndarray, placements: np.ndarray, patients: np.ndarray | None) -> Estimate:
    """Obuchowski's (1997) variance for clustered rows: DeLong's when no patient repeats."""
    codes = patient_codes(patients, len(event))
    size = codes.max() + 1
    value = float(placements[event].mean())
    variance, totals = 0.0, []
    for members in (event, ~event):
        contributing = np.count_nonzero(np.bincount(codes[members]))
        if contributing < 2:
            return Estimate(value, math.nan)
        total = np.bincount(codes[members], placements[members] - value, size) / members.sum()
        variance += total @ total * contributing / (contributing - 1)
        totals.append(total)
    variance += 2 * totals[0] @ totals[1] * size / (size - 1)
    return Estimate(value, math.sqrt(max(variance, 0)))
