"""Cookies, and the defences against requests that another site makes with them."""

import hmac
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response

from carecast_store.principals import digest

SESSION = "carecast_session"
CSRF_FIELD = "csrf_token"
CSRF_HEADER = "X-CSRF-Token"


def public_url(request: Request) -> str:
    return request.app.state.service.settings.public_url.rstrip("/")


def is_https(request: Request) -> bool:
    return request.scope["scheme"] == "https" or public_url(request).startswith("https:")


def get_cookie(request: Request, name: str) -> str | None:
    return request.cookies.get(_full_name(request, name))


def set_cookie(
    request: Request, response: Response, name: str, value: str, seconds: int | None = None
) -> None:
    """With no `seconds`, it lasts until the browser closes; with 0, it is removed."""
    response.set_cookie(
        _full_name(request, name), value, seconds, secure=is_https(request), httponly=True
    )


def csrf_token(request: Request) -> str:
    """What each form must send back. Only someone who knows the session's secret can make it."""
    secret = get_cookie(request, SESSION)
    return digest(f"csrf:{secret}") if secret else ""


def refuse_other_sites(request: Request) -> None:
    """Browsers say where a request comes from. This also guards sign-in, which has no session."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        ours = site in ("same-origin", "none")
    else:
        hosts = request.headers.get("host"), urlsplit(public_url(request)).netloc
        ours = origin is None or origin.partition("://")[2] in hosts
    if not ours:
        raise HTTPException(403, "this form was sent from another site")


async def require_csrf_token(request: Request) -> None:
    sent = request.headers.get(CSRF_HEADER) or (await request.form()).get(CSRF_FIELD)
    expected = csrf_token(request).encode()
    if not isinstance(sent, str) or not hmac.compare_digest(sent.encode(), expected):
        raise HTTPException(403, "this form is out of date: go back, reload the page and try again")


def _full_name(request: Request, name: str) -> str:
    # With this prefix, a neighbouring host cannot plant a cookie of its own.
    return f"__Host-{name}" if is_https(request) else name
