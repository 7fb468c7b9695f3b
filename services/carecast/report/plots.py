"""The plots. Each draws only what the small-number rules would let a table show."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from carecast.report.cells import HIDDEN, Table, p_phrase
from carecast.report.disclosure import rounded
from carecast.report.drawing import (
    FULL_PAGE,
    GREY,
    REFERENCE,
    WITH,
    WITHOUT,
    Plot,
    draw,
    in_percent,
)
from carecast.report.run import Run
from carecast.report.subgroups import model_keys, shown_groups
from carecast.report.supplied import shown_rows


def _styles(run: Run) -> list[dict[str, Any]]:
    return [WITHOUT, WITH] if run.gain else [WITH]


def _curves(run: Run, curve: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each compared model's points, and how to draw them."""
    for (name, label), style in zip(run.compared.items(), _styles(run), strict=True):
        marker = style["marker"] if curve == "calibration" else ""
        yield run.model(name)["curves"][curve], {**style, "label": label, "marker": marker}


def _column(points: list[dict[str, Any]], key: str) -> np.ndarray:
    return np.array([point[key] for point in points], dtype=float)


def validation_plots(run: Run) -> list[Plot]:
    if not run.is_measurable("validation"):
        return []

    def roc(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], label="Chance", **REFERENCE)
        for name, (points, style) in zip(run.compared, _curves(run, "roc"), strict=True):
            style["label"] += f" (AUC {run.model(name)['validation']['auc']:.2f})"
            axes.plot([0, *points["false_positive_rate"]], [0, *points["sensitivity"]], **style)
        axes.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="1 − specificity", ylabel="Sensitivity")
        _finish(axes, "lower right")

    def precision_recall(axes: Axes) -> None:
        for points, style in _curves(run, "precision_recall"):
            axes.plot(points["sensitivity"], points["ppv"], **style)
        axes.axhline(points["ppv"][-1], label="Chance", **REFERENCE)
        axes.set(
            xlim=(0, 1), ylim=(0, None), xlabel="Sensitivity (recall)", ylabel="PPV (precision)"
        )
        _finish(axes, "best")

    def calibration(axes: Axes) -> None:
        paint_calibration(axes, _curves(run, "calibration"))

    def decision(axes: Axes) -> None:
        flag_all: dict[float, float] = {}
        for points, style in _curves(run, "decision"):
            axes.plot(_column(points, "threshold"), 100 * _column(points, "model"), **style)
            flag_all |= {point["threshold"]: 100 * point["flag_all"] for point in points}
        bottom, top = axes.get_ylim()
        axes.plot(*zip(*sorted(flag_all.items()), strict=True), label="Flag everyone", **REFERENCE)
        axes.axhline(0, color=GREY, linewidth=0.8, label="Flag nobody")
        top = 1.05 * max(top, *flag_all.values(), 0.1)
        axes.set(xlim=(0, None), ylim=(max(min(bottom, -top / 10), -top), top))
        axes.set(xlabel="Risk at which acting is worthwhile", ylabel="Net cases found per 100")
        in_percent(axes.xaxis)
        axes.grid()
        axes.legend(loc="upper right")

    def has(curve: str, least: int = 2) -> bool:
        found = [points for points, _ in _curves(run, curve)]
        sizes = [len(p["sensitivity"] if isinstance(p, dict) else p) for p in found]
        return min(sizes) > 0 and max(sizes) >= least

    plots = [
        ("roc", "ROC curve", "The nearer the top left, the better the ranking.", roc),
        (
            "precision_recall",
            "Precision and recall",
            "How the hit rate falls as more of the cases are caught.",
            precision_recall,
        ),
        (
            "calibration",
            "Calibration",
            "By tenth of risk, with 95% intervals. Sparse tenths are joined.",
            calibration,
        ),
        (
            "decision",
            "Decision curve",
            "At any threshold, the highest line is the best policy.",
            decision,
        ),
    ]
    drawn = [draw(*plot, synthetic=run.synthetic) for plot in plots if has(plot[0])]
    return drawn + _survival(run)


def paint_calibration(axes: Axes, curves: Iterable[tuple[Any, dict[str, Any]]]) -> None:
    for points, style in curves:
        predicted = _column(points, "predicted")
        axes.plot(predicted, _column(points, "observed"), **style)
        limits = _column(points, "observed_ci").T
        axes.vlines(predicted, *limits, color=style["color"], linewidth=0.8, alpha=0.6)
    top = min(max(axes.get_xlim()[1], axes.get_ylim()[1]), 1)
    axes.plot([0, top], [0, top], label="Perfect", **REFERENCE)
    axes.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk", ylabel="Observed rate")
    _finish(axes, "upper left")


def _finish(axes: Axes, legend: Any) -> None:
    in_percent(axes.xaxis, axes.yaxis)
    axes.grid()
    axes.legend(loc=legend)


def _survival(run: Run) -> list[Plot]:
    survival = run.model(run.final).get("survival")
    if not survival or len(survival["curves"]) < 2:
        return []
    styles = [("#003087", "-"), ("#0072ce", "--"), (GREY, "-.")]

    def paint(axes: Axes) -> None:
        for curve, (colour, dashes) in zip(reversed(survival["curves"]), styles, strict=False):
            days = [0, *curve["days"]]
            free, low, high = ([1, *curve[key]] for key in ("survival", "ci_low", "ci_high"))
            label = f"{' and '.join(curve['terciles']).capitalize()} risk"
            axes.plot(days, free, color=colour, linestyle=dashes, label=label)
            axes.fill_between(days, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.set(xlim=(0, None), ylim=(None, 1), xlabel="Days", ylabel="Free of the outcome")
        in_percent(axes.yaxis)
        axes.grid()
        axes.legend(loc="lower left", reverse=True)

    low, high = survival["cuts"]
    note = (
        f"{run.names[run.final]}; terciles are cut at risks of {low:.1%} and {high:.1%}. Bands are "
        f"95% intervals, and lines join every fifth event or more. "
        f"Log-rank {p_phrase(survival['logrank']['p'])}."
    )
    title = "Kaplan–Meier curves by tercile of risk"
    return [
        draw("survival", title, note, paint, synthetic=run.synthetic, width=FULL_PAGE, height=3)
    ]


def contributions(run: Run, table: Table) -> list[Plot]:
    entries = (run.get("models", run.final, "contributions", "variables") or [])[: table.most_shown]
    if not entries:
        return []
    colours = {True: WITH["color"], False: "#aeb7bd"}

    def paint(axes: Axes) -> None:
        fills = [colours[entry["is_text"]] for entry in entries]
        axes.barh(range(len(entries)), _column(entries, "share"), height=0.7, color=fills)
        in_percent(axes.xaxis)
        axes.grid(axis="x")
        axes.set_xlabel("Share of the spread in risk")
        if run.gain:
            key = [
                Patch(color=colours[True], label="Notes"),
                Patch(color=colours[False], label="Record"),
            ]
            axes.legend(handles=key, loc="lower right")

    size: Any = {
        "width": FULL_PAGE,
        "height": 1.1 + 0.2 * len(entries),
        "row_labels": [run.label(entry["variable"]) for entry in entries],
        "reading": "; ".join(f"{row[0]}, {row[-1]}" for row in table.rows[: len(entries)]),
    }
    title = "The predictors that contribute most"
    return [draw("contributions", title, table.note, paint, synthetic=run.synthetic, **size)]


def subgroups(run: Run) -> list[Plot]:
    rows = {
        f"{attribute}: {label}": group
        for attribute, groups in shown_groups(run)
        for label, group in groups.items()
    }
    if not rows:
        return []

    def paint(axes: Axes) -> None:
        models = zip(model_keys(run).items(), _styles(run), strict=True)
        for offset, ((key, label), style) in enumerate(models):
            groups = [group[key] for group in rows.values()]
            heights = np.arange(len(rows)) + 0.32 * offset - 0.16 * bool(run.gain)
            axes.hlines(heights, *_column(groups, "auc_ci").T, color=style["color"], linewidth=1)
            axes.plot(_column(groups, "auc"), heights, **{**style, "linestyle": "", "label": label})
        axes.axvline(0.5, **REFERENCE)
        axes.set(xlim=(None, 1), xlabel="AUC")
        axes.grid(axis="x")
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderpad=0, borderaxespad=0.3
        )

    size: Any = {"width": FULL_PAGE, "height": 0.9 + 0.25 * len(rows), "row_labels": list(rows)}
    note = "With 95% intervals. An AUC of 0.5 is no better than chance."
    return [draw("subgroups", "AUC by subgroup", note, paint, synthetic=run.synthetic, **size)]


def supplied(run: Run, given: dict[str, Any], table: Table) -> list[Plot]:
    """A bar chart of a supplied table's shown values."""
    if not given.get("plot") or not given["rows"]:
        return []
    rows, columns = shown_rows(given), {column["key"]: column for column in given["columns"]}
    across, series = columns[given["plot"]["x"]], [columns[key] for key in given["plot"]["y"]]

    def height(value: Any, column: dict[str, Any]) -> float:
        if value is HIDDEN or value is None:
            return np.nan
        return rounded(value) if column.get("kind") == "count" else value

    def paint(axes: Axes) -> None:
        width = 0.8 / len(series)
        for index, column in enumerate(series):
            places = np.arange(len(rows)) + width * (index + 0.5) - 0.4
            heights = np.array([height(row.get(column["key"]), column) for row in rows])
            colour = (WITH["color"], "#aeb7bd", WITHOUT["color"], GREY)[index % 4]
            axes.bar(places, np.nan_to_num(heights), width, color=colour, label=column["label"])
            for place in places[np.isnan(heights)]:
                axes.text(place, 0, " hidden", ha="center", va="bottom", rotation=90, color=GREY)
        step = 1 + len(rows) // 25
        axes.set_xticks(
            range(0, len(rows), step), [str(row[across["key"]]) for row in rows[::step]]
        )
        axes.set(xlabel=across["label"], ylim=(0, None))
        axes.grid(axis="y")
        axes.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderpad=0, borderaxespad=0.3
        )
        if series[0].get("kind") == "percent":
            in_percent(axes.yaxis)

    return [
        draw(
            table.name, table.title, "", paint, synthetic=run.synthetic, width=FULL_PAGE, height=2.4
        )
    ]
