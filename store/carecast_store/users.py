"""People who sign in: their roles, teams and passwords."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from carecast_store import audit
from carecast_store.database import Connection, take_turns
from carecast_store.errors import InputError
from carecast_store.principals import Principal, checked_teams, describe_grant, new_secret
from carecast_store.schema.access import sessions, sign_in_links, users
from carecast_store.schema.base import now
from carecast_store.sql import upsert

MIN_PASSWORD_CHARACTERS = 12
_MAX_NAME_CHARACTERS = 200
_HASHER = PasswordHasher()
# Each check takes 64 MB and a core.
_CHECKING = threading.Semaphore(2)


@dataclass(frozen=True, repr=False)
class User:
    id: int
    name: str
    role: str
    teams: list[str]
    password_hash: str | None
    identity: str | None
    disabled: bool
    created_at: datetime

    @property
    def principal(self) -> Principal:
        return Principal(self.name, self.role, tuple(self.teams))


def normal_name(name: str) -> str:
    return name.strip().lower()


def add(
    connection: Connection,
    name: str,
    role: str,
    teams: Iterable[str] = (),
    *,
    by: str,
    password: str | None = None,
) -> User:
    """Without a password, the user signs in by OpenID Connect or by a link."""
    name, teams = normal_name(name), checked_teams(role, teams)
    if not 0 < len(name) <= _MAX_NAME_CHARACTERS or not name.isprintable() or ":" in name:
        raise InputError(
            f"a user needs a printable name of at most {_MAX_NAME_CHARACTERS} characters, "
            "with no colon"
        )
    insert = upsert(connection, users).values(
        name=name,
        role=role,
        teams=teams,
        password_hash=None if password is None else _hashed(password),
        disabled=False,
        created_at=now(),
    )
    if connection.scalar(insert.on_conflict_do_nothing().returning(users.c.id)) is None:
        raise InputError("there is already a user of that name")
    audit.record(connection, by, "user.add", describe_grant(name, role, teams))
    return named(connection, name)


def find(connection: Connection, name: str) -> User | None:
    return next(iter(_fetch(connection, name=normal_name(name))), None)


def named(connection: Connection, name: str) -> User:
    if (user := find(connection, name)) is None:
        raise InputError("there is no user of that name")
    return user


def list_users(connection: Connection) -> list[User]:
    return _fetch(connection)


def set_role(
    connection: Connection, name: str, role: str, teams: Iterable[str] = (), *, by: str
) -> None:
    user, teams = named(connection, name), checked_teams(role, teams)
    if user.name == by and role != user.role:
        raise InputError("you cannot change your own role: ask another admin")
    _change(connection, user, role=role, teams=teams)
    audit.record(connection, by, "user.change", describe_grant(user.name, role, teams))


def set_password(connection: Connection, name: str, password: str, *, by: str) -> None:
    """It also signs the user out everywhere."""
    user = named(connection, name)
    _change(connection, user, password_hash=_hashed(password))
    _sign_out(connection, user)
    audit.record(connection, by, "user.password", user.name)


def set_disabled(connection: Connection, name: str, disabled: bool, *, by: str) -> None:
    """Disabling signs the user out, and lets go of their OpenID Connect identity."""
    user = named(connection, name)
    if user.name == by:
        raise InputError("you cannot disable yourself: ask another admin")
    _change(connection, user, disabled=disabled, identity=None if disabled else user.identity)
    if disabled:
        _sign_out(connection, user)
    audit.record(connection, by, "user.disable" if disabled else "user.enable", user.name)


def password_is_right(user: User | None, password: str) -> bool:
    """It takes as long when there is no such user, so that names cannot be found out."""
    stored = user.password_hash if user and not user.disabled else None
    try:
        with _CHECKING:
            return _HASHER.verify(stored or _decoy_hash(), password)
    except VerificationError:
        return False


def with_identity(connection: Connection, identity: str, name: str | None) -> User | None:
    """The user whom a provider vouches for. The first sign-in goes by name, and binds the two."""
    take_turns(connection, "identities")
    user = next(iter(_fetch(connection, identity=identity)), None)
    if user is None and name:
        user = find(connection, name)
        if user is None or user.identity is not None or user.disabled:
            return None
        _change(connection, user, identity=identity)
    return user


def _hashed(password: str) -> str:
    if len(password) < MIN_PASSWORD_CHARACTERS:
        raise InputError(f"a password needs at least {MIN_PASSWORD_CHARACTERS} characters")
    return _HASHER.hash(password)


@cache
def _decoy_hash() -> str:
    return _HASHER.hash(new_secret())


def _fetch(connection: Connection, **wanted: str) -> list[User]:
    query = sa.select(users).filter_by(**wanted).order_by(users.c.name)
    return [User(**row) for row in connection.execute(query).mappings()]


def _change(connection: Connection, user: User, **values: Any) -> None:
    connection.execute(users.update().filter_by(id=user.id).values(values))


def _sign_out(connection: Connection, user: User) -> None:
    for table in (sessions, sign_in_links):
        connection.execute(table.delete().filter_by(user_id=user.id))
