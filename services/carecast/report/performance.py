"""Tables of how the models performed."""

from collections.abc import Callable
from typing import Any

from carecast.report.cells import HIDDEN, Cell, Table, number, p_value, percent
from carecast.report.disclosure import count_cell, is_small
from carecast.report.run import Run

Measure = Callable[[dict[str, Any]], Cell]


def _measure(key: str, digits: int = 3) -> Measure:
    return lambda measures: number(measures.get(key), digits, measures.get(f"{key}_ci"))


_SHARED: dict[str, Measure] = {
    "AUC": _measure("auc"),
    "McFadden R²": _measure("mcfadden_r2"),
    "Nagelkerke R²": _measure("nagelkerke_r2"),
    "Brier score": _measure("brier"),
}
VALIDATION_MEASURES: dict[str, Measure] = {
    **_SHARED,
    "Average precision": _measure("average_precision"),
    "Kolmogorov–Smirnov statistic": _measure("ks"),
    "Calibration slope": _measure("calibration_slope", 2),
    "Calibration intercept": _measure("calibration_intercept", 2),
    "Observed over expected": _measure("observed_expected", 2),
    "Hosmer–Lemeshow p": lambda measures: p_value(measures["hosmer_lemeshow"]["p"]),
}
_DEVELOPMENT_MEASURES: dict[str, Measure] = {
    **_SHARED,
    "AIC": _measure("aic", 1),
    "Effective parameters": _measure("parameters", 1),
}


def comparison(run: Run) -> Table:
    table = Table(
        "comparison",
        "Performance, with 95% intervals",
        ["Measure", *run.names.values()],
        "A higher AUC, R², precision and Kolmogorov–Smirnov statistic are better, as are a lower "
        "Brier score and AIC. Well-calibrated risks have a slope and a ratio of 1 and an intercept "
        "of 0.",
        group_label="Data",
    )
    blocks = {"validation": VALIDATION_MEASURES}
    if run.was_fitted:
        blocks["development"] = _DEVELOPMENT_MEASURES
        table.note += " Development figures are from the rows fitted, and flatter the models."
    for period, measures in blocks.items():
        for label, measure in measures.items():
            cells = [
                measure(run.model(name)[period]) if run.is_measurable(period) else HIDDEN
                for name in run.names
            ]
            table.add(label, *cells, group=period.capitalize())
    if run.model(run.final)["development"]["n"] < run.size("development")["n"]:
        table.note += " They leave out the outliers that the fit did."
    if run.was_fitted and all(map(run.is_measurable, blocks)):
        drops = [run.model(name)["auc_drop"] for name in run.names]
        group = "Development minus validation"
        table.add("AUC", *(number(drop["difference"], signed=True) for drop in drops), group=group)
        table.add("Unpaired DeLong p", *(p_value(drop["p"]) for drop in drops), group=group)
    return table


def gain(run: Run) -> Table:
    table = Table(
        "text_gain", "What the notes added", ["Measure", "With minus without"], group_label="Data"
    )
    published = run.gain.get("against_structured")
    comparisons = {"Validation: the verdict": run.gain}
    if published:
        comparisons = {
            "Validation, against a structured model with its own selection: the verdict": run.gain,
            "Validation, against the final model without its text terms, as published": published,
        }
    for group, change in comparisons.items():
        if change and run.is_measurable("validation"):
            area = number(change["validation_auc"], 3, change["validation_auc_ci"], signed=True)
            table.add("AUC", area, group=group)
            table.add("Paired DeLong p", p_value(change["delong_p"]), group=group)
            table.add(
                "McFadden R²", number(change["validation_mcfadden_r2"], signed=True), group=group
            )
            table.add(
                "Brier score", number(change["validation_brier"], 4, signed=True), group=group
            )
    if run.gain and run.was_fitted and run.is_measurable("development"):
        fit = run.gain
        for label, cell in {
            "McFadden R²": number(fit["mcfadden_r2"], signed=True),
            "R² gain, as a share of the R² with notes": number(fit["r2_gain_pct"], 1, unit="%"),
            "R² gain, as a share of the R² without": number(
                fit["r2_gain_pct_of_structured"], 1, unit="%"
            ),
            "AIC": number(fit["aic"], 1, signed=True),
            "Fall in AIC": number(fit["aic_reduction_pct"], 1, unit="%"),
            "Likelihood-ratio χ²": number(fit["chi2"], 2),
            "Degrees of freedom": number(fit["df"], 0 if fit["df"] == round(fit["df"]) else 1),
            "Likelihood-ratio p": p_value(fit["p"]),
        }.items():
            table.add(
                label, cell, group="Development, as published" if published else "Development"
            )
    table.note = (
        "Text terms chosen on the development data improve the fit there even when they are pure "
        "noise, so only the validation AUC decides the verdict."
    )
    if run.get("method", "name") == "penalised":
        table.note += " For penalised models the likelihood-ratio test is a rough guide."
    return table


def comparators(run: Run) -> Table:
    table = Table(
        "comparators",
        "Against existing scores, on validation data",
        ["Score", run.unit.capitalize(), "Its AUC"]
        + [f"{label}: gain in AUC" for label in run.compared.values()],
        "Each comparison uses the rows that have the score.",
    )
    for score in run.get("comparators") or ():
        gains = [score[name] for name in ("structured", "text") if name in score]
        cells = [number(score["auc"], 3, score["auc_ci"])]
        cells += [number(gain["auc_gain"], 3, gain["auc_gain_ci"], signed=True) for gain in gains]
        if is_small(score["patients_with_event"], score["n"] - score["events"]):
            cells = [HIDDEN] * len(cells)
        everyone = score["n"] == run.size("validation")["n"]
        size = run.total("validation") if everyone else count_cell(score["n"])
        table.add(run.label(score["name"]), size, *cells)
    return table


_AT_CUTOFF: dict[str, Measure] = {
    "Flagged": lambda at: percent(at["share_flagged"]),
    "Sensitivity": lambda at: percent(at["sensitivity"], 1, at["sensitivity_ci"]),
    "Specificity": lambda at: percent(at["specificity"]),
    "PPV": lambda at: percent(at["ppv"], 1, at["ppv_ci"]),
    "NPV": lambda at: percent(at["npv"]),
    "Accuracy": lambda at: percent(at["accuracy"]),
    "Youden": lambda at: number(at["youden"], 2),
    "F4": lambda at: number(at["f4"], 2),
    "MCC": lambda at: number(at["mcc"], 2),
    "Balanced rate": lambda at: percent(at["balanced_accuracy"]),
    "Reviews per case": lambda at: number(at["reviewed_per_case"], 1),
}


def is_shown(at_cutoff: dict[str, Any]) -> bool:
    """Any one measure, with the cohort's totals, can give all four counts."""
    return not is_small(*(at_cutoff[key] for key in ("tp", "fp", "fn", "tn")))


def cutoffs(run: Run, period: str) -> Table:
    table = Table(
        f"cutoffs_{period}",
        f"Cut-offs chosen on development data, as they perform on {period} data",
        ["Rule", "Risk at least", *_AT_CUTOFF],
        "Sensitivity is the share of cases that are flagged, and PPV the share of those flagged "
        "who are cases. The Youden rule takes the best sensitivity plus specificity in the "
        "development data. A row is hidden if any of its four counts is small.",
        group_label="Model",
    )
    for name, label in reversed(run.compared.items()):
        for rule in run.model(name)["cutoffs"]:
            at = rule[period]
            shown = is_shown(at) and run.is_measurable(period)
            table.add(
                f"Top {percent(rule['share'], 0)}" if rule["share"] else "Youden",
                percent(rule["cutoff"], 2 if rule["cutoff"] < 0.01 else 1),
                *(measure(at) if shown else HIDDEN for measure in _AT_CUTOFF.values()),
                group=label,
            )
    return table
