"""The parts of results.json that follow from outcomes and risks."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.errors import StudyError
from carecast_models.evaluation.characteristics import characteristics
from carecast_models.evaluation.contributions import relative_contributions
from carecast_models.evaluation.curves import curves
from carecast_models.evaluation.cutoffs import cutoff_table
from carecast_models.evaluation.discrimination import auc, compare_aucs, compare_samples
from carecast_models.evaluation.fairness import fairness
from carecast_models.evaluation.gain import development_gain, validation_gain
from carecast_models.evaluation.intervals import Estimate, count_patients, patient_codes
from carecast_models.evaluation.performance import explained, performance
from carecast_models.evaluation.plain import plain
from carecast_models.evaluation.survival import survival_by_tercile

PERIODS = ("development", "validation")
# On fewer patients with the outcome than this, DeLong's interval is far too narrow.
FEWEST_FOR_A_VERDICT = 5


@dataclass(frozen=True)
class ModelRisks:
    """What evaluation needs to know of a fitted model."""

    risk: np.ndarray
    """For every row of both periods."""
    parameters: float
    """Effective degrees of freedom, with the intercept."""
    fitted: np.ndarray | None = None
    """The rows that the fit used, if not all the development rows."""
    log_likelihood: float | None = None
    """The fit's own, where the risks do not give it, as with a random intercept."""
    contributions: pd.DataFrame | None = None
    """Log-odds by variable, on development rows."""


@dataclass(frozen=True)
class _Cohort:
    outcome: np.ndarray
    patients: np.ndarray
    development: np.ndarray
    validation: np.ndarray

    @property
    def periods(self) -> dict[str, np.ndarray]:
        return {"development": self.development, "validation": self.validation}

    def select(self, rows: np.ndarray, *risks: np.ndarray) -> tuple[Any, ...]:
        """The outcome, each risk and the patients, in the order that the measures take them."""
        return self.outcome[rows], *(risk[rows] for risk in risks), self.patients[rows]


def evaluate(
    rows: pd.DataFrame,
    models: Mapping[str, ModelRisks],
    *,
    patients: np.ndarray | None = None,
    baseline: str = "structured",
    subgroups: pd.DataFrame | None = None,
    follow_up: pd.DataFrame | None = None,
    comparators: pd.DataFrame | None = None,
    predictors: pd.DataFrame | None = None,
    text_columns: Collection[str] = (),
    domains: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Evaluate the `structured` model, and the `text` model against the one named `baseline`.

    `rows` has `period` and `outcome`; every other input is aligned with it by position.
    """
    cohort = _Cohort(
        rows["outcome"].to_numpy(dtype=np.int64),
        patient_codes(patients, len(rows)),
        *((rows["period"] == period).to_numpy(dtype=bool) for period in PERIODS),
    )
    for period, members in cohort.periods.items():
        if not members.any():
            raise StudyError(
                f"The {period} period has no rows. Choose periods that the data cover."
            )
    measured = {name: _model(cohort, model, follow_up) for name, model in models.items()}
    for name, model in models.items():
        if model.contributions is not None:
            from_text = set(text_columns)
            if predictors is not None:  # words have no column of their own
                from_text |= set(model.contributions.columns) - set(predictors.columns)
            measured[name]["contributions"] = relative_contributions(
                model.contributions, from_text, domains or {}
            )
    risks = {"structured": models[baseline].risk}
    if "text" in models:
        risks["text"] = models["text"].risk
    subgroups = pd.DataFrame() if subgroups is None else subgroups
    described = _described(subgroups, pd.DataFrame() if predictors is None else predictors)
    return plain(
        {
            "cohort": {
                period: cohort_size(*cohort.select(members))
                for period, members in cohort.periods.items()
            },
            "models": {"structured": None, "text": None, **measured},
            "text_gain": _gain(cohort, models, measured, baseline) if "text" in models else None,
            "comparators": [] if comparators is None else _comparators(cohort, comparators, risks),
            "fairness": fairness(
                subgroups, cohort.outcome, risks, cohort.patients, *cohort.periods.values()
            ),
            "characteristics": characteristics(
                described, set(text_columns), cohort.patients, cohort.periods
            ),
            "warnings": _warnings(cohort),
        }
    )


def _described(subgroups: pd.DataFrame, predictors: pd.DataFrame) -> dict[Any, pd.Series]:
    """Table 1's variables: the predictors, after any subgroup that is not already among them."""
    further = {
        name: values
        for name, values in subgroups.items()
        if name not in predictors
        and not any(values.array.equals(other.array) for _, other in predictors.items())
    }
    return further | dict(predictors.items())


def cohort_size(outcome: np.ndarray, patients: np.ndarray) -> dict[str, int]:
    return {
        "n": len(outcome),
        "events": int(outcome.sum()),
        "patients": count_patients(patients),
        "patients_with_event": count_patients(patients[outcome == 1]),
    }


def _model(cohort: _Cohort, model: ModelRisks, follow_up: pd.DataFrame | None) -> dict[str, Any]:
    fitted = cohort.development if model.fitted is None else cohort.development & model.fitted
    development = performance(*cohort.select(fitted, model.risk), fitted_here=True)
    if model.log_likelihood is not None:
        development |= explained(cohort.outcome[fitted], model.log_likelihood)
    development["parameters"] = model.parameters
    development["aic"] = 2 * model.parameters - 2 * development["log_likelihood"]
    validation = performance(*cohort.select(cohort.validation, model.risk))
    measured = {
        "development": development,
        "validation": validation,
        "auc_drop": compare_samples(
            Estimate(development["auc"], development["auc_se"]),
            count_patients(cohort.patients[fitted]),
            Estimate(validation["auc"], validation["auc_se"]),
            count_patients(cohort.patients[cohort.validation]),
        ),
        "curves": curves(*cohort.select(cohort.validation, model.risk)),
        "cutoffs": cutoff_table(cohort.outcome, model.risk, cohort.patients, cohort.periods),
    }
    if follow_up is not None:
        time, event = (
            follow_up[name].to_numpy(float, na_value=np.nan) for name in ("time", "event")
        )
        rows = cohort.validation & np.isfinite(time + event)
        if rows.any():
            measured["survival"] = survival_by_tercile(
                time[rows], event[rows], model.risk[rows], cohort.patients[rows]
            )
    return measured


def _gain(
    cohort: _Cohort, models: Mapping[str, ModelRisks], measured: Mapping[str, Any], baseline: str
) -> dict[str, Any]:
    def against(name: str) -> dict[str, Any]:
        selected = cohort.select(cohort.validation, models["text"].risk, models[name].risk)
        gain = compare_aucs(*selected)
        if gain.value and _rarer_class(cohort) < FEWEST_FOR_A_VERDICT:
            gain = Estimate(gain.value, math.nan)
        return validation_gain(gain, measured[name]["validation"], measured["text"]["validation"])

    gain = {
        **development_gain(measured["structured"]["development"], measured["text"]["development"]),
        **against(baseline),
        "baseline": baseline,
    }
    if baseline != "structured":
        gain["against_structured"] = against("structured")
    return gain


def _comparators(
    cohort: _Cohort, scores: pd.DataFrame, risks: Mapping[str, np.ndarray]
) -> list[dict[str, Any]]:
    """Existing scores, against each model on the validation rows that have the score."""
    compared = []
    for name, values in scores.items():
        score = values.to_numpy(float, na_value=np.nan)
        rows = cohort.validation & np.isfinite(score)
        area = auc(*cohort.select(rows, score))
        entry = {
            "name": name,
            **cohort_size(*cohort.select(rows)),
            "auc": area.value,
            "auc_ci": area.unit_interval,
        }
        for model, risk in risks.items():
            gain = compare_aucs(*cohort.select(rows, risk, score))
            entry[model] = {"auc_gain": gain.value, "auc_gain_ci": gain.interval, "p": gain.p}
        compared.append(entry)
    return compared


def _rarer_class(cohort: _Cohort) -> int:
    """Validation patients with the outcome, or those without it if they are fewer."""
    outcome, patients = cohort.select(cohort.validation)
    return min(count_patients(patients[outcome == value]) for value in (0, 1))


def _warnings(cohort: _Cohort) -> list[str]:
    rarer = _rarer_class(cohort)
    if not rarer:
        return [
            "Every validation row has the same outcome, so discrimination cannot be measured. "
            "Validate on a longer period or a larger site."
        ]
    if rarer < 100:
        return [
            "Fewer than 100 validation patients had the outcome, or fewer than 100 did not, so "
            "the measures are imprecise. Read the intervals, or validate on more data."
        ]
    return []
