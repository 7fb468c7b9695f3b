"""Develop a structured model and a text model, validate both, and compare them."""

import io
import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from carecast_models.dataset import DEVELOPMENT, VALIDATION, Dataset
from carecast_models.errors import StudyError
from carecast_models.evaluation.plain import plain
from carecast_models.evaluation.sections import ModelRisks, evaluate
from carecast_models.fitting import deployment, guards, splitting, tables
from carecast_models.fitting.checks import run_checks
from carecast_models.fitting.encoding import check_names
from carecast_models.fitting.given import as_fitted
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
            "features.csv": _csv(self.features),
            "predictions.csv": _csv(self.predictions),
        }


def analyse(dataset: Dataset, method: Method, validation: Validation, seed: int = 0) -> Analysis:
    dataset = splitting.assign_periods(dataset.take(np.arange(len(dataset))), validation, seed)
    everyone, in_development = Sample.of(dataset), dataset.in_development
    development, held_out = everyone.take(in_development), everyone.take(~in_development)
    crossed = validation.scheme in ("kfold", "repeated")
    if len(development) and not len(held_out) and not crossed:
        raise StudyError("There are no validation rows. Choose periods that the data cover.")
    guards.require_events(development)
    check_names(everyone, method)

    fits = develop(development, method, seed)
    risks = {name: fit.model.risk_of(everyone.inputs) for name, fit in fits.items()}
    saved = deployment.saved_model(dataset, development, fits, risks)
    added: dict[str, Any] = {
        "method": method.model_dump(),
        "validation": {**validation.model_dump(), "design": validation.design},
        "seed": seed,
        "tables": [table for name, fit in fits.items() for table in tables.model_tables(name, fit)],
        "warnings": guards.data_warnings(development, held_out, saved),
    }
    if method.checks and crossed:
        added["warnings"].append("The checks of richer models need a validation set; none was run.")
    elif method.checks:
        final = fits.get(TEXT, fits[STRUCTURED]).model
        added["checks"] = run_checks(development, held_out, final, method, seed)
        added["tables"] += tables.check_tables(added["checks"])

    scheme: str = validation.resampling or ("kfold" if method.name == "paper" else "none")
    judged = dataset
    if crossed or scheme != "none":
        scheme = validation.scheme if crossed else scheme
        try:
            held_out_risks, added["resampling"] = resample(
                development, method, validation, scheme, seed
            )
        except StudyError as error:
            if crossed:
                raise
            added["warnings"].append(f"The development data could not be resampled. {error}")
        else:
            added["tables"] += tables.resampling_tables(added["resampling"])
            if crossed:
                judged, risks = _with_held_out_rows(dataset, risks, held_out_risks)
    results = _results(judged, development, fits, risks, saved, added)
    return Analysis(results, saved, _predictions(judged, risks), _features(dataset))


def assess(dataset: Dataset, model: SavedModel) -> Analysis:
    """Test a saved or published model as it stands. Development rows only set its cut-offs."""
    dataset = dataset.take(np.arange(len(dataset)))
    if not len(dataset):
        raise StudyError("There are no rows to test the model on.")
    given = {STRUCTURED: model.structured} | ({TEXT: model.text} if model.text else {})
    risks = {name: own.risk(dataset.predictors, dataset.documents) for name, own in given.items()}
    judged, judged_risks, warnings = dataset, risks, []
    if dataset.rows["period"].nunique() == 1:
        judged, judged_risks = _with_held_out_rows(dataset, risks, risks)
        warnings.append("One period served both to choose the cut-offs and to test them.")
    development = Sample.of(judged).take(judged.in_development)
    fits = {name: as_fitted(own, development) for name, own in given.items()}
    if not model.structured.thresholds:
        local = deployment.saved_model(judged, development, fits, judged_risks)
        model = local.model_copy(
            update=model.model_dump(include={"description", "learnt_until", "text_sources"})
        )
    design = "A model made elsewhere was tested as it stands, with no coefficient refitted."
    added = {
        "method": {"name": "given"},
        "validation": {"scheme": "external", "design": design},
        "warnings": warnings,
    }
    results = _results(judged, development, fits, judged_risks, model, added)
    return Analysis(results, model, _predictions(dataset, risks), _features(dataset))


def _results(
    dataset: Dataset,
    development: Sample,
    fits: dict[str, Fitted],
    risks: dict[str, np.ndarray],
    saved: SavedModel,
    added: dict[str, Any],
) -> dict[str, Any]:
    models = {
        name: {"variables": fit.model.variables, "coefficients": fit.estimates, "steps": fit.steps}
        for name, fit in fits.items()
    }
    measured = _evaluate(dataset, development, fits, risks)
    results = _merge(_merge(added, dataset.about), _merge(measured, {"models": models}))
    warnings = [
        *guards.leakage_warnings(development, as_at_index=dataset.as_at_index),
        *dataset.warnings,
        *(warning for fit in fits.values() for warning in fit.warnings),
        *added["warnings"],
        *measured["warnings"],
    ]
    return plain(
        results
        | {
            "fingerprint": saved.fingerprint,
            "tables": [*dataset.about.get("tables", ()), *added.get("tables", ())],
            "warnings": list(dict.fromkeys(warnings)),
        }
    )


def _predictions(dataset: Dataset, risks: dict[str, np.ndarray]) -> pd.DataFrame:
    columns = {STRUCTURED: np.nan, TEXT: np.nan} | risks
    leading = dataset.rows.iloc[:, :_LEADING_COLUMNS]
    return leading.assign(**{f"risk_{name}": risk for name, risk in columns.items()})


def _features(dataset: Dataset) -> pd.DataFrame:
    leading = dataset.rows.iloc[:, :_LEADING_COLUMNS]
    return leading.join(dataset.predictors, rsuffix=" (predictor)")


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


def _csv(frame: pd.DataFrame) -> bytes:
    """Arrow writes numbers ten times faster than pandas, but quotes all text or none."""
    text = [name for name in frame if frame[name].dtype.kind not in "iuf"]
    frame = frame.astype(dict.fromkeys(text, "str"))
    quoted = any(frame[name].str.contains(r'[",\r\n]').any() for name in text)
    options = csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
    body = io.BytesIO()
    body.write(frame[:0].to_csv(index=False, lineterminator="\n").encode())
    csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), body, options)
    return body.getvalue()


def _merge(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    merged = dict(first)
    for key, value in second.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if both else value
    return merged
