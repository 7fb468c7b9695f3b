"""One patient's record as a clinician reads it: the latest version of everything."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from carecast_store.caseloads import is_latest
from carecast_store.database import Connection
from carecast_store.marks import IS_MARKED
from carecast_store.records import TABLES
from carecast_store.schema.records import extractions, mentions, notes, record_tables
from carecast_store.schema.scoring import score_details, scores
from carecast_store.sql import Row, among, fetch_row, fetch_rows

_HEADING = notes.c["id", "note_id", "patient_id", "time", "kind"]


def people(connection: Connection, patient_ids: Iterable[str]) -> dict[str, Row]:
    """Each one's row of `patients`, if they have one."""
    table = record_tables["patients"]
    query = _latest("patients").where(among(connection, table.c.patient_id, patient_ids))
    return {row["patient_id"]: row for row in fetch_rows(connection, query)}


def events(
    connection: Connection, name: str, patient_id: str, since: datetime, limit: int
) -> list[Row]:
    """The latest rows of a table that happened, or were still open, from `since`. Newest first."""
    table = record_tables[name]
    began, ended = table.c["start", "end"] if "end" in table.c else (table.c.time, table.c.time)
    reaches = ended.is_(None) | (ended >= since)
    query = _latest(name).where(table.c.patient_id == patient_id, reaches)
    return fetch_rows(connection, query.order_by(began.desc(), table.c.id.desc()).limit(limit))


def note_rows(connection: Connection, patient_id: str) -> list[int]:
    """Their notes' row numbers, newest first."""
    query = sa.select(notes.c.id).where(notes.c.patient_id == patient_id, is_latest(notes, notes))
    return list(connection.scalars(query.order_by(notes.c.time.desc(), notes.c.id.desc())))


def openings(connection: Connection, rows: Collection[int], characters: int) -> list[Row]:
    """Notes, newest first, each with the `opening` of its text."""
    opening = sa.func.substr(notes.c.text, 1, characters).label("opening")
    query = sa.select(*_HEADING, opening).where(among(connection, notes.c.id, rows))
    return fetch_rows(connection, query.order_by(notes.c.time.desc(), notes.c.id.desc()))


def present_concepts(
    connection: Connection, rows: Collection[int], lexicon_id: int, since: datetime
) -> list[tuple[datetime, list[str]]]:
    """For each of these notes from `since`: its time, and what it says is present."""
    query = (
        sa.select(notes.c.time, sa.func.aggregate_strings(mentions.c.concept, "\n"))
        .join(mentions, mentions.c.note_row == notes.c.id)
        .where(among(connection, notes.c.id, rows), notes.c.time >= since)
        .where(mentions.c.lexicon_id == lexicon_id, mentions.c.present, ~IS_MARKED)
        .group_by(notes.c.id)
    )
    return [(time, found.split("\n")) for time, found in connection.execute(query)]


def concepts_by_place(
    connection: Connection, rows: Collection[int]
) -> defaultdict[tuple[int, int, int], list[str]]:
    """By note row, start and end: what these notes say is present there, under any lexicon."""
    query = sa.select(*mentions.c["note_row", "start", "end", "concept"]).distinct()
    query = query.where(among(connection, mentions.c.note_row, rows), mentions.c.present)
    found = defaultdict(list)
    for note_row, start, end, concept in connection.execute(query.order_by(mentions.c.concept)):
        found[note_row, start, end].append(concept)
    return found


def get_note(connection: Connection, note_row: int) -> Row | None:
    """One version of a note. `latest_row` is the version that now stands, if it is still theirs."""
    note = fetch_row(
        connection, sa.select(*_HEADING, *notes.c["row_key", "text"]).filter_by(id=note_row)
    )
    if note is None:
        return None
    latest = sa.select(notes.c.id).filter_by(row_key=note["row_key"], patient_id=note["patient_id"])
    return note | {"latest_row": connection.scalar(latest.where(is_latest(notes, notes)))}


def note_mentions(
    connection: Connection, note_row: int, lexicon_ids: Iterable[int]
) -> tuple[int | None, list[Row]]:
    """The first of these lexicons to have read a note, and what it found, in order."""
    read_by = set(
        connection.scalars(sa.select(extractions.c.lexicon_id).filter_by(note_row=note_row))
    )
    lexicon_id = next((wanted for wanted in lexicon_ids if wanted in read_by), None)
    query = (
        sa.select(mentions, IS_MARKED.label("wrong"))
        .where(mentions.c.note_row == note_row, mentions.c.lexicon_id == lexicon_id)
        .order_by(mentions.c.start, mentions.c.end, mentions.c.concept)
    )
    found = fetch_rows(connection, query)
    return lexicon_id, [row | {"modifiers": row["modifiers"].split()} for row in found]


def contributions(connection: Connection, ids: Iterable[int]) -> dict[int, tuple[int, list[Row]]]:
    """By score: the deployment that made it, and its largest contributions."""
    query = (
        sa.select(*scores.c["id", "deployment_id"], score_details.c.contributions)
        .join(score_details, score_details.c.score_id == scores.c.id)
        .where(among(connection, scores.c.id, ids))
    )
    return {row.id: (row.deployment_id, row.contributions) for row in connection.execute(query)}


def _latest(name: str) -> sa.Select[Any]:
    table = record_tables[name]
    return sa.select(*(table.c[column] for column in TABLES[name].names)).where(
        is_latest(table, table)
    )
