"""What is waiting, and for how long: figures cheap enough to be asked for every few seconds."""

import math
from dataclasses import dataclass

import sqlalchemy as sa

from carecast_store.alerting import ACTIVE
from carecast_store.database import Connection
from carecast_store.schema.base import now
from carecast_store.schema.scoring import alerts, outbox
from carecast_store.schema.work import batches, jobs


@dataclass(frozen=True)
class Backlog:
    job_seconds: float
    batch_seconds: float
    messages: int
    alerts: int
    unassigned: int


def measure(connection: Connection) -> Backlog:
    """`batch_seconds` is NaN until there has been a batch."""
    oldest = connection.scalar(
        sa.select(sa.func.min(jobs.c.created_at)).where(jobs.c.state != "dead")
    )
    latest = connection.scalar(
        sa.select(batches.c.created_at).order_by(batches.c.id.desc()).limit(1)
    )
    active, routed = connection.execute(
        sa.select(sa.func.count(), sa.func.count(alerts.c.team)).where(alerts.c.state.in_(ACTIVE))
    ).one()
    return Backlog(
        job_seconds=(now() - oldest).total_seconds() if oldest else 0,
        batch_seconds=(now() - latest).total_seconds() if latest else math.nan,
        messages=connection.execute(sa.select(sa.func.count()).select_from(outbox)).scalar_one(),
        alerts=active,
        unassigned=active - routed,
    )


def waiting_runs(connection: Connection) -> int:
    query = sa.select(sa.func.count()).where(jobs.c.kind == "run", jobs.c.state != "dead")
    return connection.execute(query).scalar_one()
