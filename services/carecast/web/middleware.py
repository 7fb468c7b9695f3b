"""What every answer gets: security headers, a log line and a measurement."""

import logging
import secrets
import time
from http import HTTPMethod

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from carecast.web.cookies import is_https
from carecast.web.errors import refusal

# A response that sets one of these itself keeps its own.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "font-src 'self'; connect-src 'self'; frame-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    # An address may hold a patient's id.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_POLLED = ("/healthz", "/readyz", "/metrics")
_log = logging.getLogger(__name__)


class EveryRequest:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, began, status = Request(scope), time.perf_counter(), 0
        request.state.principal, request.state.id = None, secrets.token_hex(8)

        async def send_secured(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                _secure(request, MutableHeaders(scope=message))
            await send(message)

        try:
            await self._app(scope, receive, send_secured)
        except Exception:
            _log.exception("a request failed", extra={"fields": {"request": request.state.id}})
            if not status:
                message = f"something went wrong here: quote request {request.state.id}"
                await refusal(request, 500, message)(scope, receive, send_secured)
        finally:
            _note(request, status, time.perf_counter() - began)


def _secure(request: Request, headers: MutableHeaders) -> None:
    for name, value in _HEADERS.items():
        headers.setdefault(name, value)
    headers["X-Request-Id"] = request.state.id
    if is_https(request):
        headers["Strict-Transport-Security"] = "max-age=31536000"


def _note(request: Request, status: int, seconds: float) -> None:
    """Nothing that the sender wrote goes in: the route's template stands for the address."""
    route = getattr(request.scope.get("route"), "path_format", "unmatched")
    method = request.method if request.method in HTTPMethod.__members__ else "other"
    request.app.state.metrics.observe(method, route, status, seconds)
    if route in _POLLED and status == 200:
        return
    who = request.state.principal
    fields = {
        "request": request.state.id,
        "method": method,
        "route": route,
        "status": status,
        "ms": round(1000 * seconds, 1),
        "caller": who and who.name,
    }
    _log.info("request", extra={"fields": fields})
