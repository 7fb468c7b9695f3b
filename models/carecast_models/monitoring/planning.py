"""What to expect from current risks, if they are well calibrated."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.evaluation.cutoffs import SHARES, cutoffs_for_shares, ratio
from carecast_models.evaluation.groups import NOT_RECORDED
from carecast_models.evaluation.intervals import Z
from carecast_models.evaluation.plain import plain


def expected_cases(scores: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each team or practice: `patients`, `expected` cases, and a 95% range `low` to `high`.

    `scores` has one row per patient, with `risk`. The range is for the number that will occur,
    and covers chance alone, not error in the model. The most cases come first.
    """
    risk = scores["risk"].to_numpy(dtype=float)
    spread = risk * (1 - risk)
    moments = pd.DataFrame(
        {"patients": 1, "mean": risk, "variance": spread, "third": spread * (1 - 2 * risk)}
    )
    totals = moments.groupby(scores[by].astype("str").fillna(NOT_RECORDED).to_numpy()).sum()
    # Cornish-Fisher quantiles of a sum of unequal coin tosses: a small team's count is skewed.
    centre = totals["mean"] + (totals["third"] / totals["variance"]).fillna(0) * (Z**2 - 1) / 6
    low, high = (
        np.ceil(centre + side * Z * np.sqrt(totals["variance"]) - 0.5).clip(0, totals["patients"])
        for side in (-1, 1)
    )
    table = pd.DataFrame(
        {
            "patients": totals["patients"],
            "expected": totals["mean"],
            "low": low.astype(int),
            "high": high.astype(int),
        }
    )
    return (
        table.sort_values("expected", ascending=False, kind="stable").rename_axis(by).reset_index()
    )


def flagging_options(risks: Any, shares: Sequence[float] = SHARES) -> list[dict[str, Any]]:
    """What flagging each top share of these patients should catch, and the reviews it costs."""
    risk = np.asarray(risks, dtype=float)
    if not len(risk):
        return []
    options = []
    for share, cutoff in zip(shares, cutoffs_for_shares(risk, shares), strict=True):
        flagged = risk[risk >= cutoff]
        options.append(
            {
                "share": share,
                "cutoff": cutoff,
                "reviews": len(flagged),
                "cases_caught": flagged.sum(),
                "cases_missed": risk[risk < cutoff].sum(),
                "sensitivity": ratio(flagged.sum(), risk.sum()),
                "ppv": flagged.mean(),
                "reviews_per_case": ratio(len(flagged), flagged.sum()),
            }
        )
    return plain(options)
