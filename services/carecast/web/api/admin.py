"""The store's counts, dead jobs and the audit trail."""

from datetime import datetime
from typing import Annotated

from fastapi import HTTPException, Query
from pydantic import AwareDatetime, BaseModel, Field

from carecast.web.api.times import in_zone
from carecast.web.guard import ADMIN, ANY_ROLE, guarded_router
from carecast.web.parameters import LARGEST_ID, Id, Limit, TheService, Who
from carecast_store import audit, caseloads, ledger, status
from carecast_store.principals import Principal

router = guarded_router(prefix="/api/v1", tags=["administration"], dependencies=ADMIN)


class DeadJob(BaseModel):
    id: int
    kind: str
    batch_id: int | None
    attempt: int
    error: str | None
    created_at: datetime


class DeadJobs(BaseModel):
    jobs: list[DeadJob]


class Entry(BaseModel):
    id: int
    time: datetime
    actor: str
    action: str
    patient_id: str | None = Field(description="Null if it concerns none, or they were erased.")
    detail: str | None


class Entries(BaseModel):
    entries: list[Entry]


@router.get("/me", dependencies=ANY_ROLE)
async def whoami(who: Who) -> Principal:
    return who


@router.get("/status")
def store_status(service: TheService) -> dict[str, int]:
    """The counts of `carecast status`."""
    with service.database.read() as connection:
        return status.counts(connection)


@router.get("/jobs/dead")
def dead_jobs(service: TheService) -> DeadJobs:
    with service.database.read() as connection:
        return DeadJobs(jobs=in_zone(service, ledger.dead_jobs(connection)))


@router.post("/jobs/{job_id}/retry", status_code=202)
def retry_job(job_id: Id, service: TheService, who: Who) -> dict[str, int | str]:
    with service.database.write() as connection:
        if not ledger.retry(connection, job_id):
            raise HTTPException(404, "there is no such dead job")
        audit.record(connection, who.name, "job.retry", f"job {job_id}")
    service.wake()
    return {"id": job_id, "state": "queued"}


@router.get("/audit")
def search_audit(
    service: TheService,
    who: Who,
    patient_id: str | None = None,
    actor: str | None = None,
    action: str | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
    before: Annotated[
        int | None, Query(ge=1, le=LARGEST_ID, description="The last `id` of the page before.")
    ] = None,
    limit: Limit = 100,
) -> Entries:
    """Newest first. The search is itself recorded."""
    with service.database.read() as connection:
        rows = audit.search(
            connection,
            patient_id=patient_id,
            actor=actor,
            action=action,
            since=since,
            until=until,
            before=before,
            limit=limit,
        )
    with service.database.write() as connection:
        about = patient_id if patient_id and caseloads.is_known(connection, patient_id) else None
        audit.record_patients(connection, who.name, "audit.search", [about])
    return Entries(entries=in_zone(service, rows))
