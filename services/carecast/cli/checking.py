"""Commands: check."""

import json
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from carecast.cli import reading_options as reading

if TYPE_CHECKING:
    from carecast_models.study import Study
    from carecast_store.checking import TableSummary

app = typer.Typer()

_HELD_IN: dict[str, str] = {"deaths": "patients", "mentions": "notes", "index": "patients"}


def _obstacle(study: "Study", tables: "dict[str, TableSummary]") -> str | None:
    """Why a study cannot run on these tables. Whether it has enough events, only a run can say."""
    entry = str(study.cohort.table)
    outcome = [_HELD_IN.get(name, name) for name in map(str, study.outcome.tables)]
    lacking = [name for name in dict.fromkeys(["patients", entry]) if name not in tables]
    if not any(name in tables for name in outcome):
        lacking += [name for name in outcome if name not in lacking]
    if lacking:
        return f"needs {', '.join(lacking)}"
    for column, condition in study.cohort.where.items():
        found = tables[entry].categories.get(column)
        if found is not None and condition.one_of and not found & set(condition.one_of):
            return f"needs {entry} whose {column} is {' or '.join(condition.one_of)}"
    ends = [max(tables[name].days) for name in outcome if name in tables and tables[name].days]
    starts = [
        min(table.days)
        for name, table in tables.items()
        if table.days and name in (entry, *outcome)
    ]
    if ends and starts:
        first = min(tables[entry].days, default=min(starts))
        waits = filter(None, (study.index.after, study.horizon))
        follow_up = round(sum(wait.rough_days for wait in waits))
        second_year = date(first.year + 1, 1, 1)
        if (min(max(ends), date.today()) - second_year).days < follow_up:
            return f"needs entries in two calendar years, each followed for {follow_up} days"
    return None


def _studies(tables: "dict[str, TableSummary]") -> dict[str, dict[str, Any]]:
    from carecast_models.study import builtin_studies

    tables = {name: table for name, table in tables.items() if table.rows}
    return {
        name: {
            "obstacle": _obstacle(study, tables),
            "without": [table for table in study.tables if table not in tables],
        }
        for name, study in builtin_studies().items()
    }


def _listed(items: list[str], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def _rows(count: int) -> str:
    return f"{count:,} row" if count == 1 else f"{count:,} rows"


def _stretches(months: list[str]) -> list[str]:
    """Months in a row as one item, the latest first."""
    runs = groupby(enumerate(months), lambda at: int(at[1][:4]) * 12 + int(at[1][5:]) - at[0])
    groups = [[month for _, month in run] for _, run in runs]
    return [" to ".join(dict.fromkeys([group[0], group[-1]])) for group in reversed(groups)]


def _table_lines(name: str, table: dict[str, Any]) -> Iterator[str]:
    span = f", {table['first']} to {table['last']}" if table["first"] else ""
    deletions = f", {table['deletions']:,} to delete" if table["deletions"] else ""
    yield f"{name}: {_rows(table['rows'])}{deletions}{span} ({_listed(table['files'], 3)})"
    for key, label in (
        ("empty_months", "gaps, months with no rows"),
        ("thin_months", "gaps, months with under a quarter of the usual rows"),
        ("empty_columns", "columns with no values"),
        ("further_columns", "further columns"),
    ):
        if table[key]:
            items = _stretches(table[key]) if key.endswith("months") else table[key]
            yield f"  {label}: {_listed(items, 12)}"


def _refusal_line(group: dict[str, Any]) -> str:
    place = [group["file"]]
    if group["lines"]:
        place.append("line " + ", ".join(map(str, group["lines"])))
    if group["column"]:
        place.append(f"column {group['column']}")
    count = f" ({_rows(group['count'])})" if group["count"] > 1 else ""
    return f"{', '.join(place)}: {group['cause']}{count}"


def _doubt_line(doubt: dict[str, Any]) -> str:
    codes = f": {', '.join(doubt['codes'])}" if doubt["codes"] else ""
    return (
        f"{doubt['kind']}: {_rows(doubt['rows'])} of {doubt['table']} where {doubt['finding']}"
        f"{codes} (first at {doubt['file']}, line {doubt['line']})"
    )


def _study_line(name: str, study: dict[str, Any]) -> str:
    if study["obstacle"]:
        return f"{name}: no, it {study['obstacle']}"
    return f"{name}: yes" + (f", without {', '.join(study['without'])}" if study["without"] else "")


def _text(report: dict[str, Any]) -> Iterator[str]:
    numbers = report["nhs_numbers"]
    sections = {
        "Recognised": [line for item in report["tables"].items() for line in _table_lines(*item)],
        "Skipped": [f"{skip['file']}: {skip['reason']}" for skip in report["skipped"]],
        "Would be refused": [_refusal_line(group) for group in report["refused"]],
        "Would load, but look wrong": [_doubt_line(doubt) for doubt in report["doubts"]],
        "NHS numbers": [
            f"{numbers['failing']:,} of {numbers['ids']:,} patient ids fail the check digit"
            if numbers
            else "the patient ids are not NHS numbers"
        ],
        "Studies that the tables and dates allow": [
            _study_line(*item) for item in report["studies"].items()
        ],
    }
    for title, lines in sections.items():
        yield title
        yield from (f"  {line}" for line in lines[:200] or ["nothing"])
        if len(lines) > 200:
            yield f"  and {len(lines) - 200:,} more, which --json lists"


@app.command()
def check(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or zip files.")],
    format: reading.Format = None,
    table: reading.Table = None,
    mapping: reading.Mapping = None,
    month_first: reading.MonthFirst = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Report what files hold, and what is wrong with them, without loading anything.

    Exits with 1 if a load would refuse any row.
    """
    from carecast_store.checking import check_files

    findings = check_files(paths, reading.read_options(format, table, mapping, month_first))
    report = findings.as_json() | {"studies": _studies(findings.tables)}
    print(json.dumps(report, indent=2) if as_json else "\n".join(_text(report)))
    if findings.refused:
        raise typer.Exit(1)
