"""Who may call a route. The rule is applied before the request's body is read."""

import hmac
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute

from carecast.web import cookies, limits
from carecast.web.settings import WebSettings
from carecast_store import sessions, tokens
from carecast_store.principals import ROLES, Principal

# The role of CARECAST_METRICS_TOKEN, which opens the metrics and nothing else.
SCRAPER = "scraper"
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


@dataclass(frozen=True)
class Rule:
    """With `roles` None, the route is open. A route's dependency, so that it can be found there."""

    roles: frozenset[str] | None
    large_body: bool = False

    async def __call__(self) -> None:
        """`GuardedRoute` has done the work: FastAPI calls this only after reading the body."""


def allow(*roles: str, large_body: bool = False) -> list[Any]:
    """For `dependencies=`: these roles may call the route, and so may an admin."""
    return [Depends(Rule(frozenset({*roles, "admin"}), large_body))]


OPEN = [Depends(Rule(None))]
ANY_ROLE = allow(*ROLES)
ADMIN = allow()


class GuardedRoute(APIRoute):
    """A route that cannot be made without a rule. Its own rule wins over its router's."""

    @property
    def rule(self) -> Rule:
        rules = [used.dependency for used in self.dependencies if isinstance(used.dependency, Rule)]
        if not rules:
            raise TypeError(f"{self.path} has no access rule: give it dependencies=allow(...)")
        return rules[-1]

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, rule = super().get_route_handler(), self.rule

        async def guarded(unread: Request) -> Response:
            await _admit(unread, rule)
            settings: WebSettings = unread.app.state.settings
            most_bytes = settings.max_batch_bytes if rule.large_body else limits.SMALL_BODY_BYTES
            request = Request(unread.scope, limits.within(unread, most_bytes))
            # The files of a form are on disk until it is closed.
            try:
                await _inspect(request, rule)
                return await handle(request)
            finally:
                await request.close()

        return guarded


def guarded_router(**options: Any) -> APIRouter:
    return APIRouter(route_class=GuardedRoute, **options)


def address_of(request: Request) -> str:
    return request.client.host if request.client else "unknown"


async def _admit(request: Request, rule: Rule) -> None:
    who = None if rule.roles is None else await run_in_threadpool(identify, request)
    request.state.principal = who
    request.app.state.rate_limit.spend(who.name if who else f"address:{address_of(request)}")
    if rule.roles is None:
        return
    if who is None:
        raise HTTPException(
            401,
            "send a valid token, as Authorization: Bearer TOKEN",
            {"WWW-Authenticate": "Bearer"},
        )
    if who.role not in rule.roles:
        raise HTTPException(403, f"the {who.role} role does not allow this")


def identify(request: Request) -> Principal | None:
    """The holder of the bearer token if one was sent, or else the user of the session."""
    settings: WebSettings = request.app.state.settings
    database = request.app.state.service.database
    if (token := _bearer_token(request)) is not None:
        scraper = settings.metrics_token
        if scraper and hmac.compare_digest(token.encode(), scraper.get_secret_value().encode()):
            return Principal("metrics:", SCRAPER)
        with database.read() as connection:
            return tokens.holder(connection, token)
    if secret := cookies.get_cookie(request, cookies.SESSION):
        return sessions.resume(database, secret, timedelta(minutes=settings.session_idle_minutes))
    return None


def _bearer_token(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def _inspect(request: Request, rule: Rule) -> None:
    values: list[object] = [
        request.scope["path"],
        *(v for _, v in request.query_params.multi_items()),
    ]
    if request.method not in ("GET", "HEAD"):
        # A browser sends a cookie unasked, but never a bearer token.
        if rule.roles is None or _bearer_token(request) is None:
            cookies.refuse_other_sites(request)
            if rule.roles is not None:
                await cookies.require_csrf_token(request)
        if request.headers.get("content-type", "").lower().startswith(_FORMS):
            values += [value for _, value in (await request.form()).multi_items()]
    if any("\0" in value for value in values if isinstance(value, str)):
        raise HTTPException(422, "the address or the form holds a NUL character")
