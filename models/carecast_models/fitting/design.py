"""The dense design matrix of an unpenalised model, in which each term owns some columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from carecast_models.fitting.logistic import Fit, fit_logistic
from carecast_models.fitting.sample import Sample
from carecast_models.fitting.terms import Term, dense


@dataclass(frozen=True)
class Design:
    """Column 0 is the intercept. The rest are standardised, to keep the arithmetic accurate."""

    matrix: np.ndarray
    outcome: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    terms: dict[str, Term]
    # By term: its columns of `matrix`, and the places of those among the term's labels.
    columns: dict[str, np.ndarray]
    places: dict[str, np.ndarray]

    @classmethod
    def of(cls, sample: Sample, terms: Sequence[Term]) -> "Design":
        """Columns that are constant, or that earlier columns add up to, are left out."""
        ends = np.cumsum([1, *(len(term.labels) for term in terms)])
        matrix = np.ones((len(sample), ends[-1]), order="F")
        for term, start, end in zip(terms, ends, ends[1:], strict=False):
            matrix[:, start:end] = dense(term.encode(sample.inputs))
        means = np.r_[0, matrix[:, 1:].mean(axis=0)]
        matrix -= means
        scales = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(sample))
        scales[scales <= 1e-12 * np.abs(means)] = np.inf
        matrix /= scales
        kept = _independent(matrix.T @ matrix / len(sample))
        columns, places = {}, {}
        for term, start, end in zip(terms, ends, ends[1:], strict=False):
            if kept[start:end].any():
                places[term.name] = np.flatnonzero(kept[start:end])
                columns[term.name] = kept[:start].sum() + np.arange(len(places[term.name]))
        return cls(
            matrix if kept.all() else matrix[:, kept],
            sample.outcome,
            means[kept],
            scales[kept],
            {term.name: term for term in terms if term.name in columns},
            columns,
            places,
        )

    @property
    def names(self) -> list[str]:
        return list(self.terms)

    def columns_of(self, names: Iterable[str]) -> np.ndarray:
        """The intercept's column, then those of each named term."""
        return np.concatenate([[0], *(self.columns[name] for name in names)])

    def keep(self, names: Iterable[str]) -> "Design":
        wanted = set(names)
        names = [name for name in self.terms if name in wanted]
        chosen = self.columns_of(names)
        return replace(
            self,
            matrix=self.matrix[:, chosen],
            means=self.means[chosen],
            scales=self.scales[chosen],
            terms={name: self.terms[name] for name in names},
            columns={name: np.searchsorted(chosen, self.columns[name]) for name in names},
        )

    def fit(self) -> Fit:
        return fit_logistic(self.matrix, self.outcome)

    def to_original_scale(self) -> np.ndarray:
        """The matrix that turns coefficients of the standardised columns into the terms' own."""
        change = np.diag(1 / self.scales)
        change[0, 1:] = -self.means[1:] / self.scales[1:]
        return change


def _independent(correlations: np.ndarray) -> np.ndarray:
    """Which columns the columns before them do not determine: a Cholesky that skips the rest."""
    lower = np.zeros_like(correlations)
    for column in range(len(correlations)):
        left = correlations[column:, column] - lower[column:, :column] @ lower[column, :column]
        if left[0] > 1e-9:
            lower[column:, column] = left / np.sqrt(left[0])
    return lower.diagonal() > 0
