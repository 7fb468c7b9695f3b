"""Run the web application until it is told to stop."""

import logging
import signal
import socket
from collections.abc import Callable
from contextlib import nullcontext

import uvicorn

from carecast.web.app import create_app
from carecast.web.settings import LOOPBACK, WebSettings
from carecast_store.errors import InputError
from carecast_workers import embedded
from carecast_workers.service import Service

_DRAIN_SECONDS = 20
# Longer than a proxy's usual minute, so that it never reuses a connection just as it closes.
_KEEP_ALIVE_SECONDS = 75
_log = logging.getLogger(__name__)


def serve(
    service: Service,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    settings: WebSettings | None = None,
    demo: bool = False,
    on_listening: Callable[[str], None] = lambda url: None,
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests and jobs in hand and return.

    Port 0 takes any free one; `on_listening` is given the address. With no Redis, jobs run here.
    """
    config = uvicorn.Config(
        create_app(service, settings, demo=demo),
        ws="none",
        log_config=None,
        # Its lines hold the address asked for, and so patients' ids.
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    server = uvicorn.Server(config)
    # Its warnings quote the body.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    # uvicorn sends itself the signal again once it has stopped, which would cut the jobs short.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: setattr(server, "should_exit", True))
    jobs = nullcontext() if service.settings.redis_url else embedded.running_jobs(service)
    with _listen(host, port) as listener, jobs:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        if "public_url" not in service.settings.model_fields_set:
            service.settings.public_url = url
        if host not in LOOPBACK and not service.settings.public_url.startswith("https:"):
            _log.warning("serving plain HTTP: put TLS in front, and set CARECAST_PUBLIC_URL")
        on_listening(url)
        server.run([listener])
    _log.info("stopped")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Try another --port"
        ) from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
