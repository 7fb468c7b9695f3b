"""Hand-made rows, in the form in which a reader gives them to the database."""

from datetime import UTC, datetime

import pyarrow as pa

from carecast_store.chunks import ARROW_TYPES
from carecast_store.records import DELETED, RECORDED_AT, TABLES


def day(number):
    return None if number is None else datetime(2024, 1, number, tzinfo=UTC)


def arrow_rows(table, rows):
    columns = [*TABLES[table].columns, RECORDED_AT, DELETED]
    types = {column.name: ARROW_TYPES[column.type] for column in columns}
    types |= {name: pa.string() for row in rows for name in row if name not in types}
    defaults = {column.name: column.default for column in columns}
    return pa.Table.from_pylist([defaults | row for row in rows], pa.schema(types))


def note(note_id, text, recorded=None, patient="p1", **more):
    fields = {"note_id": note_id, "patient_id": patient, "time": day(1), "text": text}
    return fields | {"recorded_at": day(recorded), **more}
