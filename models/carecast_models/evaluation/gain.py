"""What the notes add to the structured record."""

import math
from collections.abc import Mapping
from typing import Any

from scipy.special import chdtrc

from carecast_models.evaluation.cutoffs import ratio
from carecast_models.evaluation.intervals import Estimate


def development_gain(
    structured: Mapping[str, float], text: Mapping[str, float]
) -> dict[str, float]:
    """The papers' comparison of fit. It flatters the larger model, and decides nothing."""
    r2 = text["mcfadden_r2"] - structured["mcfadden_r2"]
    aic = text["aic"] - structured["aic"]
    chi2 = 2 * (text["log_likelihood"] - structured["log_likelihood"])
    df = text["parameters"] - structured["parameters"]
    return {
        "mcfadden_r2": r2,
        "aic": aic,
        "r2_gain_pct": 100 * ratio(r2, text["mcfadden_r2"]),
        "r2_gain_pct_of_structured": 100 * ratio(r2, structured["mcfadden_r2"]),
        "aic_reduction_pct": 100 * ratio(-aic, structured["aic"]),
        "chi2": chi2,
        "df": df,
        "p": 1.0 if chi2 <= 0 else chdtrc(df, chi2) if df > 0 else math.nan,
    }


def validation_gain(
    auc_gain: Estimate, structured: Mapping[str, float], text: Mapping[str, float]
) -> dict[str, Any]:
    low, high = auc_gain.interval
    return {
        "validation_auc": auc_gain.value,
        "validation_auc_ci": (low, high),
        "validation_mcfadden_r2": text["mcfadden_r2"] - structured["mcfadden_r2"],
        "validation_brier": text["brier"] - structured["brier"],
        "delong_p": auc_gain.p,
        "verdict": "helps" if low > 0 else "harms" if high < 0 else "unclear",
    }
