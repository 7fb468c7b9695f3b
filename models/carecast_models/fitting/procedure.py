"""Develop a method's models from a sample. Everything that is learnt is learnt in here."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from carecast_models.errors import StudyError
from carecast_models.fitting import tree
from carecast_models.fitting.encoding import learn_terms
from carecast_models.fitting.penalised import PenalisedFitter
from carecast_models.fitting.sample import MIN_EVENTS, Fitted, Sample
from carecast_models.fitting.selection import Selection
from carecast_models.fitting.terms import Term
from carecast_models.fitting.unpenalised import estimate, fit_unpenalised
from carecast_models.method import Method
from carecast_models.saved import RiskModel

STRUCTURED, TEXT = "structured", "text"
# The paper's structured model is its final one without the text terms. This is the fair rival:
# the model that the same procedure finds when it is never shown the text.
SELECTED = "structured_selected"


def model_names(sample: Sample, method: Method) -> list[str]:
    if not sample.has_text:
        return [STRUCTURED]
    return [STRUCTURED, TEXT, SELECTED] if method.name == "paper" else [STRUCTURED, TEXT]


def develop(sample: Sample, method: Method, seed: int) -> dict[str, Fitted]:
    """The models that `model_names` lists."""
    if sample.rarer_class < MIN_EVENTS / 2:
        raise StudyError(
            "Too few events are left in one of the splits to fit a model. Use more data, more "
            "folds or a smaller share held out."
        )
    terms, warnings = learn_terms(sample, method)
    paths = tree.grow(sample, terms, method, seed) if method.tree_leaves else [[]]
    if len(paths) > 1:
        fits = _develop_leaves(sample, paths, method, seed)
    else:
        fits = _develop_models(sample, terms, method, seed)
        if method.tree_leaves:
            warnings.append("The data were too few for a tree, so one model serves every patient.")
    for fit in fits.values():
        fit.model.scorecard = method.scorecard
    return {name: replace(fit, warnings=warnings + fit.warnings) for name, fit in fits.items()}


def _develop_leaves(sample: Sample, paths: list, method: Method, seed: int) -> dict[str, Fitted]:
    members = [
        np.logical_and.reduce([condition.met(sample.inputs) for condition in path])
        for path in paths
    ]
    by_leaf = []
    for rows in members:
        leaf = sample.take(rows)
        if leaf.rarer_class < MIN_EVENTS:
            by_leaf.append(dict.fromkeys(model_names(sample, method), _rate_only(leaf)))
        else:
            by_leaf.append(_develop_models(leaf, learn_terms(leaf, method)[0], method, seed))
    return {
        name: tree.join(sample, paths, members, [fits[name] for fits in by_leaf])
        for name in model_names(sample, method)
    }


def _rate_only(leaf: Sample) -> Fitted:
    intercept = float(logit((leaf.outcome.sum() + 0.5) / (len(leaf) + 1)))
    return Fitted(
        RiskModel(intercept=intercept),
        1,
        np.ones(len(leaf), dtype=bool),
        [estimate(None, "intercept", intercept)],
        warnings=["Too few events for a model, so everyone has the same risk."],
    )


def _develop_models(
    sample: Sample, terms: list[Term], method: Method, seed: int
) -> dict[str, Fitted]:
    chosen = Selection(sample, terms, method, seed)
    if not sample.has_text:
        return {STRUCTURED: _fit(chosen, seed)}
    if method.name == "penalised" and not chosen.steps:
        fitter = PenalisedFitter(sample, terms, method, seed)
        return {STRUCTURED: fitter.structured(), TEXT: fitter.with_text()}

    text = _fit(chosen, seed)
    structured = [term for term in terms if not term.is_text]
    if method.name != "paper":
        # The same rows as the text model, so that their R² and AIC can be compared.
        no_outliers = method.model_copy(update={"outlier_limit": None})
        own = _fit(Selection(chosen.sample, structured, no_outliers, seed), seed)
        return {STRUCTURED: replace(own, rows=chosen.rows), TEXT: text}
    design = chosen.design.keep(term.name for term in structured)
    stripped = fit_unpenalised(chosen.sample, design, method)
    summary = "The final model was refitted without its text terms, with no new search."
    steps = [{"step": "without_text", "summary": summary}, *stripped.steps]
    return {
        STRUCTURED: replace(stripped, rows=chosen.rows, steps=steps),
        TEXT: text,
        SELECTED: _fit(Selection(sample, structured, method, seed), seed),
    }


def _fit(chosen: Selection, seed: int) -> Fitted:
    if chosen.method.name == "penalised":
        fitter = PenalisedFitter(chosen.sample, chosen.terms, chosen.method, seed)
        has_text = any(term.is_text for term in chosen.terms)
        fit = fitter.with_text() if has_text else fitter.structured()
    else:
        fit = fit_unpenalised(chosen.sample, chosen.design, chosen.method)
    return replace(
        fit,
        rows=chosen.rows,
        steps=chosen.steps + fit.steps,
        warnings=chosen.warnings + fit.warnings,
    )
