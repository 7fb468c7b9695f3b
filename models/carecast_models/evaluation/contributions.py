"""How much of the spread in risk comes from each predictor, and from each domain of the notes."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd


def relative_contributions(
    contributions: pd.DataFrame, text_columns: Collection[str], domains: Mapping[str, str]
) -> dict[str, list[dict[str, Any]]]:
    """Shares of the total, where a variable counts for the variance of its log-odds.

    A domain's share is the sum of its variables', so both lists add up to the same whole.
    """
    variance = pd.Series(np.var(contributions.to_numpy(float), axis=0), contributions.columns)
    shares = (variance[variance > 0] / variance.sum()).sort_values(ascending=False, kind="stable")
    text = shares[shares.index.isin(list(text_columns))]
    by_domain = text.groupby([domains.get(name) or "other" for name in text.index]).sum()
    return {
        "variables": [
            {"variable": name, "is_text": name in text.index, "share": share}
            for name, share in shares.items()
        ],
        "text_domains": [
            {"domain": name, "share": share}
            for name, share in by_domain.sort_values(ascending=False, kind="stable").items()
        ],
    }
