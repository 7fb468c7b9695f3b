"""Celery over Redis. Messages hold a job's id and nothing else."""

import logging
import socket
import ssl
import time
from collections.abc import Iterable
from typing import Any

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

JOB_TASK = "carecast.job"
SWEEP_TASK = "carecast.sweep"
_TIMEOUT_SECONDS = 2
_WAITS = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
_REST_SECONDS = 2
_log = logging.getLogger(__name__)


def celery_app(url: str) -> Celery:
    app = Celery("carecast", broker=url, set_as_current=False)
    app.conf.update(
        # These outrank CELERY_BROKER_URL, which may be set for another service.
        broker_read_url=url,
        broker_write_url=url,
        task_default_queue="carecast",
        task_serializer="json",
        accept_content=["json"],
        task_ignore_result=True,
        # The ledger, not the broker, sees to it that a job is finished.
        task_acks_late=False,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_redirect_stdouts=False,
        worker_proc_alive_timeout=120,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_connection_timeout=_TIMEOUT_SECONDS,
        broker_transport_options={**_WAITS, "max_retries": 0},
    )
    if url.startswith("rediss:"):
        # Left alone, kombu accepts any certificate.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}
    return app


class Broker:
    """Publishes to Redis, and carries on without it when it is down."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._app = celery_app(url)
        self._resting_until = 0.0

    def announce(self, job_ids: Iterable[int]) -> None:
        for job_id in job_ids:
            self._send(JOB_TASK, args=[job_id])

    def call_sweep(self, expires: float) -> None:
        self._send(SWEEP_TASK, expires=expires)

    def workers_here(self) -> int:
        """How many workers on this machine answer a ping."""
        try:
            replies = self._app.control.ping(timeout=_TIMEOUT_SECONDS)
        except (OperationalError, RedisError):
            return 0
        here = f"@{socket.gethostname()}"
        return sum(name.endswith(here) for reply in replies for name in reply)

    def is_up(self) -> bool:
        try:
            with Redis.from_url(self._url, retry=None, **_WAITS) as client:
                return bool(client.ping())
        except RedisError:
            return False

    def _send(self, task: str, **options: Any) -> None:
        if time.monotonic() < self._resting_until:
            return
        try:
            self._app.send_task(task, **options)
        except (OperationalError, RedisError):
            self._resting_until = time.monotonic() + _REST_SECONDS
            _log.warning("Redis did not answer; jobs wait in the ledger")
