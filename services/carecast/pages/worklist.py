"""The worklist: a clinician's alerts, highest risk first."""

from typing import Literal

from fastapi import Request, Response

from carecast.pages import factors
from carecast.pages.addresses import go_to
from carecast.pages.rendering import render
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Offset, TheService, Who
from carecast.web.patient_access import record_listing
from carecast_store import case_notes, deployments, worklist
from carecast_store.database import Connection
from carecast_store.principals import UNASSIGNED, Principal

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


def _teams_with_alerts(connection: Connection, who: Principal) -> list[str]:
    # A tally of a clinician's own would check the records behind every alert ever raised.
    tally = worklist.tally(connection, Principal(who.name, "admin"))
    teams = {each["team"] or UNASSIGNED for each in tally}
    return sorted(teams if who.is_admin else teams.intersection(who.teams))
