"""Turn a failure into an answer: JSON for programs, a page for people. No input is echoed."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from carecast_store.batches import KeyReusedError
from carecast_store.database import DatabaseUnavailableError
from carecast_store.worklist import NoSuchAlertError, WrongStateError
from carecast_workers.failures import USER_ERRORS

FHIR_JSON = "application/fhir+json"
_FOR_PROGRAMS = ("api", "fhir", "cds-services", "healthz", "readyz", "metrics", "openapi.json")
_STATUSES = {NoSuchAlertError: 404, WrongStateError: 409, KeyReusedError: 409}
_FHIR_ISSUES = {401: "login", 403: "forbidden", 404: "not-found", 429: "throttled"}


def handle_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, ClientDisconnect, *USER_ERRORS):
        app.add_exception_handler(kind, _answer)


def refusal(
    request: Request,
    status: int,
    message: str,
    headers: Mapping[str, str] | None = None,
    faults: list[dict[str, Any]] | None = None,
) -> Response:
    section = request.scope["path"].lstrip("/").partition("/")[0]
    if section == "fhir":
        code = _FHIR_ISSUES.get(status, "invalid" if status < 500 else "transient")
        issue = {"severity": "error", "code": code, "diagnostics": message}
        outcome = {"resourceType": "OperationOutcome", "issue": [issue]}
        return JSONResponse(outcome, status, headers, FHIR_JSON)
    if section in _FOR_PROGRAMS:
        return JSONResponse(
            {"detail": message, **({"errors": faults} if faults else {})}, status, headers
        )
    if status == 401:
        return _to_sign_in(request)
    page = request.app.state.render(request, "error.html", status=status, message=message)
    page.headers.update(headers or {})
    return page


def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        faults = [_without_input(fault) for fault in error.errors()]
        message = "; ".join(f"{fault['field']}: {fault['message']}" for fault in faults)
        return refusal(request, 422, message, faults=faults)
    if isinstance(error, ClientDisconnect):
        return refusal(request, 400, "the body was cut short")
    if isinstance(error, DatabaseUnavailableError):
        message = "the database is not answering: try again shortly"
        return refusal(request, 503, message, {"Retry-After": "5"})
    return refusal(request, _STATUSES.get(type(error), 422), str(error))


def _without_input(fault: Mapping[str, Any]) -> dict[str, Any]:
    place, message = fault["loc"], fault["msg"]
    if fault["type"] == "extra_forbidden":
        # The unknown name is the sender's own text.
        place, message = place[:-1], "it has a field that is not known here: see /openapi.json"
    return {"field": ".".join(map(str, place)), "message": message}


def _to_sign_in(request: Request) -> Response:
    if "hx-request" in request.headers:
        # htmx would follow a redirect, and put the sign-in page inside this one.
        return Response(status_code=401, headers={"HX-Redirect": "/sign-in"})
    back = quote(request.scope["path"])
    if query := request.scope["query_string"].decode("latin-1"):
        back += f"?{query}"
    returning = request.method == "GET" and back != "/"
    return RedirectResponse(
        f"/sign-in?{urlencode({'next': back})}" if returning else "/sign-in", 303
    )
