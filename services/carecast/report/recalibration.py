"""What the report of a recalibration holds."""

from functools import partial

from carecast.report.cells import Table, percent
from carecast.report.drawing import WITH, WITHOUT, Plot, draw
from carecast.report.performance import VALIDATION_MEASURES
from carecast.report.plots import paint_calibration
from carecast.report.run import Run

_STAGES = {"before": "Before", "after": "After", "validation": "After, cross-validated"}
LIMITS = [
    "Recalibration changes the size of the risks, not who ranks above whom. If the AUC is too "
    "low, develop a new model.",
    "The same rows made the update and test it. Check the new model on later data.",
]


def design(run: Run) -> dict[str, str]:
    settings = run.results["recalibration"]
    rows, events = run.total("validation"), run.total("validation", "events")
    return {
        "Data": f"{rows} rows, {events} with the outcome.",
        "Update": "The intercept."
        if settings["intercept_only"]
        else "The intercept and the slope.",
        "Validation": f"{settings['folds']}-fold cross-validation of the update, by patient.",
    }


def sections(run: Run) -> dict[str, list[Table | Plot]]:
    table = Table(
        "recalibration",
        "Before and after, with 95% intervals",
        ["Measure", *_STAGES.values()],
        "On the rows that made it, the update looks right by construction. The last column "
        "predicts each patient from an update made without them.",
        group_label="Model",
    )
    plots = []
    for name, label in reversed(run.names.items()):
        model = run.model(name)
        table.add(
            "Mean risk", *(percent(model[stage]["mean_risk"]) for stage in _STAGES), group=label
        )
        for title, measure in VALIDATION_MEASURES.items():
            table.add(title, *(measure(model[stage]) for stage in _STAGES), group=label)
        curves = [
            (model["curves"][stage], {**style, "label": _STAGES[stage]})
            for stage, style in (("before", WITHOUT), ("after", WITH))
        ]
        plots.append(
            draw(
                f"calibration_{name}",
                f"Calibration: {label.lower()}",
                "By tenth of risk, with 95% intervals. Sparse tenths are joined.",
                partial(paint_calibration, curves=curves),
                synthetic=run.synthetic,
            )
        )
    return {"Comparison": [*plots, table]}
