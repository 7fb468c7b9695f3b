"""A counter of changes, by which a result worked out from an older snapshot is known for stale."""

import sqlalchemy as sa

from carecast_store.database import Connection, take_turns
from carecast_store.schema.records import revisions
from carecast_store.sql import upsert


def hold(connection: Connection, *, shared: bool = False) -> None:
    """Keep records, deployments and scores from changing until this transaction ends."""
    take_turns(connection, "records", shared=shared)


def advance(connection: Connection, *, erasure: bool = False) -> None:
    """Call before any change that can alter a score."""
    hold(connection)
    following = current(connection) + 1
    changes = {"revision": following, **({"last_erasure": following} if erasure else {})}
    connection.execute(
        upsert(connection, revisions)
        .values({"id": 1, "last_erasure": 0, **changes})
        .on_conflict_do_update(index_elements=["id"], set_=changes)
    )


def current(connection: Connection) -> int:
    return connection.scalar(sa.select(revisions.c.revision)) or 0


def erased_since(connection: Connection, revision: int) -> bool:
    """Whether work begun at `revision` may hold a patient who has since been erased."""
    hold(connection)
    return (connection.scalar(sa.select(revisions.c.last_erasure)) or 0) > revision
