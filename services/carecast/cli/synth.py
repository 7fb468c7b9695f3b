"""Commands: synth."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from carecast.cli.progress import progress_bar, say
from carecast_demo import DEFAULT_PATIENTS

app = typer.Typer()


@app.command()
def synth(
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False, help="Where to write.")],
    patients: Annotated[int, typer.Option(help="How many patients.")] = DEFAULT_PATIENTS,
    seed: Annotated[int, typer.Option(help="The same seed and day give the same files.")] = 0,
    text_signal: Annotated[
        float,
        typer.Option(help="How much notes reveal beyond the structured record; 0 is nothing."),
    ] = 1.0,
    today: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d", "%d/%m/%Y"], metavar="DATE", help="When the data end."),
    ] = None,
    format: Annotated[str, typer.Option(help="csv, or mhsds for the national data set.")] = "csv",
) -> None:
    """Write a synthetic trust: six years of invented records and notes, one CSV per table."""
    from carecast_demo.trust import TrustError, write_trust
    from carecast_store.errors import InputError

    with progress_bar("Simulating patients", patients) as show:
        try:
            counts = write_trust(
                folder,
                patients=patients,
                seed=seed,
                text_signal=text_signal,
                today=today.date() if today else None,
                format=format,
                progress=show,
            )
        except TrustError as error:
            raise InputError(str(error)) from None
    for name, rows in counts.items():
        typer.echo(f"{rows:>12,}  {folder / name}.csv")
    say("These data are synthetic: no real person is in them.")
