"""List alerts, and work through them."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, Field

from carecast.web.api.times import in_zone
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Body, Id, Limit, Offset, Text, TheService, Who
from carecast.web.patient_access import record_listing
from carecast_store import audit, worklist
from carecast_store.alerting import ACTIVE
from carecast_store.database import Connection
from carecast_store.principals import Principal
from carecast_store.schema.base import now
from carecast_workers.service import Service

router = guarded_router(prefix="/api/v1/alerts", tags=["alerts"], dependencies=allow("clinician"))
State = Literal["open", "acknowledged", "snoozed", "closed", "withdrawn"]


class Alert(BaseModel):
    id: int
    patient_id: str
    study: str
    episode: str
    score_id: int
    risk: float
    as_of: datetime
    raised_at: datetime
    team: str | None = Field(description="Null on the unassigned list.")
    state: State
    assignee: str | None
    snoozed_until: datetime | None
    synthetic: bool


class Event(BaseModel):
    time: datetime
    actor: str | None = Field(description="Null for what the service did itself.")
    action: str
    detail: str | None


class AlertInFull(Alert):
    history: list[Event]


class Alerts(BaseModel):
    alerts: list[Alert]
    total: int


class Assignment(Body):
    assignee: Text | None


class Snooze(Body):
    days: int = Field(ge=1, le=worklist.LONGEST_SNOOZE.days)


class Closure(Body):
    action: Text | None = Field(None, description="What was done.")
    reason: Text | None = Field(None, description="Why nothing was.")


@router.get("")
def list_alerts(
    service: TheService,
    who: Who,
    state: Annotated[list[State] | None, Query(description="By default, the active three.")] = None,
    team: Annotated[str | None, Query(description="A team, or `unassigned`.")] = None,
    study: str | None = None,
    assignee: str | None = None,
    patient_id: str | None = None,
    search: Annotated[Text | None, Query(description="Any part of a patient's id.")] = None,
    limit: Limit = 200,
    offset: Offset = 0,
) -> Alerts:
    """Your teams' alerts, highest risk first."""
    wanted = worklist.Filter(tuple(state or ACTIVE), team, study, assignee, patient_id, search)
    with service.database.read() as connection:
        rows, total = worklist.list_alerts(connection, who, wanted, limit, offset)
    record_listing(service, who, (row["patient_id"] for row in rows), "alerts")
    return Alerts(alerts=in_zone(service, rows), total=total)


@router.get("/{alert_id}")
def get_alert(alert_id: Id, service: TheService, who: Who) -> AlertInFull:
    with service.database.write() as connection:
        alert = _in_full(service, connection, who, alert_id)
        audit.record_patients(connection, who.name, "patient.view", [alert.patient_id], "alert")
    return alert


@router.post("/{alert_id}/acknowledge")
def acknowledge_alert(alert_id: Id, service: TheService, who: Who) -> AlertInFull:
    return _act(service, who, alert_id, worklist.acknowledge)


@router.post("/{alert_id}/assign")
def assign_alert(alert_id: Id, body: Assignment, service: TheService, who: Who) -> AlertInFull:
    """To a user who has it on their worklist, or with null back to the whole team."""
    return _act(service, who, alert_id, worklist.assign, assignee=body.assignee)


@router.post("/{alert_id}/snooze")
def snooze_alert(alert_id: Id, body: Snooze, service: TheService, who: Who) -> AlertInFull:
    """When the snooze ends, the alert is open again."""
    until = in_zone(service, now() + timedelta(days=body.days))
    return _act(service, who, alert_id, worklist.snooze, until=until)


@router.post("/{alert_id}/close")
def close_alert(alert_id: Id, body: Closure, service: TheService, who: Who) -> AlertInFull:
    """With the action taken, or the reason for taking none."""
    return _act(service, who, alert_id, worklist.close, action=body.action, reason=body.reason)


@router.post("/{alert_id}/reopen")
def reopen_alert(alert_id: Id, service: TheService, who: Who) -> AlertInFull:
    return _act(service, who, alert_id, worklist.reopen)


def _act(
    service: Service, who: Principal, alert_id: int, act: Callable[..., None], **details: Any
) -> AlertInFull:
    with service.database.write() as connection:
        act(connection, who, alert_id, **details)
        return _in_full(service, connection, who, alert_id)


def _in_full(
    service: Service, connection: Connection, who: Principal, alert_id: int
) -> AlertInFull:
    alert = worklist.get_alert(connection, who, alert_id)
    alert["history"] = worklist.history(connection, alert_id)
    return AlertInFull(**in_zone(service, alert))
