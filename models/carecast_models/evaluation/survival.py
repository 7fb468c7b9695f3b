"""Time to the outcome, by tercile of risk."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import chdtrc

from carecast_models.evaluation.calibration import quantile_groups
from carecast_models.evaluation.intervals import Z, count_patients, patient_codes
from carecast_models.evaluation.small_numbers import SMALLEST_COUNT, pooled_steps

TERCILES = ("low", "middle", "high")
_MOST_STEPS = 60


def survival_by_tercile(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    """A curve for each tercile. One with too few events shares a neighbour's curve."""
    group, cuts = quantile_groups(risk, 3)
    ends = pooled_steps(np.bincount(group, event).cumsum(), np.bincount(group, 1 - event).cumsum())
    curves = []
    for after, last in pairwise([-1, *ends]):
        rows = (group > after) & (group <= last)
        days, counts = np.unique(time[rows & (event == 1)], return_counts=True)
        least = max(SMALLEST_COUNT, counts.sum() // _MOST_STEPS)
        shown = days[pooled_steps(counts.cumsum(), least=least)]
        curves.append(
            {
                "terciles": TERCILES[after + 1 : last + 1],
                "n": rows.sum(),
                "events": counts.sum(),
                **kaplan_meier(time[rows], event[rows], shown, patients[rows]),
            }
        )
    return {"cuts": cuts, "curves": curves, "logrank": logrank(time, event, group, patients)}


def kaplan_meier(
    time: np.ndarray, event: np.ndarray, days: np.ndarray, patients: np.ndarray
) -> dict[str, np.ndarray]:
    """Survival on each of `days`, with a log-scale interval.

    The variance is Greenwood's or, where patients repeat, the infinitesimal jackknife's.
    """
    times, position = np.unique(time, return_inverse=True)
    at_risk, events = _at_risk(position, len(times)), np.bincount(position, event)
    reached = np.searchsorted(times, days, side="right")
    survivors = np.maximum(at_risk - events, 1)  # where none survive, so does no variance
    survival = np.append(1, np.cumprod(1 - events / at_risk))[reached]
    greenwood = np.append(0, np.cumsum(events / (at_risk * survivors)))
    variance = greenwood[reached]
    if count_patients(patients) < len(time):
        codes, jump = patient_codes(patients, len(time)), event / survivors[position]
        for index, last in enumerate(reached):
            influence = greenwood[np.minimum(position + 1, last)] - jump * (position < last)
            variance[index] = np.sum(np.bincount(codes, influence) ** 2)
    spread = np.sqrt(variance)
    return {
        "days": days,
        "at_risk": np.append(at_risk, 0)[np.searchsorted(times, days)],
        "survival": survival,
        "se": survival * spread,
        "ci_low": survival * np.exp(-Z * spread),
        "ci_high": np.minimum(survival * np.exp(Z * spread), 1),
    }


def logrank(
    time: np.ndarray, event: np.ndarray, group: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    """The log-rank test; where patients repeat, with the robust variance of its score."""
    times, position = np.unique(time, return_inverse=True)
    member = group[:, None] == np.unique(group)
    by_group = np.column_stack([_at_risk(position[rows], len(times)) for rows in member.T])
    at_risk, events = by_group.sum(axis=1), np.bincount(position, event)
    share = by_group / at_risk[:, None]
    observed, expected = event @ member, events @ share
    if count_patients(patients) < len(time):
        hazard = events / at_risk
        residuals = event[:, None] * (member - share[position]) - (
            member * hazard.cumsum()[position, None]
            - np.cumsum(share * hazard[:, None], axis=0)[position]
        )
        codes = patient_codes(patients, len(time))
        totals = np.column_stack([np.bincount(codes, column) for column in residuals.T])
        covariance = totals.T @ totals
    else:
        weight = events * (at_risk - events) / np.maximum(at_risk - 1, 1)
        covariance = np.diag(weight @ share) - share.T @ (share * weight[:, None])
    df = member.shape[1] - 1
    gap = (observed - expected)[1:]
    chi2 = gap @ np.linalg.pinv(covariance[1:, 1:]) @ gap if df else np.nan
    return {
        "chi2": chi2,
        "df": df,
        "p": chdtrc(df, chi2),
        "observed": observed,
        "expected": expected,
    }


def _at_risk(position: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(position, minlength=size)[::-1].cumsum()[::-1].astype(float)
