"""Cut a number into bands whose risk only rises, or only falls."""

from typing import Any

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import logit

from carecast_models.fitting.sample import Sample
from carecast_models.fitting.terms import MIN_PATIENTS, Bands

_FINE_BANDS = 20


def monotone_bands(sample: Sample, about: dict[str, Any]) -> Bands:
    """Each band's score is its weight of evidence: its log-odds less those of all the rows."""
    values = sample.inputs.numbers(about["name"])
    missing = np.isnan(values)
    known, outcome = values[~missing], sample.outcome[~missing]
    base_rate = sample.outcome.mean()

    edges = _fine_edges(np.sort(known), max(len(known) // _FINE_BANDS, MIN_PATIENTS))
    band = np.searchsorted(edges, known, side="right")
    # One more row at the base rate keeps a band without events finite.
    sizes = np.bincount(band) + 1
    rates = (np.bincount(band, outcome) + base_rate) / sizes
    pooled = min(
        (isotonic_regression(rates, weights=sizes, increasing=way) for way in (True, False)),
        key=lambda fit: sizes @ (fit.x - rates) ** 2,
    ).x
    starts = np.flatnonzero(np.diff(pooled))

    missing_rate = base_rate
    if sample.count_patients(missing) >= MIN_PATIENTS:
        missing_rate = (sample.outcome[missing].sum() + base_rate) / (missing.sum() + 1)
    return Bands(
        **about,
        edges=[edges[place] for place in starts],
        scores=(logit(pooled[np.r_[0, starts + 1]]) - logit(base_rate)).tolist(),
        missing_score=logit(missing_rate) - logit(base_rate),
    )


def _fine_edges(ordered: np.ndarray, size: int) -> list[float]:
    """Bands of `size` rows or more. The last may be smaller, so that a rare flag keeps its own."""
    edges: list[float] = []
    start = 0
    while start + size < len(ordered):
        start = int(np.searchsorted(ordered, ordered[start + size - 1], side="right"))
        left = len(ordered) - start
        if left < MIN_PATIENTS or (left < size and len(edges) > 2):
            break
        edges.append(float(ordered[start]))
    return edges
