"""Patients' characteristics as a few named groups, fit to be shown."""

from itertools import pairwise

import numpy as np
import pandas as pd

from carecast_models.evaluation.small_numbers import SMALLEST_COUNT

NOT_RECORDED = "Not recorded"
POOLED = "All other groups"
_MOST_GROUPS = 20
_AGE_BANDS = {"Under 18": 18, "18–24": 25, "25–44": 45, "45–64": 65, "65–79": 80, "80+": np.inf}


def is_numeric(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values)


def as_groups(values: pd.Series, patients: np.ndarray, reference: np.ndarray) -> pd.Categorical:
    """Every row's group. Numbers are banded, at quantiles of the `reference` rows if not ages.

    Groups of very few patients are pooled, since even the name of one can identify somebody.
    """
    values = values.reset_index(drop=True)
    if is_numeric(values) and values.nunique() > 10:
        groups = _bands(values.astype(float), reference)
    else:
        groups = values.astype("category").cat.rename_categories(
            lambda level: f"{level:g}" if isinstance(level, float) else str(level)
        )
    sizes = pd.Series(patients).groupby(groups, observed=True).nunique()
    kept = set(sizes[sizes >= SMALLEST_COUNT].nlargest(_MOST_GROUPS).index)
    names = [name for name in groups.cat.categories if name in kept]
    order = list(dict.fromkeys([*names, POOLED, NOT_RECORDED]))
    # A missing value has code -1, and so takes the last entry.
    recoded = [order.index(name if name in kept else POOLED) for name in groups.cat.categories]
    codes = np.array([*recoded, order.index(NOT_RECORDED)])[groups.cat.codes]
    return pd.Categorical.from_codes(codes, order).remove_unused_categories()


def _bands(values: pd.Series, reference: np.ndarray) -> pd.Series:
    if str(values.name).lower() == "age":
        return pd.cut(values, [-np.inf, *_AGE_BANDS.values()], right=False, labels=list(_AGE_BANDS))
    known = values[reference].dropna() if values[reference].notna().any() else values.dropna()
    cuts = sorted({float(f"{cut:.3g}") for cut in known.quantile([0.2, 0.4, 0.6, 0.8])})
    labels = [f"Up to {cuts[0]:g}"]
    labels += [f"Over {low:g}, up to {high:g}" for low, high in pairwise(cuts)]
    return pd.cut(values, [-np.inf, *cuts, np.inf], labels=[*labels, f"Over {cuts[-1]:g}"])
