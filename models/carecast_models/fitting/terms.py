"""The ways in which a variable enters a model. Each term turns inputs into design columns."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator
from scipy import sparse

from carecast_models.errors import StudyError
from carecast_models.fitting.inputs import MISSING, Inputs

# No word, phrase or level that fewer patients have is ever written into a model.
MIN_PATIENTS = 10
OTHER = "(other)"
WORDS = "words and phrases"
# Starts the name of a concept found in a flat table's free text.
CONCEPT = "concept:"


class Part(BaseModel):
    """A piece of model.json."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class BaseTerm(Part):
    name: str
    is_text: bool = False
    domain: str | None = None
    # One for each of `labels`; empty until the term is fitted.
    coefficients: list[float] = []
    # The term's mean log-odds in the development data.
    average: float = 0.0

    @property
    def labels(self) -> list[str]:
        return [self.name]

    @property
    def variables(self) -> list[str]:
        return [self.name]

    @property
    def columns(self) -> list[str]:
        """The predictor columns that the term reads."""
        return [self.name]

    def encode(self, inputs: Inputs) -> Any:
        """A dense or sparse matrix with one column for each label."""
        raise NotImplementedError

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        return self.encode(inputs) @ np.array(self.coefficients)

    def times(self, slope: float) -> Self:
        """The term with its log-odds multiplied."""
        scaled = [slope * value for value in self.coefficients]
        return self.model_copy(update={"coefficients": scaled, "average": slope * self.average})

    def _refuse(self, rows: np.ndarray, fault: str) -> None:
        if rows.any():
            raise StudyError(
                f"{self.name!r} {fault}, first in row {rows.argmax() + 1:,}, and this model has no "
                "rule for that. Correct or remove such rows."
            )


def spline_columns(values: np.ndarray, knots: list[float]) -> list[np.ndarray]:
    """The non-linear columns of a restricted cubic spline, scaled as Harrell does."""
    *inner, penultimate, last = knots
    cubes = np.maximum(values - np.array(knots)[:, None], 0)
    cubes = cubes * cubes * cubes / (last - knots[0]) ** 2
    return [
        cube - (cubes[-2] * (last - knot) - cubes[-1] * (penultimate - knot)) / (last - penultimate)
        for knot, cube in zip(inner, cubes, strict=False)
    ]


class Number(BaseTerm):
    """A number: filled if missing, held within `limits`, then perhaps logged and splined."""

    kind: Literal["number"] = "number"
    fill: float | None = None
    limits: tuple[float, float] | None = None
    log: bool = False
    # On the log scale if `log` is set.
    knots: list[float] = []
    flag_missing: bool = False

    @model_validator(mode="after")
    def _check_knots(self) -> Self:
        if len(self.knots) in (1, 2) or self.knots != sorted(set(self.knots)):
            raise ValueError("a spline needs three or more rising knots")
        return self

    @property
    def labels(self) -> list[str]:
        base = f"log(1+{self.name})" if self.log else self.name
        curves = [base + "'" * order for order in range(1, len(self.knots) - 1)]
        return [base, *curves] + [f"{self.name}={MISSING}"] * self.flag_missing

    def scaled(self, inputs: Inputs) -> np.ndarray:
        values = inputs.numbers(self.name)
        if self.fill is None:
            self._refuse(np.isnan(values), "is missing")
        else:
            values = np.where(np.isnan(values), self.fill, values)
        if self.limits:
            values = np.minimum(np.maximum(values, self.limits[0]), self.limits[1])
        return np.sign(values) * np.log1p(np.abs(values)) if self.log else values

    def encode(self, inputs: Inputs) -> np.ndarray:
        columns = [self.scaled(inputs)]
        if self.knots:
            columns += spline_columns(columns[0], self.knots)
        if self.flag_missing:
            columns.append(np.isnan(inputs.numbers(self.name)))
        return np.array(columns, dtype=float).T


def _loosely(level: str) -> str | float:
    """A level whatever its case, or as a number: another file may spell 250.10 as 250.1."""
    return float(level) if level.replace(".", "", 1).isdecimal() else level.casefold()


class Factor(BaseTerm):
    """A category: one coefficient for each of `levels`, against `reference`.

    Any other value counts as the level `OTHER` if there is one. Failing that it takes `unseen`,
    or the development average if it is missing or that is not set. A `strict` model refuses it.
    """

    kind: Literal["factor"] = "factor"
    levels: list[str]
    reference: str | None = None
    unseen: float | None = None
    strict: bool = False

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels]

    def positions(self, inputs: Inputs) -> np.ndarray:
        """Each row's place in `levels`; then one place for the reference and one for unknowns."""
        known = {level: place for place, level in enumerate([*self.levels, self.reference or ""])}
        unknown = known.get(OTHER, len(self.levels) + 1)
        codes, names = inputs.levels(self.name)
        if not known.keys() >= set(names) - {MISSING}:
            loose = {_loosely(level): place for level, place in known.items()}
            known = {name: loose.get(_loosely(name), unknown) for name in names} | known
        return np.array([known.get(name, unknown) for name in names])[codes]

    def encode(self, inputs: Inputs) -> sparse.csr_array:
        places = self.positions(inputs)
        listed = places < len(self.levels)
        return sparse.csr_array(
            (np.ones(listed.sum()), places[listed], np.r_[0, np.cumsum(listed)]),
            shape=(len(places), len(self.levels)),
        )

    def log_odds(self, inputs: Inputs) -> np.ndarray:
        places = self.positions(inputs)
        if self.strict:
            allowed = ", ".join(filter(None, [self.reference, *self.levels]))
            self._refuse(places > len(self.levels), f"is not one of {allowed}")
        log_odds = np.array([*self.coefficients, 0.0, self.average])[places]
        if self.unseen is not None and (new := self.is_new(inputs, places)).any():
            log_odds[new] = self.unseen
        return log_odds

    def times(self, slope: float) -> Self:
        unseen = self.unseen and slope * self.unseen
        return super().times(slope).model_copy(update={"unseen": unseen})

    def is_new(self, inputs: Inputs, places: np.ndarray) -> np.ndarray:
        codes, names = inputs.levels(self.name)
        return (places > len(self.levels)) & (codes != names.index(MISSING))


class Bands(BaseTerm):
    """A number cut into bands, each starting at its edge. Log-odds = coefficient × band's score."""

    kind: Literal["bands"] = "bands"
    edges: list[float]
    scores: list[float]
    missing_score: float | None = None
    # A smaller value, such as a negative age, is refused.
    lowest: float | None = None
    coefficients: list[float] = [1.0]

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        if len(self.scores) != len(self.edges) + 1 or self.edges != sorted(set(self.edges)):
            raise ValueError("bands need rising edges, and one score more than there are edges")
        return self

    @property
    def band_names(self) -> list[str]:
        edges = [f"{edge:.10g}" for edge in self.edges]
        middle = [f"{low} to under {high}" for low, high in pairwise(edges)]
        return [f"under {edges[0]}", *middle, f"{edges[-1]} or more"] if edges else ["any"]

    def encode(self, inputs: Inputs) -> np.ndarray:
        values = inputs.numbers(self.name)
        if self.lowest is not None:
            self._refuse(values < self.lowest, f"is below {self.lowest:g}")
        scores = np.array(self.scores)[np.searchsorted(self.edges, values, side="right")]
        if self.missing_score is None:
            self._refuse(np.isnan(values), "is missing")
        else:
            scores[np.isnan(values)] = self.missing_score
        return scores[:, None]


class Word(BaseTerm):
    """Whether the text has one word or phrase."""

    kind: Literal["word"] = "word"
    phrase: str

    @property
    def columns(self) -> list[str]:
        return []

    def encode(self, inputs: Inputs) -> np.ndarray:
        return np.minimum(inputs.phrase_counts([self.phrase]).toarray(), 1)


class Words(BaseTerm):
    """TF-IDF: (1 + log count) × idf for each phrase, with every row scaled to length 1."""

    kind: Literal["words"] = "words"
    vocabulary: list[str]
    idf: list[PositiveFloat]

    @model_validator(mode="after")
    def _check_idf(self) -> Self:
        if len(self.idf) != len(self.vocabulary):
            raise ValueError("each phrase needs an idf")
        return self

    @property
    def labels(self) -> list[str]:
        return [f"word:{phrase}" for phrase in self.vocabulary]

    @property
    def columns(self) -> list[str]:
        return []

    def encode(self, inputs: Inputs) -> sparse.csr_array:
        weights = inputs.phrase_counts(self.vocabulary)
        weights.data = (1 + np.log(weights.data)) * np.array(self.idf)[weights.indices]
        rows = np.repeat(np.arange(len(inputs)), np.diff(weights.indptr))
        weights.data /= np.sqrt(np.bincount(rows, weights.data**2))[rows]
        return weights


def dense(block: Any) -> np.ndarray:
    return block.toarray() if sparse.issparse(block) else block


class Interaction(BaseTerm):
    """Every product of a column of `left` and a column of `right`."""

    kind: Literal["interaction"] = "interaction"
    left: "Term"
    right: "Term"

    @property
    def labels(self) -> list[str]:
        return [f"{left}:{right}" for left in self.left.labels for right in self.right.labels]

    @property
    def variables(self) -> list[str]:
        return self.left.variables + self.right.variables

    @property
    def columns(self) -> list[str]:
        return self.left.columns + self.right.columns

    def encode(self, inputs: Inputs) -> np.ndarray:
        left, right = dense(self.left.encode(inputs)), dense(self.right.encode(inputs))
        return (left[:, :, None] * right[:, None, :]).reshape(len(inputs), len(self.labels))


Term = Annotated[Number | Factor | Bands | Word | Words | Interaction, Field(discriminator="kind")]
Interaction.model_rebuild()
