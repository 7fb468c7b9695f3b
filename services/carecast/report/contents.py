"""What the report holds, section by section."""

from carecast.report import cohort, performance, plots, predictors, subgroups, supplied
from carecast.report.cells import Table
from carecast.report.drawing import Plot
from carecast.report.run import Run


def sections(run: Run) -> dict[str, list[Table | Plot]]:
    """Tables and plots by section, in order. Empty tables and sections are left out."""
    contributions = predictors.contributions(run)
    found: dict[str, list[Table | Plot]] = {
        "Cohort": [
            cohort.flow(run),
            cohort.sizes(run),
            cohort.characteristics(run, of_text=False),
            cohort.characteristics(run, of_text=True),
            *_supplied(run, "cohort"),
        ],
        "Comparison": [
            performance.comparison(run),
            performance.gain(run),
            performance.comparators(run),
            supplied.parts(run),
            *_supplied(run, "validation"),
        ],
        "Plots": [*plots.validation_plots(run)],
        "Cut-offs": [performance.cutoffs(run, "validation")],
        "Coefficients": [
            *plots.contributions(run, contributions),
            predictors.text_domains(run),
            *(predictors.coefficients(run, name) for name in reversed(run.names)),
            *_supplied(run, "model"),
        ],
        "Subgroups": [
            *plots.subgroups(run),
            subgroups.discrimination(run),
            subgroups.calibration(run),
            subgroups.flags(run),
        ],
        "Further results": _supplied(run, "extra"),
    }
    kept = {title: [item for item in items if _has_content(item)] for title, items in found.items()}
    return {title: items for title, items in kept.items() if items}


def csv_only(run: Run) -> list[Table]:
    tables = [performance.cutoffs(run, "development"), predictors.contributions(run)]
    return [table for table in tables if table.rows]


def _has_content(item: Table | Plot) -> bool:
    return isinstance(item, Plot) or bool(item.rows)


def _supplied(run: Run, section: str) -> list[Table | Plot]:
    items: list[Table | Plot] = []
    for given in run.get("tables") or ():
        if given.get("section", "extra") == section:
            table = supplied.supplied_table(given)
            drawn = plots.supplied(run, given, table)
            table.title += ": the figures" if drawn else ""
            items += [*drawn, table]
    return items
