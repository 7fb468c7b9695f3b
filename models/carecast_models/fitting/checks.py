"""Would interactions, logs, splines or the lasso have done better than the final model?"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from carecast_models.evaluation.discrimination import auc, compare_aucs
from carecast_models.fitting.design import Design
from carecast_models.fitting.encoding import learn_terms, spline_knots
from carecast_models.fitting.penalised import PenalisedFitter
from carecast_models.fitting.sample import Sample
from carecast_models.fitting.screening import likelihood_ratio
from carecast_models.fitting.terms import Interaction, Number, Term
from carecast_models.fitting.unpenalised import fit_unpenalised
from carecast_models.method import Method
from carecast_models.saved import RiskModel

_MOST_VARIABLES = 60
_MOST_INTERACTING = 6
_WIDEST_INTERACTION = 20
_PLAIN = Method(name="plain")


def run_checks(
    development: Sample, validation: Sample, model: RiskModel, method: Method, seed: int
) -> list[dict[str, Any]]:
    """Each richer model is chosen on development rows and judged on validation rows.

    The base is an unpenalised fit of the final model's strongest variables, untransformed.
    """
    candidates = learn_terms(development, _PLAIN)[0]
    spread = model.contributions_of(development.inputs).std(axis=0)
    by_name = {term.name: term for term in candidates}
    ranked = [model.variables[place] for place in np.argsort(-spread, kind="stable")]
    base = {name: by_name[name] for name in ranked[:_MOST_VARIABLES] if name in by_name}

    def risk(terms: dict[str, Term]) -> np.ndarray:
        design = Design.of(development, list(terms.values()))
        return fit_unpenalised(development, design, _PLAIN).model.risk_of(validation.inputs)

    base_fit, base_risk = Design.of(development, list(base.values())).fit(), risk(base)
    results = []
    for check in method.checks:
        tests, adopted = [], {}
        if check == "lasso":
            lasso = PenalisedFitter(development, candidates, Method(l1_ratio=1), seed)
            richer = lasso.with_text().model.risk_of(validation.inputs)
        else:
            tried = list(_alternatives(check, development, list(base.values())))
            for term in tried:
                fit = Design.of(development, list((base | {term.name: term}).values())).fit()
                # A log replaces the line, so it is judged as if it cost one more parameter.
                test = likelihood_ratio(base_fit, fit, 1 if check == "logs" else None)
                tests.append({"term": term.name, **test})
                if test["p"] < 0.05 / len(tried):
                    adopted[term.name] = term
            richer = risk(base | adopted) if adopted else base_risk
        gain = compare_aucs(validation.outcome, richer, base_risk, validation.patients)
        results.append(
            {
                "check": check,
                "tests": tests,
                "adopted": list(adopted),
                "base_auc": auc(validation.outcome, base_risk).value,
                "auc": auc(validation.outcome, richer).value,
                "p": gain.p,
            }
        )
    return results


def _alternatives(check: str, sample: Sample, terms: list[Term]) -> Iterator[Term]:
    if check == "interactions":
        for left, right in combinations(terms[:_MOST_INTERACTING], 2):
            if len(left.labels) * len(right.labels) <= _WIDEST_INTERACTION:
                yield Interaction(name=f"{left.name}:{right.name}", left=left, right=right)
        return
    for term in terms:
        if not isinstance(term, Number):
            continue
        values = sample.inputs.numbers(term.name)
        values = values[~np.isnan(values)]
        if check == "logs" and values.min() >= 0 and len(np.unique(values)) > 2:
            yield term.model_copy(update={"log": True})
        elif check == "splines" and (knots := spline_knots(values)):
            yield term.model_copy(update={"knots": knots})
