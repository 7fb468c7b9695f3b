"""Predictors and documents, read once into the arrays that terms encode."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from carecast_models.errors import StudyError
from carecast_models.fitting.phrases import Phrases, count_phrases

MISSING = "(missing)"


class Levels(NamedTuple):
    """Each row's position in `names`. Missing values have the name `MISSING`."""

    codes: np.ndarray
    names: list[str]


def level_name(value: Any) -> str:
    """One name for a level, whether it arrives as 3, 3.0 or "3"."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value)).lower()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip() or MISSING


def read_levels(column: pd.Series) -> Levels:
    codes, values = pd.factorize(column)
    names = [level_name(value) for value in values] + [MISSING]
    positions = {name: place for place, name in enumerate(dict.fromkeys(names))}
    return Levels(np.array([positions[name] for name in names])[codes], list(positions))


class Inputs:
    """Columns are found by name, never by position."""

    def __init__(self, predictors: pd.DataFrame, documents: pd.Series | None = None) -> None:
        self.predictors = predictors
        self.documents = documents
        self._numbers: dict[str, np.ndarray] = {}
        self._levels: dict[str, Levels] = {}

    def __len__(self) -> int:
        return len(self.predictors)

    def take(self, rows: np.ndarray) -> "Inputs":
        """Some of the rows, without splitting their documents into words again."""
        if self.documents is None:
            return Inputs(self.predictors.iloc[rows])
        part = Inputs(self.predictors.iloc[rows], self.documents.iloc[rows])
        part.phrases = Phrases(self.phrases.counts[rows], self.phrases.columns)
        return part

    def is_number(self, name: str) -> bool:
        return pd.api.types.is_numeric_dtype(self.predictors[name])

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, with NaN for whatever is missing or infinite."""
        if name not in self._numbers:
            try:
                values = self.predictors[name].to_numpy(dtype=float, na_value=np.nan)
            except (TypeError, ValueError):
                raise StudyError(
                    f"The model needs numbers in {name!r}, which holds something else. "
                    "Correct those values or leave them blank."
                ) from None
            self._numbers[name] = np.where(np.isfinite(values), values, np.nan)
        return self._numbers[name]

    def levels(self, name: str) -> Levels:
        if name not in self._levels:
            self._levels[name] = read_levels(self.predictors[name])
        return self._levels[name]

    @cached_property
    def phrases(self) -> Phrases:
        if self.documents is None:
            raise StudyError("The model uses the words of the notes, and no text was given.")
        return count_phrases(self.documents)

    def phrase_counts(self, vocabulary: list[str]) -> sparse.csr_array:
        counts, columns = self.phrases
        return counts[:, [columns.get(phrase, len(columns)) for phrase in vocabulary]]
