"""The options of every command that reads files."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from carecast_store.reading import ReadOptions

Format = Annotated[
    str | None,
    typer.Option("--format", help="A standard to read the files as: mhsds, omop, fhir or synthea."),
]
Table = Annotated[
    str | None, typer.Option("--table", help="The record table, if the file's name does not say.")
]
Mapping = Annotated[
    Path | None,
    typer.Option("--mapping", help="A TOML file that renames your files, columns and codes."),
]
MonthFirst = Annotated[
    bool, typer.Option("--month-first", help="Read 03/04/2024 as 4 March, not 3 April.")
]


def read_options(
    format: str | None = None,
    table: str | None = None,
    mapping: Path | None = None,
    month_first: bool = False,
) -> "ReadOptions":
    """The command line's choices, with the settings filling in the rest."""
    from carecast_workers.settings import Settings

    return Settings().read_options(format, table, mapping, month_first)


def print_skipped(file: str, reason: str) -> None:
    print(f"skipped {file}: {reason}", file=sys.stderr)
