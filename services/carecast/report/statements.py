"""The report's prose: how the study was set up, its limits, and its TRIPOD+AI items."""

from importlib.metadata import version
from typing import Any

from carecast.report.cells import Table, number
from carecast.report.disclosure import count_cell, is_small, without_small_counts
from carecast.report.run import PERIODS, Run
from carecast.report.subgroups import unassessed
from carecast_models.evaluation.small_numbers import SMALLEST_COUNT

_METHODS = {
    "penalised": "Penalised logistic regression, tuned on the development data alone.",
    "paper": "Logistic regression by the procedure of Colling et al. (2020).",
    "given": "A saved or published logistic model, applied as it stands.",
    "plain": "Unpenalised logistic regression. Any further steps are under Coefficients.",
}
_DESCRIBED = {
    "population": "Who",
    "index": "Predicted at",
    "outcome": "Outcome",
    "predictors": "Predictors",
}


def design(run: Run) -> dict[str, str]:
    described = {label: run.get("study", key) for key, label in _DESCRIBED.items()}
    described |= {
        "Models": run.gain
        and "The structured model, without notes, and the text model, which adds them.",
        "Method": _METHODS.get(run.get("method", "name")),
        "Validation": run.get("validation", "design"),
        "Data end": run.get("data_end"),
    }
    for fact in run.get("facts") or ():
        value = fact["value"]
        if fact.get("kind") == "count":
            value = (
                f"Fewer than {SMALLEST_COUNT}" if is_small(value) else f"About {count_cell(value)}"
            )
        described[fact["label"]] = str(value)
    return {label: text for label, text in described.items() if isinstance(text, str) and text}


def provenance(run: Run) -> dict[str, str]:
    found = {
        "Software": f"carecast {version('carecast')}",
        "Seed": run.get("seed"),
        "Data fingerprint": run.get("fingerprint"),
        "Lexicon": run.get("lexicon_version"),
    }
    return {label: str(value) for label, value in found.items() if value is not None}


def limits(run: Run) -> list[str]:
    found = [without_small_counts(limit) for limit in run.get("limits") or ()]
    if run.get("validation", "scheme") in ("patients", "kfold", "repeated"):
        found.append(
            "Validation was internal: it used other patients from the same time and place. "
            "Expect worse performance later or elsewhere."
        )
    else:
        found.append(
            "The models were validated once. Performance can differ elsewhere, and can drift as "
            "services and recording change."
        )
    if run.was_fitted and run.is_measurable("development"):
        size, fit = run.size("development"), run.model(run.final)["development"]
        per_parameter = min(size["events"], size["n"] - size["events"]) / fit["parameters"]
        if per_parameter < 10:
            found.append(
                f"There were {number(per_parameter, 1)} development events for each parameter "
                "fitted. Under 10, single coefficients are unstable."
            )
    if missing := unassessed(run):
        found.append(
            f"Performance was not assessed by {', '.join(missing)}: no column of that name was "
            "given, or its groups were too small."
        )
    if run.gain:
        found.append(
            "Notes show what staff wrote down, not all that was so, and software reads them with "
            "some error. Both can vary between teams and between groups of patients."
        )
    return [
        *found,
        "The outcome is what was recorded. Where it measures use of care, it reflects access to "
        "care as well as need.",
        "Intervals cover sampling error in the validation data. They do not cover how the model "
        "would change with other development data.",
        "A risk supports planning. A low one is no reason to withhold care, and none should be "
        "used to predict suicide or self-harm.",
    ]


def _settings(method: dict[str, Any]) -> str:
    """The method's settings that had an effect."""
    idle = {"name"}
    if method.get("selection") in ("none", "lasso"):
        idle.add("k")
    if method.get("name") != "penalised" and method.get("selection") != "lasso":
        idle.add("tuning_folds")
    used = [
        f"{key} = {value}"
        for key, value in method.items()
        if key not in idle and value not in (None, [], 0, "none")
    ]
    return f" Settings: {'; '.join(used)}." if used else ""


def tripod(run: Run, shown: set[str]) -> Table:
    """`shown` has the names of the tables in the report."""
    table = Table(
        "tripod_ai",
        "TRIPOD+AI items that this run can fill in",
        ["Item", "Topic", "This run"],
        "The authors must supply items 1–4, 5a, 6a, 6c, 8b–c, 9a, 9c, 10, 12d, 14, 16, 17, 18a–e, "
        "19 and 25–27, and the reasons for each choice.",
    )
    described = design(run)
    dates = [f"{period.capitalize()}: {run.get('periods', period)}." for period in PERIODS]
    sizes = [
        f"{period.capitalize()}: {run.total(period)} {run.unit}, "
        f"{run.total(period, 'events')} with the outcome."
        for period in PERIODS
    ]
    settings = _settings(run.get("method") or {})
    counts = [
        f"{label}: {len(run.model(name).get('variables', ()))} variables."
        for name, label in run.names.items()
        if "variables" in run.model(name)
    ]
    by_site = "site" in (run.get("fairness", "attributes") or {})
    items = [
        ("5b", "Dates", " ".join(dates) if run.get("periods") else described.get("Validation")),
        ("6b", "Eligibility", described.get("Who")),
        ("7", "Preparation", "features.csv holds every row and predictor as analysed."),
        ("8a", "Outcome and horizon", described.get("Outcome")),
        ("9b", "Predictors", " ".join([described.get("Predictors", ""), *counts]).strip()),
        (
            "11",
            "Missing data",
            "No row is dropped for a missing predictor: model.json records what stands in for it, "
            "learnt from the development data. Table 1 counts missing values.",
        ),
        ("12a", "Use of the data", described.get("Validation")),
        ("12b", "Transformations", "model.json gives each predictor's form and coefficients."),
        (
            "12c",
            "Model and tuning",
            described.get("Method", "") + settings,
        ),
        (
            "12e",
            "Measures",
            "Discrimination, calibration and net benefit. AUC intervals and tests are DeLong's, "
            "with Obuchowski's correction where patients repeat.",
        ),
        ("12f, 24", "Updating", "None: the models were not changed after validation."),
        ("12g", "Calculation", "carecast predict applies model.json to a table."),
        ("13", "Class imbalance", "Classes were neither weighted nor resampled."),
        ("15", "Output and thresholds", "A probability. Cut-offs were set on development data."),
        ("18f", "Code", provenance(run)["Software"] + "."),
        ("20a", "Flow", "See Cohort flow." if "flow" in shown else None),
        (
            "20b, 20c",
            "Characteristics",
            "Table 1 sets both data sets side by side." if "table_1" in shown else None,
        ),
        ("21", "Numbers analysed", " ".join(sizes)),
        ("22", "Full model", "model.json."),
        (
            "23a",
            "Performance",
            "See Comparison" + (" and Subgroups." if "subgroup_flags" in shown else "."),
        ),
        ("23b", "Variation between sites", "See Subgroups." if by_site else None),
    ]
    for item, topic, text in items:
        table.add(item, topic, text or "For the authors to supply.")
    return table
