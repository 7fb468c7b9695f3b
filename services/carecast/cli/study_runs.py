"""Command: study run."""

from pathlib import Path
from typing import Annotated

import typer

from carecast.cli.progress import progress_bar, say

app = typer.Typer()


@app.command()
def run(
    study: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_FILE",
            help="A study; or published:NAME or a run's folder, to test that model as it is.",
        ),
    ],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the run's files.")],
    develop: Annotated[int | None, typer.Option(help="The development year.")] = None,
    validate: Annotated[int | None, typer.Option(help="The validation year.")] = None,
    method: Annotated[str | None, typer.Option(help="penalised, paper or plain.")] = None,
    variant: Annotated[str | None, typer.Option(help="One of the study's variants.")] = None,
    seed: int = 0,
) -> None:
    """Run a study on the store, and write its report."""
    from carecast.studies import run_study

    with progress_bar("Running the study"):
        result = run_study(
            study,
            develop=develop,
            validate=validate,
            method=method,
            variant=variant,
            seed=seed,
            out=out,
        )
    print(result.summary())
    say(f"Report: {out / 'report.html'}")
