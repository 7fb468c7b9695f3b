"""Tables of records, and of the mentions found in notes."""

from typing import Any

import sqlalchemy as sa

from carecast_store.records import TABLES, Column, RecordTable
from carecast_store.schema.base import Instant, Key, metadata, numbered

_TYPES: dict[str, Any] = {"text": sa.Text, "time": Instant, "number": sa.Double, "flag": sa.Boolean}


def _column(column: Column) -> sa.Column[Any]:
    if column.name == "patient_id":
        return sa.Column(column.name, Key, nullable=False, index=True)
    return sa.Column(column.name, _TYPES[column.type], nullable=not column.required)


def _versions(table: RecordTable) -> sa.Table:
    """One row for each version of a record. `arrival` is the last batch that sent it."""
    columns = [_column(column) for column in table.columns if column.name != "text"]
    columns += [
        sa.Column("extra", sa.Text),
        sa.Column("recorded_at", Instant),
        sa.Column("row_key", Key, nullable=False, index=True),
        sa.Column("arrival", sa.BigInteger, nullable=False),
    ]
    # Last, so that SQLite can read the other columns without passing through it.
    columns += [_column(column) for column in table.columns if column.name == "text"]
    return numbered(table.name, *columns)


record_tables = {name: _versions(table) for name, table in TABLES.items()}
notes = record_tables["notes"]

loaded_tables = sa.Table(
    "loaded_tables",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("records", sa.BigInteger, nullable=False),
)

# Deletions that an earlier batch, not yet loaded, must not undo.
tombstones = numbered(
    "tombstones",
    sa.Column("table_name", sa.Text, nullable=False),
    sa.Column("row_key", Key, nullable=False, index=True),
    sa.Column("arrival", sa.BigInteger, nullable=False),
)

# One row. `revision` rises with every change that can alter a score.
revisions = sa.Table(
    "revisions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("last_erasure", sa.BigInteger, nullable=False),
)

lexicons = numbered(
    "lexicons",
    sa.Column("version", sa.Text, nullable=False, unique=True),
    sa.Column("terms", sa.JSON, nullable=False),
    sa.Column("concepts", sa.JSON, nullable=False),
    sa.Column("is_current", sa.Boolean, nullable=False),
)

# Which note versions a lexicon has read, whether or not it found anything.
extractions = sa.Table(
    "extractions",
    metadata,
    sa.Column("note_row", sa.BigInteger, primary_key=True),
    sa.Column("lexicon_id", sa.Integer, primary_key=True),
    sa.Column("mentions", sa.Integer, nullable=False),
    sa.Column("fault", sa.Text),
    sa.Index(
        "ix_extractions_faults",
        "note_row",
        sqlite_where=sa.text("fault IS NOT NULL"),
        postgresql_where=sa.text("fault IS NOT NULL"),
    ),
)

mentions = sa.Table(
    "mentions",
    metadata,
    sa.Column("note_row", sa.BigInteger, nullable=False, index=True),
    sa.Column("lexicon_id", sa.Integer, nullable=False),
    sa.Column("concept", sa.Text, nullable=False),
    sa.Column("start", sa.Integer, nullable=False),
    sa.Column("end", sa.Integer, nullable=False),
    sa.Column("present", sa.Boolean, nullable=False),
    sa.Column("modifiers", sa.Text, nullable=False),
    sa.Column("dose", sa.Double),
    sa.Column("unit", sa.Text),
    sa.Column("frequency", sa.Text),
    sa.Column("passage", sa.BigInteger, nullable=False),
)

# Mentions that a clinician has marked wrong. They count for nothing under any lexicon.
wrong_mentions = sa.Table(
    "wrong_mentions",
    metadata,
    sa.Column("note_row", sa.BigInteger, primary_key=True),
    sa.Column("concept", sa.Text, primary_key=True),
    sa.Column("start", sa.Integer, primary_key=True),
    sa.Column("marked_by", sa.Text, nullable=False),
    sa.Column("marked_at", Instant, nullable=False),
)
