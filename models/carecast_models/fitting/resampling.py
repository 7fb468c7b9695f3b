"""K-fold and repeated splits, with the whole procedure run afresh inside each."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from carecast_models.evaluation.discrimination import auc
from carecast_models.fitting import splitting
from carecast_models.fitting.procedure import develop, model_names
from carecast_models.fitting.sample import Sample
from carecast_models.method import Method, Validation


class Resampled(NamedTuple):
    # By model: each row's risk from the first split that held it out; NaN if none did.
    risks: dict[str, np.ndarray]
    summary: dict[str, Any]


def resample(
    sample: Sample, method: Method, validation: Validation, scheme: str, seed: int
) -> Resampled:
    if scheme == "kfold":
        folds = splitting.folds(sample.patients, sample.outcome, validation.folds, seed)
        splits = [folds == fold for fold in np.unique(folds)]
    else:
        seeds = np.random.default_rng(seed).integers(2**31, size=validation.repeats)
        splits = [splitting.held_out(sample.patients, validation, int(own)) for own in seeds]
    names = model_names(sample, method)
    risks = {name: np.full(len(sample), np.nan) for name in names}
    aucs: dict[str, list[list[float]]] = {name: [] for name in names}
    chosen: dict[str, Counter[str]] = {name: Counter() for name in names}
    for held in splits:
        for name, fit in develop(sample.take(~held), method, seed).items():
            risk = fit.model.risk_of(sample.inputs)
            risks[name] = np.where(held & np.isnan(risks[name]), risk, risks[name])
            aucs[name].append(
                [auc(sample.outcome[rows], risk[rows]).value for rows in (~held, held)]
            )
            chosen[name].update(fit.model.variables)
    models = {
        name: {
            "development_auc": _spread(np.array(aucs[name])[:, 0]),
            "validation_auc": _spread(np.array(aucs[name])[:, 1]),
            "selected": {key: count / len(splits) for key, count in chosen[name].most_common()},
        }
        for name in names
    }
    return Resampled(risks, {"scheme": scheme, "splits": len(splits), "models": models})


def _spread(values: np.ndarray) -> dict[str, Any]:
    """A split that holds one class only has no AUC."""
    known = values[~np.isnan(values)]
    return {
        "mean": known.mean() if len(known) else None,
        "sd": known.std(ddof=1) if len(known) > 1 else None,
        "values": values,
    }
