"""Tables of summaries that are worked out in the background."""

import sqlalchemy as sa

from carecast_store.schema.base import Instant, metadata

# `content` holds counts and estimates over groups, and never a patient's id.
summaries = sa.Table(
    "summaries",
    metadata,
    sa.Column("deployment_id", sa.BigInteger, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("made_at", Instant, nullable=False),
    sa.Column("content", sa.JSON, nullable=False),
)
