"""Run jobs without Redis, by polling the ledger."""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.synchronize import Event as ProcessEvent

from carecast_store import ledger, mentions
from carecast_store.database import DatabaseUnavailableError
from carecast_workers.attempts import run_next, runner_name
from carecast_workers.failures import describe
from carecast_workers.process import tune, usable_cores
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from carecast_workers.sweeping import SWEEP_SECONDS, sweep

_POLL_SECONDS = 0.25
_SHUTDOWN_SECONDS = 20
# Without it, each thread would build the same rules side by side.
_WARMING = threading.Lock()
_log = logging.getLogger(__name__)


@contextmanager
def running_jobs(service: Service) -> Iterator[None]:
    """Run jobs in background threads: one takes anything, and one is kept for urgent work."""
    stopping, runner = threading.Event(), runner_name()
    bells = [threading.Event(), threading.Event()]
    service.listeners += [bell.set for bell in bells]

    def work(bell: threading.Event, bulk_slots: int) -> None:
        _carry_on(lambda: warm_up(service))
        while not stopping.is_set():
            bell.clear()
            if not _carry_on(lambda: run_next(service, runner, bulk_slots)):
                bell.wait(_POLL_SECONDS)

    def keep_sweeping() -> None:
        while not stopping.wait(SWEEP_SECONDS):
            _carry_on(lambda: sweep(service))

    threads = [threading.Thread(target=keep_sweeping, daemon=True)] + [
        threading.Thread(target=work, args=(bell, slots), daemon=True)
        for slots, bell in enumerate(bells)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        service.listeners.clear()
        # A job that outlasts this is taken up again when its lease ends.
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))


def warm_up(service: Service) -> None:
    """Load the libraries and rules now, so that the first note is as quick as the rest."""
    from carecast_workers import extracting, scoring  # noqa: F401

    with service.database.read() as connection:
        lexicon = mentions.current_lexicon(connection)
    if lexicon:
        with _WARMING:
            extracting.extractor_for(lexicon)


def finish_jobs(
    service: Service,
    batch_id: int | None = None,
    progress: Callable[[int], None] = lambda pending: None,
) -> None:
    """Work through the ledger, beside any other runner, until a batch's jobs or all are done."""
    runner = runner_name()
    while pending := pending_jobs(service, batch_id):
        progress(pending)
        if not run_next(service, runner, 1):
            with service.database.write() as connection:
                ledger.expire_leases(connection)
            time.sleep(_POLL_SECONDS / 5)
    progress(0)


def pending_jobs(service: Service, batch_id: int | None = None) -> int:
    with service.database.read() as connection:
        counts = ledger.counts(connection, batch_id)
    return counts["queued"] + counts["running"]


@contextmanager
def other_cores(service: Service) -> Iterator[None]:
    """Run jobs in a process on each spare core. Each takes some seconds to start."""
    context = multiprocessing.get_context("spawn")
    stopping = context.Event()
    arguments = service.settings, stopping, os.getpid()
    helpers = [context.Process(target=_help, args=arguments) for _ in range(usable_cores() - 1)]
    for helper in helpers:
        helper.start()
    try:
        yield
    finally:
        stopping.set()
        for helper in helpers:
            helper.join()


def _help(settings: Settings, stopping: ProcessEvent, parent: int) -> None:
    tune()
    runner = runner_name()
    with suppress(KeyboardInterrupt, DatabaseUnavailableError), Service(settings) as service:
        while not stopping.is_set() and os.getppid() == parent:
            if not _carry_on(lambda: run_next(service, runner, 1)):
                time.sleep(_POLL_SECONDS)


def _carry_on(work: Callable[[], object]) -> object:
    """A runner outlives whatever goes wrong, a database that is restarting above all."""
    try:
        return work()
    except Exception as error:
        _log.warning("the runner will try again: %s", describe(error))
        time.sleep(1)
        return None
