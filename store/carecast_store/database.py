"""Connections and transactions, on SQLite or PostgreSQL."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa

from carecast_store import migrations
from carecast_store.errors import InputError

Connection = sa.Connection
SQLITE_FILE = "carecast.db"
_SQLITE_WAIT_SECONDS = 120
# Left to the system, a vanished machine's transaction would keep its locks for two hours.
_KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
_CAUSES = {
    "42501": "its user lacks a privilege; make them the owner of the database",
    "42P01": "its tables are gone; restore a backup, or restart carecast to begin anew",
}


class DatabaseUnavailableError(InputError):
    def __init__(self, database: "Database", cause: str) -> None:
        super().__init__(f"cannot use {database}: {cause}")


class Database:
    def __init__(self, home: Path, url: str | None = None) -> None:
        self.engine = _postgresql(url) if url else _sqlite(home)

    def __str__(self) -> str:
        url = self.engine.url
        if url.get_backend_name() == "sqlite":
            return f"the SQLite database {url.database}"
        return f"the PostgreSQL database {url.database} on {url.host or 'this machine'}"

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
        connection, driver = None, self.engine.dialect.loaded_dbapi
        try:
            with self.engine.begin() as connection:
                if opening := on_postgresql if is_postgresql(connection) else on_sqlite:
                    connection.exec_driver_sql(opening)
                yield connection
        except (sa.exc.OperationalError, sa.exc.TimeoutError, driver.OperationalError) as error:
            # The driver's own words may quote a row, unless it never connected.
            cause = "it did not answer, or has no room"
            if connection is None and isinstance(error, sa.exc.OperationalError):
                cause = str(error.orig).partition("\n")[0]
            raise DatabaseUnavailableError(self, cause) from error
        except sa.exc.ProgrammingError as error:
            if (state := getattr(error.orig, "sqlstate", None)) in _CAUSES:
                raise DatabaseUnavailableError(self, _CAUSES[state]) from error
            raise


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


def _postgresql_url(text: str) -> sa.URL:
    with suppress(ValueError, sa.exc.ArgumentError):
        url = sa.make_url(text)
        # After a bare @, the rest of a password is taken for the host, which messages name.
        stray = "@" in f"{url.host}{url.database}"
        if url.drivername in ("postgresql", "postgres", "postgresql+psycopg") and not stray:
            return url.set(drivername="postgresql+psycopg")
    raise InputError(
        "CARECAST_DATABASE_URL must be like postgresql://user@host/database, with any signs in "
        "its password percent-encoded; leave it unset to use SQLite"
    )


def _postgresql(text: str) -> sa.Engine:
    url = _postgresql_url(text)
    options = [
        # Statistics lag behind a bulk load, and would have each look-up scan its table.
        "-c enable_seqscan=off -c jit=off",
        *(f"-c tcp_{name}={value}" for name, value in _KEEPALIVES.items()),
        *url.normalized_query.get("options", ()),
    ]
    engine = _engine(
        url,
        pool_pre_ping=True,
        # Whatever the server's default: at a stricter level, a writer that had waited its turn
        # would not see what the one before it wrote.
        isolation_level="READ COMMITTED",
        connect_args={
            "connect_timeout": 5,
            "client_encoding": "utf8",
            "options": " ".join(options),
            "prepare_threshold": None,
            **_KEEPALIVES,
        },
    )

    @sa.event.listens_for(engine, "connect")
    def check_encoding(connection: Any, _: object) -> None:
        if connection.info.parameter_status("server_encoding") != "UTF8":
            raise InputError("the PostgreSQL database must be created with ENCODING 'UTF8'")

    return engine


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
