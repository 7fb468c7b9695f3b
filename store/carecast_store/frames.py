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
from carecast_store.sql import among, fetch_table

_NOTES_PER_QUERY = 50_000


def read_frames(
    connection: Connection,
    tables: Iterable[str],
    *,
    patients: Collection[str] | None = None,
    lexicon: Lexicon | None = None,
    with_text: bool = False,
) -> dict[str, pd.DataFrame]:
    """Every version of every row of those `tables` that were ever loaded.

    With a lexicon, notes come with its `concepts` and with the `mentions` that are present and
    not marked wrong. Without one, notes are left out.
    """
    wanted = set(tables) & set(connection.scalars(sa.select(loaded_tables.c.name)))
    if lexicon is None:
        wanted.discard("notes")
    frames = {name: _records(connection, name, patients, with_text) for name in sorted(wanted)}
    if lexicon is not None and "notes" in frames:
        note_rows = sorted(frames["notes"]["note_row"].tolist())
        frames["mentions"] = _mentions(connection, lexicon, note_rows)
        frames["concepts"] = pd.DataFrame(lexicon.concepts)
    return frames


def all_patients(connection: Connection) -> list[str]:
    """Everyone with a row in any table, since tables may arrive in any order."""
    everyone = sa.union(*(sa.select(table.c.patient_id) for table in record_tables.values()))
    return sorted(connection.scalars(everyone))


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
    rows = fetch_table(connection, query)
    # Sums and ties then come out the same whatever the order of arrival.
    rows = rows.sort_by([(column, "ascending") for column in (*record.key, "recorded_at")])
    frame = rows.drop_columns("extra").to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
    if rows["extra"].null_count == len(rows):
        return frame
    extras = [orjson.loads(extra or "{}") for extra in rows["extra"].to_pylist()]
    further = pd.DataFrame(extras, dtype="str")
    return pd.concat([frame, further[sorted(set(further) - set(frame))]], axis=1)


def _mentions(connection: Connection, lexicon: Lexicon, note_rows: list[int]) -> pd.DataFrame:
    wrong = sa.exists().where(
        wrong_mentions.c.note_row == mentions.c.note_row,
        wrong_mentions.c.concept == mentions.c.concept,
        wrong_mentions.c.start == mentions.c.start,
    )
    query = sa.select(*mentions.c["note_row", "concept", "start", "end", "passage"]).where(
        mentions.c.lexicon_id == lexicon.id, mentions.c.present, ~wrong
    )
    parts = [
        fetch_table(
            connection,
            query.where(
                among(connection, mentions.c.note_row, note_rows[at : at + _NOTES_PER_QUERY])
            ),
        )
        for at in range(0, len(note_rows) or 1, _NOTES_PER_QUERY)
    ]
    return pa.concat_tables(parts).to_pandas(categories=["concept"])
