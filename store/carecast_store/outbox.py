"""Messages about new alerts that have yet to be delivered."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from carecast_store.alerting import ACTIVE
from carecast_store.database import Connection
from carecast_store.schema.scoring import alerts, outbox
from carecast_store.sql import Row, among, fetch_rows

_LONGEST_WAIT = timedelta(hours=1)


def anything_due(connection: Connection, channels: Collection[str], time: datetime) -> bool:
    due = sa.exists().where(outbox.c.channel.in_(list(channels)), outbox.c.not_before <= time)
    return bool(channels and connection.scalar(sa.select(due)))


def due(connection: Connection, channel: str, time: datetime) -> list[Row]:
    """Oldest first. `wanted` is false where the alert has since been closed or withdrawn."""
    return fetch_rows(
        connection,
        sa.select(
            *outbox.c["id", "alert_id", "attempts"],
            alerts.c.team,
            alerts.c.state.in_(ACTIVE).label("wanted"),
        )
        .join(alerts, alerts.c.id == outbox.c.alert_id)
        .where(outbox.c.channel == channel, outbox.c.not_before <= time)
        .order_by(outbox.c.id),
    )


def remove(connection: Connection, messages: Sequence[Row]) -> None:
    connection.execute(outbox.delete().where(_these(connection, messages)))


def postpone(connection: Connection, messages: Sequence[Row], time: datetime, error: str) -> None:
    """Try again later, twice as late each time, and never give up."""
    attempts = max(message["attempts"] for message in messages) + 1
    wait = min(timedelta(seconds=2 ** min(attempts, 20)), _LONGEST_WAIT)
    later = outbox.update().values(attempts=attempts, not_before=time + wait, error=error)
    connection.execute(later.where(_these(connection, messages)))


def _these(connection: Connection, messages: Sequence[Row]) -> sa.ColumnElement[bool]:
    return among(connection, outbox.c.id, [message["id"] for message in messages])
