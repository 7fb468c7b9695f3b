"""The points of each plot, pooled so that no step rests on a small count."""

from itertools import pairwise
from typing import Any

import numpy as np

from carecast_models.evaluation.calibration import quantile_groups
from carecast_models.evaluation.cutoffs import Confusion
from carecast_models.evaluation.discrimination import Ranking
from carecast_models.evaluation.intervals import proportion_interval
from carecast_models.evaluation.small_numbers import SMALLEST_COUNT, pooled_steps

_MOST_POINTS = 150


def curves(outcome: np.ndarray, risk: np.ndarray, patients: np.ndarray) -> dict[str, Any]:
    ranking = Ranking.of(outcome, risk)
    events, others = ranking.events[-1], ranking.non_events[-1]
    least = max(SMALLEST_COUNT, min(events, others) // _MOST_POINTS)
    steps = pooled_steps(ranking.events, ranking.non_events, least=least)
    found, false_alarms = ranking.events[steps], ranking.non_events[steps]
    return {
        "roc": {"false_positive_rate": false_alarms / others, "sensitivity": found / events},
        "precision_recall": {"sensitivity": found / events, "ppv": found / (found + false_alarms)},
        "calibration": calibration_curve(outcome, risk, patients),
        "decision": _decision(outcome, risk),
    }


def calibration_curve(outcome: np.ndarray, risk: np.ndarray, patients: np.ndarray) -> list[dict]:
    """Observed against predicted, by tenth of risk; sparse tenths join a neighbour."""
    tenth = quantile_groups(risk, 10)[0]
    steps = pooled_steps(
        np.bincount(tenth, outcome).cumsum(), np.bincount(tenth, 1 - outcome).cumsum()
    )
    groups = [(tenth > after) & (tenth <= last) for after, last in pairwise([-1, *steps])]
    return [
        {
            "predicted": risk[rows].mean(),
            "observed": outcome[rows].mean(),
            "observed_ci": proportion_interval(outcome[rows], patients[rows]),
        }
        for rows in groups
    ]


def _decision(outcome: np.ndarray, risk: np.ndarray) -> list[dict]:
    """Net benefit at thresholds up to five times the event rate."""
    rate = outcome.mean()
    step = 0.01 if rate >= 0.04 else 0.001
    everyone = Confusion.of(outcome, np.ones(len(outcome), dtype=bool))
    points, previous = [], everyone
    for threshold in np.arange(step, min(5 * rate, 0.5 + rate, 0.95), step).round(3):
        counts = Confusion.of(outcome, risk >= threshold)
        if min(*counts, previous.tp - counts.tp, previous.fp - counts.fp) >= SMALLEST_COUNT:
            previous = counts
            points.append(
                {
                    "threshold": threshold,
                    "model": counts.net_benefit(threshold),
                    "flag_all": everyone.net_benefit(threshold),
                }
            )
    return points
