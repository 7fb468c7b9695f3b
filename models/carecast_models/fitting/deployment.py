"""What a saved model keeps of its development data, for setting alerts and watching drift."""

import hashlib
import json

import numpy as np
import pandas as pd

from carecast_models.dataset import Dataset
from carecast_models.evaluation.cutoffs import cutoffs_for_shares
from carecast_models.fitting.encoding import level_matrix, patients_by_column
from carecast_models.fitting.inputs import MISSING
from carecast_models.fitting.procedure import SELECTED, STRUCTURED, TEXT
from carecast_models.fitting.sample import Fitted, Sample
from carecast_models.fitting.terms import MIN_PATIENTS, OTHER
from carecast_models.saved import Distribution, SavedModel, Threshold

_SHARES = np.r_[1:10, 10:200:5, 200:1001:10] / 1000


def saved_model(
    dataset: Dataset, development: Sample, fits: dict[str, Fitted], risks: dict[str, np.ndarray]
) -> SavedModel:
    models = {
        name: fit.model.model_copy(
            update={
                "thresholds": _thresholds(development, fit, risks[name][dataset.in_development])
            }
        )
        for name, fit in fits.items()
        if name != SELECTED
    }
    columns = dict.fromkeys(name for model in models.values() for name in model.columns)
    return SavedModel(
        study=dataset.about.get("study"),
        lexicon_version=dataset.about.get("lexicon_version"),
        synthetic=bool(dataset.about.get("synthetic")),
        fingerprint=_fingerprint(development),
        learnt_until=dataset.last_day(dataset.in_development),
        base_rate=development.outcome.mean(),
        distributions={name: _distribution(development, name) for name in columns},
        structured=models[STRUCTURED],
        text=models.get(TEXT),
    )


def _fingerprint(development: Sample) -> str:
    """A hash of the development data that does not depend on the order of the rows."""
    inputs = development.inputs
    parts = [inputs.predictors, inputs.documents, pd.Series(development.outcome)]
    table = pd.concat([part.reset_index(drop=True) for part in parts if part is not None], axis=1)
    rows = np.sort(pd.util.hash_pandas_object(table, index=False).to_numpy())
    return hashlib.sha256(json.dumps(list(inputs.predictors)).encode() + rows.tobytes()).hexdigest()


def _thresholds(sample: Sample, fit: Fitted, risk: np.ndarray) -> list[Threshold]:
    """PPVs come from held-out risks where tuning gave them, since fitted risks flatter."""
    honest = fit.held_out_risk
    if honest is None or len(honest) != len(sample):
        honest = risk
    table = []
    cutoffs = (cutoffs_for_shares(risks, _SHARES) for risks in (risk, honest))
    for share, cutoff, honest_cutoff in zip(_SHARES, *cutoffs, strict=True):
        flagged = honest >= honest_cutoff
        known = sample.count_patients(flagged) >= MIN_PATIENTS
        ppv = sample.outcome[flagged].mean() if known else None
        table.append(Threshold(share=share, cutoff=cutoff, ppv=ppv))
    return table


def _distribution(sample: Sample, name: str) -> Distribution:
    if sample.inputs.is_number(name):
        values = sample.inputs.numbers(name)
        known = values[~np.isnan(values)]
        if not len(known):
            return Distribution(missing=1)
        return Distribution(missing=1 - len(known) / len(values), mean=known.mean(), sd=known.std())
    matrix = level_matrix(sample, name)
    common = patients_by_column(sample, matrix) >= MIN_PATIENTS
    shares: dict[str, float] = {}
    names = sample.inputs.levels(name).names
    for level, share, named in zip(names, matrix.mean(axis=0), common, strict=True):
        key = level if named or level == MISSING else OTHER
        shares[key] = shares.get(key, 0) + share
    return Distribution(missing=shares.pop(MISSING), shares=dict(sorted(shares.items())))
