"""The monitor job: how each live model is doing, and what each team can expect.

The model is replayed over the records as they stood at each index time. Stored scores will not
do: they favour each patient's last episode, which is the one that no readmission followed.
"""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

import orjson
import pandas as pd

from carecast_models.live import observed_outcomes, score_patients
from carecast_models.monitoring import advice, drift, feeds, outcomes
from carecast_store import deployments, frames, mentions, runs, summaries
from carecast_store.database import Database
from carecast_store.schema.base import now
from carecast_store.summaries import Summary
from carecast_workers import extracting, lexicons, planning
from carecast_workers.attempts import Attempt
from carecast_workers.gathering import Records
from carecast_workers.queuing import PATIENTS_PER_JOB, in_groups
from carecast_workers.routing import Care, care_of, latest_versions
from carecast_workers.scoring import LiveModel, live_model
from carecast_workers.service import Service

# Of episodes whose outcome is known: how far back they are shown, and how far back they are judged.
_SHOWN, _JUDGED = timedelta(days=730), timedelta(days=365)
_DRIFT_WINDOW = timedelta(days=90)
_FEED_WINDOW = timedelta(weeks=53)


def refresh(attempt: Attempt) -> None:
    service, time = attempt.service, now()
    with service.database.read() as connection:
        # Each deployment queues this job, and the last in the queue does the work of all.
        wanted = [] if summaries.is_refresh_queued(connection) else deployments.live(connection)
        models = [live_model(connection, live) for live in wanted]
        patients = frames.all_patients(connection) if models else []
    made = {}
    feed = _feed(service.database, time) if models else {}
    for live in models:
        episodes = _replay(service, live, patients, time)
        made[live.deployment.id, "teams"] = planning.plan(live, episodes, time)
        made[live.deployment.id, "monitoring"] = _review(service, live, episodes, feed)
    with attempt.last_step() as connection:
        for (deployment_id, kind), content in made.items():
            summaries.put(connection, deployment_id, kind, Summary(time, content))


def _replay(
    service: Service, live: LiveModel, patients: Sequence[str], time: datetime
) -> pd.DataFrame:
    """A row for each episode, with its risk, its outcome if known, and who the patient is."""
    with service.database.read() as connection:
        lexicon = lexicons.for_deployment(connection, live.deployment)
        # Were a feed to stop, its silence must not pass for patients who needed no care.
        data_end = summaries.latest_event(connection, live.study.outcome.sources, time)
    if lexicon is not None:
        extracting.catch_up(service.database, lexicon)
    since = planning.open_since(live.study, time) - _SHOWN
    timezone, parts = service.settings.timezone, []
    for group in in_groups(patients, PATIENTS_PER_JOB):
        with service.database.read() as connection:
            records = live.read_records(
                connection, lexicon, timezone=timezone, time=time, patients=group, since=since
            )
        scores = _scores(live, records, group, timezone, since, time)
        if len(scores):
            known = observed_outcomes(live.model, records, timezone=timezone, now=data_end or since)
            scores = scores.merge(known, how="left", on=["patient_id", "episode"])
            parts.append(scores.join(_people(records, group, time), on="patient_id"))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _scores(
    live: LiveModel,
    records: Records,
    patients: Sequence[str],
    timezone: str,
    since: datetime,
    time: datetime,
) -> pd.DataFrame:
    use_text = live.deployment.uses_text and "notes" in records
    scores = score_patients(
        live.model,
        records,
        timezone=timezone,
        now=time,
        use_text=use_text,
        since=since,
        patients=patients,
        explained=False,
    ).scores[["patient_id", "episode", "index_time", "risk", "inputs"]]
    cutoff = live.deployment.cutoff if use_text else live.deployment.structured_cutoff
    # Only recent predictors are compared for drift, and a whole trust's would fill the memory.
    is_recent = scores["index_time"] >= time - _drift_window(live)
    return scores.assign(flagged=scores["risk"] >= cutoff, inputs=scores["inputs"].where(is_recent))


def _people(records: Records, patients: Sequence[str], time: datetime) -> pd.DataFrame:
    care = pd.DataFrame.from_dict(care_of(records, patients, time), "index", columns=Care._fields)
    traits = ["ethnicity", "opt_out"]
    people = latest_versions(records.get("patients"), "patient_id", traits)
    return care.join(pd.DataFrame(list(people.values()), list(people), traits, object))


def _drift_window(live: LiveModel) -> timedelta:
    # A study at calendar dates may score everyone only once a year.
    return timedelta(days=366) if live.study.cohort.entry == "date" else _DRIFT_WINDOW


def _review(
    service: Service, live: LiveModel, episodes: pd.DataFrame, feed: dict[str, Any]
) -> dict[str, Any]:
    learnt_until = live.model.learnt_until
    if len(episodes):
        episodes = episodes[~episodes["opt_out"].isin([True])]
        if learnt_until is not None:
            episodes = episodes[episodes["index_time"] > learnt_until]
    if episodes.empty:
        columns = ["patient_id", "index_time", "risk", "flagged", "outcome", "inputs", "ethnicity"]
        episodes = pd.DataFrame(columns=columns)
    matured = episodes.loc[episodes["outcome"].notna(), "index_time"]
    judged = (
        episodes[episodes["index_time"] > matured.max() - _JUDGED] if len(matured) else episodes
    )
    overall = outcomes.overall(judged)
    recent = pd.DataFrame(episodes["inputs"].dropna().tolist())
    moved = drift.predictor_drift(recent, live.model.distributions)
    auc, labels = _validation(service.database, live)
    changes = feed["changes"] if live.deployment.uses_text else []
    return {
        "learnt_until": learnt_until,
        "judged_from": judged["index_time"].min().isoformat() if len(judged) else None,
        "validation_auc": auc,
        "advice": advice.advise(overall, moved, changes, validation_auc=auc),
        "overall": overall,
        "months": outcomes.by_month(episodes, service.settings.timezone),
        "ethnicity": outcomes.by_group(judged, "ethnicity") if len(judged) else [],
        "drift_days": _drift_window(live).days,
        "drift": [{**row, "label": labels.get(row["variable"])} for row in moved],
        "feed": feed,
    }


def _validation(database: Database, live: LiveModel) -> tuple[float | None, dict[str, str]]:
    """The model's AUC at validation, and its predictors' labels, if its run is in the store."""
    run_id = live.deployment.run_id
    with database.read() as connection:
        content = run_id and runs.get_file(connection, run_id, "results.json")
    if not content:
        return None, {}
    results = orjson.loads(content)
    used = "text" if live.deployment.uses_text and not live.deployment.notice else "structured"
    return results["models"][used]["validation"]["auc"], results.get("labels") or {}


def _feed(database: Database, time: datetime) -> dict[str, Any]:
    """Notes and mentions in each complete week, and any lasting change in them."""
    today = time.date()
    with database.read() as connection:
        lexicon = mentions.current_lexicon(connection)
    assert lexicon is not None
    extracting.catch_up(database, lexicon)
    first = _monday(today - _FEED_WINDOW)
    with database.read() as connection:
        since = datetime(first.year, first.month, first.day, tzinfo=time.tzinfo)
        notes, found = summaries.daily_counts(connection, lexicon.id, since)
    daily = pd.DataFrame({"notes": notes, "mentions": found.sum(axis=1)}).fillna(0)
    mondays = pd.date_range(first, _monday(today), freq="7D", inclusive="left")
    weekly = daily.groupby(lambda day: pd.Timestamp(_monday(day.date()))).sum()
    return {
        "weeks": [
            {"week": monday.date(), "notes": int(row["notes"]), "mentions": int(row["mentions"])}
            for monday, row in weekly.reindex(mondays, fill_value=0).iterrows()
        ],
        "changes": feeds.feed_changes(notes, found, today=today),
    }


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())
