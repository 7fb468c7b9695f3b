"""Remove every row that concerns one patient."""

import re
import time
from collections import defaultdict

import sqlalchemy as sa

from carecast_store import audit, mentions, revisions
from carecast_store.database import Connection, Database, is_postgresql
from carecast_store.records import TABLES
from carecast_store.schema.records import record_tables
from carecast_store.schema.scoring import (
    alert_events,
    alerts,
    outbox,
    score_details,
    scores,
    standings,
)
from carecast_store.schema.work import batches, jobs, refusals, touched
from carecast_store.sql import among
from carecast_store.versions import count_records

_ERASED_FILE = "(erased)"


def erase(connection: Connection, patient_id: str) -> int:
    """Gives the number of records removed."""
    revisions.advance(connection, erasure=True)
    removed = sum(_erase_records(connection, name, patient_id) for name in TABLES)
    for link, parent in (
        (score_details.c.score_id, scores),
        (alert_events.c.alert_id, alerts),
        (outbox.c.alert_id, alerts),
    ):
        theirs = sa.select(parent.c.id).filter_by(patient_id=patient_id)
        connection.execute(link.table.delete().where(link.in_(theirs)))
    for table in (scores, alerts, standings, touched):
        connection.execute(table.delete().filter_by(patient_id=patient_id))
    audit.forget_patient(connection, patient_id)
    _erase_file_names(connection, patient_id)
    return removed


def erase_from_jobs(connection: Connection, patient_id: str) -> None:
    """Call this first: workers lock their job before the records, and so must this."""
    scoring = sa.select(jobs.c.id, jobs.c.payload).filter_by(kind="score")
    for job in connection.execute(scoring).all():
        if patient_id in job.payload["patients"]:
            others = [patient for patient in job.payload["patients"] if patient != patient_id]
            connection.execute(
                jobs.update().filter_by(id=job.id).values(payload={"patients": others})
            )


def purge_journal(database: Database) -> None:
    """SQLite has zeroed the deleted rows, but its write-ahead log still holds older pages."""
    with database.engine.connect() as connection:
        if is_postgresql(connection):
            return
        # Writers wait while this waits for a long reader, so it tries briefly and often.
        connection.detach()
        connection.exec_driver_sql("PRAGMA busy_timeout=500")
        while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
            time.sleep(1)


def _erase_file_names(connection: Connection, patient_id: str) -> None:
    """A note's file may be named for its patient. All of the name goes: the rest is theirs too."""
    # P12 is in P12_letter.txt and P12a.txt, but not in P123.txt.
    before, after = (
        r"\d" if end.isdigit() else r"[^\W\d_]" for end in (patient_id[0], patient_id[-1])
    )
    named = re.compile(f"(?<!{before}){re.escape(patient_id)}(?!{after})", re.IGNORECASE).search
    files = filter(named, connection.scalars(sa.select(refusals.c.file).distinct()))
    theirs = among(connection, refusals.c.file, files)
    connection.execute(refusals.update().where(theirs).values(file=_ERASED_FILE))
    skipping = sa.select(*batches.c["id", "skipped"]).where(
        sa.cast(batches.c.skipped, sa.Text) != "{}"
    )
    for batch in connection.execute(skipping).all():
        if any(map(named, batch.skipped)):
            kept = {file: why for file, why in batch.skipped.items() if not named(file)}
            connection.execute(batches.update().filter_by(id=batch.id).values(skipped=kept))


def _erase_records(connection: Connection, name: str, patient_id: str) -> int:
    table = record_tables[name]
    keys = sa.select(table.c.row_key).filter_by(patient_id=patient_id).correlate(None)
    query = sa.select(*table.c["id", "row_key", "patient_id"]).where(table.c.row_key.in_(keys))
    histories = defaultdict(list)
    for version in connection.execute(query.order_by(table.c.recorded_at.nulls_first())):
        histories[version.row_key].append(version)
    # A record once misfiled under someone else goes whole; one moved to someone else stays theirs.
    owned = {key for key, versions in histories.items() if versions[-1].patient_id == patient_id}
    row_ids = [
        version.id
        for key, versions in histories.items()
        for version in versions
        if key in owned or version.patient_id == patient_id
    ]
    if row_ids:
        connection.execute(table.delete().where(among(connection, table.c.id, row_ids)))
        count_records(connection, name, -len(owned))
    if name == "notes":
        mentions.forget_notes(connection, row_ids)
    return len(histories)
