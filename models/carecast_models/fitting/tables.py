"""The steps of a fit, as tables that the report prints without knowing what they mean."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from carecast_models.fitting.procedure import SELECTED, STRUCTURED, TEXT
from carecast_models.fitting.sample import Fitted, listed
from carecast_models.fitting.terms import Bands, Factor, Term
from carecast_models.method import Scaling
from carecast_models.saved import RiskModel

Table = dict[str, Any]
_TITLES = {
    STRUCTURED: "structured model",
    TEXT: "text model",
    SELECTED: "structured model with its own selection",
}


def _table(
    name: str,
    title: str,
    section: str,
    columns: dict[str, str],
    rows: list[tuple[Any, ...]],
    note: str | None = None,
) -> Table:
    """`columns` maps each label to its kind; a digit is a number with that many decimals."""
    keys = [label.lower().replace(" ", "_").replace("χ²", "chi2") for label in columns]
    return {
        "name": name,
        "title": title,
        "note": note,
        "section": section,
        "columns": [
            {"key": key, "label": label}
            | ({"kind": "number", "digits": int(kind)} if kind.isdigit() else {"kind": kind})
            for key, (label, kind) in zip(keys, columns.items(), strict=True)
        ],
        "rows": [dict(zip(keys, row, strict=True)) for row in rows],
    }


def model_tables(name: str, fit: Fitted) -> Iterator[Table]:
    def where(step: dict[str, Any]) -> str:
        return f"Where {step['leaf']}: " if "leaf" in step else ""

    if fit.steps:
        yield _table(
            f"steps_{name}",
            f"How the {_TITLES[name]} was fitted",
            "model",
            {"Step": "text", "Dropped": "text"},
            [
                (where(step) + step["summary"], listed(step.get("dropped", ())))
                for step in fit.steps
            ],
        )
    if path := [
        (where(step) + move["action"], move["variable"], move["criterion"])
        for step in fit.steps
        for move in step.get("path", ())
    ]:
        columns = {"Move": "text", "Variable": "text", "Criterion": "2"}
        yield _table(f"search_{name}", f"Search for the {_TITLES[name]}", "extra", columns, path)
    if mixed := [
        (where(step) + line["term"], line["coefficient"], line.get("se"), line.get("p"))
        for step in fit.steps
        for line in step.get("coefficients", ())
    ]:
        title = f"The {_TITLES[name]} with a random intercept, which was not saved"
        columns = {"Term": "text", "Coefficient": "3", "SE": "3", "p": "p"}
        yield _table(f"mixed_{name}", title, "extra", columns, mixed)
    if fit.model.scorecard:
        yield _scorecard(name, fit.model, fit.model.scorecard)


def _scorecard(name: str, model: RiskModel, scale: Scaling) -> Table:
    per_log_odds = -scale.doubling / np.log(2)
    rows = [("Everyone", "", float(scale.points_for(model.intercept)))]
    rows += [
        (term.name, level, per_log_odds * log_odds + 0.0)
        for term in model.terms
        for level, log_odds in _levels(term)
    ]
    return _table(
        f"scorecard_{name}",
        f"Scorecard of the {_TITLES[name]}",
        "model",
        {"Variable": "text", "Level": "text", "Points": "3"},
        rows,
        f"Add one line for each variable. A total of {scale.points:g} means odds of "
        f"{scale.odds:g} to 1 against the outcome, and each {scale.doubling:g} more doubles those "
        "odds, so lower totals mean higher risk.",
    )


def _levels(term: Term) -> list[tuple[str, float]]:
    if isinstance(term, Factor):
        return [(str(term.reference), 0.0), *zip(term.levels, term.coefficients, strict=True)]
    if isinstance(term, Bands):
        scores = [*term.scores, term.missing_score or 0]
        return list(
            zip([*term.band_names, "missing"], term.coefficients[0] * np.array(scores), strict=True)
        )
    return [("absent", 0.0), ("present", term.coefficients[0])]


def resampling_tables(summary: dict[str, Any]) -> Iterator[Table]:
    models, splits = summary["models"], summary["splits"]
    title = f"{splits}-fold cross-validation"
    if summary["scheme"] == "repeated":
        title = f"{splits} repeated random splits"
    yield _table(
        "resampling",
        title,
        "validation",
        {
            "Model": "text",
            "Fitted AUC": "3",
            "Fitted SD": "3",
            "Held-out AUC": "3",
            "Held-out SD": "3",
        },
        [
            (
                _TITLES[name].capitalize(),
                *(
                    model[part][measure]
                    for part in ("development_auc", "validation_auc")
                    for measure in ("mean", "sd")
                ),
            )
            for name, model in models.items()
        ],
        "Means over splits of the development data, by patient. Screening, selection and tuning "
        "were repeated inside each split.",
    )
    yield _table(
        "stability",
        "How often each variable was selected",
        "extra",
        {"Variable": "text", "Share of splits": "percent"},
        list(models.get(TEXT, models[STRUCTURED])["selected"].items()),
    )


def check_tables(checks: list[dict[str, Any]]) -> Iterator[Table]:
    yield _table(
        "checks",
        "Would a richer model have done better?",
        "validation",
        {"Check": "text", "Terms added": "text", "AUC before": "3", "AUC after": "3", "p": "p"},
        [
            (found["check"], listed(found["adopted"]), found["base_auc"], found["auc"], found["p"])
            for found in checks
        ],
        "Terms were added to an unpenalised fit of the final variables if their likelihood-ratio "
        "test passed a Bonferroni correction in the development data. AUCs are from the "
        "validation data. The saved model is unchanged.",
    )
    if tests := [
        (found["check"], test["term"], test["chi2"], test["df"], test["p"])
        for found in checks
        for test in found["tests"]
    ]:
        columns = {"Check": "text", "Term": "text", "χ²": "2", "df": "0", "p": "p"}
        yield _table("check_tests", "Tests of richer terms", "extra", columns, tests)
