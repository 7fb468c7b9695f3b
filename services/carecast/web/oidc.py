"""Single sign-on by OpenID Connect: the code flow with PKCE, for users whom an admin has added."""

import hmac
import logging
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from carecast.web import cookies
from carecast.web.guard import OPEN, guarded_router
from carecast.web.parameters import TheService, TheSettings
from carecast.web.settings import WebSettings
from carecast.web.sign_in import our_page, sign_in_page, signed_in
from carecast_store import audit, users
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False, dependencies=OPEN)
CALLBACK = "/sign-in/oidc/callback"
# The flow's secrets stay with the browser that began it, so any API process can finish it.
_FLOW = "carecast_flow"
_FLOW_SECONDS = 600
_FAILED = "Single sign-on did not finish. Try again."
_log = logging.getLogger(__name__)


def provider_for(settings: WebSettings) -> Any:
    """Authlib's client. It fetches the provider's addresses and keys when first they are needed."""
    if settings.oidc_issuer is None:
        return None
    from authlib.integrations.starlette_client import OAuth

    secret = settings.oidc_client_secret
    return OAuth().register(
        "provider",
        client_id=settings.oidc_client_id,
        client_secret=secret and secret.get_secret_value(),
        server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": "openid email profile",
            "code_challenge_method": "S256",
            "timeout": 10,
        },
    )


@router.get("/sign-in/oidc")
async def begin(request: Request, next: str = "/") -> Response:
    provider = _provider(request)
    try:
        flow = await provider.create_authorization_url(_callback_url(request))
    except Exception:
        _log.exception("the OpenID Connect provider did not answer")
        return sign_in_page(request, next, 503, "Single sign-on is not answering. Try again later.")
    response = RedirectResponse(flow["url"], 303)
    kept = {name: flow[name] for name in ("state", "nonce", "code_verifier")}
    kept["next"] = our_page(next)
    cookies.set_cookie(request, response, _FLOW, urlencode(kept), _FLOW_SECONDS)
    return response


@router.get(CALLBACK)
async def finish(
    request: Request, service: TheService, settings: TheSettings, code: str = "", state: str = ""
) -> Response:
    provider = _provider(request)
    flow = dict(parse_qsl(cookies.get_cookie(request, _FLOW) or ""))
    next = flow.get("next", "/")
    if not (code and state and hmac.compare_digest(state.encode(), flow.get("state", "").encode())):
        return sign_in_page(request, next, 400, _FAILED)
    try:
        token = await provider.fetch_access_token(
            _callback_url(request), code=code, code_verifier=flow["code_verifier"]
        )
        # This checks the signature, issuer, audience, expiry and nonce.
        claims = await provider.parse_id_token(token, flow["nonce"])
        identity = f"{claims['iss']} {claims['sub']}"
        name = _name_in(claims, settings.oidc_name_claim)
        if name is None and "userinfo_endpoint" in provider.server_metadata:
            # The standard has a provider give the profile here, and not in the ID token.
            # Given the token's claims, Authlib checks that the subject is the same.
            profile = await provider.userinfo(token={**token, "userinfo": claims})
            name = _name_in(profile, settings.oidc_name_claim)
    except Exception:
        # Authlib lets through the errors of three libraries, and each means the same here.
        _log.exception("single sign-on failed")
        return sign_in_page(request, next, 400, _FAILED)
    response = await run_in_threadpool(_sign_in, request, service, identity, name, next)
    cookies.set_cookie(request, response, _FLOW, "", 0)
    return response


def _sign_in(
    request: Request, service: Service, identity: str, name: str | None, next: str
) -> Response:
    with service.database.write() as connection:
        user = users.with_identity(connection, identity, name)
        if user is None:
            detail = f"single sign-on as {name or identity}"
            audit.record(connection, "unknown:", "sign_in.refused", detail)
    if user is None:
        message = "You are signed in to your organisation, but have no account here. Ask an admin."
        return sign_in_page(request, next, 403, message)
    return signed_in(request, user, "single sign-on", next)


def _name_in(claims: Mapping[str, Any], claim: str) -> str | None:
    # Some providers let people write any address in their own profile.
    if claim == "email" and claims.get("email_verified") not in (True, "true"):
        return None
    name = claims.get(claim)
    return name if isinstance(name, str) else None


def _provider(request: Request) -> Any:
    if request.app.state.provider is None:
        raise HTTPException(404, "single sign-on is not set up here")
    return request.app.state.provider


def _callback_url(request: Request) -> str:
    return cookies.public_url(request) + CALLBACK
