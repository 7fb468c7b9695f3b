"""Read records as the frames that cohorts and features are built from."""

from collections.abc import Collection, Iterable
from typing import Any

import orjson
import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from carecast_store.database import Connection
from carecast_store.mentions import Lexicon
from carecast_store.records import TABLES
from carecast_store.schema.records import (
    loaded_tables,
    mentions,
    notes,
    record_tables,
    wrong_mentions,
)
from carecast_store.sql import among, fetch_parts

_NOTES_PER_QUERY = 50_000
# Other text repeats, and takes a fraction of the memory as categories.
_SELDOM_REPEATED = {"referral_id", "stay_id", "contact_id", "note_id", "text", "extra"}


def read_frames(
    connection: Connection,
    tables: Iterable[str],
    *,
    patients: Collection[str] | None = None,
    lexicon: Lexicon | None = None,
    with_text: bool = False,
) -> dict[str, pd.DataFrame]:
    """Every version of every row, in no set order, of those `tables` that were ever loaded.

    Notes come with their lexicon's `concepts`. Without a lexicon, they are left out.
    """
    wanted = set(tables) & set(connection.scalars(sa.select(loaded_tables.c.name)))
    if lexicon is None:
        wanted.discard("notes")
    frames = {name: _records(connection, name, patients, with_text) for name in sorted(wanted)}
    if lexicon is not None and "notes" in frames:
        frames["concepts"] = pd.DataFrame(lexicon.concepts)
    return frames


def read_mentions(
    connection: Connection, lexicon: Lexicon, note_rows: Iterable[int]
) -> pd.DataFrame:
    """The mentions in these notes that are present, and not marked wrong."""
    wrong = sa.exists().where(
        wrong_mentions.c.note_row == mentions.c.note_row,
        wrong_mentions.c.concept == mentions.c.concept,
        wrong_mentions.c.start == mentions.c.start,
    )
    query = sa.select(*mentions.c["note_row", "concept", "start", "end", "passage"]).where(
        mentions.c.lexicon_id == lexicon.id, mentions.c.present, ~wrong
    )
    rows = sorted(note_rows)
    groups = (rows[at : at + _NOTES_PER_QUERY] for at in range(0, len(rows) or 1, _NOTES_PER_QUERY))
    queries = (query.where(among(connection, mentions.c.note_row, group)) for group in groups)
    return _frame(_compact(part) for each in queries for part in fetch_parts(connection, each))


def all_patients(connection: Connection) -> list[str]:
    """Everyone with a row in any table, since tables may arrive in any order."""
    of_each = (sa.select(table.c.patient_id).distinct() for table in record_tables.values())
    return sorted({patient for query in of_each for patient in connection.scalars(query).all()})


def _records(
    connection: Connection, name: str, patients: Collection[str] | None, with_text: bool
) -> pd.DataFrame:
    record, table = TABLES[name], record_tables[name]
    names = [column for column in record.names if with_text or column != "text"]
    columns: list[Any] = [table.c[column] for column in (*names, "recorded_at", "extra")]
    query = sa.select(*columns, *([table.c.id.label("note_row")] if table is notes else []))
    if patients is not None:
        theirs = among(connection, table.c.patient_id, patients)
        if "patient_id" not in record.key:
            # A later version may have moved the record to another patient.
            theirs = table.c.row_key.in_(sa.select(table.c.row_key).where(theirs).correlate(None))
        query = query.where(theirs)
    parts = fetch_parts(connection, query, streaming=True)
    return _frame(_with_further_columns(_compact(part)) for part in parts)


def _compact(rows: pa.Table) -> pa.Table:
    for place, field in enumerate(rows.schema):
        if field.type == pa.string() and field.name not in _SELDOM_REPEATED:
            rows = rows.set_column(place, field.name, rows[place].dictionary_encode())
    return rows


def _with_further_columns(rows: pa.Table) -> pa.Table:
    extras, rows = rows["extra"], rows.drop_columns("extra")
    if extras.null_count < len(extras):
        further = pa.array([orjson.loads(extra or "{}") for extra in extras.to_pylist()])
        for field in further.type:
            if field.name not in rows.column_names:
                rows = rows.append_column(field, further.field(field.name))
    return rows


def _frame(parts: Iterable[pa.Table]) -> pd.DataFrame:
    return pa.concat_tables(parts, promote_options="default").to_pandas(
        types_mapper={pa.bool_(): pd.BooleanDtype()}.get, split_blocks=True, self_destruct=True
    )
