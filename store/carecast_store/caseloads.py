"""Whose patient is whose, decided from the latest version of the records themselves."""

from collections.abc import Collection
from datetime import timedelta
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from carecast_store.database import Connection
from carecast_store.principals import UNASSIGNED, Principal
from carecast_store.records import TABLES
from carecast_store.schema.base import Instant, now
from carecast_store.schema.records import record_tables
from carecast_store.schema.scoring import alerts, scores

Condition = sa.ColumnElement[bool]
_patients, _referrals = record_tables["patients"], record_tables["referrals"]
# Read at each execution, so that a condition, which is slow to build, can be kept.
_NOW = sa.bindparam("now", callable_=now, type_=Instant)
# A date alone means the end of that day, but what starts today has started.
_TOMORROW = sa.bindparam("tomorrow", callable_=lambda: now() + timedelta(days=1), type_=Instant)
_CALLERS_KEPT = 512
_KNOWN = sa.select(
    sa.or_(
        *(
            sa.exists().where(table.c.patient_id == sa.bindparam("patient_id"))
            for table in record_tables.values()
        )
    )
)


def is_known(connection: Connection, patient_id: str) -> bool:
    """Whether any table has a row of theirs."""
    return bool(connection.scalar(_KNOWN, {"patient_id": patient_id}))


def may_see(connection: Connection, who: Principal, patient_id: str) -> bool:
    """False for an unknown patient too."""
    query = _KNOWN if who.is_admin else _is_theirs(who)
    return bool(connection.scalar(query, {"patient_id": patient_id}))


def patient_of_score(connection: Connection, score_id: int) -> str | None:
    return connection.scalar(sa.select(scores.c.patient_id).filter_by(id=score_id))


def visible(patient_id: sa.ColumnElement[Any], who: Principal) -> Condition:
    """For a query over patients: true of those whom `who` may see."""
    if who.role != "clinician":
        return sa.true() if who.is_admin else sa.false()
    theirs = _referred(patient_id, who.teams) | _registered(patient_id, who.teams)
    if UNASSIGNED not in who.teams:
        return theirs
    unrouted = alerts.alias()
    return theirs | _any(unrouted, unrouted.c.patient_id == patient_id, unrouted.c.team.is_(None))


@lru_cache(_CALLERS_KEPT)
def visible_alerts(who: Principal) -> Condition:
    """For a query over alerts: true of those on the worklist of `who`."""
    if who.role != "clinician":
        return sa.true() if who.is_admin else sa.false()
    patient_id = alerts.c.patient_id
    # The alert's team may be behind the records by a job, and the records decide.
    routed = alerts.c.team.in_(who.teams) & _referred(patient_id, who.teams)
    theirs = routed | _registered(patient_id, who.teams)
    return theirs | alerts.c.team.is_(None) if UNASSIGNED in who.teams else theirs


def teams_with_alert(connection: Connection, alert_id: int) -> set[str]:
    """The teams and practices that have an alert on their worklist."""
    this = alerts.c.id == alert_id
    routed_to = sa.select(sa.func.coalesce(alerts.c.team, UNASSIGNED)).where(this)
    practices = sa.select(_patients.c.practice).where(
        this, _patients.c.patient_id == alerts.c.patient_id, _patients.c.practice.is_not(None)
    )

    def has_it(team: str) -> bool:
        theirs = visible_alerts(Principal("", "clinician", (team,)))
        return connection.scalar(sa.select(alerts.c.id).where(this, theirs)) is not None

    return set(filter(has_it, {*connection.scalars(routed_to), *connection.scalars(practices)}))


def known_teams(connection: Connection) -> dict[str, list[str]]:
    """The `teams` and `practices` that the records name, which a clinician can be given."""
    columns = {"teams": _referrals.c.team, "practices": _patients.c.practice}
    return {
        kind: sorted(connection.scalars(sa.select(column).where(column.is_not(None)).distinct()))
        for kind, column in columns.items()
    }


def is_latest(version: sa.FromClause, table: sa.Table) -> Condition:
    """True of each record's latest version. `version` is a record table, or an alias of it."""
    event_time = TABLES[table.name].event_time

    def known_at(row: sa.FromClause) -> sa.ColumnElement[Any]:
        stand_in = row.c[event_time] if event_time else sa.literal_column("0")
        return sa.func.coalesce(row.c.recorded_at, stand_in)

    other = table.alias()
    later = sa.tuple_(known_at(other), other.c.id) > sa.tuple_(known_at(version), version.c.id)
    return ~_any(other, other.c.row_key == version.c.row_key, later)


@lru_cache(_CALLERS_KEPT)
def _is_theirs(who: Principal) -> sa.Select[Any]:
    return sa.select(visible(sa.bindparam("patient_id"), who))


def _referred(patient_id: sa.ColumnElement[Any], teams: Collection[str]) -> Condition:
    referral = _referrals.alias()
    return _any(
        referral,
        referral.c.patient_id == patient_id,
        referral.c.team.in_(teams),
        referral.c.accepted,
        _spans(referral.c.start, referral.c.end),
        is_latest(referral, _referrals),
    )


def _registered(patient_id: sa.ColumnElement[Any], teams: Collection[str]) -> Condition:
    patient = _patients.alias()
    return _any(
        patient,
        patient.c.patient_id == patient_id,
        patient.c.practice.in_(teams),
        _spans(patient.c.registered_from, patient.c.registered_to),
        is_latest(patient, _patients),
    )


def _spans(start: sa.ColumnElement[Any], end: sa.ColumnElement[Any]) -> Condition:
    return (start.is_(None) | (start <= _TOMORROW)) & (end.is_(None) | (end > _NOW))


def _any(rows: sa.FromClause, *conditions: Condition) -> Condition:
    return sa.exists().select_from(rows).where(*conditions).correlate_except(rows)
