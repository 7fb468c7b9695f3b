"""Tables that a study or a method supplies ready-made, and the list of a run's parts."""

import math
import re
from itertools import compress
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
    """The rows, with `HIDDEN` for the counts of any that has a small one, and for their shares."""
    columns, rows = given["columns"], given["rows"]
    counts = [column["key"] for column in columns if column.get("kind") == "count"]
    shares = {c["key"]: c["of"] for c in columns if c.get("of") and c.get("kind") == "percent"}
    rarest = {
        place: _rarest(row, counts, shares)
        for place, row in enumerate(rows)
        if any(row.get(key) is not None for key in counts)
    }
    small = [place for place, count in rarest.items() if is_small(count)]
    further = hide_further(list(rarest.values()), [place in small for place in rarest])
    hidden = list(compress(rarest, further))
    if hidden != small and _is_breakdown(given, counts, shares):
        # Joining the small rows to the largest loses less than hiding a sound row with them.
        return _joined(given, small, counts, shares)
    covered = dict.fromkeys([*counts, *(c["key"] for c in columns if c.get("of"))], HIDDEN)
    return [row | covered if place in hidden else row for place, row in enumerate(rows)]


def _rarest(row: dict[str, Any], counts: list[str], shares: dict[str, str]) -> float:
    """The least of a row's counts, and of the rest of each whole that one is a share of."""
    rests = [
        round(row[count] / row[share] - row[count])
        for share, count in shares.items()
        if 0 < (row.get(share) or 0) <= 1
    ]
    return min([row[key] for key in counts if row.get(key) is not None] + rests)


def _is_breakdown(given: dict[str, Any], counts: list[str], shares: dict[str, str]) -> bool:
    """Whether rows can be added up: each is a label, counts, and shares of the row's total."""
    return (
        bool(shares)
        and len(given["columns"]) == 1 + len(counts) + len(shares)
        and all(
            math.isclose((row[share] or 0) * sum(row[key] for key in counts), row[count])
            for row in given["rows"]
            for share, count in shares.items()
        )
    )


def _joined(
    given: dict[str, Any], small: list[int], counts: list[str], shares: dict[str, str]
) -> list[dict[str, Any]]:
    rows, label = dict(enumerate(given["rows"])), given["columns"][0]["key"]
    members = [rows.pop(place) for place in small]
    largest = max(rows, key=lambda place: sum(rows[place][key] for key in counts))
    members.insert(0, rows[largest])
    totals = {key: sum(row[key] for row in members) for key in counts}
    rows[largest] = {
        label: " & ".join(str(row[label]) for row in members),
        **totals,
        **{share: totals[count] / sum(totals.values()) for share, count in shares.items()},
    }
    return list(rows.values())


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
