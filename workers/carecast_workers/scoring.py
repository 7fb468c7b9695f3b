"""The score job: bring some patients' scores and alerts up to date with their records."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache, partial

from carecast_models.live import LiveScores, reach_of_scores, score_patients, study_of
from carecast_models.saved import SavedModel
from carecast_models.study import Study
from carecast_store import alerting, deployments, ledger, mentions, revisions, scores
from carecast_store.database import Connection, Database
from carecast_store.deployments import Deployment
from carecast_store.schema.base import now
from carecast_store.scores import Score, Standing
from carecast_workers import extracting, lexicons
from carecast_workers.attempts import Attempt
from carecast_workers.gathering import Records, gather
from carecast_workers.routing import care_of, changes_of_care
from carecast_workers.settings import Settings

_NOT_ENTERED = "No record brings this patient into the study."


@dataclass(frozen=True)
class LiveModel:
    deployment: Deployment
    model: SavedModel
    study: Study

    def read_records(
        self,
        connection: Connection,
        lexicon: mentions.Lexicon | None,
        *,
        timezone: str,
        time: datetime,
        patients: Sequence[str],
        since: datetime | None = None,
    ) -> Records:
        """What the model needs, and the referrals, which say who looks after each patient."""
        reach_of = partial(
            reach_of_scores, self.study, timezone=timezone, now=time, since=since, patients=patients
        )
        deciding = {*self.study.entry_tables, "referrals"}
        return gather(connection, self.study, lexicon, deciding, reach_of, patients)


@dataclass(frozen=True)
class _Snapshot:
    revision: int
    time: datetime
    patients: list[str]
    inputs: list[tuple[LiveModel, Records]]


class _StaleError(Exception):
    """A model changed, or a patient was erased, while scores were being worked out."""


def live_model(connection: Connection, deployment: Deployment) -> LiveModel:
    return LiveModel(deployment, *_parse(deployments.model_json(connection, deployment.id)))


def score(attempt: Attempt) -> None:
    settings = attempt.service.settings
    while True:
        snapshot = _snapshot(attempt.service.database, attempt.job, settings.timezone)
        results = [
            (live.deployment, *_assess(live, records, snapshot.patients, snapshot.time, settings))
            for live, records in snapshot.inputs
        ]
        try:
            with attempt.last_step() as connection:
                erased = revisions.erased_since(connection, snapshot.revision)
                if erased or deployments.live(connection) != [result[0] for result in results]:
                    raise _StaleError
                for result in results:
                    _save(connection, *result, snapshot, settings)
            return
        except _StaleError:
            continue


def _snapshot(database: Database, job: ledger.Job, timezone: str) -> _Snapshot:
    """The patients' records at one moment, with every one of their notes read."""
    while True:
        with database.read() as connection:
            # Read afresh, since an erasure takes its patient out of every job.
            patients = ledger.payload(connection, job)["patients"]
            live = deployments.live(connection)
            needed = [lexicons.for_deployment(connection, deployment) for deployment in live]
            behind = [
                lexicon
                for lexicon in needed
                if lexicon and mentions.unread_notes(connection, lexicon.id, patients=patients)
            ]
            if not behind:
                time = now()
                inputs: list[tuple[LiveModel, Records]] = []
                for deployment, lexicon in zip(live, needed, strict=True):
                    model = live_model(connection, deployment)
                    records = model.read_records(
                        connection, lexicon, timezone=timezone, time=time, patients=patients
                    )
                    inputs.append((model, records))
                return _Snapshot(revisions.current(connection), time, patients, inputs)
        for lexicon in behind:
            extracting.catch_up(database, lexicon, patients)


def _assess(
    live: LiveModel, records: Records, patients: Sequence[str], time: datetime, settings: Settings
) -> tuple[dict[str, Standing], list[Score]]:
    deployment = live.deployment
    use_text = deployment.uses_text and "notes" in records
    found: LiveScores = score_patients(
        live.model,
        records,
        timezone=settings.timezone,
        now=time,
        use_text=use_text,
        patients=patients,
    )
    cutoff = deployment.cutoff if use_text else deployment.structured_cutoff
    notice = deployment.notice
    if deployment.uses_text and not use_text and notice is None:
        notice = "Scored without the notes: none has been loaded."
    latest = [
        Score(
            patient_id=row["patient_id"],
            episode=row["episode"],
            deployment_id=deployment.id,
            as_of=row["index_time"].to_pydatetime(),
            model="text" if use_text else "structured",
            risk=row["risk"],
            risk_structured=row["risk_structured"],
            risk_text=row["risk_text"] if use_text else None,
            flagged=bool(row["risk"] >= cutoff),
            notice=notice,
            inputs=row["inputs"],
            contributions=row["contributions"],
        )
        for row in found.scores.to_dict("records")
    ]
    reasons = dict(zip(found.excluded["patient_id"], found.excluded["reason"], strict=True))
    coming = [*found.upcoming.itertuples(index=False), *changes_of_care(records, time)]
    # Latest first, so that each patient's soonest is the one kept.
    upcoming = dict(sorted(coming, key=lambda event: event[1], reverse=True))
    scored = {score.patient_id for score in latest}
    standings = {
        patient: Standing(
            patient_id=patient,
            reason=None if patient in scored else reasons.get(patient, _NOT_ENTERED),
            next_check=upcoming[patient].to_pydatetime() if patient in upcoming else None,
            **care._asdict(),
        )
        for patient, care in care_of(records, patients, time).items()
    }
    return standings, latest


def _save(
    connection: Connection,
    deployment: Deployment,
    standings: dict[str, Standing],
    latest: list[Score],
    snapshot: _Snapshot,
    settings: Settings,
) -> None:
    study, time = deployment.study, snapshot.time
    ours = scores.outdated(connection, study, standings, snapshot.revision, time)
    if not ours:
        return
    standings = {patient: standings[patient] for patient in sorted(ours)}
    latest = [score for score in latest if score.patient_id in ours]
    scores.put_standings(connection, study, list(standings.values()), snapshot.revision, time)
    alerting.reconcile(
        connection,
        study,
        standings,
        latest,
        scores.put_scores(connection, study, ours, latest, time),
        recent_from=time - timedelta(days=settings.alert_recent_days),
        channels=settings.channels,
        time=time,
    )


@lru_cache(maxsize=32)
def _parse(model_json: str) -> tuple[SavedModel, Study]:
    model = SavedModel.from_json(model_json)
    return model, study_of(model)
