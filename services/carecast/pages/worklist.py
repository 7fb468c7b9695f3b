"""The worklist, and what can be done with an alert."""

from collections.abc import Callable
from datetime import datetime, time, timedelta
from typing import Annotated, Any, Literal

from fastapi import Form, Request, Response

from carecast.pages import factors
from carecast.pages.addresses import alert_link, go_to, worklist_behind
from carecast.pages.forms import FAULTS, Text, refused
from carecast.pages.patients import Redo, patient_page
from carecast.pages.rendering import render, zone_of
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Id, Offset, TheService, Who
from carecast.web.patient_access import record_listing
from carecast_store import case_notes, deployments, worklist
from carecast_store.database import Connection
from carecast_store.errors import InputError
from carecast_store.principals import UNASSIGNED, Principal
from carecast_store.schema.base import now

router = guarded_router(include_in_schema=False, dependencies=allow("clinician"))
_PER_PAGE = 25
_REASONS_SHOWN = 2
_VIEWS = {
    "to-do": ("open", "acknowledged"),
    "snoozed": ("snoozed",),
    "closed": ("closed",),
    "withdrawn": ("withdrawn",),
}


@router.get("/worklist")
def alerts(
    request: Request,
    service: TheService,
    who: Who,
    view: Literal["to-do", "snoozed", "closed", "withdrawn"] = "to-do",
    search: str = "",
    team: str = "",
    study: str = "",
    only: Literal["", "new", "mine"] = "",
    offset: Offset = 0,
) -> Response:
    states = ("open",) if only == "new" and view == "to-do" else _VIEWS[view]
    assignee = who.name if only == "mine" else None
    wanted = worklist.Filter(states, team, study, assignee, search=search.strip())
    with service.database.read() as connection:
        rows, total = worklist.list_alerts(connection, who, wanted, _PER_PAGE, offset)
        if offset and not rows:
            # The alerts of a last page have been dealt with since its address was made.
            last = max(total - 1, 0) // _PER_PAGE * _PER_PAGE
            return go_to(f"/worklist?{request.url.query}", offset=last or None)
        teams = _teams_with_alerts(connection, who)
        people = case_notes.people(connection, [row["patient_id"] for row in rows])
        stored = case_notes.contributions(connection, [row["score_id"] for row in rows])
        models = {deployment.id: deployment for deployment in deployments.history(connection)}
        for row in rows:
            deployment_id, contributions = stored[row["score_id"]]
            model = factors.describe(connection, models[deployment_id])
            raising = [each for each in factors.explain(contributions, model) if each.raises]
            row |= {"person": people.get(row["patient_id"]), "reasons": raising[:_REASONS_SHOWN]}
    record_listing(service, who, [row["patient_id"] for row in rows], "worklist")
    return render(
        request,
        "worklist.html",
        alerts=rows,
        page={"offset": offset, "size": _PER_PAGE, "total": total},
        chosen={"view": view, "search": search, "team": team, "study": study, "only": only},
        teams=teams,
        live=[deployment for deployment in models.values() if deployment.state == "live"],
    )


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


def _teams_with_alerts(connection: Connection, who: Principal) -> list[str]:
    # A tally of a clinician's own would check the records behind every alert ever raised.
    tally = worklist.tally(connection, Principal(who.name, "admin"))
    teams = {each["team"] or UNASSIGNED for each in tally}
    return sorted(teams if who.is_admin else teams.intersection(who.teams))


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
