"""The few statements that SQLite and PostgreSQL spell differently, and bulk reads and writes."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from carecast_store.database import Connection, is_postgresql
from carecast_store.schema.base import Instant

Row = dict[str, Any]
_FETCH_ROWS = 20_000
_INSERT_ROWS = 50


def among(
    connection: Connection, column: sa.ColumnElement[Any], values: Iterable[Any]
) -> sa.ColumnElement[bool]:
    """`column IN values`, with any number of values in one parameter."""
    listed = sa.literal(orjson.dumps(list(values)).decode(), sa.Text)
    if not is_postgresql(connection):
        return column.in_(sa.select(sa.func.json_each(listed).table_valued("value").c.value))
    element = sa.func.json_array_elements_text(sa.cast(listed, sa.JSON))
    typed = sa.cast(element, sa.BigInteger) if isinstance(column.type, sa.Integer) else element
    return column == sa.any_(sa.func.array(sa.select(typed).scalar_subquery()))


def upsert(connection: Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has the `on_conflict_*` methods."""
    return postgresql.insert(table) if is_postgresql(connection) else sqlite.insert(table)


def clock(connection: Connection) -> sa.ColumnElement[float]:
    """Seconds on the database's clock, the only one that all machines share."""
    if is_postgresql(connection):
        return sa.literal_column("date_part('epoch', clock_timestamp())", sa.Double)
    return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double)


def fetch_rows(connection: Connection, query: sa.Executable) -> list[Row]:
    return [dict(row) for row in connection.execute(query).mappings()]


def fetch_row(connection: Connection, query: sa.Executable) -> Row | None:
    return next(iter(fetch_rows(connection, query)), None)


def arrow_schema(columns: Iterable[sa.ColumnElement[Any]]) -> pa.Schema:
    types = {
        Instant: pa.timestamp("us", "UTC"),
        sa.Boolean: pa.bool_(),
        sa.Integer: pa.int64(),
        sa.Float: pa.float64(),
        sa.String: pa.string(),
        sa.LargeBinary: pa.binary(),
    }
    return pa.schema(
        (column.name, next(arrow for sql, arrow in types.items() if isinstance(column.type, sql)))
        for column in columns
    )


def fetch_table(connection: Connection, query: sa.Select[Any]) -> pa.Table:
    """A query's rows as columns."""
    return pa.concat_tables(fetch_parts(connection, query))


def fetch_parts(
    connection: Connection, query: sa.Select[Any], *, streaming: bool = False
) -> Iterator[pa.Table]:
    """A query's rows as columns, in one part or more. PostgreSQL sends all unless `streaming`."""
    as_numbers = query.with_only_columns(*map(_as_number, query.selected_columns))
    fetched = pa.struct(arrow_schema(as_numbers.selected_columns))
    wanted = arrow_schema(query.selected_columns)
    with connection.execute(as_numbers, execution_options={"stream_results": streaming}) as result:
        while True:
            rows = list(map(tuple, result.fetchmany(_FETCH_ROWS)))
            yield pa.Table.from_struct_array(pa.array(rows, fetched)).cast(wanted)
            if len(rows) < _FETCH_ROWS:
                return


def _as_number(column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """Arrow turns numbers into times and flags far faster than SQLAlchemy does."""
    if isinstance(column.type, sa.Boolean):
        return sa.cast(column, sa.Integer).label(column.name)
    if isinstance(column.type, Instant):
        return sa.type_coerce(column, sa.BigInteger).label(column.name)
    return column


def insert_table(connection: Connection, table: sa.Table, rows: pa.Table) -> None:
    """Insert many rows by the database's quickest way."""
    if not rows.num_rows:
        return
    as_numbers = pa.types.is_timestamp, pa.types.is_boolean
    stored = [
        column.cast(pa.int64()) if any(test(column.type) for test in as_numbers) else column
        for column in rows.columns
    ]
    names = ", ".join(f'"{name}"' for name in rows.column_names)
    insert = _copy_in if is_postgresql(connection) else _insert_in_groups
    with closing(connection.connection.cursor()) as cursor:
        insert(cursor, f"{table.name} ({names})", pa.table(stored, names=rows.column_names))


def _copy_in(cursor: Any, target: str, rows: pa.Table) -> None:
    data = io.BytesIO()
    pyarrow.csv.write_csv(rows, data, pyarrow.csv.WriteOptions(include_header=False))
    with cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
        copy.write(data.getbuffer())


def _insert_in_groups(cursor: Any, target: str, rows: pa.Table) -> None:
    """Twice as quick as a statement for each row."""
    width, grouped = rows.num_columns, len(rows) - len(rows) % _INSERT_ROWS
    values: list[Any] = [None] * (width * len(rows))
    for place, column in enumerate(rows.columns):
        # SQLite stores NaN as NULL, and Python binds it far faster than None.
        values[place::width] = [math.nan if each is None else each for each in column.to_pylist()]
    for size, first, stop in ((_INSERT_ROWS, 0, grouped), (1, grouped, len(rows))):
        marks = ", ".join([f"({', '.join('?' * width)})"] * size)
        starts = range(first * width, stop * width, size * width)
        groups = (values[start : start + size * width] for start in starts)
        cursor.executemany(f"INSERT INTO {target} VALUES {marks}", groups)
