"""Tables of deployed models, their scores and alerts."""

import sqlalchemy as sa

from carecast_store.schema.base import Instant, Key, metadata, numbered

# `state` is live, replaced or rolled_back.
deployments = numbered(
    "deployments",
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("run_id", sa.BigInteger),
    sa.Column("uses_text", sa.Boolean, nullable=False),
    sa.Column("lexicon_version", sa.Text),
    sa.Column("share", sa.Double),
    sa.Column("target_ppv", sa.Double),
    sa.Column("cutoff", sa.Double, nullable=False),
    sa.Column("structured_cutoff", sa.Double, nullable=False),
    sa.Column("base_rate", sa.Double),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("outcome_label", sa.Text, nullable=False),
    sa.Column("synthetic", sa.Boolean, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("notice", sa.Text),
    sa.Column("deployed_by", sa.Text, nullable=False),
    sa.Column("deployed_at", Instant, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
)

# A score that is redone or withdrawn stays, with `is_current` false.
scores = numbered(
    "scores",
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("patient_id", Key, nullable=False, index=True),
    sa.Column("episode", Key, nullable=False),
    sa.Column("deployment_id", sa.BigInteger, nullable=False),
    sa.Column("is_current", sa.Boolean, nullable=False),
    sa.Column("as_of", Instant, nullable=False),
    sa.Column("scored_at", Instant, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("risk", sa.Double, nullable=False),
    sa.Column("risk_structured", sa.Double, nullable=False),
    sa.Column("risk_text", sa.Double),
    sa.Column("flagged", sa.Boolean, nullable=False),
    sa.Column("notice", sa.Text),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Index(None, "study", "is_current", "as_of"),
)

score_details = sa.Table(
    "score_details",
    metadata,
    sa.Column("score_id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("inputs", sa.JSON, nullable=False),
    sa.Column("contributions", sa.JSON, nullable=False),
)

# Where each patient stood in each study when last looked at: why they have no score, when the
# clock will next bring them one, and who looks after them.
standings = sa.Table(
    "standings",
    metadata,
    sa.Column("patient_id", Key, primary_key=True),
    sa.Column("study", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("checked_at", Instant, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("next_check", Instant, index=True),
    sa.Column("team", sa.Text),
    sa.Column("practice", sa.Text),
    sa.Column("died", sa.Boolean, nullable=False),
)

# `state` is open, acknowledged, snoozed or closed by people, or withdrawn by the service.
alerts = numbered(
    "alerts",
    sa.Column("patient_id", Key, nullable=False),
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("episode", Key, nullable=False),
    sa.Column("score_id", sa.BigInteger, nullable=False),
    sa.Column("risk", sa.Double, nullable=False),
    sa.Column("as_of", Instant, nullable=False),
    sa.Column("team", sa.Text),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("assignee", sa.Text),
    sa.Column("snoozed_until", Instant),
    sa.Column("raised_at", Instant, nullable=False),
    sa.UniqueConstraint("patient_id", "study", "episode"),
    sa.Index(None, "state", "team", "risk"),
)

# `actor` is empty for what the service did itself.
alert_events = numbered(
    "alert_events",
    sa.Column("alert_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("time", Instant, nullable=False),
    sa.Column("actor", sa.Text),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("detail", sa.Text),
)

# A row is deleted once its message has been delivered.
outbox = numbered(
    "outbox",
    sa.Column("channel", sa.Text, nullable=False),
    sa.Column("alert_id", sa.BigInteger, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("not_before", Instant, nullable=False),
    sa.Column("error", sa.Text),
)
