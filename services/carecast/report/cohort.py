"""Who was studied: the flow into the cohort, its size, and table 1."""

from typing import Any

from carecast.report.cells import EMPTY, HIDDEN, Cell, Table, digits_for, number, percent
from carecast.report.disclosure import absorb, count_cell, is_small, rounded
from carecast.report.run import PERIODS, Run
from carecast_models.evaluation.groups import NOT_RECORDED

_MOST_ROWS, _MOST_TEXT_ROWS = 80, 20


def flow(run: Run) -> Table:
    table = Table("flow", "Cohort flow", ["Step", "Left out", "Remaining"])
    steps = run.get("flow") or []
    # Counted back from the end, so that no total above a hidden step says how large it is.
    remaining = steps[-1]["remaining"] if steps else 0
    exact, rows = not run.is_part, []
    for step in reversed(steps):
        excluded = step.get("excluded")
        hidden = bool(excluded) and is_small(excluded)
        after = number(remaining, 0) if exact and not is_small(remaining) else count_cell(remaining)
        if excluded is None:
            left_out = EMPTY
        elif hidden or (run.is_part and excluded):
            left_out = count_cell(excluded)
        else:
            left_out = number(excluded, 0)
        rows.append((step["step"], left_out, after))
        remaining += 0 if hidden else excluded or 0
        exact = exact and not hidden
    for row in reversed(rows):
        table.add(*row)
    if not exact:
        table.note = "Rounded totals are approximate, and leave out hidden steps."
    return table


def sizes(run: Run) -> Table:
    repeats = any(run.size(period)["patients"] < run.size(period)["n"] for period in PERIODS)
    header = ["Data", run.unit.capitalize(), *["Distinct patients"] * repeats]
    table = Table("cohort", "Size of the cohort", [*header, "With the outcome", "Rate"])
    if run.get("validation", "scheme") in ("kfold", "repeated"):
        table.note = "Validation uses the same rows, each predicted by models fitted without it."
    for period in PERIODS:
        size, dates = run.size(period), run.get("periods", period)
        events = run.total(period, "events")
        table.add(
            f"{period.capitalize()} ({dates})" if dates else period.capitalize(),
            run.total(period),
            *[run.total(period, "patients")] * repeats,
            events,
            HIDDEN
            if events == HIDDEN
            else percent(run.shown(size["events"]) / run.shown(size["n"])),
        )
    return table


def characteristics(run: Run, *, of_text: bool) -> Table:
    variables = [entry for entry in run.get("characteristics") or () if entry["is_text"] == of_text]
    table = Table(
        "text_characteristics" if of_text else "table_1",
        "What the notes held" if of_text else "Characteristics of the cohort",
        ["Characteristic", *map(str.capitalize, PERIODS), "Standardised difference"],
        "The standardised difference is validation minus development; beyond ±0.1 the two differ "
        "enough to notice.",
        group_label="Variable",
        most_shown=_MOST_TEXT_ROWS if of_text else _MOST_ROWS,
    )
    if of_text:
        shares = run.get("models", "text", "contributions", "variables") or ()
        share = {entry["variable"]: entry["share"] for entry in shares}
        variables.sort(key=lambda entry: -share.get(entry["variable"], 0))
    for entry in variables:
        {"factor": _add_factor, "binary": _add_binary, "number": _add_number}[entry["kind"]](
            table, run, entry
        )
    if any("†" in str(cell) for row in table.rows for cell in row):
        table.note += " † Includes any hidden groups, so that subtraction cannot recover them."
    return table


def _share(run: Run, period: str, count: int | None, mark: str = "") -> Cell:
    if count is None:
        return HIDDEN
    share = min(rounded(count) / run.shown(run.size(period)["n"]), 1)
    return Cell(f"{count_cell(count)} ({percent(share, 1 if share < 0.1 else 0)}){mark}")


def _difference(value: float | None, cells: list[Cell]) -> Cell:
    # With one period's figure, the difference would give the other's.
    if any(cell == HIDDEN or "†" in cell.text for cell in cells):
        return HIDDEN
    return number(value, 2)


def _add_factor(table: Table, run: Run, entry: dict[str, Any]) -> None:
    levels, columns = entry["levels"], []
    for period in PERIODS:
        shown, largest = absorb(
            [level[period]["n"] for level in levels],
            [is_small(level[period]["patients"]) for level in levels],
        )
        columns.append(
            [_share(run, period, n, "†" * (index == largest)) for index, n in enumerate(shown)]
        )
    for level, *cells in zip(levels, *columns, strict=True):
        difference = _difference(level["difference"], cells)
        table.add(level["level"], *cells, difference, group=run.label(entry["variable"]))


def _add_binary(table: Table, run: Run, entry: dict[str, Any]) -> None:
    cells = []
    for period in PERIODS:
        yes, no = entry[period]["yes"], entry[period]["no"]
        cells.append(
            HIDDEN if is_small(yes["patients"], no["patients"]) else _share(run, period, yes["n"])
        )
    table.add(run.label(entry["variable"]), *cells, _difference(entry["difference"], cells))
    _add_missing(table, run, entry)


def _add_number(table: Table, run: Run, entry: dict[str, Any]) -> None:
    summaries = [entry[period] for period in PERIODS]
    # A median says little of a count that is mostly zero.
    by_mean = any(len(set(summary.get("quartiles", ()))) == 1 for summary in summaries)
    figures = [
        [summary["mean"], summary["sd"]] if by_mean else summary.get("quartiles", [])
        for summary in summaries
    ]
    every = [figure for figure in figures[0] + figures[1] if figure is not None]
    digits = 0 if all(figure == round(figure) for figure in every) else digits_for(*every)
    cells = []
    for summary, values in zip(summaries, figures, strict=True):
        if "varying" not in summary or is_small(summary["varying"]["patients"]):
            cells.append(HIDDEN)
        elif by_mean:
            cells.append(Cell("{} ({})".format(*(number(value, digits) for value in values))))
        else:
            cells.append(Cell(str(number(values[1], digits, values[::2]))))
    label = f"{run.label(entry['variable'])}, {'mean (SD)' if by_mean else 'median (quartiles)'}"
    table.add(label, *cells, _difference(entry["difference"], cells))
    _add_missing(table, run, entry)


def _add_missing(table: Table, run: Run, entry: dict[str, Any]) -> None:
    missing = {period: entry[period]["missing"] for period in PERIODS}
    if any(count["n"] for count in missing.values()):
        cells = [
            HIDDEN
            if is_small(count["patients"], run.size(period)["n"] - count["n"])
            else _share(run, period, count["n"])
            for period, count in missing.items()
        ]
        table.add(f"{run.label(entry['variable'])}, {NOT_RECORDED.lower()}", *cells, EMPTY)
