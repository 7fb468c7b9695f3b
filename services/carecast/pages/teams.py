"""Teams: the cases that each team or practice can expect, and what flagging more would cost."""

from codecs import BOM_UTF8
from typing import Annotated, Literal

from fastapi import HTTPException, Query, Request, Response

from carecast.pages import factors
from carecast.pages.overviews import chosen_model, overview
from carecast.pages.rendering import download, render, zone_of
from carecast.report.disclosure import is_small
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Offset, TheService, Who
from carecast.web.patient_access import record_listing
from carecast_store import rankings, status
from carecast_store.principals import Principal
from carecast_store.schema.base import now
from carecast_store.spreadsheet import csv_bytes
from carecast_workers.planning import SHARES, open_since

router = guarded_router(include_in_schema=False, dependencies=allow("clinician", "researcher"))
Grouping = Literal["team", "practice"]
_PER_PAGE = 100


@router.get("/teams")
def teams(
    request: Request,
    service: TheService,
    who: Who,
    study: str = "",
    by: Grouping = "team",
    step: Annotated[int | None, Query(ge=0, lt=len(SHARES))] = None,
    offset: Offset = 0,
) -> Response:
    shown = overview(service, study, "teams")
    plan = shown["summary"].content if shown["summary"] else {}
    if not plan or (is_small(plan["everyone"]["patients"]) and not who.is_admin):
        return render(request, "teams.html", plan=None, **shown)
    if step is None:
        flagged = plan["everyone"]["flagged"]
        step = min(range(len(SHARES)), key=lambda at: abs(plan["options"][at]["reviews"] - flagged))
    groups = [group | {"is_mine": _is_mine(who, group["name"])} for group in plan[by]]
    listed = [group for group in groups if group["is_mine"] or not is_small(group["patients"])]
    listed.sort(key=lambda group: not group["is_mine"])
    return render(
        request,
        "teams.html",
        plan=plan,
        by=by,
        step=step,
        labels=[f"the top {100 * share:g}%" for share in SHARES],
        groups=listed[offset : offset + _PER_PAGE],
        left_out=len(groups) - len(listed),
        page={"offset": offset, "size": _PER_PAGE, "total": len(listed)},
        **shown,
    )


@router.get("/teams/list.csv", dependencies=allow("clinician"))
def ranked_list(
    request: Request,
    service: TheService,
    who: Who,
    study: str = "",
    by: Grouping | None = None,
    name: str = "",
) -> Response:
    """With `by` and no `name`: the patients who have no team, or no practice."""
    with service.database.read() as connection:
        deployment, _ = chosen_model(connection, study)
        if deployment is None:
            raise HTTPException(404, "no model is live")
        since = open_since(factors.describe(connection, deployment).study, now())
        group = {str(by): name or None} if by else {}
        ranked = rankings.ranked_patients(connection, who, deployment.study, since, **group)
        synthetic = deployment.synthetic or status.is_synthetic(connection)
    record_listing(service, who, ranked["patient_id"].tolist(), "ranked list")
    local = ranked["as_of"].dt.tz_convert(zone_of(request)).dt.tz_localize(None)
    ranked = ranked.assign(risk=ranked["risk"].round(4), as_of=local.dt.normalize())
    ranked.insert(0, "rank", ranked.index + 1)
    if synthetic:
        ranked["data"] = "synthetic"
    # Without the byte-order mark, Excel misreads accented names.
    return download(BOM_UTF8 + csv_bytes(ranked), "ranked-patients.csv", "text/csv")


def _is_mine(who: Principal, group: str | None) -> bool:
    return who.is_admin or (group is not None and group in who.teams)
