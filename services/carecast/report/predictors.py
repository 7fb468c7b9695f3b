"""Tables of what is in the models."""

from typing import Any

from carecast.report.cells import Table, number, p_value, percent
from carecast.report.run import Run

_MOST_ROWS = 30


def _source(entry: dict[str, Any]) -> str:
    return "Notes" if entry.get("is_text") else "Record"


def coefficients(run: Run, name: str) -> Table:
    terms = run.model(name).get("coefficients") or []
    tested = any(term.get("z") is not None for term in terms)
    table = Table(
        f"coefficients_{name}",
        f"Coefficients: {run.names[name].lower()}",
        ["Term", "Source", "Coefficient", "Odds ratio", *["SE", "z", "p"] * tested],
        "Odds ratios are for one unit of a predictor, or against its reference level, with the "
        "others held fixed. They describe association, not cause.",
        most_shown=_MOST_ROWS * 2 if tested else _MOST_ROWS,
    )
    if tested:
        table.note += " Intervals and p-values take no account of any selection of variables."
    elif run.get("method", "name") == "penalised":
        table.note += " Penalised coefficients are shrunk towards zero, and have no valid interval."
    curved = {term["variable"] for term in terms if term["term"].endswith("'")}
    if curved:
        table.note += " Terms marked ' bend a spline, whose parts have no odds ratio of their own."
    for term in terms:
        variable, is_intercept = term["variable"], term["variable"] == "intercept"
        has_ratio = not is_intercept and (variable not in curved or "=" in term["term"])
        label = term["term"]
        if run.label(variable) != variable:
            label = label.replace(f"{variable}=", f"{variable}: ", 1)
            label = label.replace(variable, run.label(variable), 1)
        digits = 4 if abs(term["coefficient"] or 0) < 0.01 else 2
        tests = [number(term.get("se")), number(term.get("z"), 2), p_value(term.get("p"))]
        table.add(
            label,
            "" if is_intercept else _source(term),
            number(term["coefficient"], max(digits, 3)),
            number(term["odds_ratio"] if has_ratio else None, digits, term.get("ci")),
            *tests * tested,
        )
    return table


def contributions(run: Run) -> Table:
    table = Table(
        "contributions",
        "Each predictor's relative contribution",
        ["Predictor", "Source", "Share"],
        "A predictor's share of the summed variance of the predictors' log-odds, in the "
        "development data. Correlated predictors can trade shares.",
        most_shown=15,
    )
    for entry in run.get("models", run.final, "contributions", "variables") or ():
        table.add(run.label(entry["variable"]), _source(entry), percent(entry["share"]))
    return table


def text_domains(run: Run) -> Table:
    table = Table(
        "text_domains", "Relative contribution by domain of the notes", ["Domain", "Share"]
    )
    for entry in run.get("models", "text", "contributions", "text_domains") or ():
        table.add(entry["domain"].replace("_", " ").capitalize(), percent(entry["share"]))
    return table
