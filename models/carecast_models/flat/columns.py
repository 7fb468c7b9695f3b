"""Reading a flat table's columns as outcomes, predictors, text and order."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.errors import StudyError
from carecast_models.fitting.inputs import MISSING, read_levels

_OUTCOMES = {
    **dict.fromkeys(("1", "1.0", "yes", "y", "true", "t", "positive"), 1.0),
    **dict.fromkeys(("0", "0.0", "no", "n", "false", "f", "negative"), 0.0),
    **dict.fromkeys((MISSING, "na", "n/a", "nan", "null"), np.nan),
}


def read_outcome(column: pd.Series) -> np.ndarray:
    """1, 0, or NaN where it is missing. Which of two other labels is the event is never guessed."""
    codes, names = read_levels(column)
    unknown = np.array([name.lower() not in _OUTCOMES for name in names])[codes]
    if unknown.any():
        raise StudyError(
            f"The outcome {column.name!r} must be 1 or 0, yes or no, or true or false, and row "
            f"{unknown.argmax() + 1:,} has something else. Recode it so that 1 is the event."
        )
    return np.array([_OUTCOMES[name.lower()] for name in names])[codes]


def as_labels(column: pd.Series) -> pd.Series:
    codes, names = read_levels(column)
    labels = pd.array([None if name == MISSING else name for name in names], dtype="str")
    return pd.Series(labels.take(codes), index=column.index, name=column.name)


def is_whole(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and (column.dropna() % 1 == 0).all()


def as_predictor(column: pd.Series) -> tuple[pd.Series, bool]:
    """Numbers or labels, and whether marks such as `??` among numbers were made missing."""
    if column.dtype.kind in "iuf":
        return column, False
    labels = as_labels(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return labels, False
    codes, names = pd.factorize(labels)
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").to_numpy(float)
    marks = names[np.isnan(numbers)]
    # A leading zero, or a digit among letters, is the sign of a code.
    if names.str.match(r"0\d").any() or marks.str.contains(r"\d").any():
        return labels, False
    if len(marks) > 3 or (len(marks) and len(names) - len(marks) <= 10):
        return labels, False
    values = pd.Series(np.r_[numbers, np.nan][codes], index=column.index, name=column.name)
    return values, len(marks) > 0


def joined_text(table: pd.DataFrame, names: Sequence[str]) -> pd.Series | None:
    parts = [table[name].astype("str").fillna("") for name in names]
    return parts[0].str.cat(parts[1:], sep="\n\n") if len(parts) > 1 else next(iter(parts), None)


def as_iso(column: pd.Series) -> pd.Series:
    """Times in ISO 8601, and plain dates if none has a time of day. Anything else is unchanged."""
    if column.dtype.kind != "M":
        return column
    whole_days = (column.dropna() == column.dropna().dt.normalize()).all()
    return column.dt.strftime("%Y-%m-%d" if whole_days else "%Y-%m-%dT%H:%M:%S")


def on_or_after(column: pd.Series, bound: Any) -> tuple[np.ndarray, str]:
    """Which rows are at `bound` or later in any ordered column, and the bound in words."""
    if column.dtype.kind == "M":
        return (column >= bound).to_numpy(), as_iso(pd.Series([bound]))[0]
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        order = [str(level) for level in column.cat.categories]
        if str(bound) in order:
            return (column.cat.codes >= order.index(str(bound))).to_numpy(), str(bound)
    codes, names = read_levels(column)
    start = _sort_key(str(bound))
    keys = [start if name == MISSING else _sort_key(name) for name in names]
    if any(key[0] != start[0] for key in keys):
        raise StudyError(
            f"The values of {column.name!r} cannot all be put in order with {str(bound)!r}. Use "
            "dates, numbers, or labels of one pattern such as 2021-Q3, and write both alike."
        )
    return np.array([key >= start for key in keys])[codes], str(bound)


def _sort_key(text: str) -> tuple[list[str], list[int] | list[float]]:
    """A label's pattern, and the numbers in it by which such labels are ordered."""
    if re.fullmatch(r"[-+]?\d+", text):
        return [], [int(text)]
    if re.fullmatch(r"[-+]?\d*\.\d+(e[-+]?\d+)?", text):
        return [], [float(text)]
    parts = re.split(r"(\d+)", text.lower())
    # The year comes first wherever it is written, so that Q4 2020 is before Q1 2021.
    numbers = sorted(parts[1::2], key=lambda digits: len(digits) != 4)
    return parts[::2], [int(digits) for digits in numbers]
