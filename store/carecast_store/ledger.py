"""The job ledger: the one record of what is still to be done, and who is doing it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from carecast_store.database import Connection
from carecast_store.schema.base import now
from carecast_store.schema.work import batches, jobs, routines
from carecast_store.sql import Row, clock, fetch_rows, upsert

MAX_FAILURES = 5
_FIRST_BACK_OFF_SECONDS = 0.5


class Priority(IntEnum):
    URGENT = 0
    ROUTINE = 1
    BACKFILL = 2
    BACKGROUND = 3


class LeaseLostError(Exception):
    """Another attempt has taken over the job, so this one must commit nothing."""


@dataclass(frozen=True)
class Job:
    id: int
    kind: str
    batch_id: int | None
    priority: int
    attempt: int
    payload: dict[str, Any]


def add(
    connection: Connection,
    kind: str,
    payloads: Iterable[dict[str, Any]],
    priority: int,
    batch_id: int | None = None,
) -> list[int]:
    rows = [{"payload": payload} for payload in payloads]
    if not rows:
        return []
    if batch_id is not None:
        connection.execute(
            batches.update().where(batches.c.id == batch_id).values(jobs=batches.c.jobs + len(rows))
        )
    insert = jobs.insert().values(kind=kind, priority=priority, batch_id=batch_id, created_at=now())
    return list(connection.scalars(insert.returning(jobs.c.id), rows))


def add_routine(connection: Connection, kind: str, every_seconds: float, priority: int) -> None:
    """Queue a recurring job, unless one is pending or the last was queued too recently."""
    if connection.scalar(sa.select(sa.exists().where(jobs.c.kind == kind, jobs.c.state != "dead"))):
        return
    time = clock(connection)
    due = connection.scalar(
        upsert(connection, routines)
        .values(kind=kind, queued_at=time)
        .on_conflict_do_update(
            index_elements=["kind"],
            set_={"queued_at": time},
            where=routines.c.queued_at <= time - every_seconds,
        )
        .returning(routines.c.kind)
    )
    if due:
        add(connection, kind, [{}], priority)


def ready(connection: Connection, limit: int) -> list[int]:
    return list(connection.scalars(_ready(connection).limit(limit)))


def can_claim(connection: Connection, runner: str, bulk_slots: int) -> bool:
    """A look that takes no write lock, for runners that are mostly idle."""
    return connection.scalar(_next(connection, runner, bulk_slots)) is not None


def claim(connection: Connection, runner: str, bulk_slots: int, lease: float) -> Job | None:
    """Lease the most urgent job. A runner's work beyond its `bulk_slots` is urgent work only."""
    chosen = connection.scalar(
        _next(connection, runner, bulk_slots).with_for_update(skip_locked=True)
    )
    return None if chosen is None else lease_job(connection, chosen, runner, lease)


def lease_job(connection: Connection, job_id: int, runner: str, lease: float) -> Job:
    leased = (
        jobs.update()
        .where(jobs.c.id == job_id)
        .values(
            state="running",
            attempt=jobs.c.attempt + 1,
            runner=runner,
            not_before=clock(connection) + lease,
        )
        .returning(*jobs.c["id", "kind", "batch_id", "priority", "attempt", "payload"])
    )
    return Job(**connection.execute(leased).mappings().one())


def renew(connection: Connection, job: Job, lease: float, *, progressed: bool = False) -> None:
    """Extend the lease. Whatever else the transaction writes commits only if it is still held."""
    changes = {"not_before": clock(connection) + lease, **({"failures": 0} if progressed else {})}
    if not connection.execute(jobs.update().where(_held(job)).values(changes)).rowcount:
        raise LeaseLostError


def payload(connection: Connection, job: Job) -> dict[str, Any]:
    stored = connection.scalar(sa.select(jobs.c.payload).where(_held(job)))
    if stored is None:
        raise LeaseLostError
    return stored


def finish(connection: Connection, job: Job) -> None:
    if not connection.execute(jobs.delete().where(_held(job))).rowcount:
        raise LeaseLostError


def fail(connection: Connection, job: Job, error: str) -> None:
    _requeue(connection, _held(job), error)


def expire_leases(connection: Connection) -> None:
    lapsed = (jobs.c.state == "running") & (jobs.c.not_before < clock(connection))
    # A job whose row is locked is committing, so its worker is alive.
    unlocked = sa.select(jobs.c.id).where(lapsed).with_for_update(skip_locked=True)
    _requeue(connection, jobs.c.id.in_(unlocked), "its worker stopped answering")


def dead_jobs(connection: Connection) -> list[Row]:
    shown = jobs.c["id", "kind", "batch_id", "attempt", "error", "created_at"]
    return fetch_rows(
        connection, sa.select(*shown).where(jobs.c.state == "dead").order_by(jobs.c.id)
    )


def retry(connection: Connection, job_id: int) -> bool:
    """Give a dead job its attempts back. False if no such job is dead."""
    revived = (
        jobs.update()
        .where(jobs.c.id == job_id, jobs.c.state == "dead")
        .values(state="queued", failures=0, not_before=0)
    )
    return bool(connection.execute(revived).rowcount)


def counts(connection: Connection, batch_id: int | None = None) -> dict[str, int]:
    """Jobs that are `queued`, `running` and `dead`."""
    query = sa.select(jobs.c.state, sa.func.count()).group_by(jobs.c.state)
    if batch_id is not None:
        query = query.where(jobs.c.batch_id == batch_id)
    return {"queued": 0, "running": 0, "dead": 0, **dict(connection.execute(query).all())}


def _ready(connection: Connection) -> sa.Select[Any]:
    return (
        sa.select(jobs.c.id)
        .where(jobs.c.state == "queued", jobs.c.not_before <= clock(connection))
        .order_by(jobs.c.priority, jobs.c.id)
    )


def _next(connection: Connection, runner: str, bulk_slots: int) -> sa.Select[Any]:
    busy = connection.execute(
        sa.select(sa.func.count()).where(
            jobs.c.state == "running", jobs.c.runner == runner, jobs.c.priority > Priority.URGENT
        )
    ).scalar_one()
    query = _ready(connection).limit(1)
    return query if busy < bulk_slots else query.where(jobs.c.priority == Priority.URGENT)


def _held(job: Job) -> sa.ColumnElement[bool]:
    return (jobs.c.id == job.id) & (jobs.c.attempt == job.attempt) & (jobs.c.state == "running")


def _requeue(connection: Connection, which: sa.ColumnElement[bool], error: str) -> None:
    failures = jobs.c.failures + 1
    connection.execute(
        jobs.update()
        .where(which)
        .values(
            state=sa.case((failures >= MAX_FAILURES, "dead"), else_="queued"),
            failures=failures,
            not_before=clock(connection) + failures * failures * _FIRST_BACK_OFF_SECONDS,
            error=error,
        )
    )
