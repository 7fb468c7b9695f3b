"""Mentions that clinicians have marked wrong."""

from typing import Any

import sqlalchemy as sa

from carecast_store import revisions
from carecast_store.caseloads import visible
from carecast_store.database import Connection
from carecast_store.errors import InputError
from carecast_store.principals import Principal
from carecast_store.schema.base import now
from carecast_store.schema.records import mentions, notes, wrong_mentions
from carecast_store.sql import Row, fetch_rows, upsert

_SAME_MENTION = (
    (wrong_mentions.c.note_row == mentions.c.note_row)
    & (wrong_mentions.c.concept == mentions.c.concept)
    & (wrong_mentions.c.start == mentions.c.start)
)
# For a query over mentions.
IS_MARKED = sa.exists().where(_SAME_MENTION).correlate(mentions)


def set_wrong(
    connection: Connection, note_row: int, start: int, end: int, wrong: bool, by: str
) -> None:
    """Mark, or unmark, all that was read from these words, and from the patient's copies of them.

    An implied parent, or a passage copied forward, would otherwise keep the score as it was.
    """
    revisions.advance(connection)
    chosen = connection.execute(
        sa.select(*mentions.c["concept", "passage"]).filter_by(
            note_row=note_row, start=start, end=end, present=True
        )
    ).all()
    if not chosen:
        raise InputError("that mention is no longer in the note: reload the page")
    patient_id = connection.scalar(sa.select(notes.c.patient_id).filter_by(id=note_row))
    theirs = sa.select(notes.c.id).filter_by(patient_id=patient_id)
    alike = sa.select(*mentions.c["note_row", "concept", "start"]).where(
        mentions.c.note_row.in_(theirs),
        mentions.c.present,
        sa.tuple_(mentions.c.concept, mentions.c.passage).in_(sorted(map(tuple, chosen))),
    )
    if wrong:
        insert = upsert(connection, wrong_mentions).values(marked_by=by, marked_at=now())
        connection.execute(insert.on_conflict_do_nothing(), fetch_rows(connection, alike))
    else:
        key = sa.tuple_(*wrong_mentions.c["note_row", "concept", "start"])
        connection.execute(wrong_mentions.delete().where(key.in_(alike)))


def list_marks(
    connection: Connection, who: Principal, limit: int | None = None, offset: int = 0
) -> list[Row]:
    """The marks on patients whom `who` may see, newest first. `end` is None if no longer found."""
    end = sa.select(sa.func.max(mentions.c.end)).where(_SAME_MENTION).scalar_subquery()
    query = (
        _visible_marks(who)
        .add_columns(wrong_mentions, *notes.c["note_id", "patient_id", "time"], end.label("end"))
        .order_by(wrong_mentions.c.marked_at.desc(), *wrong_mentions.primary_key)
    )
    return fetch_rows(connection, query.limit(limit).offset(offset))


def count_marks(connection: Connection, who: Principal) -> int:
    return connection.execute(_visible_marks(who).add_columns(sa.func.count())).scalar_one()


def still_present(connection: Connection, lexicon_id: int) -> set[tuple[int, str]]:
    """The row and concept of each marked note in which another mention of that concept stands."""
    marked = sa.select(*wrong_mentions.c["note_row", "concept"]).distinct().subquery()
    standing = sa.exists().where(
        mentions.c.note_row == marked.c.note_row,
        mentions.c.concept == marked.c.concept,
        mentions.c.lexicon_id == lexicon_id,
        mentions.c.present,
        ~IS_MARKED,
    )
    return {(row[0], row[1]) for row in connection.execute(sa.select(marked).where(standing))}


def _visible_marks(who: Principal) -> sa.Select[Any]:
    return (
        sa.select()
        .select_from(wrong_mentions.join(notes, notes.c.id == wrong_mentions.c.note_row))
        .where(visible(notes.c.patient_id, who))
    )
