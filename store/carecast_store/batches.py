"""Batches: the files that were sent, how far they have got, and what was refused."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import IO, Any

import pyarrow as pa
import sqlalchemy as sa

from carecast_store import ledger
from carecast_store.chunks import Refusal
from carecast_store.database import Connection
from carecast_store.errors import InputError
from carecast_store.ledger import Priority
from carecast_store.schema.base import now
from carecast_store.schema.records import extractions, lexicons, notes, tombstones
from carecast_store.schema.work import batches, jobs, refusals, touched, upload_parts
from carecast_store.sql import Row, fetch_row, fetch_rows, insert_table, upsert

_URGENT_BYTES = 256 * 1024
_ROUTINE_BYTES = 16 * 1024 * 1024
_PART_BYTES = 4 * 1024 * 1024
_MAX_NAME_BYTES = 200


class KeyReusedError(InputError):
    def __init__(self) -> None:
        super().__init__("this Idempotency-Key was used for a different batch: use a new key")


@dataclass(frozen=True)
class Upload:
    name: str
    content: IO[bytes]

    @property
    def file_name(self) -> str:
        """The name alone, safe to save under. Its two ends say its table and its format."""
        name = self.name.replace("\\", "/").rpartition("/")[2]
        if not name.strip(".") or not name.isprintable() or len(name.encode()) > _MAX_NAME_BYTES:
            raise InputError(
                f"each file needs a printable name of at most {_MAX_NAME_BYTES} bytes, "
                "such as notes.csv"
            )
        return name


def submit(
    connection: Connection,
    uploads: Sequence[Upload],
    submitter: str,
    options: dict[str, Any],
    idempotency_key: str | None = None,
) -> int:
    """Keep the files and queue their load. The same key and files give the same batch."""
    digest, size = hashlib.sha256(repr(sorted(options.items())).encode()), 0
    for upload in uploads:
        upload.content.seek(0)
        digest.update(upload.file_name.encode())
        while part := upload.content.read(_PART_BYTES):
            digest.update(part)
            size += len(part)
    priority = Priority(sum(size > limit for limit in (_URGENT_BYTES, _ROUTINE_BYTES)))
    batch_id = _insert(
        connection, submitter, options, priority, idempotency_key, digest.hexdigest()
    )
    if batch_id is None:
        earlier = connection.execute(
            sa.select(batches.c.id, batches.c.digest).where(
                batches.c.submitter == submitter, batches.c.idempotency_key == idempotency_key
            )
        ).one()
        if earlier.digest != digest.hexdigest():
            raise KeyReusedError
        return earlier.id
    for number, upload in enumerate(uploads):
        upload.content.seek(0)
        insert = upload_parts.insert().values(
            batch_id=batch_id, file_number=number, name=upload.file_name
        )
        # An empty file gets a part too, so that it is refused by name.
        connection.execute(insert, {"content": upload.content.read(_PART_BYTES)})
        while part := upload.content.read(_PART_BYTES):
            connection.execute(insert, {"content": part})
    ledger.add(connection, "load", [{}], priority, batch_id)
    return batch_id


def begin_local(connection: Connection, submitter: str) -> int:
    """Begin a batch whose files the caller reads from its own disk. Gives its load job's id."""
    batch_id = _insert(connection, submitter, {}, Priority.ROUTINE, None, None)
    return ledger.add(connection, "load", [{}], Priority.ROUTINE, batch_id)[0]


def record_step(
    connection: Connection, batch_id: int, rows: dict[str, int], refused: Sequence[Refusal]
) -> None:
    connection.execute(
        batches.update()
        .where(batches.c.id == batch_id)
        .values(
            steps_done=batches.c.steps_done + 1, rows=rows, refused=batches.c.refused + len(refused)
        )
    )
    if refused:
        connection.execute(refusals.insert().values(batch_id=batch_id), list(map(asdict, refused)))


def record_skipped(connection: Connection, batch_id: int, reasons: dict[str, str]) -> None:
    """Files that hold no records, such as a README, by name."""
    connection.execute(batches.update().where(batches.c.id == batch_id).values(skipped=reasons))


def touch(connection: Connection, batch_id: int, patients: Sequence[str]) -> None:
    rows = pa.table({"batch_id": pa.repeat(batch_id, len(patients)), "patient_id": patients})
    insert_table(connection, touched, rows)


def end_load(connection: Connection, batch_id: int, error: str | None = None) -> list[str]:
    """Let go of a batch's files. Gives the patients whom it changed."""
    connection.execute(
        batches.update().where(batches.c.id == batch_id).values(loaded_at=now(), error=error)
    )
    connection.execute(upload_parts.delete().where(upload_parts.c.batch_id == batch_id))
    still_loading = sa.exists().where(
        batches.c.loaded_at.is_(None), batches.c.id < tombstones.c.arrival
    )
    connection.execute(tombstones.delete().where(~still_loading))
    ours = touched.c.batch_id == batch_id
    patients = sorted(connection.scalars(sa.select(touched.c.patient_id).where(ours).distinct()))
    connection.execute(touched.delete().where(ours))
    return patients


def unloaded(connection: Connection) -> dict[int, str]:
    """The state of the load job of each batch that still has one."""
    loads = sa.select(jobs.c.batch_id, jobs.c.state).filter_by(kind="load")
    return {job.batch_id: job.state for job in connection.execute(loads)}


def discard(connection: Connection, batch_id: int, error: str) -> list[str]:
    connection.execute(jobs.delete().filter_by(batch_id=batch_id, kind="load"))
    return end_load(connection, batch_id, error)


def get_batch(connection: Connection, batch_id: int) -> Row | None:
    row = fetch_row(connection, sa.select(batches).where(batches.c.id == batch_id))
    return row and _with_state(connection, row)


def list_batches(
    connection: Connection, submitter: str | None = None, limit: int = 50, offset: int = 0
) -> list[Row]:
    query = sa.select(batches).order_by(batches.c.id.desc()).limit(limit).offset(offset)
    if submitter is not None:
        query = query.where(batches.c.submitter == submitter)
    return [_with_state(connection, row) for row in fetch_rows(connection, query)]


def submitters(connection: Connection) -> set[str]:
    return set(connection.scalars(sa.select(batches.c.submitter).distinct()))


def refused_rows(
    connection: Connection, batch_id: int, limit: int | None = None
) -> Iterator[Refusal]:
    query = sa.select(*refusals.c["file", "line", "column", "cause"]).limit(limit)
    for row in connection.execute(
        query.where(refusals.c.batch_id == batch_id).order_by(refusals.c.id)
    ):
        yield Refusal(*row)


def unreadable_notes(connection: Connection, batch_id: int) -> list[Row]:
    """A batch's notes that were stored but gave no mentions, with the `fault`."""
    return fetch_rows(
        connection,
        sa.select(notes.c.note_id, extractions.c.fault)
        .select_from(extractions)
        .join(notes, notes.c.id == extractions.c.note_row)
        .join(lexicons, lexicons.c.id == extractions.c.lexicon_id)
        .where(
            extractions.c.fault.is_not(None), notes.c.arrival == batch_id, lexicons.c.is_current
        ),
    )


def _insert(
    connection: Connection,
    submitter: str,
    options: dict[str, Any],
    priority: int,
    idempotency_key: str | None,
    digest: str | None,
) -> int | None:
    return connection.scalar(
        upsert(connection, batches)
        .values(
            submitter=submitter,
            idempotency_key=idempotency_key,
            digest=digest,
            options=options,
            priority=priority,
            created_at=now(),
        )
        .on_conflict_do_nothing()
        .returning(batches.c.id)
    )


def _with_state(connection: Connection, batch: Row) -> Row:
    counts = ledger.counts(connection, batch["id"])
    pending = counts["queued"] + counts["running"]
    if pending:
        started = counts["running"] or batch["steps_done"] or batch["loaded_at"]
        state = "running" if started else "queued"
    else:
        nothing_usable = batch["refused"] and not any(batch["rows"].values())
        state = "failed" if counts["dead"] or batch["error"] or nothing_usable else "done"
    done = batch["jobs"] - pending - counts["dead"]
    return {**batch, "state": state, "jobs_done": done, "jobs_dead": counts["dead"]}
