"""Discrimination, calibration and flag rate in each subgroup of the validation rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.evaluation.cutoffs import at_cutoff, cutoff_for_share
from carecast_models.evaluation.discrimination import compare_aucs
from carecast_models.evaluation.groups import as_groups
from carecast_models.evaluation.intervals import count_patients, proportion_interval
from carecast_models.evaluation.performance import headline
from carecast_models.evaluation.small_numbers import SMALLEST_COUNT

FLAGGED_SHARE = 0.1


def fairness(
    subgroups: pd.DataFrame,
    outcome: np.ndarray,
    risks: Mapping[str, np.ndarray],
    patients: np.ndarray,
    development: np.ndarray,
    validation: np.ndarray,
) -> dict[str, Any]:
    """`risks` holds the `structured` model's and, if there is one, the `text` model's."""
    cutoffs = {
        name: cutoff_for_share(risk[development], FLAGGED_SHARE) for name, risk in risks.items()
    }

    def describe(rows: np.ndarray) -> dict[str, Any]:
        outcomes, ids = outcome[rows], patients[rows]
        entry: dict[str, Any] = {"n": len(outcomes), "events": outcomes.sum()}
        for name, risk in risks.items():
            entry[name] = {
                **headline(outcomes, risk[rows], ids),
                **at_cutoff(outcomes, risk[rows], cutoffs[name], ids),
                "share_flagged_ci": proportion_interval(risk[rows] >= cutoffs[name], ids),
            }
        if "text" in risks:
            gain = compare_aucs(outcomes, risks["text"][rows], risks["structured"][rows], ids)
            entry |= {"auc_gain": gain.value, "auc_gain_ci": gain.interval}
        return entry

    attributes = {}
    for attribute, values in subgroups.items():
        if values.notna().any():
            groups = as_groups(values, patients, development)
            members = {name: validation & (groups == name) for name in groups.categories}
            members = {name: rows for name, rows in members.items() if rows.any()}
            pool, rows = _pool(members, outcome, patients)
            attributes[attribute] = {
                "groups": [{"group": name, **describe(rows)} for name, rows in members.items()],
                "pooled": {"groups": pool, **describe(rows)} if pool else None,
            }
    return {"flagged_share": FLAGGED_SHARE, "cutoffs": cutoffs, "attributes": attributes}


def _pool(
    members: Mapping[str, np.ndarray], outcome: np.ndarray, patients: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """The groups that can only be shown together, and their rows.

    Leaving a small group out would not hide it, since the others add up to a known total. So
    small groups are joined and, if still too small, take in the largest, which they alter least.
    """

    def too_small(rows: np.ndarray) -> bool:
        sizes = (count_patients(patients[rows & (outcome == value)]) for value in (0, 1))
        return min(sizes) < SMALLEST_COUNT

    pool = [name for name, rows in members.items() if too_small(rows)]
    pooled = np.zeros(len(outcome), dtype=bool)
    for name in pool:
        pooled |= members[name]
    others = [name for name in members if name not in pool]
    if pool and others and too_small(pooled):
        largest = max(others, key=lambda name: members[name].sum())
        return [largest, *pool], pooled | members[largest]
    return pool, pooled
