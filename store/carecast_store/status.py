"""How much the store holds."""

import sqlalchemy as sa

from carecast_store import ledger
from carecast_store.alerting import ACTIVE
from carecast_store.database import Connection
from carecast_store.records import TABLES
from carecast_store.schema.records import extractions, lexicons, loaded_tables, notes, record_tables
from carecast_store.schema.scoring import alerts, outbox, scores


def record_counts(connection: Connection) -> dict[str, int]:
    """Records in each table, counting all the versions of one record once."""
    return dict.fromkeys(TABLES, 0) | dict(connection.execute(sa.select(loaded_tables)).all())


def is_synthetic(connection: Connection) -> bool:
    """Whether any patient came from the synthetic trust, which marks its own."""
    marked = sa.func.lower(record_tables["patients"].c.extra).contains('"synthetic":"true"')
    return bool(connection.scalar(sa.select(sa.exists().where(marked))))


def counts(connection: Connection) -> dict[str, int]:
    jobs = ledger.counts(connection)
    count = sa.select(sa.func.count())
    totals = {
        "mentions": _mentions_in_latest_notes(),
        "scores": count.where(scores.c.is_current),
        "alerts": count.where(alerts.c.state.in_(ACTIVE)),
        "messages_waiting": count.select_from(outbox),
    }
    return {
        **record_counts(connection),
        **{name: int(connection.scalar(query) or 0) for name, query in totals.items()},
        "jobs_pending": jobs["queued"] + jobs["running"],
        "jobs_dead": jobs["dead"],
    }


def _mentions_in_latest_notes() -> sa.Select[int]:
    later = notes.alias()
    superseded = sa.exists().where(
        later.c.row_key == notes.c.row_key,
        later.c.id != notes.c.id,
        sa.func.coalesce(later.c.recorded_at, later.c.time)
        > sa.func.coalesce(notes.c.recorded_at, notes.c.time),
    )
    # Few notes have several versions, and the index of keys finds those without reading any.
    versioned = sa.select(notes.c.row_key).group_by(notes.c.row_key).having(sa.func.count() > 1)
    old = sa.select(notes.c.id).where(notes.c.row_key.in_(versioned.correlate(None)), superseded)
    current = sa.select(lexicons.c.id).where(lexicons.c.is_current).scalar_subquery()
    total = sa.select(sa.func.coalesce(sa.func.sum(extractions.c.mentions), 0)).where(
        extractions.c.lexicon_id == current
    )
    in_old = total.where(extractions.c.note_row.in_(old))
    return sa.select(total.scalar_subquery() - in_old.scalar_subquery())
