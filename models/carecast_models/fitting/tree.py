"""Split patients with a tree, so that each leaf can have a model of its own."""

from collections.abc import Iterator

import numpy as np

from carecast_models.fitting.sample import MIN_EVENTS, Fitted, Sample
from carecast_models.fitting.terms import MIN_PATIENTS, OTHER, Bands, Factor, Number, Term
from carecast_models.method import Method
from carecast_models.saved import Condition, Leaf, RiskModel

_SMALLEST_LEAF_SHARE = 0.02


def grow(sample: Sample, terms: list[Term], method: Method, seed: int) -> list[list[Condition]]:
    """The conditions that define each leaf. Text never splits, so both models share the tree."""
    # Slow to import, and needed by no other method.
    from sklearn.tree import DecisionTreeClassifier

    wanted = [
        term
        for term in terms
        if not term.is_text and (not method.tree_on or term.name in method.tree_on)
    ]
    candidates = [found for term in wanted for found in _candidates(sample, term)]
    if not candidates:
        return [[]]
    tree = (
        DecisionTreeClassifier(
            criterion="log_loss",
            max_leaf_nodes=method.tree_leaves,
            min_samples_leaf=max(
                int(_SMALLEST_LEAF_SHARE * len(sample)),
                int(2 * MIN_EVENTS * len(sample) / sample.rarer_class),
                MIN_PATIENTS,
            ),
            random_state=seed,
        )
        .fit(np.array([values for _, values in candidates]).T, sample.outcome)
        .tree_
    )

    def leaves(node: int, path: list[Condition]) -> Iterator[list[Condition]]:
        if tree.children_left[node] < 0:
            yield path
            return
        split = candidates[tree.feature[node]][0]
        if split.level is None:
            split = split.model_copy(update={"threshold": float(tree.threshold[node])})
        other = split.model_copy(update={"holds": False})
        yield from leaves(tree.children_left[node], [*path, other])
        yield from leaves(tree.children_right[node], [*path, split])

    return list(leaves(0, []))


def _candidates(sample: Sample, term: Term) -> Iterator[tuple[Condition, np.ndarray]]:
    if isinstance(term, Number | Bands):
        values = sample.inputs.numbers(term.name)
        fill = float(np.nanmedian(values))
        yield Condition(variable=term.name, fill=fill), np.where(np.isnan(values), fill, values)
    elif isinstance(term, Factor):
        for level in (term.reference, *term.levels):
            if level not in (None, OTHER):
                condition = Condition(variable=term.name, level=level)
                yield condition, condition.met(sample.inputs)


def join(
    sample: Sample, paths: list[list[Condition]], members: list[np.ndarray], fits: list[Fitted]
) -> Fitted:
    """One model from those of the leaves, whose rows are `members`."""
    rows, held_out = np.zeros(len(sample), dtype=bool), np.zeros(len(sample))
    averages = [fit.model.intercept + sum(term.average for term in fit.model.terms) for fit in fits]
    overall = np.average(averages, weights=[own.sum() for own in members])
    summary = (
        f"A tree split the development rows into {len(paths)} leaves, each with its own model."
    )
    joined = Fitted(
        RiskModel(), len(paths) - 1, rows, [], steps=[{"step": "tree", "summary": summary}]
    )
    log_likelihood = 0.0
    for path, own, fit, average in zip(paths, members, fits, averages, strict=True):
        where = " and ".join(map(str, path))
        rows[own] = fit.rows
        risk = fit.model.risk_of(sample.inputs.take(own))
        held_out[own] = risk if fit.held_out_risk is None else fit.held_out_risk
        chance = np.where(sample.outcome[own] == 1, risk, 1 - risk)[fit.rows]
        log_likelihood += fit.log_likelihood or np.log(chance).sum()
        joined.model.leaves.append(Leaf(conditions=path, model=fit.model, shift=average - overall))
        joined.parameters += fit.parameters
        joined.estimates += [
            line | {"term": f"{line['term']} [{where}]", "leaf": where} for line in fit.estimates
        ]
        joined.steps += [step | {"leaf": where} for step in fit.steps]
        joined.warnings += [f"Where {where}: {warning}" for warning in fit.warnings]
    joined.held_out_risk, joined.log_likelihood = held_out, log_likelihood
    return joined
