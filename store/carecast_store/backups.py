"""A backup is a zip of one Parquet file for each table, so either database can restore it."""

import os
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
_GROUP_BYTES = 8 * 2**20


def back_up(database: Database, path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already: name a new file")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
    partial = path.with_name(f"{path.name}.partial")
    partial.touch(mode=0o600)
    try:
        with partial.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive, database.read() as connection:
                # As when a scheduled job lacks the service's settings.
                if not _is_in_use(connection):
                    raise InputError(
                        f"{database} is empty: check CARECAST_DATABASE_URL and CARECAST_HOME"
                    )
                _write_tables(connection, archive)
            file.flush()
            os.fsync(file.fileno())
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
            if _is_in_use(connection):
                raise InputError(f"{database} is not empty: restore into a new folder or database")
            _reflect(connection).drop_all(connection)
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


def _is_in_use(connection: Connection) -> bool:
    return any(
        connection.scalar(sa.select(sa.exists().select_from(table)))
        for name, table in _reflect(connection).tables.items()
        if name not in _FILLED_ON_OPENING
    )


def _holds_files(table: sa.Table) -> bool:
    return any(isinstance(column.type, sa.LargeBinary) for column in table.c)


def _as_stored(column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    if isinstance(column.type, sa.JSON):
        return sa.cast(column, sa.Text).label(column.name)
    if isinstance(column.type, sa.TypeDecorator):
        return sa.type_coerce(column, column.type.impl_instance).label(column.name)
    return column


def _write_tables(connection: Connection, archive: zipfile.ZipFile) -> None:
    archive.writestr(_REVISION, migrations.HEAD)
    for table in metadata.sorted_tables:
        with archive.open(f"{table.name}.parquet", "w", force_zip64=True) as file:
            _write_table(connection, table, file)


def _write_table(connection: Connection, table: sa.Table, file: IO[bytes]) -> None:
    query = sa.select(*map(_as_stored, table.c)).limit(0 if table.name in _LEFT_EMPTY else None)
    schema = arrow_schema(query.selected_columns)
    size = _FILES_AT_ONCE if _holds_files(table) else _ROWS_AT_ONCE
    # The writer remembers every group of rows until the file ends, so groups are made large.
    group = schema.empty_table()
    with pq.ParquetWriter(file, schema, compression="zstd", write_statistics=False) as writer:
        for rows in connection.execute(query.execution_options(yield_per=size)).partitions():
            columns = map(list, zip(*rows, strict=True))
            group = pa.concat_tables([group, pa.table(list(columns), schema=schema)])
            if group.nbytes >= _GROUP_BYTES:
                writer.write_table(group)
                group = schema.empty_table()
        if group.num_rows:
            writer.write_table(group)


def _read_table(connection: Connection, table: sa.Table, file: IO[bytes]) -> None:
    stored = pq.ParquetFile(file)
    for group in range(stored.num_row_groups):
        # In order: a step back in a zip's member reads it again from its start.
        rows: pa.Table = stored.read_row_group(group, use_threads=False)
        if _holds_files(table):
            connection.execute(table.insert(), rows.to_pylist())
        else:
            insert_table(connection, table, rows)
    if is_postgresql(connection) and (serial := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
