"""Bearer tokens: made, listed, revoked and looked up."""

import re
from collections.abc import Iterable
from datetime import timedelta

import sqlalchemy as sa

from carecast_store import audit
from carecast_store.database import Connection
from carecast_store.errors import InputError
from carecast_store.principals import Principal, checked_teams, describe_grant, digest, new_secret
from carecast_store.schema.access import tokens
from carecast_store.schema.base import now
from carecast_store.sql import Row, fetch_rows

DEFAULT_DAYS = 90
MAX_DAYS = 730
# It begins with a letter, so that no name is taken for another token's number.
_NAME = re.compile(r"[^\W\d_][\w .@-]{0,99}")
_HOLDER = sa.select(*tokens.c["id", "name", "role", "teams"]).where(
    tokens.c.digest == sa.bindparam("digest"),
    tokens.c.expires_at > sa.bindparam("time"),
    tokens.c.revoked_at.is_(None),
)


def create(
    connection: Connection,
    role: str,
    teams: Iterable[str] = (),
    *,
    by: str,
    name: str | None = None,
    days: float = DEFAULT_DAYS,
) -> str:
    """Gives the token, which cannot be had again. Tokens of one name share their batches."""
    teams = checked_teams(role, teams)
    if not 0 < days <= MAX_DAYS:
        raise InputError(f"a token must last more than 0 days, and at most {MAX_DAYS}")
    if name and not _NAME.fullmatch(name):
        raise InputError(
            "a token's name begins with a letter, and has at most 100 letters, digits, spaces "
            "and . _ @ -"
        )
    secret = f"carecast_{new_secret()}"
    insert = tokens.insert().values(
        digest=digest(secret),
        name=name or None,
        role=role,
        teams=teams,
        created_by=by,
        created_at=now(),
        expires_at=now() + timedelta(days=days),
    )
    token_id = connection.execute(insert.returning(tokens.c.id)).scalar_one()
    audit.record(connection, by, "token.create", describe_grant(f"token {token_id}", role, teams))
    return secret


def holder(connection: Connection, secret: str) -> Principal | None:
    row = connection.execute(_HOLDER, {"digest": digest(secret), "time": now()}).first()
    return Principal(f"token:{row.name or row.id}", row.role, tuple(row.teams)) if row else None


def list_tokens(connection: Connection) -> list[Row]:
    """Newest first, each with its `state`: active, expired or revoked."""
    state = sa.case(
        (tokens.c.revoked_at.is_not(None), "revoked"),
        (tokens.c.expires_at <= now(), "expired"),
        else_="active",
    )
    shown = (column for column in tokens.c if column.name != "digest")
    query = sa.select(*shown, state.label("state")).order_by(tokens.c.id.desc())
    return fetch_rows(connection, query)


def revoke(connection: Connection, token_id: int, *, by: str) -> None:
    live = tokens.update().filter_by(id=token_id, revoked_at=None)
    if not connection.execute(live.values(revoked_at=now())).rowcount:
        raise InputError(f"there is no token {token_id}, or it is already revoked")
    audit.record(connection, by, "token.revoke", f"token {token_id}")
