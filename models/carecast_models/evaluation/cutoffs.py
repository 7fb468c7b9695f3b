"""What happens when everyone whose risk is at or above a cut-off is flagged."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from carecast_models.evaluation.discrimination import Ranking
from carecast_models.evaluation.intervals import proportion_interval

SHARES = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.45, 0.5)


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan


class Confusion(NamedTuple):
    tp: float
    fp: float
    fn: float
    tn: float

    @classmethod
    def of(cls, outcome: np.ndarray, flagged: np.ndarray) -> "Confusion":
        tp, events = int(np.sum(outcome[flagged])), int(np.sum(outcome))
        fp = int(np.sum(flagged)) - tp
        return cls(tp, fp, events - tp, len(outcome) - events - fp)

    def f_score(self, beta: float) -> float:
        found = (1 + beta**2) * self.tp
        return ratio(found, found + beta**2 * self.fn + self.fp)

    def net_benefit(self, threshold: float) -> float:
        return (self.tp - self.fp * threshold / (1 - threshold)) / sum(self)

    def measures(self) -> dict[str, float]:
        tp, fp, fn, tn = self
        sensitivity, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
        margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
        return {
            **self._asdict(),
            "n_flagged": tp + fp,
            "share_flagged": ratio(tp + fp, sum(self)),
            "sensitivity": sensitivity,
            "specificity": specificity,
            "ppv": ratio(tp, tp + fp),
            "npv": ratio(tn, tn + fn),
            "accuracy": ratio(tp + tn, sum(self)),
            "youden": sensitivity + specificity - 1,
            "balanced_accuracy": (sensitivity + specificity) / 2,
            "f1": self.f_score(1),
            "f4": self.f_score(4),
            "mcc": ratio(tp * tn - fp * fn, math.sqrt(margins)),
            "reviewed_per_case": ratio(tp + fp, tp),
        }


def cutoffs_for_shares(risk: np.ndarray, shares: Iterable[float]) -> list[float]:
    """The lowest risk in each top share of rows. Rows tied with it are flagged too."""
    # Rounded first, because 100 * 0.07 is a shade over 7.
    ranks = [max(math.ceil(round(len(risk) * share, 9)), 1) for share in shares]
    return np.sort(risk)[-np.array(ranks)].tolist()


def cutoff_for_share(risk: np.ndarray, share: float) -> float:
    return cutoffs_for_shares(risk, [share])[0]


def at_cutoff(
    outcome: np.ndarray, risk: np.ndarray, cutoff: float, patients: np.ndarray
) -> dict[str, Any]:
    flagged, event = risk >= cutoff, outcome == 1
    return {
        "cutoff": cutoff,
        **Confusion.of(outcome, flagged).measures(),
        "sensitivity_ci": proportion_interval(flagged[event], patients[event]),
        "ppv_ci": proportion_interval(event[flagged], patients[flagged]),
    }


def cutoff_table(
    outcome: np.ndarray, risk: np.ndarray, patients: np.ndarray, periods: dict[str, np.ndarray]
) -> list[dict[str, Any]]:
    """Cut-offs chosen on the development rows, and how they perform in each period."""
    development = periods["development"]
    rules: list[tuple[str, float | None, float]] = [
        ("share", share, cutoff)
        for share, cutoff in zip(SHARES, cutoffs_for_shares(risk[development], SHARES), strict=True)
    ]
    rules.append(
        ("youden", None, Ranking.of(outcome[development], risk[development]).youden_cutoff)
    )
    table: list[dict[str, Any]] = [
        {"rule": rule, "share": share, "cutoff": cutoff} for rule, share, cutoff in rules
    ]
    for period, rows in periods.items():
        outcomes, risks, ids = outcome[rows], risk[rows], patients[rows]
        table = [
            {**entry, period: at_cutoff(outcomes, risks, cutoff, ids)}
            for entry, (_, _, cutoff) in zip(table, rules, strict=True)
        ]
    return table
