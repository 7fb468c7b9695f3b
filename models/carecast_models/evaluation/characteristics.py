"""Table 1: who is in each period."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.evaluation.groups import as_groups, is_numeric
from carecast_models.evaluation.intervals import count_patients


def characteristics(
    variables: Mapping[str, pd.Series],
    text_columns: Collection[str],
    patients: np.ndarray,
    periods: Mapping[str, np.ndarray],
) -> list[dict[str, Any]]:
    described = []
    for name, values in variables.items():
        if is_numeric(values):
            entry = _numeric(values.to_numpy(dtype=float, na_value=np.nan), patients, periods)
        else:
            entry = _factor(as_groups(values, patients, periods["development"]), patients, periods)
        described.append({"variable": name, "is_text": name in text_columns, **entry})
    return described


def _numeric(
    values: np.ndarray, patients: np.ndarray, periods: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    known = np.isfinite(values)
    binary = bool(np.all((values == 0) | (values == 1) | ~known))
    entry: dict[str, Any] = {"kind": "binary" if binary else "number"}
    for period, rows in periods.items():
        present, ids = values[rows & known], patients[rows & known]
        entry[period] = {
            "missing": _count(rows & ~known, patients),
            "mean": math.nan,
            "sd": math.nan,
        }
        if len(present):
            entry[period] |= {"mean": present.mean(), "sd": present.std(ddof=len(present) > 1)}
        if binary:
            entry[period] |= {"yes": _count(present == 1, ids), "no": _count(present == 0, ids)}
        elif len(present):
            quartiles = np.quantile(present, [0.25, 0.5, 0.75])
            # The mean of a nearly constant column would give its few other values away.
            entry[period] |= {
                "quartiles": quartiles,
                "varying": _count(present != quartiles[1], ids),
            }
    first, second = (entry[period] for period in periods)
    entry["difference"] = _standardised(first["mean"], first["sd"], second["mean"], second["sd"])
    return entry


def _factor(
    groups: pd.Categorical, patients: np.ndarray, periods: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    levels = []
    for level in groups.categories:
        member = groups == level
        counts = {period: _count(member & rows, patients) for period, rows in periods.items()}
        first, second = (member[rows] for rows in periods.values())
        difference = _standardised(first.mean(), first.std(), second.mean(), second.std())
        levels.append({"level": level, **counts, "difference": difference})
    return {"kind": "factor", "levels": levels}


def _count(rows: np.ndarray, patients: np.ndarray) -> dict[str, int]:
    members = patients[np.flatnonzero(rows)]
    return {"n": len(members), "patients": count_patients(members)}


def _standardised(first: float, first_sd: float, second: float, second_sd: float) -> float:
    pooled = math.sqrt((first_sd**2 + second_sd**2) / 2)
    return (second - first) / pooled if pooled else math.nan
