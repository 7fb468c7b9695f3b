"""Keep alerts in step with scores: raise, reroute and withdraw them."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from carecast_store.database import Connection
from carecast_store.schema.scoring import alert_events, alerts, outbox
from carecast_store.scores import Episode, Score, Standing
from carecast_store.sql import Row, among, fetch_rows

ACTIVE = ("open", "acknowledged", "snoozed")


def reconcile(
    connection: Connection,
    study: str,
    standings: Mapping[str, Standing],
    scores: Sequence[Score],
    score_ids: Mapping[Episode, int],
    *,
    recent_from: datetime,
    channels: Mapping[str, float],
    time: datetime,
) -> None:
    """At most one alert for a patient, study and episode, however often it is scored."""
    theirs = among(connection, alerts.c.patient_id, standings)
    existing = {
        (row["patient_id"], row["episode"]): row
        for row in fetch_rows(connection, sa.select(alerts).where(theirs, alerts.c.study == study))
    }
    by_key = {score.key: score for score in scores}
    for key in sorted(existing.keys() | by_key.keys()):
        alert, score, standing = existing.get(key), by_key.get(key), standings[key[0]]
        objection = _objection(score, standing)
        warranted = score is not None and not objection and score.as_of >= recent_from
        facts: Row = {"team": standing.team}
        if score is not None:
            facts |= {"score_id": score_ids[key], "risk": score.risk, "as_of": score.as_of}
        if alert is not None:
            _update(connection, alert, facts, objection, warranted, time)
        elif warranted:
            insert = alerts.insert().values(
                patient_id=key[0],
                episode=key[1],
                study=study,
                state="open",
                raised_at=time,
                **facts,
            )
            alert_id = connection.execute(insert.returning(alerts.c.id)).scalar_one()
            log_event(connection, alert_id, time, "raised")
            for channel, period in channels.items():
                # Alerts of one period fall due together, and so share a digest.
                due = time + timedelta(seconds=-time.timestamp() % period if period else 0)
                message = outbox.insert().values(channel=channel, alert_id=alert_id, not_before=due)
                connection.execute(message)


def withdraw_study(connection: Connection, study: str, time: datetime) -> None:
    withdrawn = (
        alerts.update()
        .where(alerts.c.study == study, alerts.c.state.in_(ACTIVE))
        .values(state="withdrawn")
    )
    for alert_id in connection.scalars(withdrawn.returning(alerts.c.id)).all():
        log_event(connection, alert_id, time, "withdrawn", "The model was taken out of use.")


def log_event(
    connection: Connection,
    alert_id: int,
    time: datetime,
    action: str,
    detail: str | None = None,
    actor: str | None = None,
) -> None:
    connection.execute(
        alert_events.insert().values(
            alert_id=alert_id, time=time, action=action, detail=detail, actor=actor
        )
    )


def _objection(score: Score | None, standing: Standing) -> str | None:
    if standing.died:
        return "The patient has died."
    if score is None:
        return "The study no longer gives the patient a score for this episode."
    return None if score.flagged else "The score was redone, and is below the cut-off."


def _update(
    connection: Connection,
    alert: Row,
    facts: Row,
    objection: str | None,
    warranted: bool,
    time: datetime,
) -> None:
    changes = {name: value for name, value in facts.items() if alert[name] != value}
    if objection and alert["state"] in ACTIVE:
        changes["state"] = "withdrawn"
        log_event(connection, alert["id"], time, "withdrawn", objection)
    elif warranted and alert["state"] == "withdrawn":
        changes["state"] = "open"
        log_event(
            connection, alert["id"], time, "reopened", "The score is above the cut-off again."
        )
    if "team" in changes:
        changes["assignee"] = None
        log_event(connection, alert["id"], time, "routed", changes["team"] or "Unassigned")
    if changes:
        connection.execute(alerts.update().filter_by(id=alert["id"]).values(changes))
