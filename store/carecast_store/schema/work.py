"""Tables of the job ledger, and of the batches and runs that jobs belong to."""

import sqlalchemy as sa

from carecast_store.schema.base import Instant, Key, metadata, numbered

batches = numbered(
    "batches",
    sa.Column("submitter", sa.Text, nullable=False),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("digest", sa.Text),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("priority", sa.Integer, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("loaded_at", Instant, index=True),
    sa.Column("steps_done", sa.Integer, nullable=False, default=0),
    sa.Column("rows", sa.JSON, nullable=False, default={}),
    sa.Column("refused", sa.BigInteger, nullable=False, default=0),
    sa.Column("skipped", sa.JSON, nullable=False, default={}),
    sa.Column("jobs", sa.Integer, nullable=False, default=0),
    sa.Column("error", sa.Text),
    sa.UniqueConstraint("submitter", "idempotency_key"),
)

# Uploaded files, in parts, kept until they are loaded: workers share no disk.
upload_parts = numbered(
    "upload_parts",
    sa.Column("batch_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("file_number", sa.Integer, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

refusals = numbered(
    "refusals",
    sa.Column("batch_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("file", sa.Text, nullable=False),
    sa.Column("line", sa.BigInteger),
    sa.Column("column", sa.Text),
    sa.Column("cause", sa.Text, nullable=False),
)

# Patients whom a batch has changed so far: they are scored once all of it is in.
touched = sa.Table(
    "touched",
    metadata,
    sa.Column("batch_id", sa.BigInteger, nullable=False, index=True),
    sa.Column("patient_id", Key, nullable=False),
)

# A finished job is deleted. `not_before` is on the database's clock, in seconds: the end of the
# lease while a job runs, and of the back-off while it waits.
jobs = numbered(
    "jobs",
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("batch_id", sa.BigInteger, index=True),
    sa.Column("priority", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False, default="queued"),
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    sa.Column("failures", sa.Integer, nullable=False, default=0),
    sa.Column("not_before", sa.Double, nullable=False, default=0),
    sa.Column("runner", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("payload", sa.JSON, nullable=False),
    sa.Index(None, "state", "priority", "id"),
)

# When each recurring job was last queued.
routines = sa.Table(
    "routines",
    metadata,
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("queued_at", sa.Double, nullable=False),
)

runs = numbered(
    "runs",
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("requested_by", sa.Text, nullable=False),
    sa.Column("request", sa.JSON, nullable=False),
    sa.Column("job_id", sa.BigInteger),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("finished_at", Instant),
    sa.Column("error", sa.Text),
    sa.Column("headline", sa.JSON(none_as_null=True)),
)

run_files = sa.Table(
    "run_files",
    metadata,
    sa.Column("run_id", sa.BigInteger, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("gzipped", sa.LargeBinary, nullable=False),
)

# Folders that runs were saved to, so that an erasure can reach their rows.
run_folders = sa.Table("run_folders", metadata, sa.Column("path", sa.Text, primary_key=True))
