"""How live scores turned out.

`scores` has a row for each scored episode: `patient_id`, `index_time`, `risk`, `flagged` and
`outcome`, which is NaN until its follow-up is complete, whether or not the event came early.
"""

from typing import Any

import numpy as np
import pandas as pd

from carecast_models.evaluation.groups import as_groups
from carecast_models.evaluation.intervals import count_patients, proportion_interval
from carecast_models.evaluation.performance import headline
from carecast_models.evaluation.plain import plain
from carecast_models.evaluation.small_numbers import SMALLEST_COUNT

_ESTIMATES = ("observed_expected", "auc", "calibration_slope")


def overall(scores: pd.DataFrame) -> dict[str, Any]:
    """Flag rate over every score; observed against expected over those whose outcome is known.

    `too_few` is true, and the estimates None, below five patients with the outcome or without.
    """
    patients = pd.factorize(scores["patient_id"])[0]
    flagged = scores["flagged"].to_numpy(dtype=bool)
    outcome = scores["outcome"].to_numpy(dtype=float, na_value=np.nan)
    known = ~np.isnan(outcome)
    outcome, risk, ids = outcome[known], scores["risk"].to_numpy(float)[known], patients[known]
    too_few = min(count_patients(ids[outcome == value]) for value in (0, 1)) < SMALLEST_COUNT
    measures = {} if too_few else headline(outcome, risk, ids)
    return plain(
        {
            "scored": len(scores),
            "flagged": flagged.sum(),
            "flag_rate": flagged.mean() if len(scores) else None,
            "flag_rate_ci": proportion_interval(flagged, patients),
            "matured": known.sum(),
            "observed": int(outcome.sum()),
            "expected": risk.sum(),
            "too_few": too_few,
            **{key: measures.get(key) for key in _ESTIMATES},
            **{f"{key}_ci": measures.get(f"{key}_ci", (None, None)) for key in _ESTIMATES},
        }
    )


def by_month(scores: pd.DataFrame, timezone: str) -> list[dict[str, Any]]:
    """`overall` for each local month of the index time, oldest first."""
    if scores.empty:
        return []
    local = pd.to_datetime(scores["index_time"], utc=True).dt.tz_convert(timezone)
    months = local.dt.tz_localize(None).dt.to_period("M")
    return [{"month": str(month), **overall(rows)} for month, rows in scores.groupby(months.array)]


def by_group(scores: pd.DataFrame, column: str) -> list[dict[str, Any]]:
    """`overall` for each value of a column such as ethnicity. Very small groups are pooled."""
    groups = as_groups(scores[column], scores["patient_id"].to_numpy(), np.ones(len(scores), bool))
    return [
        {"group": name, **overall(rows)} for name, rows in scores.groupby(groups, observed=True)
    ]
