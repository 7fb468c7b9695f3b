"""Commands that fill and tend the store: load, status, erase, backup and restore."""

import json
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from carecast.cli.progress import finish_jobs, progress_bar, say
from carecast.cli.reading_options import (
    Format,
    Mapping,
    MonthFirst,
    Table,
    print_skipped,
    read_options,
)
from carecast_workers.process import actor

if TYPE_CHECKING:
    from carecast_store.reading import ReadOptions
    from carecast_workers.service import Service

app = typer.Typer()
DEMO = "demo-submitter"
# A smaller load is over before another process has started.
_BYTES_FOR_MORE_CORES = 10_000_000


@app.command()
def load(
    paths: Annotated[list[Path], typer.Argument(exists=True, help="Files or folders.")],
    format: Format = None,
    table: Table = None,
    mapping: Mapping = None,
    month_first: MonthFirst = False,
) -> None:
    """Load records and notes, and finish their jobs. Exits 1 if any row was refused."""
    from carecast_store import batches
    from carecast_workers.embedded import other_cores
    from carecast_workers.service import Service

    options = read_options(format=format, table=table, mapping=mapping, month_first=month_first)
    with Service() as service:
        with service.database.read() as connection:
            if DEMO in batches.submitters(connection):
                say("This store holds the demo's synthetic patients: use another for real ones.")
        files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
        large = sum(file.stat().st_size for file in files) > _BYTES_FOR_MORE_CORES
        with other_cores(service) if large else nullcontext():
            rows, faultless = load_paths(service, paths, options)
    for name, count in rows.items():
        print(f"{name}: {count:,} rows")
    if not faultless:
        raise typer.Exit(1)


def load_paths(
    service: "Service", paths: list[Path], options: "ReadOptions", submitter: str = "command line"
) -> tuple[dict[str, int], bool]:
    """Gives the rows taken for each table, and whether nothing went wrong."""
    from carecast_store import batches
    from carecast_workers.loading import load_files

    with progress_bar("Loading rows") as advance:
        batch_id = load_files(service, paths, options, advance, submitter)
    # The whole ledger, so that running a load again finishes what an interrupted one left.
    finish_jobs(service, "Reading notes, scoring")
    with service.database.read() as connection:
        batch = batches.get_batch(connection, batch_id)
        assert batch is not None
        for refusal in batches.refused_rows(connection, batch_id):
            say(f"refused: {refusal}")
        unreadable = len(batches.unreadable_notes(connection, batch_id))
    for file, reason in batch["skipped"].items():
        print_skipped(file, reason)
    if batch["refused"]:
        say(f"{batch['refused']:,} refused. Mend them and load again: no row will be doubled.")
    if unreadable:
        say(f"{unreadable:,} notes were stored but could not be read: see batch {batch_id}.")
    if batch["jobs_dead"]:
        say(f"{batch['jobs_dead']:,} jobs are dead: see `carecast jobs dead`.")
    return batch["rows"], not (batch["refused"] or unreadable or batch["jobs_dead"])


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Count the records, mentions, scores, alerts and jobs, and name the live models."""
    from carecast_store import deployments
    from carecast_store.status import counts
    from carecast_workers.service import Service

    with Service() as service, service.database.read() as connection:
        totals, live = counts(connection), deployments.live(connection)
    if as_json:
        shown = "study", "uses_text", "cutoff", "synthetic", "reason", "notice"
        models = [{name: getattr(model, name) for name in shown} for model in live]
        print(json.dumps({**totals, "deployments": models}, indent=2))
        return
    for name, count in totals.items():
        print(f"{name:<18}{count:>12,}")
    for model in live:
        print(f"live: {model.summary()}")


@app.command()
def erase(patient: Annotated[str, typer.Argument(help="The patient's id, as loaded.")]) -> None:
    """Remove a patient everywhere: records, mentions, scores, alerts and runs' rows."""
    from carecast_workers.erasing import erase_patient
    from carecast_workers.service import Service

    with Service() as service:
        erased = erase_patient(service, patient, actor())
    print(f"Erased {erased.records:,} records, and rows in {erased.files:,} files of runs.")
    for path in erased.unreachable:
        say(f"A run was saved to {path}, which cannot be reached now: erase its rows by hand.")
    if erased.discarded_batches:
        say(f"Batches that could not be loaded were discarded: {erased.discarded_batches}.")
    if not (erased.records or erased.files):
        say("No record of that patient was found.")
        raise typer.Exit(1)


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A file that does not exist yet.")]) -> None:
    """Copy the whole store to one file, while the service runs."""
    from carecast_store.backups import back_up
    from carecast_workers.service import Service

    with Service() as service:
        back_up(service.database, file)
    say(f"Copied {service.database} to {file}.")
    say("It holds patients' records: keep it as you keep the database.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Fill an empty store, on either database, from a backup."""
    from carecast_store import backups
    from carecast_workers.settings import Settings

    with closing(Settings().database()) as database:
        backups.restore(database, file)
    say(f"Restored to {database}.")
    say("Repeat what was done since the backup: batches, erasures, and any access taken away.")
