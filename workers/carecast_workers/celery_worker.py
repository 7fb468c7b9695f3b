"""Run jobs as a Celery worker.

A message wakes a process, which then takes the most urgent job in the ledger: Redis's queue is
first in, first out, and would put a backfill ahead of today's notes.
"""

import logging
import socket
import threading
import time
from functools import cache

from celery import signals

from carecast_store.database import DatabaseUnavailableError
from carecast_workers.attempts import run_next, runner_name
from carecast_workers.broker import JOB_TASK, SWEEP_TASK, Broker, celery_app
from carecast_workers.embedded import warm_up
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from carecast_workers.sweeping import SWEEP_SECONDS, sweep

_log = logging.getLogger(__name__)


def work(settings: Settings, redis_url: str, bulk_slots: int) -> int:
    """Serve until told to stop, with one process more than `bulk_slots` for urgent jobs."""
    runner, app = runner_name(), celery_app(redis_url)
    # Before the fork, so that the processes share the libraries but no connection.
    with Service(settings) as checked:
        warm_up(checked)

    @cache
    def service() -> Service:
        # A process that replaces a dead one must not bring back a lexicon since changed.
        return Service(settings.model_copy(update={"lexicon": None}))

    @app.task(name=JOB_TASK)
    def job(job_id: int) -> None:
        try:
            if run_next(service(), runner, bulk_slots):
                service().wake()
        except DatabaseUnavailableError as error:
            _log.warning("%s", error)

    @app.task(name=SWEEP_TASK)
    def sweep_ledger() -> None:
        try:
            sweep(service())
        except DatabaseUnavailableError as error:
            _log.warning("%s", error)

    def keep_calling_sweeps() -> None:
        broker = Broker(redis_url)
        while True:
            broker.call_sweep(expires=5 * SWEEP_SECONDS)
            time.sleep(SWEEP_SECONDS)

    def ready(**_: object) -> None:
        _log.info("worker ready", extra={"fields": {"runner": runner}})
        threading.Thread(target=keep_calling_sweeps, daemon=True).start()

    signals.worker_ready.connect(ready, weak=False)
    # Any receiver of this signal stops Celery from replacing our logging.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    worker = app.Worker(
        hostname=f"{runner}@{socket.gethostname()}",
        concurrency=bulk_slots + 1,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return worker.exitcode or 0
