"""The saved model: model.json, and the risks that it gives."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AwareDatetime, Field, ValidationError, model_validator
from scipy.special import expit

from carecast_models.errors import StudyError
from carecast_models.fitting.inputs import Inputs
from carecast_models.fitting.terms import Part, Term, Word, Words
from carecast_models.method import Scaling

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(41)


class Condition(Part):
    """One branch of a tree: a number is above `threshold`, or a category is `level`."""

    variable: str
    threshold: float | None = None
    fill: float | None = None
    level: str | None = None
    # False for the other branch of the same split.
    holds: bool = True

    def met(self, inputs: Inputs) -> np.ndarray:
        if self.threshold is None:
            codes, names = inputs.levels(self.variable)
            return np.array([name == self.level for name in names])[codes] == self.holds
        values = inputs.numbers(self.variable)
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill, values)
        return ((values > self.threshold) == self.holds) & ~np.isnan(values)

    def __str__(self) -> str:
        if self.threshold is None:
            return f"{self.variable} {'is' if self.holds else 'is not'} {self.level}"
        return f"{self.variable} {'>' if self.holds else '≤'} {self.threshold:g}"


class Leaf(Part):
    conditions: list[Condition]
    model: "RiskModel"
    # The leaf's mean log-odds less that of all development rows.
    shift: float = 0.0


class Threshold(Part):
    """Flagging risks of `cutoff` or more flags this share of development rows, with this PPV."""

    share: float
    cutoff: float
    # Not kept where it would describe only a handful of patients.
    ppv: float | None


class RiskModel(Part):
    """Log-odds = intercept + each term + the model of the row's leaf, if there is a tree."""

    intercept: float = 0.0
    terms: list[Term] = Field(default_factory=list)
    leaves: list[Leaf] = Field(default_factory=list)
    # The SD of a patient random intercept. Risks are averaged over it.
    random_sd: float = 0.0
    scorecard: Scaling | None = None
    # By rising share.
    thresholds: list[Threshold] = Field(default_factory=list, repr=False)

    @model_validator(mode="after")
    def _check_coefficients(self) -> Self:
        for term in self.terms:
            if len(term.coefficients) != len(term.labels):
                raise ValueError(f"{term.name} needs {len(term.labels)} coefficients")
        return self

    @property
    def all_terms(self) -> list[Term]:
        return self.terms + [term for leaf in self.leaves for term in leaf.model.all_terms]

    @property
    def _split_variables(self) -> list[str]:
        return [condition.variable for leaf in self.leaves for condition in leaf.conditions]

    @property
    def variables(self) -> list[str]:
        """Each variable's name, a factor once. TF-IDF words together are one variable."""
        names = [name for term in self.all_terms for name in term.variables]
        return list(dict.fromkeys(names + self._split_variables))

    @property
    def columns(self) -> list[str]:
        """The predictor columns that `risk` needs."""
        names = [name for term in self.all_terms for name in term.columns]
        return list(dict.fromkeys(names + self._split_variables))

    @property
    def uses_words(self) -> bool:
        return any(isinstance(term, Word | Words) for term in self.all_terms)

    def risk(self, predictors: pd.DataFrame, documents: pd.Series | None = None) -> np.ndarray:
        return self.risk_of(self._read(predictors, documents))

    def contributions(
        self, predictors: pd.DataFrame, documents: pd.Series | None = None
    ) -> pd.DataFrame:
        """Each variable's log-odds, against its development average."""
        parts = self.contributions_of(self._read(predictors, documents))
        return pd.DataFrame(parts, index=predictors.index, columns=self.variables)

    def points(self, predictors: pd.DataFrame, documents: pd.Series | None = None) -> np.ndarray:
        """The scorecard's totals. Fewer points mean a higher risk."""
        log_odds = self.log_odds_of(self._read(predictors, documents))
        return (self.scorecard or Scaling()).points_for(log_odds)

    def recalibrated(self, intercept: float, slope: float) -> "RiskModel":
        """The model whose log-odds are `intercept` + `slope` × this one's.

        Its thresholds are dropped: they were learnt from other patients' risks.
        """
        terms = [term.times(slope) for term in self.terms]
        leaves = [
            Leaf(
                conditions=leaf.conditions,
                model=leaf.model.recalibrated(0, slope),
                shift=slope * leaf.shift,
            )
            for leaf in self.leaves
        ]
        return RiskModel(
            intercept=intercept + slope * self.intercept,
            terms=terms,
            leaves=leaves,
            random_sd=abs(slope) * self.random_sd,
            scorecard=self.scorecard,
        )

    def cutoff_for_share(self, share: float) -> float:
        """The risk at or above which this share of development rows lay."""
        if not 0 < share <= 1:
            raise StudyError("The share to flag must be above 0 and at most 1, such as 0.05.")
        shares, cutoffs = zip(*((row.share, row.cutoff) for row in self._table()), strict=True)
        return float(np.interp(share, shares, cutoffs))

    def cutoff_for_ppv(self, ppv: float) -> float:
        """The lowest cut-off whose PPV in the development data was at least `ppv`."""
        if not 0 < ppv <= 1:
            raise StudyError("The target PPV must be above 0 and at most 1, such as 0.4.")
        reached = [row.cutoff for row in self._table() if (row.ppv or 0) >= ppv]
        if not reached:
            best = max(row.ppv or 0 for row in self.thresholds)
            raise StudyError(
                f"No cut-off reached a PPV of {ppv:g} in the development data; "
                f"the best was {best:.2f}. Ask for less, or set the share to flag."
            )
        return min(reached)

    def _table(self) -> list[Threshold]:
        if not self.thresholds:
            raise StudyError("This model holds no development risks; give the cut-off as a risk.")
        return self.thresholds

    def _read(self, predictors: pd.DataFrame, documents: pd.Series | None) -> Inputs:
        absent = [name for name in self.columns if name not in predictors.columns]
        if absent:
            raise StudyError(f"The model needs columns that are not there: {', '.join(absent)}.")
        return Inputs(predictors, documents)

    def _leaf_rows(self, inputs: Inputs) -> list[tuple[Leaf, np.ndarray]]:
        masks = [
            np.logical_and.reduce([condition.met(inputs) for condition in leaf.conditions])
            for leaf in self.leaves
        ]
        if masks and (np.sum(masks, axis=0) != 1).any():
            names = ", ".join(dict.fromkeys(self._split_variables))
            raise StudyError(f"Some rows fall in no single leaf of the tree. Check {names}.")
        return [
            (leaf, np.flatnonzero(mask))
            for leaf, mask in zip(self.leaves, masks, strict=True)
            if mask.any()
        ]

    def log_odds_of(self, inputs: Inputs) -> np.ndarray:
        total = np.full(len(inputs), self.intercept)
        for term in self.terms:
            total += term.log_odds(inputs)
        for leaf, rows in self._leaf_rows(inputs):
            total[rows] += leaf.model.log_odds_of(inputs.take(rows))
        return total

    def risk_of(self, inputs: Inputs) -> np.ndarray:
        log_odds = self.log_odds_of(inputs)
        spread = np.full(len(inputs), self.random_sd)
        for leaf, rows in self._leaf_rows(inputs):
            spread[rows] = np.hypot(self.random_sd, leaf.model.random_sd)
        if not spread.any():
            return expit(log_odds)
        return expit(log_odds[:, None] + spread[:, None] * _NODES) @ (_WEIGHTS / _WEIGHTS.sum())

    def contributions_of(self, inputs: Inputs) -> np.ndarray:
        """One column for each of `variables`. What several variables do together is shared."""
        place = {name: column for column, name in enumerate(self.variables)}
        parts = np.zeros((len(place), len(inputs)))
        for term in self.terms:
            share = (term.log_odds(inputs) - term.average) / len(term.variables)
            for name in term.variables:
                parts[place[name]] += share
        for leaf, rows in self._leaf_rows(inputs):
            inner = leaf.model.contributions_of(inputs.take(rows))
            for name, column in zip(leaf.model.variables, inner.T, strict=True):
                parts[place[name], rows] += column
            for condition in leaf.conditions:
                parts[place[condition.variable], rows] += leaf.shift / len(leaf.conditions)
        return parts.T


class Distribution(Part):
    """A predictor in the development data: `mean` and `sd`, or the `shares` of its levels."""

    missing: float
    mean: float | None = None
    sd: float | None = None
    shares: dict[str, float] = Field(default_factory=dict)


class SavedModel(Part):
    """model.json: a structured model, a text model if there was text, and where they came from."""

    format_version: Literal[1] = 1
    # What a published model is, and its source.
    description: str | None = None
    study: dict[str, Any] | None = Field(default=None, repr=False)
    lexicon_version: str | None = None
    fingerprint: str | None = None
    synthetic: bool = False
    # The free-text columns of the flat table that the model was fitted on.
    text_sources: list[str] = Field(default_factory=list)
    # The last day of the rows that it learnt from. Monitoring counts only later ones.
    learnt_until: AwareDatetime | None = None
    base_rate: float | None = None
    distributions: dict[str, Distribution] = Field(default_factory=dict, repr=False)
    structured: RiskModel
    text: RiskModel | None = None

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"

    @classmethod
    def from_json(cls, content: bytes | str) -> Self:
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            faults = [
                f"{'.'.join(map(str, fault['loc'])) or 'file'}: {fault['msg']}"
                for fault in error.errors()[:5]
            ]
            raise StudyError(f"This is not a carecast model. {'; '.join(faults)}.") from None
