"""The load job: files become records, and their notes and patients become further jobs."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from carecast_store import batches, deployments, ledger, mentions, versions
from carecast_store.batches import Upload
from carecast_store.chunks import Chunk
from carecast_store.database import Connection
from carecast_store.ledger import Priority
from carecast_store.reading import ReadOptions, Source, read_records
from carecast_store.records import TABLES
from carecast_store.schema.base import now
from carecast_store.uploaded import copy_uploads
from carecast_workers import lexicons
from carecast_workers.attempts import Attempt, runner_name
from carecast_workers.queuing import queue_extraction, queue_scoring
from carecast_workers.service import Service

# Other writers wait for each step, so a step is kept to a fraction of a second.
_ROWS_PER_STEP = 20_000
_BACKFILL_ROWS = 100
_BACKFILL_AGE = timedelta(days=30)
_INTERRUPTED = "The load was interrupted. Run it again: no row will be doubled."


def submit(
    service: Service,
    uploads: Sequence[Upload],
    submitter: str,
    *,
    format: str | None = None,
    table: str | None = None,
    idempotency_key: str | None = None,
) -> int:
    """Take a batch. When this returns its id, the files are safe in the database."""
    options = {"format": format, "table": table}
    # An unknown format or table is refused now, and not by the job.
    service.settings.read_options(format, table)
    with service.database.write() as connection:
        batch_id = batches.submit(connection, uploads, submitter, options, idempotency_key)
    service.wake()
    return batch_id


def load_upload(attempt: Attempt) -> None:
    batch_id = _batch_of(attempt)
    # The copy has no name, so nothing of it outlives a worker that is killed.
    with tempfile.TemporaryFile() as copy:
        with attempt.service.database.read() as connection:
            files = copy_uploads(connection, batch_id, copy)
            batch = batches.get_batch(connection, batch_id)
        if batch is None or not files:
            _abandon(attempt)
            return
        options = attempt.service.settings.read_options(**batch["options"])
        _load(attempt, files, options, batch["steps_done"], batch["rows"], lambda rows: None)


def load_files(
    service: Service,
    paths: Sequence[Path],
    options: ReadOptions,
    progress: Callable[[int], None] = lambda rows: None,
    submitter: str = "command line",
) -> int:
    """Load files from this machine's disk, as a batch whose load job is done here and now."""
    with service.database.write() as connection:
        job_id = batches.begin_local(connection, submitter)
        job = ledger.lease_job(connection, job_id, runner_name(), service.settings.lease_seconds)
    attempt = Attempt(service, job)
    try:
        with attempt.kept_alive():
            _load(attempt, paths, options, 0, {}, progress)
    except (Exception, KeyboardInterrupt):
        _abandon(attempt)
        raise
    return _batch_of(attempt)


def _load(
    attempt: Attempt,
    paths: Sequence[Path | Source],
    options: ReadOptions,
    steps_done: int,
    loaded: dict[str, int],
    progress: Callable[[int], None],
) -> None:
    batch_id, priority = _batch_of(attempt), attempt.job.priority
    skipped: dict[str, str] = {}
    for number, chunk in enumerate(_steps(read_records(paths, options, skipped.__setitem__))):
        if number < steps_done:
            continue
        if _is_backfill(chunk):
            priority = Priority.BACKFILL
        with attempt.step() as connection:
            if chunk.table and chunk.rows is not None:
                _store(connection, chunk.table, chunk.rows, batch_id, priority)
                loaded[chunk.table] = loaded.get(chunk.table, 0) + len(chunk.rows)
            batches.record_step(connection, batch_id, loaded, chunk.refusals)
        progress(sum(loaded.values()))
        if chunk.table == "notes":
            attempt.service.wake()
    with attempt.last_step() as connection:
        batches.record_skipped(connection, batch_id, skipped)
        queue_scoring(connection, batches.end_load(connection, batch_id), priority, batch_id)


def _store(connection: Connection, table: str, rows: pa.Table, batch: int, priority: int) -> None:
    change = versions.store_rows(connection, table, rows, batch)
    if deployments.live(connection):
        batches.touch(connection, batch, change.patients)
    if table == "notes":
        for lexicon in lexicons.in_use(connection):
            unread = mentions.unread_notes(connection, lexicon.id, first=change.first_new_row)
            queue_extraction(connection, lexicon.id, unread, priority, batch)


def _abandon(attempt: Attempt) -> None:
    """The files are out of reach. What was stored stays, and still reaches the scores."""
    batch_id = _batch_of(attempt)
    with attempt.last_step() as connection:
        patients = batches.end_load(connection, batch_id, _INTERRUPTED)
        queue_scoring(connection, patients, attempt.job.priority, batch_id)


def _steps(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    for chunk in chunks:
        if chunk.rows is None or not len(chunk.rows):
            # A file with a header alone says that its table is empty; one refused whole does not.
            yield Chunk(None, None, chunk.refusals) if chunk.refusals else chunk
            continue
        for at in range(0, len(chunk.rows), _ROWS_PER_STEP):
            refusals = chunk.refusals if at == 0 else []
            yield Chunk(chunk.table, chunk.rows.slice(at, _ROWS_PER_STEP), refusals)


def _is_backfill(chunk: Chunk) -> bool:
    """Mostly old events, however small the batches that they come in."""
    column = TABLES[chunk.table].event_time if chunk.table else None
    if column is None or chunk.rows is None or len(chunk.rows) < _BACKFILL_ROWS:
        return False
    old = pc.sum(pc.less(chunk.rows[column], now() - _BACKFILL_AGE)).as_py() or 0
    return old > len(chunk.rows) / 2


def _batch_of(attempt: Attempt) -> int:
    assert attempt.job.batch_id is not None
    return attempt.job.batch_id
