"""The final fit of an unpenalised method, with Wald tests and intervals."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from carecast_models.evaluation.calibration import log_likelihood
from carecast_models.fitting.design import Design
from carecast_models.fitting.logistic import Fit, clustered_covariance, fit_firth
from carecast_models.fitting.mixed import fit_mixed
from carecast_models.fitting.sample import Fitted, Sample, listed
from carecast_models.fitting.terms import Bands, Term
from carecast_models.method import Method
from carecast_models.saved import RiskModel

_EVENTS_PER_PARAMETER = 10
_MOST_SHOWN = 50
# Of a log odds ratio across a column's whole range, where separation leaves it unbounded.
_PRIOR_SD = 2.5
# The share of the ordinary fit's gain in log-likelihood that a mixed model's risks may give up.
_MOST_LOST = 0.25


def fit_unpenalised(sample: Sample, design: Design, method: Method) -> Fitted:
    fit = design.fit()
    separating = _separating(design, fit.runaway)
    if separating:
        fit = fit_firth(design.matrix, design.outcome)
    covariance = fit.covariance
    if sample.has_repeats:
        covariance = clustered_covariance(design.matrix, design.outcome, fit, sample.patients)
    fitted = _as_fitted(design, fit.coefficients, covariance)
    if method.random_intercept:
        fitted = _with_random_intercept(sample, design, fit, fitted, bool(separating))
    if separating:
        remedy = "estimates under a weak prior" if fitted.model.random_sd else "Firth's estimates"
        fitted.warnings.append(
            f"Separation: some values of {listed(separating)} predict the outcome perfectly, so "
            f"ordinary estimates would be infinite and {remedy} are shown. Check that these "
            "are known before the outcome; pool rare levels, or use the penalised method."
        )
    if sample.rarer_class < _EVENTS_PER_PARAMETER * (fitted.parameters - 1):
        fitted.warnings.append(
            f"There are fewer than {_EVENTS_PER_PARAMETER} events for each parameter, so an "
            "unpenalised model will overfit. Prefer the penalised method, or fewer predictors."
        )
    return fitted


def _with_random_intercept(
    sample: Sample, design: Design, fit: Fit, ordinary: Fitted, separated: bool
) -> Fitted:
    """The mixed model, unless its fixed effects would predict much worse than the ordinary fit."""
    if not sample.has_repeats:
        ordinary.warnings.append("No patient has two rows, so no random intercept was fitted.")
        return ordinary
    ridge = (np.ptp(design.matrix, axis=0) / _PRIOR_SD) ** 2 if separated else None
    found = fit_mixed(design.matrix, design.outcome, sample.patients, fit, ridge)
    mixed = _as_fitted(design, found.coefficients, found.covariance)
    mixed.model.random_sd, mixed.log_likelihood = found.random_sd, found.log_likelihood
    mixed.parameters += 1
    summary = f"The patients' random intercepts have a standard deviation of {found.random_sd:.3g}."
    step = {"step": "random_intercept", "summary": summary, "sd": found.random_sd}

    # Judged as each would be used: on a patient whose own intercept is unknown.
    risks = (mixed.model.risk_of(sample.inputs), fit.risk, np.full(len(sample), fit.risk.mean()))
    own, best, null = (log_likelihood(sample.outcome, risk) for risk in risks)
    if best - own <= max(_MOST_LOST * (best - null), mixed.parameters):
        mixed.steps.append(step)
        return mixed
    ordinary.steps.append(step | {"coefficients": mixed.estimates})
    ordinary.warnings.append(
        "The random-intercept model predicts poorly for a patient whose intercept is unknown, as "
        "happens when a patient's outcomes overlap or earlier ones are predictors. The ordinary "
        "fit, with errors clustered by patient, was saved; the mixed fit is shown beside it."
    )
    return ordinary


def _as_fitted(design: Design, coefficients: np.ndarray, covariance: np.ndarray) -> Fitted:
    # A binned number has one coefficient, but its bands' scores were estimated too.
    bands = [term for term in design.terms.values() if isinstance(term, Bands) and term.edges]
    parameters = len(coefficients) + sum(len(term.edges) - 1 for term in bands)
    change = design.to_original_scale()
    coefficients = change @ coefficients
    errors = np.sqrt(np.maximum(np.einsum("ij,ij->i", change @ covariance, change), 0))
    terms, estimates = [], []
    for name, term in design.terms.items():
        columns, places, labels = design.columns[name], design.places[name], term.labels
        own = np.zeros(len(labels))
        own[places] = coefficients[columns]
        average = float(design.means[columns] @ coefficients[columns])
        terms.append(term.model_copy(update={"coefficients": own.tolist(), "average": average}))
        estimates += [
            estimate(term, labels[place], coefficients[column], errors[column])
            for place, column in zip(places, columns, strict=True)
        ]
    estimates.sort(key=lambda entry: -abs(entry.get("z", 0)))
    estimates.append(estimate(None, "intercept", coefficients[0], errors[0]))
    model = RiskModel(intercept=coefficients[0], terms=terms)
    return Fitted(model, parameters, np.ones(len(design.outcome), dtype=bool), estimates)


def estimate(term: Term | None, label: str, coefficient: float, se: float = 0) -> dict[str, Any]:
    """One line of the table of coefficients."""
    entry: dict[str, Any] = {
        "term": label,
        "variable": term.name if term else label,
        "is_text": bool(term and term.is_text),
        "coefficient": coefficient,
    }
    margin = ndtri(0.975) * se
    with np.errstate(over="ignore"):
        entry["odds_ratio"], *interval = np.exp(coefficient + np.array([0, -margin, margin]))
    if se:
        z = coefficient / se
        entry |= {"se": se, "z": z, "p": 2 * ndtr(-abs(z)), "ci": interval}
    return entry


def estimates_without_errors(term: Term) -> list[dict[str, Any]]:
    """For shrunken or given coefficients, which have no valid Wald tests or intervals."""
    pairs = [pair for pair in zip(term.labels, term.coefficients, strict=True) if pair[1]]
    if len(pairs) > _MOST_SHOWN:
        pairs = sorted(pairs, key=lambda pair: -abs(pair[1]))[:_MOST_SHOWN]
    return [estimate(term, label, coefficient) for label, coefficient in pairs]


def _separating(design: Design, runaway: np.ndarray | None) -> list[str]:
    if runaway is None:
        return []
    pull = np.abs(runaway) * np.ptp(design.matrix, axis=0)
    return [name for name, own in design.columns.items() if pull[own].max() >= pull.max() / 10]
