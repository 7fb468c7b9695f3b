"""Develop a structured model and a text model, validate both, and compare them."""

import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.dataset import DEVELOPMENT, VALIDATION, Dataset
from carecast_models.errors import StudyError
from carecast_models.evaluation.plain import plain
from carecast_models.evaluation.sections import ModelRisks, evaluate
from carecast_models.fitting import deployment, guards, splitting, tables
from carecast_models.fitting.checks import run_checks
from carecast_models.fitting.encoding import check_names
from carecast_models.fitting.procedure import SELECTED, STRUCTURED, TEXT, develop
from carecast_models.fitting.resampling import resample
from carecast_models.fitting.sample import Fitted, Sample
from carecast_models.method import Method, Validation
from carecast_models.saved import SavedModel

_LEADING_COLUMNS = 4
_MOST_ROWS_EXPLAINED = 20_000


@dataclass
class Analysis:
    results: dict[str, Any]
    model: SavedModel
    predictions: pd.DataFrame
    features: pd.DataFrame

    def files(self) -> dict[str, bytes]:
        return {
            "results.json": json.dumps(self.results, indent=1, allow_nan=False).encode() + b"\n",
            "model.json": self.model.to_json(),
            "features.csv": self.features.to_csv(index=False, lineterminator="\n").encode(),
            "predictions.csv": self.predictions.to_csv(index=False, lineterminator="\n").encode(),
        }


def analyse(dataset: Dataset, method: Method, validation: Validation, seed: int = 0) -> Analysis:
    dataset = splitting.assign_periods(dataset.take(np.arange(len(dataset))), validation, seed)
    everyone, in_development = Sample.of(dataset), dataset.in_development
    development = everyone.take(in_development)
    guards.require_events(development)
    crossed = validation.scheme in ("kfold", "repeated")
    if in_development.all() and not crossed:
        raise StudyError("There are no validation rows. Choose periods that the data cover.")
    check_names(everyone, method)

    fits = develop(development, method, seed)
    risks = {name: fit.model.risk_of(everyone.inputs) for name, fit in fits.items()}
    saved = _saved(dataset, development, fits, {n: r[in_development] for n, r in risks.items()})
    features = pd.concat([dataset.rows.iloc[:, :_LEADING_COLUMNS], dataset.predictors], axis=1)

    scheme = validation.resampling or ("kfold" if method.name == "paper" else "none")
    scheme = validation.scheme if crossed else scheme
    resampled = (
        None if scheme == "none" else resample(development, method, validation, scheme, seed)
    )
    if crossed and resampled:
        dataset, risks = _with_held_out_rows(dataset, risks, resampled.risks)
        held_out = everyone.take(~np.isnan(resampled.risks[STRUCTURED]))
    else:
        held_out = everyone.take(~in_development)

    final = fits.get(TEXT, fits[STRUCTURED])
    warnings = [
        *dataset.warnings,
        *guards.leakage_warnings(development),
        *(warning for fit in fits.values() for warning in fit.warnings),
        *guards.data_warnings(development, held_out, list(saved.distributions)),
    ]
    if not crossed and np.isin(held_out.patients, development.patients).any():
        warnings.append(
            "Some patients have rows in both the development and the validation data, as they "
            "would in use. Split by patient to see how the model does on new patients alone."
        )
    results = _merge(dataset.about, _evaluate(dataset, development, fits, risks))
    shown = [table for name, fit in fits.items() for table in tables.model_tables(name, fit)]
    for name, fit in fits.items():
        results["models"][name] |= {
            "variables": fit.model.variables,
            "coefficients": fit.estimates,
            "steps": fit.steps,
        }
    if resampled:
        results["resampling"] = resampled.summary
        shown += tables.resampling_tables(resampled.summary)
    if method.checks and crossed:
        warnings.append("The checks of richer models need rows held out, and were not run.")
    elif method.checks:
        results["checks"] = run_checks(development, held_out, final.model, method, seed)
        shown += tables.check_tables(results["checks"])
    results = _merge(
        {"validation": {**validation.model_dump(), "design": validation.design}},
        results
        | {
            "method": method.model_dump(),
            "seed": seed,
            "fingerprint": saved.fingerprint,
            "tables": [*results.get("tables", ()), *shown],
            "warnings": list(dict.fromkeys([*warnings, *results["warnings"]])),
        },
    )
    predictions = dataset.rows.iloc[:, :_LEADING_COLUMNS].assign(
        risk_structured=risks[STRUCTURED], risk_text=risks.get(TEXT, np.nan)
    )
    if SELECTED in risks:
        predictions[f"risk_{SELECTED}"] = risks[SELECTED]
    return Analysis(plain(results), saved, predictions, features)


def _with_held_out_rows(
    dataset: Dataset, fitted: dict[str, np.ndarray], held_out: dict[str, np.ndarray]
) -> tuple[Dataset, dict[str, np.ndarray]]:
    """Each row once for development, and again for validation with its held-out risk."""
    again = np.flatnonzero(~np.isnan(held_out[STRUCTURED]))
    doubled = dataset.take(np.r_[np.arange(len(dataset)), again])
    periods = np.repeat([DEVELOPMENT, VALIDATION], [len(dataset), len(again)])
    return (
        replace(doubled, rows=doubled.rows.assign(period=periods)),
        {name: np.r_[risk, held_out[name][again]] for name, risk in fitted.items()},
    )


def _evaluate(
    dataset: Dataset, development: Sample, fits: dict[str, Fitted], risks: dict[str, np.ndarray]
) -> dict[str, Any]:
    every = -(-len(development) // _MOST_ROWS_EXPLAINED)
    explained = development.inputs.take(np.arange(0, len(development), every))
    models, domains = {}, dict(dataset.domains)
    for name, fit in fits.items():
        fitted = dataset.in_development.copy()
        fitted[dataset.in_development] = fit.rows
        parts = pd.DataFrame(fit.model.contributions_of(explained), columns=fit.model.variables)
        models[name] = ModelRisks(risks[name], fit.parameters, fitted, fit.log_likelihood, parts)
        domains |= {term.name: term.domain for term in fit.model.all_terms if term.domain}
    return evaluate(
        dataset.rows,
        models,
        patients=dataset.patients,
        baseline=SELECTED if SELECTED in fits else STRUCTURED,
        subgroups=dataset.subgroups,
        follow_up=dataset.follow_up,
        comparators=dataset.comparators,
        predictors=dataset.predictors,
        text_columns=dataset.text_columns,
        domains=domains,
    )


def _saved(
    dataset: Dataset, development: Sample, fits: dict[str, Fitted], risks: dict[str, np.ndarray]
) -> SavedModel:
    models = {
        name: fit.model.model_copy(
            update={"thresholds": deployment.thresholds(development, fit, risks[name])}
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
        base_rate=development.outcome.mean(),
        distributions={name: deployment.distribution(development, name) for name in columns},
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


def _merge(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    merged = dict(first)
    for key, value in second.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both else value
    return merged
