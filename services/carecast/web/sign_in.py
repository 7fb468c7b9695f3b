"""Signing in by password or by a one-time link, and signing out."""

import re
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlencode

from fastapi import Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from carecast.web import cookies
from carecast.web.guard import ANY_ROLE, OPEN, address_of, guarded_router, identify
from carecast.web.parameters import TheService, TheSettings, Who
from carecast_store import audit, sessions
from carecast_store.users import User
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False)
# A browser reads `//host` and `/\host` as another site, and passes over tabs and line ends.
_OUR_PAGE = re.compile(r"/(?![/\\])[!-~]*")


@router.get("/sign-in", dependencies=OPEN)
def form(request: Request, next: str = "/") -> Response:
    return sign_in_page(request, next)


@router.post("/sign-in", dependencies=OPEN)
def by_password(
    request: Request,
    service: TheService,
    settings: TheSettings,
    name: Annotated[str, Form()] = "",
    password: Annotated[str, Form()] = "",
    next: Annotated[str, Form()] = "/",
) -> Response:
    if not settings.password_sign_in:
        raise HTTPException(403, "passwords are turned off here: use single sign-on")
    try:
        user = sessions.check_password(service.database, name, password, address_of(request))
    except sessions.ThrottledError as error:
        page = sign_in_page(request, next, 429, str(error), name)
        page.headers["Retry-After"] = str(sessions.THROTTLE_PERIOD.seconds)
        return page
    if user is None:
        return sign_in_page(request, next, 401, "The name or the password is wrong.", name)
    return signed_in(request, user, "password", next)


@router.get("/sign-in/link", dependencies=OPEN)
def by_link(request: Request, service: TheService, code: str = "") -> Response:
    if request.method == "HEAD":
        # A program that checks links must not use this one up.
        return Response()
    with service.database.write() as connection:
        user = sessions.use_link(connection, code)
    if user is not None:
        return signed_in(request, user, "link")
    if identify(request) is not None:
        return RedirectResponse("/", 303)
    return sign_in_page(request, "/", 401, "This link has been used, or has expired.")


@router.post("/sign-out", dependencies=ANY_ROLE)
def sign_out(request: Request, service: TheService, who: Who) -> Response:
    with service.database.write() as connection:
        sessions.end(connection, cookies.get_cookie(request, cookies.SESSION) or "")
        audit.record(connection, who.name, "sign_out")
    response = RedirectResponse("/sign-in", 303)
    cookies.set_cookie(request, response, cookies.SESSION, "", 0)
    return response


def create_link(service: Service, name: str, *, by: str) -> str:
    """An address that signs this user in, once."""
    with service.database.write() as connection:
        query = urlencode({"code": sessions.create_link(connection, name, by=by)})
    return f"{service.settings.public_url.rstrip('/')}/sign-in/link?{query}"


def sign_in_page(
    request: Request, next: str, status: int = 200, error: str | None = None, name: str = ""
) -> Response:
    settings = request.app.state.settings
    return request.app.state.render(
        request,
        "sign_in.html",
        status=status,
        error=error,
        name=name,
        next=our_page(next),
        passwords=settings.password_sign_in,
        single_sign_on=settings.oidc_issuer is not None,
    )


def signed_in(request: Request, user: User, how: str, next: str = "/") -> Response:
    """Begin a session in place of any that the browser had, and go on to `next`."""
    lifetime = timedelta(hours=request.app.state.settings.session_hours)
    with request.app.state.service.database.write() as connection:
        sessions.end(connection, cookies.get_cookie(request, cookies.SESSION) or "")
        secret = sessions.begin(connection, user, lifetime, how)
    response = RedirectResponse(our_page(next), 303)
    cookies.set_cookie(request, response, cookies.SESSION, secret)
    return response


def our_page(address: str) -> str:
    return address if _OUR_PAGE.fullmatch(address) else "/"
