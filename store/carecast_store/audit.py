"""The audit trail: who saw which patient, and who changed what."""

from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa

from carecast_store.database import Connection
from carecast_store.schema.access import audit
from carecast_store.schema.base import now
from carecast_store.sql import Row, fetch_rows


def record(connection: Connection, actor: str, action: str, detail: str | None = None) -> None:
    """An entry about no patient. `detail` must hold nothing of one."""
    record_patients(connection, actor, action, [None], detail)


def record_patients(
    connection: Connection,
    actor: str,
    action: str,
    patient_ids: Iterable[str | None],
    detail: str | None = None,
) -> None:
    """An entry for each patient. `detail` must hold nothing of theirs: erasure leaves it."""
    entry = {"time": now(), "actor": actor, "action": action, "detail": detail}
    if entries := [{**entry, "patient_id": patient} for patient in dict.fromkeys(patient_ids)]:
        connection.execute(audit.insert(), entries)


def search(
    connection: Connection,
    *,
    patient_id: str | None = None,
    actor: str | None = None,
    action: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    before: int | None = None,
    limit: int = 100,
) -> list[Row]:
    """Newest first. For the next page, give the last entry's id as `before`."""
    wanted = {"patient_id": patient_id, "actor": actor, "action": action}
    query = sa.select(audit).filter_by(**{name: value for name, value in wanted.items() if value})
    if since is not None:
        query = query.where(audit.c.time >= since)
    if until is not None:
        query = query.where(audit.c.time <= until)
    if before is not None:
        query = query.where(audit.c.id < before)
    return fetch_rows(connection, query.order_by(audit.c.id.desc()).limit(limit))


def forget_patient(connection: Connection, patient_id: str) -> None:
    """The entries stay, as a record of what each user did, but no longer say of whom."""
    connection.execute(audit.update().filter_by(patient_id=patient_id).values(patient_id=None))
