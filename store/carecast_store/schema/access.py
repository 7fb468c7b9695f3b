"""Tables of users, their credentials and the audit trail. No secret is stored, only its hash."""

import sqlalchemy as sa

from carecast_store.schema.base import Instant, Key, metadata, numbered

# `identity` is the OpenID Connect issuer and subject that first signed in under this name.
users = numbered(
    "users",
    sa.Column("name", Key, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("teams", sa.JSON, nullable=False),
    sa.Column("password_hash", sa.Text),
    sa.Column("identity", Key, unique=True),
    sa.Column("disabled", sa.Boolean, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
)

tokens = numbered(
    "tokens",
    sa.Column("digest", Key, nullable=False, unique=True),
    sa.Column("name", sa.Text),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("teams", sa.JSON, nullable=False),
    sa.Column("created_by", sa.Text, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("expires_at", Instant, nullable=False),
    sa.Column("revoked_at", Instant),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("digest", Key, primary_key=True),
    sa.Column("user_id", sa.BigInteger, nullable=False),
    sa.Column("seen_at", Instant, nullable=False),
    sa.Column("expires_at", Instant, nullable=False),
)

sign_in_links = sa.Table(
    "sign_in_links",
    metadata,
    sa.Column("digest", Key, primary_key=True),
    sa.Column("user_id", sa.BigInteger, nullable=False),
    sa.Column("expires_at", Instant, nullable=False),
)

# Recent passwords tried and not found right. The name is hashed: it may be a mistyped password.
sign_in_attempts = numbered(
    "sign_in_attempts",
    sa.Column("name_digest", Key, nullable=False),
    sa.Column("address", Key, nullable=False),
    sa.Column("time", Instant, nullable=False, index=True),
)

# `detail` never holds anything of a patient's, so that blanking `patient_id` erases them.
audit = numbered(
    "audit",
    sa.Column("time", Instant, nullable=False, index=True),
    sa.Column("actor", Key, nullable=False),
    sa.Column("action", Key, nullable=False),
    sa.Column("patient_id", Key),
    sa.Column("detail", sa.Text),
    sa.Index(None, "patient_id", "id"),
    sa.Index(None, "actor", "id"),
    sa.Index(None, "action", "id"),
)
