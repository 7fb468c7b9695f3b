"""An alert's page, and what can be done with it."""

from collections.abc import Callable
from datetime import datetime, time, timedelta
from typing import Annotated, Any

from fastapi import Form, Request, Response

from carecast.pages.addresses import alert_link, go_to, worklist_behind
from carecast.pages.forms import FAULTS, Text, refused
from carecast.pages.patients import Redo, patient_page
from carecast.pages.rendering import zone_of
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Id, Who
from carecast_store import worklist
from carecast_store.database import Connection
from carecast_store.errors import InputError
from carecast_store.principals import Principal
from carecast_store.schema.base import now

router = guarded_router(include_in_schema=False, dependencies=allow("clinician"))


@router.get("/alerts/{alert_id}")
def alert(request: Request, who: Who, alert_id: Id, redo: Redo = 0) -> Response:
    return _alert_page(request, who, alert_id, redo=redo)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge(request: Request, who: Who, alert_id: Id, back: Text = "") -> Response:
    return _act(request, who, alert_id, worklist.acknowledge, "acknowledged", back)


@router.post("/alerts/{alert_id}/assign")
def assign(
    request: Request, who: Who, alert_id: Id, assignee: Text = "", back: Text = ""
) -> Response:
    def act(connection: Connection, who: Principal, alert_id: int) -> None:
        worklist.assign(connection, who, alert_id, assignee)

    return _act(request, who, alert_id, act, "assigned" if assignee else "unassigned", back)


@router.post("/alerts/{alert_id}/snooze")
def snooze(
    request: Request,
    who: Who,
    alert_id: Id,
    days: Annotated[int, Form(ge=1, le=365)],
    back: Text = "",
) -> Response:
    def act(connection: Connection, who: Principal, alert_id: int) -> None:
        # So that it is back when that day's work begins.
        zone = zone_of(request)
        day = now().astimezone(zone).date() + timedelta(days=days)
        worklist.snooze(connection, who, alert_id, datetime.combine(day, time.min, zone))

    return _act(request, who, alert_id, act, "snoozed", back)


@router.post("/alerts/{alert_id}/close")
def close(
    request: Request,
    who: Who,
    alert_id: Id,
    outcome: Text = "",
    comment: Text = "",
    back: Text = "",
) -> Response:
    """`outcome` is `action:` or `reason:`, then the words chosen, if any were."""

    def act(connection: Connection, who: Principal, alert_id: int) -> None:
        kind, _, chosen = outcome.partition(":")
        if kind not in ("action", "reason"):
            raise InputError("choose the action taken, or the reason for taking none")
        words = ". ".join(filter(None, [chosen, comment.strip()]))
        if not words:
            raise InputError(f"say in the comment what the other {kind} was")
        worklist.close(connection, who, alert_id, **{kind: words})

    return _act(request, who, alert_id, act, "closed", back, outcome=outcome, comment=comment)


@router.post("/alerts/{alert_id}/reopen")
def reopen(request: Request, who: Who, alert_id: Id, back: Text = "") -> Response:
    return _act(request, who, alert_id, worklist.reopen, "reopened", back)


def _act(
    request: Request,
    who: Principal,
    alert_id: int,
    action: Callable[[Connection, Principal, int], None],
    done: str,
    back: str,
    **form: str,
) -> Response:
    try:
        with request.app.state.service.database.write() as connection:
            action(connection, who, alert_id)
    except FAULTS as fault:
        here = alert_link(alert_id, back if back.startswith("/worklist") else worklist_behind(back))
        return _alert_page(request, who, alert_id, form=form, here=here, **refused(fault))
    return go_to(back or f"/alerts/{alert_id}", done=done)


def _alert_page(request: Request, who: Principal, alert_id: int, **context: Any) -> Response:
    with request.app.state.service.database.read() as connection:
        row = worklist.get_alert(connection, who, alert_id)
    return patient_page(request, who, row["patient_id"], row["study"], row["episode"], **context)
