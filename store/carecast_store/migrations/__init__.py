"""Bring a database to the current schema."""

from pathlib import Path

import sqlalchemy as sa

from carecast_store.errors import InputError

HEAD = "0001"


def is_current(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table("alembic_version"):
        return False
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == HEAD


def upgrade(connection: sa.Connection, revision: str = HEAD) -> None:
    # Imported here: most starts find the schema current, and Alembic is slow to load.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, revision)
    except CommandError:
        raise InputError(
            "this database was written by a later release of carecast: upgrade carecast"
        ) from None
