"""The development rows that a model learns from, and what comes of fitting them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.dataset import Dataset
from carecast_models.fitting.inputs import Inputs
from carecast_models.saved import RiskModel

# With fewer events, or fewer non-events, no model is fitted.
MIN_EVENTS = 10


@dataclass(frozen=True)
class Sample:
    inputs: Inputs
    outcome: np.ndarray
    # Whole numbers from zero, equal for the rows of one patient.
    patients: np.ndarray
    text_columns: frozenset[str] = frozenset()
    domains: dict[str, str] = field(default_factory=dict)
    possible_codes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, dataset: Dataset) -> "Sample":
        return cls(
            Inputs(dataset.predictors, dataset.documents),
            dataset.outcome,
            pd.factorize(pd.Series(dataset.patients), sort=True)[0],
            frozenset(dataset.text_columns),
            dataset.domains,
            frozenset(dataset.possible_codes),
        )

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def has_text(self) -> bool:
        return bool(self.text_columns) or self.inputs.documents is not None

    @property
    def rarer_class(self) -> int:
        events = int(self.outcome.sum())
        return min(events, len(self) - events)

    @property
    def has_repeats(self) -> bool:
        return np.bincount(self.patients).max() > 1

    def count_patients(self, rows: np.ndarray) -> int:
        return np.count_nonzero(np.bincount(self.patients[rows]))

    def take(self, rows: np.ndarray) -> "Sample":
        return replace(
            self,
            inputs=self.inputs.take(rows),
            outcome=self.outcome[rows],
            patients=self.patients[rows],
        )


@dataclass
class Fitted:
    """A model, with what the results say about how it came to be."""

    model: RiskModel
    # Effective degrees of freedom, with the intercept.
    parameters: float
    # A mask of the sample's rows: all but the outliers.
    rows: np.ndarray
    # One entry for each coefficient, in the order to print.
    estimates: list[dict[str, Any]]
    # Given where the risks do not imply it.
    log_likelihood: float | None = None
    # Each row's risk from the tuning fold that left it out.
    held_out_risk: np.ndarray | None = None
    steps: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def listed(names: Any, most: int = 25) -> str:
    """Names for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
