"""A saved or published model, in the shape of one that was fitted here."""

import numpy as np

from carecast_models.fitting.sample import Fitted, Sample
from carecast_models.fitting.terms import Bands, Term
from carecast_models.fitting.unpenalised import estimate, estimates_without_errors
from carecast_models.saved import RiskModel


def as_fitted(model: RiskModel, development: Sample) -> Fitted:
    """Its risks are unchanged. Nothing was estimated from these rows, so it has no parameters."""
    if not model.thresholds:
        model = model.model_copy(update={"terms": [_centred(t, development) for t in model.terms]})
    lines = [line for term in model.all_terms for line in _lines(term)]
    lines.append(estimate(None, "intercept", model.intercept))
    return Fitted(model, 0, np.ones(len(development), dtype=bool), lines)


def _centred(term: Term, development: Sample) -> Term:
    """A hand-written term has no average to explain a risk against, so the local one serves."""
    log_odds = term.log_odds(development.inputs)
    centred = term.model_copy(update={"average": float(log_odds.mean())})
    # An unknown level is scored as the average, and must not move.
    return centred if np.array_equal(centred.log_odds(development.inputs), log_odds) else term


def _lines(term: Term) -> list[dict]:
    if not isinstance(term, Bands):
        return estimates_without_errors(term)
    return [
        estimate(term, f"{term.name}={band}", term.coefficients[0] * score)
        for band, score in zip(term.band_names, term.scores, strict=True)
    ]
