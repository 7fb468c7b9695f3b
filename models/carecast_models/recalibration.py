"""Correct the size of a saved model's risks on local data, leaving their order as it is."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from carecast_models.dataset import DEVELOPMENT, VALIDATION, Dataset
from carecast_models.errors import StudyError
from carecast_models.evaluation import calibration
from carecast_models.evaluation.curves import calibration_curve
from carecast_models.evaluation.discrimination import compare_aucs
from carecast_models.evaluation.gain import validation_gain
from carecast_models.evaluation.performance import performance
from carecast_models.evaluation.plain import plain
from carecast_models.evaluation.sections import cohort_size
from carecast_models.fitting import deployment, splitting
from carecast_models.fitting.guards import unseen_levels
from carecast_models.fitting.sample import MIN_EVENTS, Fitted, Sample, listed
from carecast_models.flat import Layout
from carecast_models.flat.columns import as_iso, read_outcome
from carecast_models.saved import RiskModel, SavedModel

# A recalibration on fewer events can add about as much error as it removes.
ENOUGH_EVENTS = 100
_FOLDS = 10


def usable_rows(
    saved: SavedModel, table: pd.DataFrame, outcome: str, *, all_rows: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """The rows that have an outcome and that the model was not fitted to, and what was left out."""
    warnings = []
    kept = ~np.isnan(read_outcome(table[outcome]))
    if not kept.all():
        warnings.append(f"Left out {(~kept).sum():,} rows with no outcome.")
    # A published model has no fingerprint, and was fitted to none of these rows.
    if saved.fingerprint and "period" in table and table["period"].isin([DEVELOPMENT]).any():
        later = table["period"].isin([VALIDATION]).to_numpy()
        if all_rows or not later.any():
            warnings.append(
                "The table has development rows. If the model was fitted to them, they flatter it "
                "and the update will be too small."
            )
        else:
            kept &= later
            warnings.append(
                "Only the table's validation rows were used, since the model may have been fitted "
                "to the others. If it was not, use --all-rows."
            )
    return table[kept].reset_index(drop=True), warnings


def local_dataset(
    table: pd.DataFrame,
    layout: Layout,
    predictors: pd.DataFrame,
    documents: pd.Series | None,
    warnings: list[str],
) -> Dataset:
    rows = pd.DataFrame(
        {
            "index_time": as_iso(table["index_time"]) if "index_time" in table else "",
            "period": DEVELOPMENT,
            "outcome": read_outcome(table[layout.outcome]),
        }
    )
    patients = np.arange(len(table))
    if key := layout.patient or layout.id:
        patients = np.where(table[key].isna(), -1 - patients, pd.factorize(table[key])[0])
    return Dataset(rows, patients, predictors, documents=documents, warnings=warnings)


def recalibrate(
    saved: SavedModel, dataset: Dataset, *, intercept_only: bool = False, seed: int = 0
) -> tuple[SavedModel, dict[str, Any]]:
    """The updated model, and results.json: each model before, after, and after on held-out rows."""
    sample = Sample.of(dataset)
    outcome, patients = sample.outcome, sample.patients
    rarer = min(sample.count_patients(outcome == value) for value in (0, 1))
    if rarer < MIN_EVENTS:
        raise StudyError(
            f"Recalibration needs at least {MIN_EVENTS} patients with the outcome and "
            f"{MIN_EVENTS} without, and is reliable from about {ENOUGH_EVENTS}. Use more data."
        )
    fold = splitting.folds(patients, outcome, _FOLDS, seed)
    updated: dict[str, Any] = {}
    measured: dict[str, Any] = {"structured": None, "text": None}
    risks = {}
    for name, model in (("structured", saved.structured), ("text", saved.text)):
        if model is not None:
            risks[name] = model.risk_of(sample.inputs)
            updated[name], measured[name] = _update(
                model, risks[name], sample, fold, intercept_only
            )
    gain = None
    if saved.text is not None:
        change = compare_aucs(outcome, risks["text"], risks["structured"], patients)
        gain = validation_gain(change, *(measured[name]["validation"] for name in risks))
    warnings = list(dataset.warnings)
    if unseen := unseen_levels(saved.text or saved.structured, sample.inputs):
        warnings.append(
            f"Levels that the model has not seen count as average in: {listed(unseen)}."
        )
    if rarer < ENOUGH_EVENTS:
        warnings.append(
            f"Fewer than {ENOUGH_EVENTS} patients had the outcome, or fewer did not, so the "
            "update is itself uncertain. Trust it only if the cross-validated figures improve."
        )
    results = {
        "recalibration": {"intercept_only": intercept_only, "folds": _FOLDS},
        "study": saved.study,
        "synthetic": saved.synthetic,
        "cohort": {"validation": cohort_size(outcome, patients)},
        "models": measured,
        "text_gain": gain,
        "seed": seed,
        "warnings": warnings,
    }
    return _with_local_summaries(saved, updated, dataset), plain(results)


def _with_local_summaries(
    saved: SavedModel, models: dict[str, RiskModel], dataset: Dataset
) -> SavedModel:
    """Alert cut-offs and the baselines for drift now come from the local rows."""
    sample, everyone = Sample.of(dataset), np.ones(len(dataset), dtype=bool)
    local = deployment.saved_model(
        dataset,
        sample,
        {name: Fitted(model, 2, everyone, []) for name, model in models.items()},
        {name: model.risk_of(sample.inputs) for name, model in models.items()},
    )
    renewed = ("structured", "text", "fingerprint", "base_rate", "distributions")
    changes = {name: getattr(local, name) for name in renewed}
    changes["learnt_until"] = max(
        filter(None, (saved.learnt_until, local.learnt_until)), default=None
    )
    changes["description"] = f"Recalibrated on local data. {saved.description or ''}".strip()
    return saved.model_copy(update=changes)


def _update(
    model: RiskModel, before: np.ndarray, sample: Sample, fold: np.ndarray, intercept_only: bool
) -> tuple[RiskModel, dict[str, Any]]:
    outcome, patients = sample.outcome, sample.patients
    model = _marginal(model, before, sample)
    linear = model.log_odds_of(sample.inputs)

    def line(rows: Any) -> tuple[float, float]:
        if intercept_only:
            return calibration.calibration_intercept(outcome[rows], expit(linear[rows])).value, 1.0
        intercept, slope = calibration.calibration_line(outcome[rows], expit(linear[rows]))
        if np.isnan(slope.value):
            raise StudyError(
                "No slope can be fitted: the risks are all alike, or they split the outcomes "
                "perfectly. Update the intercept only, or use more data."
            )
        return intercept.value, slope.value

    intercept, slope = line(slice(None))
    if slope <= 0:
        raise StudyError(
            "On these data higher risks do not mean more outcomes, which recalibration cannot "
            "mend. Check how the outcome and predictors are coded, or develop a new model."
        )
    held_out = np.empty(len(outcome))
    for number in np.unique(fold):
        shift, scale = line(fold != number)
        held_out[fold == number] = expit(shift + scale * linear[fold == number])
    model = model.recalibrated(intercept, slope)
    after = model.risk_of(sample.inputs)
    return model, {
        "intercept": intercept,
        "slope": slope,
        "before": performance(outcome, before, patients),
        "after": performance(outcome, after, patients, fitted_here=True),
        "validation": performance(outcome, held_out, patients),
        "curves": {
            "before": calibration_curve(outcome, before, patients),
            "after": calibration_curve(outcome, after, patients),
        },
    }


def _marginal(model: RiskModel, risk: np.ndarray, sample: Sample) -> RiskModel:
    """A model with a random intercept, as the plain one whose log-odds come nearest to its risks.

    Averaging over patients bends the log-odds, so no straight line could correct them exactly.
    """
    if not model.random_sd and not any(leaf.model.random_sd for leaf in model.leaves):
        return model
    fixed = {"random_sd": 0.0}
    leaves = [
        leaf.model_copy(update={"model": leaf.model.model_copy(update=fixed)})
        for leaf in model.leaves
    ]
    model = model.model_copy(update={**fixed, "leaves": leaves})
    slope, intercept = np.polyfit(model.log_odds_of(sample.inputs), calibration.log_odds(risk), 1)
    return model.recalibrated(float(intercept), float(slope))
