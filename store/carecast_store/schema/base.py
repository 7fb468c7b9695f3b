"""Column types that behave alike on SQLite and PostgreSQL."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

# Byte order: quicker to index than a locale's, and the same order as SQLite's.
Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


class Instant(sa.TypeDecorator[datetime]):
    """An aware time, stored as microseconds since 1970."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


def numbered(name: str, *items: sa.schema.SchemaItem) -> sa.Table:
    """A table whose rows get a rising `id` that is never used again."""
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    identity = sa.Column("id", serial, primary_key=True)
    return sa.Table(name, metadata, identity, *items, sqlite_autoincrement=True)


def now() -> datetime:
    return datetime.now(UTC)
