"""A backup is a zip of one Parquet file for each table, so either database can restore it."""

import zipfile
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa

from carecast_store import migrations
from carecast_store.database import Connection, Database, is_postgresql, take_turns
from carecast_store.errors import InputError
from carecast_store.schema import metadata
from carecast_store.sql import arrow_schema, insert_table

_REVISION = "schema-revision"
# Opening a store fills these, so they do not show that it is in use.
_FILLED_ON_OPENING = {"alembic_version", "lexicons"}
# A restore signs everybody out.
_LEFT_EMPTY = {"sessions", "sign_in_links", "sign_in_attempts"}
_ROWS_AT_ONCE = 10_000
_FILES_AT_ONCE = 4


def back_up(database: Database, path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already: name a new file")
    partial = path.with_name(f"{path.name}.partial")
    partial.touch(mode=0o600)
    try:
        with zipfile.ZipFile(partial, "w") as archive, database.read() as connection:
            archive.writestr(_REVISION, migrations.HEAD)
            for table in metadata.sorted_tables:
                with archive.open(f"{table.name}.parquet", "w", force_zip64=True) as file:
                    _write_table(connection, table, file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def restore(database: Database, path: Path) -> None:
    """All or nothing. A backup from an earlier release is migrated once its rows are in."""
    try:
        with zipfile.ZipFile(path) as archive, database.write() as connection:
            if _REVISION not in archive.namelist() or archive.testzip():
                raise zipfile.BadZipFile
            take_turns(connection, "migrate")
            _drop_unused_store(connection)
            migrations.upgrade(connection, archive.read(_REVISION).decode())
            for table in _reflect(connection).sorted_tables:
                if table.name != "alembic_version":
                    with archive.open(f"{table.name}.parquet") as file:
                        _read_table(connection, table, file)
            migrations.upgrade(connection)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is damaged, or is not a carecast backup") from None


def _reflect(connection: Connection) -> sa.MetaData:
    ours = {*metadata.tables, "alembic_version"}
    found = sa.MetaData()
    found.reflect(connection, only=lambda name, _: name in ours)
    return found


def _drop_unused_store(connection: Connection) -> None:
    existing = _reflect(connection)
    for name, table in existing.tables.items():
        if name not in _FILLED_ON_OPENING and connection.execute(sa.select(table).limit(1)).first():
            raise InputError("this store is not empty: restore into a new folder or database")
    existing.drop_all(connection)


def _holds_files(table: sa.Table) -> bool:
    return any(isinstance(column.type, sa.LargeBinary) for column in table.c)


def _as_stored(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    if isinstance(column.type, sa.JSON):
        return sa.cast(column, sa.Text).label(column.name)
    if isinstance(column.type, sa.TypeDecorator):
        return sa.type_coerce(column, column.type.impl_instance).label(column.name)
    return column


def _write_table(connection: Connection, table: sa.Table, file: IO[bytes]) -> None:
    query = sa.select(*map(_as_stored, table.c)).limit(0 if table.name in _LEFT_EMPTY else None)
    schema = arrow_schema(query.selected_columns)
    size = _FILES_AT_ONCE if _holds_files(table) else _ROWS_AT_ONCE
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for rows in connection.execute(query.execution_options(yield_per=size)).partitions():
            columns = map(list, zip(*rows, strict=True))
            writer.write_table(pa.table(list(columns), schema=schema))


def _read_table(connection: Connection, table: sa.Table, file: IO[bytes]) -> None:
    stored = pq.ParquetFile(file)
    for group in range(stored.num_row_groups):
        rows: pa.Table = stored.read_row_group(group)
        if _holds_files(table):
            connection.execute(table.insert(), rows.to_pylist())
        else:
            insert_table(connection, table, rows)
    if is_postgresql(connection) and (serial := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
