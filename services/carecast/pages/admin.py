"""Admin: the state of the service, dead jobs and the audit trail."""

from datetime import date, datetime, time
from typing import Annotated, Any

from fastapi import Query, Request, Response
from pydantic import BeforeValidator, Field

from carecast.pages.addresses import go_to
from carecast.pages.rendering import render, zone_of
from carecast.web.api import admin as admin_api
from carecast.web.guard import ADMIN, guarded_router
from carecast.web.parameters import LARGEST_ID, Id, Offset, TheService, Who
from carecast_store import backlog, ledger, status

router = guarded_router(include_in_schema=False, dependencies=ADMIN)
_PER_PAGE = 50
Day = Annotated[
    Annotated[date, Field(ge=date(1970, 1, 1), le=date(9000, 1, 1))] | None,
    BeforeValidator(lambda typed: typed or None),
]


@router.get("/admin")
def overview(request: Request, service: TheService, offset: Offset = 0) -> Response:
    with service.database.read() as connection:
        dead = ledger.dead_jobs(connection)
        shown: dict[str, Any] = {
            "records": status.record_counts(connection),
            "jobs": ledger.counts(connection),
            "backlog": backlog.measure(connection),
            "dead": dead[offset : offset + _PER_PAGE],
            "page": {"offset": offset, "size": _PER_PAGE, "total": len(dead)},
        }
    return render(request, "admin.html", **shown)


@router.post("/admin/jobs/{job_id}/retry")
def retry(service: TheService, who: Who, job_id: Id) -> Response:
    admin_api.retry_job(job_id, service, who)
    return go_to("/admin", done="retried")


@router.get("/admin/audit")
def audit_trail(
    request: Request,
    service: TheService,
    who: Who,
    patient: str = "",
    actor: str = "",
    action: str = "",
    since: Day = None,
    until: Day = None,
    before: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None,
) -> Response:
    zone = zone_of(request)
    entries = admin_api.search_audit(
        service,
        who,
        patient_id=patient.strip(),
        actor=actor.strip(),
        action=action.strip(),
        since=datetime.combine(since, time.min, zone) if since else None,
        until=datetime.combine(until, time.max, zone) if until else None,
        before=before,
        limit=_PER_PAGE + 1,
    ).entries
    return render(
        request,
        "audit.html",
        entries=entries[:_PER_PAGE],
        more=len(entries) > _PER_PAGE,
        before=before,
        form={"patient": patient, "actor": actor, "action": action, "since": since, "until": until},
    )
