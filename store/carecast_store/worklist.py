"""Alerts as people work through them. Each function sees only the alerts of `who`."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from carecast_store import alerting, audit, users
from carecast_store.alerting import ACTIVE
from carecast_store.caseloads import Condition, teams_with_alert, visible_alerts
from carecast_store.database import Connection
from carecast_store.errors import InputError
from carecast_store.principals import UNASSIGNED, Principal
from carecast_store.schema.base import now
from carecast_store.schema.scoring import alert_events, alerts, deployments, scores, standings
from carecast_store.sql import Row, among, fetch_row, fetch_rows

STATES = (*ACTIVE, "closed", "withdrawn")
LONGEST_SNOOZE = timedelta(days=90)
MAX_COMMENT_CHARACTERS = 1000


class NoSuchAlertError(InputError):
    def __init__(self) -> None:
        super().__init__("there is no such alert")


class WrongStateError(InputError):
    """The alert is not in a state that allows this: someone else got there first, perhaps."""


@dataclass(frozen=True)
class Filter:
    """`team` may be `unassigned`. `search` is any part of a patient's id, in either case."""

    states: tuple[str, ...] = ACTIVE
    team: str | None = None
    study: str | None = None
    assignee: str | None = None
    patient_id: str | None = None
    search: str | None = None


def list_alerts(
    connection: Connection, who: Principal, wanted: Filter, limit: int = 50, offset: int = 0
) -> tuple[list[Row], int]:
    """A page of alerts, highest risk first, and how many there are in all."""
    ranked = sa.select(alerts.c.id).where(visible_alerts(who), *_conditions(wanted))
    ids = connection.scalars(ranked.order_by(alerts.c.risk.desc(), alerts.c.id)).all()
    page = among(connection, alerts.c.id, ids[offset : offset + limit])
    query = _described().where(page).order_by(alerts.c.risk.desc(), alerts.c.id)
    return fetch_rows(connection, query), len(ids)


def tally(connection: Connection, who: Principal) -> list[Row]:
    """The `count` of alerts for each `state`, `team` and `study` that has any."""
    rows = sa.select(_state(), alerts.c.team, alerts.c.study).where(visible_alerts(who)).subquery()
    query = sa.select(rows, sa.func.count().label("count")).group_by(*rows.c)
    return fetch_rows(connection, query)


def get_alert(connection: Connection, who: Principal, alert_id: int) -> Row:
    alert = fetch_row(connection, _described().where(alerts.c.id == alert_id, visible_alerts(who)))
    if alert is None:
        raise NoSuchAlertError
    return alert


def history(connection: Connection, alert_id: int) -> list[Row]:
    """Oldest first."""
    query = sa.select(*alert_events.c["time", "actor", "action", "detail"])
    return fetch_rows(connection, query.filter_by(alert_id=alert_id).order_by(alert_events.c.id))


def assignees(connection: Connection, alert_id: int) -> list[str]:
    """The users to whom an alert can be assigned: those who have it on their worklist."""
    people = [user.principal for user in users.list_users(connection) if not user.disabled]
    theirs = teams_with_alert(connection, alert_id)
    return [person.name for person in people if person.is_admin or theirs & set(person.teams)]


def acknowledge(connection: Connection, who: Principal, alert_id: int) -> None:
    alert = _take(connection, who, alert_id, ACTIVE)
    if alert["state"] != "acknowledged":
        _apply(connection, who, alert, "acknowledged", state="acknowledged", snoozed_until=None)


def assign(connection: Connection, who: Principal, alert_id: int, assignee: str | None) -> None:
    """With no assignee, the alert goes back to the whole team."""
    alert, name = _take(connection, who, alert_id, ACTIVE), None
    if assignee:
        name = users.normal_name(assignee)
        if name not in assignees(connection, alert_id):
            raise InputError("the assignee must be a user who has this alert on their worklist")
    if name != alert["assignee"]:
        _apply(connection, who, alert, "assigned" if name else "unassigned", name, assignee=name)


def snooze(connection: Connection, who: Principal, alert_id: int, until: datetime) -> None:
    """The history gives the day in the zone of `until`."""
    alert = _take(connection, who, alert_id, ACTIVE)
    if not timedelta(0) < until - now() <= LONGEST_SNOOZE:
        raise InputError(f"a snooze must end within the next {LONGEST_SNOOZE.days} days")
    if until != alert["snoozed_until"]:
        detail = f"Until {until.day} {until:%B %Y}"
        _apply(connection, who, alert, "snoozed", detail, state="snoozed", snoozed_until=until)


def close(
    connection: Connection,
    who: Principal,
    alert_id: int,
    *,
    action: str | None = None,
    reason: str | None = None,
) -> None:
    """Close with the action that was taken, or the reason for taking none."""
    alert = _take(connection, who, alert_id, ACTIVE)
    given = {"Action": (action or "").strip(), "Reason": (reason or "").strip()}
    if not any(given.values()):
        raise InputError("to close an alert, give the action taken or the reason for taking none")
    if any(len(text) > MAX_COMMENT_CHARACTERS for text in given.values()):
        raise InputError(f"an action or reason has at most {MAX_COMMENT_CHARACTERS:,} characters")
    detail = "\n".join(f"{label}: {text}" for label, text in given.items() if text)
    _apply(connection, who, alert, "closed", detail, state="closed", snoozed_until=None)


def reopen(connection: Connection, who: Principal, alert_id: int) -> None:
    """Undo a close or a snooze, if the score still warrants an alert."""
    alert = _take(connection, who, alert_id, ("closed", "snoozed"))
    # The service withdraws only active alerts, so a closed one may have outlived its grounds.
    warranted = sa.exists().where(
        scores.c.id == alert["score_id"],
        scores.c.is_current,
        scores.c.flagged,
        standings.c.patient_id == scores.c.patient_id,
        standings.c.study == scores.c.study,
        ~standings.c.died,
    )
    if not connection.scalar(sa.select(warranted)):
        raise WrongStateError("this alert cannot be reopened: its score no longer warrants one")
    _apply(connection, who, alert, "reopened", state="open", snoozed_until=None)


def _state() -> sa.Label[str]:
    lapsed = (alerts.c.state == "snoozed") & (alerts.c.snoozed_until <= now())
    return sa.case((lapsed, "open"), else_=alerts.c.state).label("state")


def _described() -> sa.Select[Any]:
    state = _state()
    return (
        sa.select(
            *(column for column in alerts.c if column.name not in ("state", "snoozed_until")),
            state,
            sa.case((state == "snoozed", alerts.c.snoozed_until)).label("snoozed_until"),
            *deployments.c["title", "outcome_label", "base_rate", "synthetic"],
        )
        .join(scores, scores.c.id == alerts.c.score_id)
        .join(deployments, deployments.c.id == scores.c.deployment_id)
    )


def _conditions(wanted: Filter) -> list[Condition]:
    # The stored state comes first, for its index.
    stored = {*wanted.states, *(["snoozed"] if "open" in wanted.states else [])}
    conditions: list[Condition] = [alerts.c.state.in_(stored), _state().in_(wanted.states)]
    if wanted.team:
        conditions.append(alerts.c.team == (None if wanted.team == UNASSIGNED else wanted.team))
    for name in ("study", "assignee", "patient_id"):
        if value := getattr(wanted, name):
            conditions.append(alerts.c[name] == value)
    if wanted.search:
        conditions.append(alerts.c.patient_id.icontains(wanted.search.strip(), autoescape=True))
    return conditions


def _take(connection: Connection, who: Principal, alert_id: int, states: tuple[str, ...]) -> Row:
    """Lock an alert that is in one of `states`."""
    connection.execute(sa.select(alerts.c.id).filter_by(id=alert_id).with_for_update())
    alert = get_alert(connection, who, alert_id)
    if alert["state"] not in states:
        raise WrongStateError(f"this alert is {alert['state']}")
    return alert


def _apply(
    connection: Connection,
    who: Principal,
    alert: Row,
    action: str,
    detail: str | None = None,
    **changes: Any,
) -> None:
    connection.execute(alerts.update().filter_by(id=alert["id"]).values(changes))
    alerting.log_event(connection, alert["id"], now(), action, detail, who.name)
    audit.record_patients(connection, who.name, f"alert.{action}", [alert["patient_id"]])
