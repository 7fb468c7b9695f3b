"""Summaries of live models, and the counts of notes and mentions that go into them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pandas as pd
import sqlalchemy as sa

from carecast_store import ledger
from carecast_store.database import Connection
from carecast_store.ledger import Priority
from carecast_store.records import TABLES
from carecast_store.schema.monitoring import summaries
from carecast_store.schema.records import extractions, mentions, notes, record_tables
from carecast_store.schema.work import jobs
from carecast_store.sql import upsert

_DAY = 86_400_000_000


@dataclass(frozen=True)
class Summary:
    made_at: datetime
    content: dict[str, Any]


def put(connection: Connection, deployment_id: int, kind: str, summary: Summary) -> None:
    """Of two jobs that overlap, the one that began later has the last word."""
    connection.execute(
        upsert(connection, summaries)
        .values(deployment_id=deployment_id, kind=kind, **vars(summary))
        .on_conflict_do_update(
            index_elements=["deployment_id", "kind"],
            set_=vars(summary),
            where=summaries.c.made_at <= summary.made_at,
        )
    )


def get(connection: Connection, deployment_id: int, kind: str) -> Summary | None:
    query = sa.select(summaries.c.made_at, summaries.c.content)
    row = connection.execute(query.filter_by(deployment_id=deployment_id, kind=kind)).first()
    return Summary(*row) if row else None


def request_refresh(connection: Connection) -> None:
    """Queue the monitor job, unless it is already waiting or at work."""
    ledger.add_routine(connection, "monitor", 0, Priority.BACKGROUND)


def is_refresh_queued(connection: Connection) -> bool:
    waiting = sa.exists().where(jobs.c.kind == "monitor", jobs.c.state == "queued")
    return bool(connection.scalar(sa.select(waiting)))


def refresh_state(connection: Connection) -> str | None:
    """`pending`, or `dead` if the latest attempts have failed, or None."""
    states = set(connection.scalars(sa.select(jobs.c.state).filter_by(kind="monitor")))
    return "pending" if states - {"dead"} else "dead" if states else None


def latest_event(connection: Connection, tables: Iterable[str], until: datetime) -> datetime | None:
    """Of these record tables, the last event that is not after `until`."""
    times = [record_tables[name].c[TABLES[name].event_time or "death_date"] for name in tables]
    found = (connection.scalar(sa.select(sa.func.max(time)).where(time <= until)) for time in times)
    return max(filter(None, found), default=None)


def daily_counts(
    connection: Connection, lexicon_id: int, since: datetime
) -> tuple[pd.Series, pd.DataFrame]:
    """Notes by UTC day, and each concept's present mentions. A note counts in its first version."""
    earlier = notes.alias()
    is_first = ~sa.exists().where(earlier.c.row_key == notes.c.row_key, earlier.c.id < notes.c.id)
    day = sa.type_coerce(notes.c.time, sa.BigInteger) // sa.literal_column(str(_DAY), sa.BigInteger)
    # A note that is yet to be read would look like one that mentions nothing.
    read = (
        sa.select(notes.c.id, day.label("day"))
        .join(extractions, extractions.c.note_row == notes.c.id)
        .where(extractions.c.lexicon_id == lexicon_id, notes.c.time >= since, is_first)
        .subquery()
    )
    of_notes = sa.select(read.c.day, sa.func.count()).group_by(read.c.day)
    of_mentions = (
        sa.select(read.c.day, mentions.c.concept, sa.func.count())
        .join(mentions, mentions.c.note_row == read.c.id)
        .where(mentions.c.lexicon_id == lexicon_id, mentions.c.present)
        .group_by(read.c.day, mentions.c.concept)
    )
    volume = _dated(connection, of_notes, ["day", "count"])
    found = _dated(connection, of_mentions, ["day", "concept", "count"])
    by_concept = found.set_index("concept", append=True)["count"].unstack(fill_value=0)
    return volume["count"].sort_index(), by_concept


def _dated(connection: Connection, query: sa.Executable, columns: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(connection.execute(query).all(), columns=columns)
    frame = frame.astype({"day": "int64", "count": "int64"})
    return frame.set_index(pd.to_datetime(frame.pop("day"), unit="D"))
