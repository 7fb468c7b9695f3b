"""Patients' scores, and why those without one have none."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import orjson
import sqlalchemy as sa

from carecast_store.database import Connection
from carecast_store.schema.records import notes
from carecast_store.schema.scoring import score_details, scores, standings
from carecast_store.sql import Row, among, fetch_rows

Episode = tuple[str, str]


@dataclass(frozen=True)
class Standing:
    patient_id: str
    reason: str | None
    next_check: datetime | None
    team: str | None
    practice: str | None
    died: bool


@dataclass(frozen=True)
class Score:
    patient_id: str
    episode: str
    deployment_id: int
    as_of: datetime
    model: str
    risk: float
    risk_structured: float
    risk_text: float | None
    flagged: bool
    notice: str | None
    inputs: dict[str, Any]
    contributions: list[dict[str, Any]]

    @property
    def key(self) -> Episode:
        return self.patient_id, self.episode

    def digest(self) -> str:
        """Of what the score rests on; the risk's last bits vary with who is scored beside it."""
        evidence = [factor.get("evidence") for factor in self.contributions]
        basis = [self.deployment_id, self.as_of.isoformat(), self.model, self.inputs, evidence]
        options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_SORT_KEYS
        return hashlib.sha256(
            orjson.dumps([*basis, round(self.risk, 9)], option=options)
        ).hexdigest()


def outdated(
    connection: Connection, study: str, patients: Collection[str], revision: int, time: datetime
) -> set[str]:
    """Those of `patients` whose stored standing is from no later a snapshot than this one."""
    newer = sa.select(standings.c.patient_id).where(
        standings.c.study == study,
        among(connection, standings.c.patient_id, patients),
        (standings.c.revision > revision)
        | ((standings.c.revision == revision) & (standings.c.checked_at > time)),
    )
    return set(patients) - set(connection.scalars(newer))


def put_standings(
    connection: Connection, study: str, rows: Sequence[Standing], revision: int, time: datetime
) -> None:
    theirs = among(connection, standings.c.patient_id, [row.patient_id for row in rows])
    connection.execute(standings.delete().where(standings.c.study == study, theirs))
    insert = standings.insert().values(study=study, revision=revision, checked_at=time)
    connection.execute(insert, [vars(row) for row in rows])


def put_scores(
    connection: Connection,
    study: str,
    patients: Collection[str],
    latest: Sequence[Score],
    time: datetime,
) -> dict[Episode, int]:
    """Make `latest` these patients' current scores. Gives each one's id."""
    rows = connection.execute(
        sa.select(*scores.c["id", "patient_id", "episode", "digest", "study", "is_current"]).where(
            among(connection, scores.c.patient_id, patients)
        )
    )
    # Filtered here so that the look-up goes by patient, not by the study's whole index.
    stored = {(r.patient_id, r.episode): r for r in rows if r.study == study and r.is_current}
    digests = {score.key: score.digest() for score in latest}
    ids = {key: row.id for key, row in stored.items() if digests.get(key) == row.digest}
    if stale := [row.id for key, row in stored.items() if key not in ids]:
        retired = scores.update().values(is_current=False)
        connection.execute(retired.where(among(connection, scores.c.id, stale)))
    if fresh := [score for score in latest if score.key not in ids]:
        inserted = connection.execute(
            scores.insert()
            .values(study=study, is_current=True, scored_at=time)
            .returning(*scores.c["id", "patient_id", "episode"]),
            [{**_stored_in(scores, score), "digest": digests[score.key]} for score in fresh],
        )
        ids.update({(row.patient_id, row.episode): row.id for row in inserted})
        connection.execute(
            score_details.insert(),
            [{**_stored_in(score_details, score), "score_id": ids[score.key]} for score in fresh],
        )
    return ids


def retire_study(connection: Connection, study: str) -> None:
    connection.execute(scores.update().filter_by(study=study).values(is_current=False))
    connection.execute(standings.delete().filter_by(study=study))


def take_due(connection: Connection, time: datetime) -> list[str]:
    """Patients whom the clock has brought to an index time. The caller must queue them."""
    due = standings.update().where(standings.c.next_check <= time).values(next_check=None)
    return sorted(set(connection.scalars(due.returning(standings.c.patient_id))))


def anyone_due(connection: Connection, time: datetime) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(standings.c.next_check <= time))))


def patient_scores(connection: Connection, patient_id: str, *, history: bool = False) -> list[Row]:
    """Latest first, with `inputs` and `contributions`, whose evidence names its note."""
    query = (
        sa.select(scores, score_details.c.inputs, score_details.c.contributions)
        .join(score_details, score_details.c.score_id == scores.c.id)
        .where(scores.c.patient_id == patient_id)
        .order_by(scores.c.as_of.desc(), scores.c.id.desc())
    )
    rows = fetch_rows(connection, query if history else query.where(scores.c.is_current))
    factors = [factor for row in rows for factor in row["contributions"]]
    cited = {place["note_row"] for factor in factors for place in factor.get("evidence") or []}
    sources = sa.select(*notes.c["id", "note_id", "time"]).where(
        among(connection, notes.c.id, cited), notes.c.patient_id == patient_id
    )
    found = {n.id: {"note_id": n.note_id, "time": n.time} for n in connection.execute(sources)}
    for factor in factors:
        places = factor.get("evidence") or []
        factor["evidence"] = [p | found[p["note_row"]] for p in places if p["note_row"] in found]
    return rows


def patient_standings(connection: Connection, patient_id: str) -> list[Row]:
    query = sa.select(standings).filter_by(patient_id=patient_id).order_by(standings.c.study)
    return fetch_rows(connection, query)


def _stored_in(table: sa.Table, score: Score) -> Row:
    return {name: value for name, value in vars(score).items() if name in table.c}
