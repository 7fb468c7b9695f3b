"""One attempt at a job: take its lease, keep it, and commit only while it is still ours."""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from carecast_store import ledger
from carecast_store.database import Connection, DatabaseUnavailableError
from carecast_store.ledger import Job, LeaseLostError
from carecast_workers.failures import describe, trace

if TYPE_CHECKING:
    from carecast_workers.service import Service

# By name, so that a process loads only the libraries of the jobs that it is given.
HANDLERS = {
    "load": "carecast_workers.loading:load_upload",
    "extract": "carecast_workers.extracting:extract_notes",
    "prune": "carecast_workers.extracting:prune_mentions",
    "score": "carecast_workers.scoring:score",
    "run": "carecast_workers.studies:run_queued",
    "notify": "carecast_workers.notifying:deliver",
    "monitor": "carecast_workers.monitoring:refresh",
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attempt:
    service: "Service"
    job: Job

    @contextmanager
    def step(self) -> Iterator[Connection]:
        """A transaction for part of the work."""
        with self.service.database.write() as connection:
            ledger.renew(connection, self.job, self.service.settings.lease_seconds, progressed=True)
            yield connection

    @contextmanager
    def last_step(self) -> Iterator[Connection]:
        """The transaction that finishes the job. Every handler ends with one."""
        with self.service.database.write() as connection:
            ledger.finish(connection, self.job)
            yield connection

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        ended = threading.Event()
        lease = self.service.settings.lease_seconds

        def renew() -> None:
            while not ended.wait(lease / 4):
                with (
                    suppress(DatabaseUnavailableError, LeaseLostError),
                    self.service.database.write() as connection,
                ):
                    ledger.renew(connection, self.job, lease)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


def runner_name() -> str:
    return f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"


def run_next(service: "Service", runner: str, bulk_slots: int) -> bool:
    """Do the most urgent job that this runner may take. False if there was none."""
    with service.database.read() as connection:
        if not ledger.can_claim(connection, runner, bulk_slots):
            return False
    with service.database.write() as connection:
        job = ledger.claim(connection, runner, bulk_slots, service.settings.lease_seconds)
    if job is None:
        return False
    fields = {"job": job.id, "kind": job.kind, "attempt": job.attempt, "batch": job.batch_id}
    attempt, started = Attempt(service, job), time.monotonic()
    try:
        with attempt.kept_alive():
            handle: Callable[[Attempt], None] = resolve_name(HANDLERS[job.kind])
            handle(attempt)
    except LeaseLostError:
        _log.warning("job was taken over", extra={"fields": fields})
    except Exception as error:
        # Commands log through Python's last-resort handler, which would print the message.
        _log.error("job failed: %s%s", describe(error), trace(error), extra={"fields": fields})
        with service.database.write() as connection:
            ledger.fail(connection, job, describe(error))
    else:
        seconds = round(time.monotonic() - started, 3)
        _log.info("job done", extra={"fields": {**fields, "seconds": seconds}})
    return True
