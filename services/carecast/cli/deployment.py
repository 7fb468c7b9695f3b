"""Commands that put models to work: deploy, rollback and score."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from carecast.cli.progress import finish_jobs, say
from carecast_workers.process import actor

app = typer.Typer()
# Fewer are over before another process has started.
_JOBS_FOR_MORE_CORES = 10


@app.command()
def deploy(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="A run's folder.")],
    share: Annotated[
        float | None, typer.Option(help="The share of patients to flag.  [default: 0.05]")
    ] = None,
    target_ppv: Annotated[
        float | None, typer.Option(help="Flag as many as can be, at this PPV.")
    ] = None,
    reason: Annotated[
        str | None, typer.Option(help="Why a model that failed validation goes live.")
    ] = None,
) -> None:
    """Put a run's model live. Workers, or `carecast score`, then score everyone."""
    from carecast_workers import deploying
    from carecast_workers.service import Service

    files = {name: (folder / name).read_bytes() for name in ("model.json", "results.json")}
    with Service() as service:
        try:
            live = deploying.deploy(
                service, files, actor(), share=share, target_ppv=target_ppv, reason=reason
            )
        except deploying.FailedValidationError as refusal:
            say(f"error: {refusal} (--reason)")
            raise typer.Exit(1) from None
    print(f"Deployed {live.summary()}")


@app.command()
def rollback(study: Annotated[str, typer.Argument(help="The study's name.")]) -> None:
    """Go back to a study's previous model, or to none."""
    from carecast_workers.deploying import roll_back
    from carecast_workers.service import Service

    with Service() as service:
        live = roll_back(service, study, actor())
    print(f"Rolled back to {live.summary()}" if live else f"{study} has no live model now.")


@app.command()
def score() -> None:
    """Score whoever is due, and raise their alerts."""
    from carecast_store import deployments
    from carecast_store.errors import InputError
    from carecast_store.status import counts
    from carecast_workers import embedded
    from carecast_workers.service import Service
    from carecast_workers.sweeping import sweep

    with Service() as service:
        with service.database.read() as connection:
            if not deployments.live(connection):
                raise InputError("no model is live: run a study, then `carecast deploy DIR`")
        sweep(service)
        many = embedded.pending_jobs(service) > _JOBS_FOR_MORE_CORES
        with embedded.other_cores(service) if many else nullcontext():
            finish_jobs(service, "Scoring")
        # Again, for the messages about the alerts just raised.
        sweep(service)
        embedded.finish_jobs(service)
        with service.database.read() as connection:
            totals = counts(connection)
    print(f"{totals['scores']:,} current scores, {totals['alerts']:,} active alerts")
    if totals["jobs_dead"]:
        say(f"{totals['jobs_dead']:,} jobs are dead: see `carecast jobs dead`.")
        raise typer.Exit(1)
