"""Lexicons, and the mentions that each has found in the stored notes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from carecast_store import revisions
from carecast_store.database import Connection
from carecast_store.schema.records import extractions, lexicons, mentions, notes, wrong_mentions
from carecast_store.sql import among, arrow_schema, insert_table, upsert


@dataclass(frozen=True)
class Lexicon:
    id: int
    version: str
    terms: list[list[str]]
    concepts: list[dict[str, Any]]
    is_current: bool


@dataclass(frozen=True)
class Reading:
    """What was found in one version of a note, or else why it could not be read."""

    note_row: int
    mentions: Sequence[Any]
    fault: str | None = None


def all_lexicons(connection: Connection) -> list[Lexicon]:
    return [Lexicon(**row) for row in connection.execute(sa.select(lexicons)).mappings()]


def current_lexicon(connection: Connection) -> Lexicon | None:
    row = connection.execute(sa.select(lexicons).where(lexicons.c.is_current)).mappings().first()
    return Lexicon(**row) if row else None


def make_current(
    connection: Connection, version: str, terms: list[list[str]], concepts: list[dict[str, Any]]
) -> int:
    connection.execute(lexicons.update().values(is_current=False))
    return connection.execute(
        upsert(connection, lexicons)
        .values(version=version, terms=terms, concepts=concepts, is_current=True)
        .on_conflict_do_update(index_elements=["version"], set_={"is_current": True})
        .returning(lexicons.c.id)
    ).scalar_one()


def unread_notes(
    connection: Connection,
    lexicon_id: int,
    *,
    first: int = 0,
    last: int | None = None,
    patients: Iterable[str] | None = None,
) -> list[int]:
    """Row numbers, in order, of the note versions that a lexicon has yet to read."""
    read = sa.exists().where(
        extractions.c.note_row == notes.c.id, extractions.c.lexicon_id == lexicon_id
    )
    query = sa.select(notes.c.id).where(~read)
    if patients is not None:
        query = query.where(among(connection, notes.c.patient_id, patients))
    if first:
        query = query.where(notes.c.id >= first)
    if last is not None:
        query = query.where(notes.c.id <= last)
    return sorted(connection.scalars(query))


def note_texts(connection: Connection, note_rows: Iterable[int]) -> dict[int, str]:
    query = sa.select(notes.c.id, notes.c.text).where(among(connection, notes.c.id, note_rows))
    return {row.id: row.text for row in connection.execute(query)}


def store_readings(connection: Connection, lexicon_id: int, readings: Sequence[Reading]) -> None:
    """Notes deleted meanwhile, and notes that another job has read, are passed over."""
    by_row = {reading.note_row: reading for reading in readings}
    revisions.hold(connection, shared=True)
    remaining = sorted(
        connection.scalars(sa.select(notes.c.id).where(among(connection, notes.c.id, by_row)))
    )
    if not remaining:
        return
    ours = connection.scalars(
        upsert(connection, extractions).on_conflict_do_nothing().returning(extractions.c.note_row),
        [
            {
                "note_row": row,
                "lexicon_id": lexicon_id,
                "mentions": len(by_row[row].mentions),
                "fault": by_row[row].fault,
            }
            for row in remaining
        ],
    ).all()
    rows = [
        (
            row,
            lexicon_id,
            found.concept,
            found.start,
            found.end,
            found.present,
            " ".join(found.modifiers),
            found.dose,
            found.unit,
            found.frequency,
            found.passage,
        )
        for row in ours
        for found in by_row[row].mentions
    ]
    if rows:
        columns = [list(column) for column in zip(*rows, strict=True)]
        insert_table(connection, mentions, pa.table(columns, schema=arrow_schema(mentions.c)))


def forget_notes(connection: Connection, note_rows: Sequence[int | None]) -> None:
    for table in (extractions, mentions, wrong_mentions):
        connection.execute(table.delete().where(among(connection, table.c.note_row, note_rows)))


def forget_other_lexicons(connection: Connection, keep: Iterable[int], limit: int) -> bool:
    """Drop what other lexicons found in up to `limit` notes. False when nothing was left."""
    kept = list(keep)
    note_rows = connection.scalars(
        sa.select(extractions.c.note_row).where(extractions.c.lexicon_id.not_in(kept)).limit(limit)
    ).all()
    for table in (extractions, mentions):
        connection.execute(
            table.delete().where(
                among(connection, table.c.note_row, note_rows), table.c.lexicon_id.not_in(kept)
            )
        )
    return bool(note_rows)
