"""Runs of studies, and their files."""

import gzip
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from carecast_store import ledger
from carecast_store.database import Connection
from carecast_store.ledger import Priority
from carecast_store.schema.base import now
from carecast_store.schema.work import jobs, run_files, run_folders, runs
from carecast_store.sql import Row, fetch_row, fetch_rows, upsert

_STATE = sa.case(
    (runs.c.error.is_not(None) | (jobs.c.state == "dead"), "failed"),
    (runs.c.finished_at.is_not(None), "done"),
    else_=jobs.c.state,
)
_RUNS = sa.select(
    *runs.c["id", "study", "requested_by", "request", "created_at", "finished_at", "headline"],
    _STATE.label("state"),
    sa.func.coalesce(runs.c.error, sa.case((jobs.c.state == "dead", jobs.c.error))).label("error"),
).outerjoin(jobs, jobs.c.id == runs.c.job_id)


def add_run(connection: Connection, study: str, request: dict[str, Any], requested_by: str) -> int:
    insert = runs.insert().values(
        study=study, request=request, requested_by=requested_by, created_at=now()
    )
    return connection.execute(insert.returning(runs.c.id)).scalar_one()


def queue_run(connection: Connection, run_id: int) -> None:
    (job_id,) = ledger.add(connection, "run", [{"run_id": run_id}], Priority.BACKGROUND)
    connection.execute(runs.update().where(runs.c.id == run_id).values(job_id=job_id))


def end_run(
    connection: Connection,
    run_id: int,
    headline: dict[str, Any] | None = None,
    error: str | None = None,
) -> None:
    ended = runs.update().values(finished_at=now(), headline=headline, error=error, job_id=None)
    connection.execute(ended.where(runs.c.id == run_id))


def put_files(connection: Connection, run_id: int, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        packed = gzip.compress(content, compresslevel=1)
        connection.execute(
            upsert(connection, run_files)
            .values(run_id=run_id, name=name, gzipped=packed)
            .on_conflict_do_update(index_elements=["run_id", "name"], set_={"gzipped": packed})
        )


def get_run(connection: Connection, run_id: int) -> Row | None:
    return fetch_row(connection, _RUNS.where(runs.c.id == run_id))


def list_runs(connection: Connection, limit: int | None = 50, offset: int = 0) -> list[Row]:
    return fetch_rows(connection, _RUNS.order_by(runs.c.id.desc()).limit(limit).offset(offset))


def file_names(connection: Connection, run_id: int) -> list[str]:
    return sorted(connection.scalars(sa.select(run_files.c.name).filter_by(run_id=run_id)))


def get_file(connection: Connection, run_id: int, name: str) -> bytes | None:
    packed = connection.scalar(sa.select(run_files.c.gzipped).filter_by(run_id=run_id, name=name))
    return None if packed is None else gzip.decompress(packed)


def run_of_model(connection: Connection, study: str, model: bytes) -> int | None:
    """The latest of a study's runs that wrote this very model.json."""
    latest_first = sa.select(runs.c.id).filter_by(study=study).order_by(runs.c.id.desc())
    run_ids = connection.scalars(latest_first).all()
    return next((run for run in run_ids if get_file(connection, run, "model.json") == model), None)


def remember_folder(connection: Connection, folder: Path) -> None:
    insert = upsert(connection, run_folders).values(path=str(folder.resolve()))
    connection.execute(insert.on_conflict_do_nothing())


def saved_folders(connection: Connection) -> list[Path]:
    return [Path(path) for path in connection.scalars(sa.select(run_folders.c.path))]
