"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa

from carecast_store import migrations
from carecast_store.errors import InputError

Connection = sa.Connection
SQLITE_FILE = "carecast.db"
_SQLITE_WAIT_SECONDS = 120


class DatabaseUnavailableError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "the database did not answer, or has no room: check that it is running, "
            "and CARECAST_DATABASE_URL or CARECAST_HOME"
        )


class Database:
    def __init__(self, home: Path, url: str | None = None) -> None:
        self.engine = _postgresql(url) if url else _sqlite(home)

    def migrate(self) -> None:
        with self.read() as connection:
            if migrations.is_current(connection):
                return
        with self.write() as connection:
            take_turns(connection, "migrate")
            migrations.upgrade(connection)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot: every query in the block sees the same state."""
        with self._transaction(
            "BEGIN", "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        ) as opened:
            yield opened

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, and undone if it raises."""
        with self._transaction("BEGIN IMMEDIATE", None) as opened:
            yield opened

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, on_sqlite: str, on_postgresql: str | None) -> Iterator[Connection]:
        try:
            with self.engine.begin() as connection:
                if opening := on_postgresql if is_postgresql(connection) else on_sqlite:
                    connection.exec_driver_sql(opening)
                yield connection
        except (
            sa.exc.OperationalError,
            sa.exc.TimeoutError,
            self.engine.dialect.loaded_dbapi.OperationalError,
        ) as error:
            raise DatabaseUnavailableError from error


def is_postgresql(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def take_turns(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Wait for other transactions that took this name. SQLite's writers take turns anyway."""
    if is_postgresql(connection):
        lock = sa.func.pg_advisory_xact_lock_shared if shared else sa.func.pg_advisory_xact_lock
        connection.execute(sa.select(lock(zlib.crc32(name.encode()))))


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    return sa.create_engine(
        url,
        hide_parameters=True,
        json_serializer=lambda value: orjson.dumps(
            value, option=orjson.OPT_SERIALIZE_NUMPY
        ).decode(),
        json_deserializer=orjson.loads,
        pool_size=5,
        max_overflow=45,
        **options,
    )


def _postgresql(url: str) -> sa.Engine:
    if not url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise InputError(
            "CARECAST_DATABASE_URL must begin postgresql://; leave it unset to use SQLite"
        )
    return _engine(
        sa.make_url(url).set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        connect_args={
            "connect_timeout": 5,
            "client_encoding": "utf8",
            # Statistics lag behind a bulk load, and would have each look-up scan its table.
            "options": "-c enable_seqscan=off -c jit=off",
            "prepare_threshold": None,
        },
    )


def _sqlite(home: Path) -> sa.Engine:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = home / SQLITE_FILE
    if not path.exists():
        path.touch(mode=0o600)
    engine = _engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _SQLITE_WAIT_SECONDS, "isolation_level": None},
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
            "PRAGMA cache_size=-65536; PRAGMA journal_size_limit=67108864;"
        )

    return engine
