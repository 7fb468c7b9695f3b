"""The `carecast` command. Command modules import their work lazily, so that help is quick."""

import sys

import typer

from carecast.cli import (
    access,
    checking,
    demo,
    deployment,
    extraction,
    recalibration,
    serving,
    store,
    study_files,
    study_runs,
    synth,
    tables,
    work,
)
from carecast_workers import process

app = typer.Typer(
    help="Predict high-cost mental-health care from structured records and clinical notes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    demo,
    synth,
    checking,
    store,
    extraction,
    tables,
    recalibration,
    deployment,
    serving,
    work,
    access,
):
    app.add_typer(commands.app)
study_files.app.add_typer(study_runs.app)
app.add_typer(study_files.app, name="study", help="List, show, write and run studies.")


def main() -> None:
    process.tune()
    try:
        app()
    except Exception as error:
        from carecast_workers.failures import describe, trace

        print(f"error: {describe(error)}{trace(error)}", file=sys.stderr)
        sys.exit(1)
