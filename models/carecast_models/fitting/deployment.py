"""What a saved model keeps of its development data, for setting alerts and watching drift."""

import numpy as np

from carecast_models.evaluation.cutoffs import cutoff_for_share
from carecast_models.fitting.encoding import level_matrix, patients_by_column
from carecast_models.fitting.inputs import MISSING
from carecast_models.fitting.sample import Fitted, Sample
from carecast_models.fitting.terms import MIN_PATIENTS, OTHER
from carecast_models.saved import Distribution, Threshold

_SHARES = np.r_[1:10, 10:200:5, 200:1001:10] / 1000


def thresholds(sample: Sample, fit: Fitted, risk: np.ndarray) -> list[Threshold]:
    """PPVs come from held-out risks where tuning gave them, since fitted risks flatter."""
    honest = fit.held_out_risk
    if honest is None or len(honest) != len(sample):
        honest = risk
    table = []
    for share in _SHARES:
        flagged = honest >= cutoff_for_share(honest, share)
        known = sample.count_patients(flagged) >= MIN_PATIENTS
        ppv = sample.outcome[flagged].mean() if known else None
        table.append(Threshold(share=share, cutoff=cutoff_for_share(risk, share), ppv=ppv))
    return table


def distribution(sample: Sample, name: str) -> Distribution:
    if sample.inputs.is_number(name):
        values = sample.inputs.numbers(name)
        known = values[~np.isnan(values)]
        return Distribution(missing=1 - len(known) / len(values), mean=known.mean(), sd=known.std())
    matrix = level_matrix(sample, name)
    common = patients_by_column(sample, matrix) >= MIN_PATIENTS
    shares: dict[str, float] = {}
    names = sample.inputs.levels(name).names
    for level, share, named in zip(names, matrix.mean(axis=0), common, strict=True):
        key = level if named or level == MISSING else OTHER
        shares[key] = shares.get(key, 0) + share
    return Distribution(missing=shares.pop(MISSING), shares=dict(sorted(shares.items())))
