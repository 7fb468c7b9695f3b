"""Patients' characteristics as a few named groups, fit to be shown."""

from itertools import pairwise

import numpy as np
import pandas as pd

from carecast_models.evaluation.small_numbers import SMALLEST_COUNT
from carecast_models.fitting.inputs import MISSING, level_name, read_levels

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
    if is_numeric(values) and values.nunique() > 10:
        values = _bands(values.astype(float), reference)
    codes, names = read_levels(values)
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        in_order = [level_name(level) for level in values.dtype.categories]
    elif is_numeric(values):
        in_order = [level_name(level) for level in np.sort(values.dropna().unique())]
    else:
        in_order = sorted(names, key=str.casefold)
    kept = set(_common_levels(values, patients)[:_MOST_GROUPS]) - {MISSING}
    shown = {name: name for name in in_order if name in kept} | {
        None: POOLED,
        MISSING: NOT_RECORDED,
    }
    order = list(dict.fromkeys(shown.values()))
    places = np.array([order.index(shown.get(name, POOLED)) for name in names])
    return pd.Categorical.from_codes(places[codes], order).remove_unused_categories()


def _common_levels(values: pd.Series, patients: np.ndarray) -> list[str]:
    """The levels that enough patients have for them to be named, commonest first."""
    codes, names = read_levels(values)
    sizes = pd.Series(patients).groupby(codes).nunique().sort_values(ascending=False, kind="stable")
    return [names[code] for code in sizes.index[sizes >= SMALLEST_COUNT]]


def _bands(values: pd.Series, reference: np.ndarray) -> pd.Series:
    if str(values.name).lower() == "age":
        return pd.cut(values, [-np.inf, *_AGE_BANDS.values()], right=False, labels=list(_AGE_BANDS))
    known = values[reference].dropna() if values[reference].notna().any() else values.dropna()
    cuts = sorted({float(f"{cut:.3g}") for cut in known.quantile([0.2, 0.4, 0.6, 0.8])})
    labels = [f"Up to {cuts[0]:g}"]
    labels += [f"Over {low:g}, up to {high:g}" for low, high in pairwise(cuts)]
    return pd.cut(values, [-np.inf, *cuts, np.inf], labels=[*labels, f"Over {cuts[-1]:g}"])
