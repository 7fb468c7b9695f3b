"""Tables that a study or a method supplies ready-made, and the list of a run's parts."""

import re
from typing import Any

from carecast.report.cells import HIDDEN, Cell, Table, number, p_value, percent
from carecast.report.disclosure import count_cell, hide_further, is_small, without_small_counts
from carecast.report.run import Run


def supplied_table(given: dict[str, Any]) -> Table:
    columns = [
        column
        for column in given["columns"]
        if any(row.get(column["key"]) not in (None, "") for row in given["rows"])
    ]
    table = Table(
        re.sub(r"\W+", "_", given["name"]),
        given["title"],
        [column["label"] for column in columns],
        without_small_counts(given.get("note") or ""),
        most_shown=60,
    )
    for row in shown_rows(given):
        table.add(*(_cell(row, column) for column in columns))
    return table


def shown_rows(given: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows, with `HIDDEN` for each small count and for whatever is derived from it."""
    rows = [dict(row) for row in given["rows"]]
    # A share of one count can give away another in its row, so all go together.
    dependent = [column["key"] for column in given["columns"] if column.get("of")]
    for column in given["columns"]:
        if column.get("kind") != "count":
            continue
        key = column["key"]
        derived = [other for other in given["columns"] if other.get("of") == key]
        counted = [row for row in rows if row.get(key) is not None]
        rarer = [_rarer(row, key, derived) for row in given["rows"] if row.get(key) is not None]
        for row, hide in zip(counted, hide_further(rarer, [*map(is_small, rarer)]), strict=True):
            if hide:
                row.update(dict.fromkeys([key, *dependent], HIDDEN))
    return rows


def _rarer(row: dict[str, Any], key: str, derived: list[dict[str, Any]]) -> float:
    """The count, or the rest of the whole that it is a percentage of, if that is smaller."""
    shares = [row.get(column["key"]) for column in derived if column.get("kind") == "percent"]
    rests = [round(row[key] / share - row[key]) for share in shares if share and share <= 1]
    return min([row[key], *rests])


def _cell(row: dict[str, Any], column: dict[str, Any]) -> str | Cell:
    value = row.get(column["key"])
    if value is HIDDEN:
        return HIDDEN
    match column.get("kind"):
        case "count":
            return count_cell(value)
        case "number":
            return number(value, column.get("digits", 3))
        case "percent":
            return percent(value, column.get("digits", 1))
        case "p":
            return p_value(value)
    return "" if value is None else without_small_counts(str(value))


def parts(run: Run) -> Table:
    """Strata and variants. Each has a report of its own."""
    models = {"auc_structured": "AUC, without notes", "auc_text": "AUC, with notes"}
    if not run.gain:
        models = {"auc_structured": "AUC"}
    columns = [
        {"key": "title", "label": "Analysis"},
        {"key": "n", "label": run.unit.capitalize(), "kind": "count"},
        {"key": "events", "label": "With the outcome", "kind": "count"},
        *(
            {"key": key, "label": label, "kind": "number", "of": "events"}
            for key, label in models.items()
        ),
        {"key": "finding", "label": "Verdict on the notes" if run.gain else "Note"},
    ]
    rows = [
        {**part, "finding": part.get("note") or part.get("verdict")}
        for part in run.get("parts") or ()
    ]
    title = "Strata and variants, on validation data"
    table = supplied_table({"name": "parts", "title": title, "columns": columns, "rows": rows})
    table.links = {
        part["title"]: f"{part['path']}/report.html" for part in rows if part.get("path")
    }
    return table
