"""Signing in: sessions, one-time links, and the throttle on passwords."""

from datetime import timedelta

import sqlalchemy as sa

from carecast_store import audit, users
from carecast_store.database import Connection, Database, take_turns
from carecast_store.errors import InputError
from carecast_store.principals import Principal, digest, new_secret
from carecast_store.schema import access
from carecast_store.schema.access import sessions, sign_in_attempts, sign_in_links
from carecast_store.schema.base import now
from carecast_store.users import User

LINK_LIFETIME = timedelta(hours=1)
THROTTLE_PERIOD = timedelta(minutes=15)
ATTEMPTS_PER_NAME = 5
ATTEMPTS_PER_ADDRESS = 100
# Noting every request would make each page a write.
_SEEN_EVERY = timedelta(minutes=1)


class ThrottledError(InputError):
    def __init__(self) -> None:
        minutes = THROTTLE_PERIOD // timedelta(minutes=1)
        super().__init__(f"Too many wrong passwords. Try again in {minutes} minutes.")


def begin(connection: Connection, user: User, lifetime: timedelta, how: str) -> str:
    """Sign a user in. Gives the secret for their cookie."""
    secret = new_secret()
    connection.execute(sessions.delete().where(sessions.c.expires_at <= now()))
    connection.execute(
        sessions.insert().values(
            digest=digest(secret), user_id=user.id, seen_at=now(), expires_at=now() + lifetime
        )
    )
    audit.record(connection, user.name, "sign_in", how)
    return secret


def resume(database: Database, secret: str, idle_limit: timedelta) -> Principal | None:
    """Whose session this is, with their role and teams as they are now."""
    ours, time = sessions.c.digest == digest(secret), now()
    query = (
        sa.select(*access.users.c["name", "role", "teams"], sessions.c.seen_at)
        .join(sessions, sessions.c.user_id == access.users.c.id)
        .where(ours, sessions.c.expires_at > time, ~access.users.c.disabled)
    )
    with database.read() as connection:
        row = connection.execute(query).first()
    if row is None or time - row.seen_at > idle_limit:
        return None
    if time - row.seen_at > _SEEN_EVERY:
        with database.write() as connection:
            connection.execute(sessions.update().where(ours).values(seen_at=time))
    return Principal(row.name, row.role, tuple(row.teams))


def end(connection: Connection, secret: str) -> None:
    connection.execute(sessions.delete().filter_by(digest=digest(secret)))


def create_link(connection: Connection, name: str, *, by: str) -> str:
    """A secret that signs this user in once."""
    user, secret = users.named(connection, name), new_secret()
    if user.disabled:
        raise InputError("that user is disabled")
    connection.execute(sign_in_links.delete().where(sign_in_links.c.expires_at <= now()))
    connection.execute(
        sign_in_links.insert().values(
            digest=digest(secret), user_id=user.id, expires_at=now() + LINK_LIFETIME
        )
    )
    audit.record(connection, by, "user.link", user.name)
    return secret


def use_link(connection: Connection, secret: str) -> User | None:
    user_id = connection.scalar(
        sign_in_links.delete()
        .where(sign_in_links.c.digest == digest(secret), sign_in_links.c.expires_at > now())
        .returning(sign_in_links.c.user_id)
    )
    name = connection.scalar(sa.select(access.users.c.name).filter_by(id=user_id))
    return None if name is None else users.find(connection, name)


def check_password(database: Database, name: str, password: str, address: str) -> User | None:
    """The user, if the password is theirs and neither name nor address has tried too often."""
    name_digest = digest(users.normal_name(name))
    for_name = sign_in_attempts.c.name_digest == name_digest
    limits = (
        (for_name, ATTEMPTS_PER_NAME),
        (sign_in_attempts.c.address == address, ATTEMPTS_PER_ADDRESS),
    )
    # Counted before the slow check, so that guesses sent all at once are throttled too.
    with database.write() as connection:
        take_turns(connection, "passwords")
        lapsed = sign_in_attempts.c.time <= now() - THROTTLE_PERIOD
        connection.execute(sign_in_attempts.delete().where(lapsed))
        for theirs, limit in limits:
            if connection.execute(sa.select(sa.func.count()).where(theirs)).scalar_one() >= limit:
                raise ThrottledError
        connection.execute(
            sign_in_attempts.insert().values(name_digest=name_digest, address=address, time=now())
        )
        user = users.find(connection, name)
    right = users.password_is_right(user, password)
    with database.write() as connection:
        if right:
            connection.execute(sign_in_attempts.delete().where(for_name))
        else:
            audit.record(connection, user.name if user else "unknown:", "sign_in.refused", address)
    return user if right else None
