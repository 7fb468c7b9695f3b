"""Scoring patients with a deployed model, by the very cohort and features of its study."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.clock import ALWAYS, instant
from carecast_models.cohort.eligibility import Candidates, screen
from carecast_models.cohort.entry import (
    calendar_entries,
    entry_events,
    episode_keys,
    index_times,
    on_dates,
)
from carecast_models.cohort.outcome import deaths_left_out, follow, horizon_ends
from carecast_models.errors import StudyError
from carecast_models.features import ranges
from carecast_models.features.explaining import explain, plain_rows
from carecast_models.features.predictors import compute_columns, documents, list_columns
from carecast_models.features.reach import Reach
from carecast_models.features.seen import Moments
from carecast_models.features.tables import Records
from carecast_models.features.view import View
from carecast_models.fitting.inputs import Inputs
from carecast_models.saved import SavedModel
from carecast_models.study import Study, check_study

# Unless told otherwise, outcomes at calendar dates are looked for this many years back.
_MONITORED_YEARS = 5


@dataclass(frozen=True)
class LiveScores:
    # patient_id, episode, index_time, risk, risk_structured, risk_text, inputs, contributions
    scores: pd.DataFrame
    # patient_id, reason: for each patient who has no score
    excluded: pd.DataFrame
    # patient_id, index_time: the next one after now
    upcoming: pd.DataFrame


def study_of(model: SavedModel) -> Study:
    if model.study is None:
        raise StudyError("This model has no study, so nothing says whom to score or when.")
    return check_study(model.study)


def _entries(study: Study, records: Records, now: int, since: int | None) -> Moments:
    """Every entry event; of calendar dates, the latest, the next and any since `since`."""
    if study.cohort.entry != "date":
        return entry_events(study, records)
    clock = records.clock
    first_year = clock.date(now if since is None else min(since, now)).year
    years = range(
        first_year - 2 - int(study.index.after.rough_days // 365), clock.date(now).year + 2
    )
    entered = calendar_entries(study, clock, years)
    index = index_times(study, clock, entered)
    following = int(np.searchsorted(index, now, "right"))
    earliest = (
        following - 1 if since is None else min(following - 1, int(np.searchsorted(index, since)))
    )
    return on_dates(study, records, entered[earliest : following + 1])


def _last_of_each(moments: Moments) -> np.ndarray:
    return np.roll(ranges.starts_group(moments.patient), -1)


def _reasons(study: Study, records: Records, candidates: Candidates, now: int) -> np.ndarray:
    """Why each patient would have no score."""
    noun = "patient record" if study.cohort.entry == "date" else study.cohort.entry
    reasons = np.full(len(records), f"No {noun} on file", object)
    moments = candidates.moments
    reasons[moments.patient] = "The index time has not yet been reached"
    # The event that met most criteria says most; of equals, the latest.
    order = np.lexsort((moments.time, candidates.reason, moments.patient))
    settled = (moments.time <= now) | (records.death[moments.patient] <= now)
    order = order[(settled & ~candidates.included)[order]]
    order = order[_last_of_each(moments.take(order))]
    reasons[moments.patient[order]] = np.array(candidates.reasons, object)[candidates.reason[order]]
    return reasons


def _asked(records: Records, patients: Collection[str] | None) -> np.ndarray:
    if patients is None:
        return np.ones(len(records), bool)
    return np.asarray(records.ids(np.arange(len(records))).isin(list(patients)))


def _screened(
    study: Study, records: Records, asked: np.ndarray, now: int, since: datetime | None
) -> tuple[Candidates, Moments]:
    """The entry events of the patients `asked` for, and those of them that are due a score."""
    start = None if since is None else instant(since)
    entries = _entries(study, records, now, start)
    candidates = screen(study, records, entries.take(asked[entries.patient]))
    times = candidates.moments.time
    due = candidates.included & (times <= now) & (times >= (ALWAYS if start is None else start))
    return candidates, candidates.moments.take(due)


def reach_of_scores(
    study: Study,
    records: Mapping[str, pd.DataFrame],
    *,
    timezone: str,
    now: datetime,
    since: datetime | None = None,
    patients: Collection[str] | None = None,
) -> Reach:
    """What `score_patients` will look at. Only the study's `entry_tables` need have rows."""
    store = Records(records, timezone)
    _, due = _screened(study, store, _asked(store, patients), instant(now), since)
    return Reach([View(store, study, due)])


def score_patients(
    model: SavedModel,
    records: Mapping[str, pd.DataFrame],
    *,
    timezone: str,
    now: datetime,
    use_text: bool,
    since: datetime | None = None,
    patients: Collection[str] | None = None,
    explained: bool = True,
) -> LiveScores:
    """Score the index times reached by `now`, or only those from `since` on.

    `patients` limits the result to some of those in `records`. Opt-outs are scored like anyone.
    """
    study, store, at = study_of(model), Records(records, timezone), instant(now)
    ids, asked = store.ids(np.arange(len(store))), _asked(store, patients)
    candidates, due = _screened(study, store, asked, at, since)
    entries = candidates.moments
    # Whether someone will meet the criteria is not known until the time comes.
    ahead = entries.take((entries.time > at) & (entries.time < store.death[entries.patient]))
    ahead = ahead.take(ranges.starts_group(ahead.patient))
    asked[due.patient] = False
    unknown = [] if patients is None else sorted(set(patients).difference(ids))
    reasons = _reasons(study, store, candidates, at)
    return LiveScores(
        _scores(model, View(store, study, due), use_text, explained),
        pd.DataFrame(
            {
                "patient_id": [*ids[asked], *unknown],
                "reason": [*reasons[asked], *["No records on file"] * len(unknown)],
            },
            dtype="str",
        ),
        pd.DataFrame({"patient_id": ids[ahead.patient], "index_time": _utc(ahead.time)}),
    )


def _utc(times: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(times.view("M8[us]"), tz="UTC")


def _scores(model: SavedModel, view: View, use_text: bool, explained: bool) -> pd.DataFrame:
    study, store, moments = view.study, view.records, view.moments
    chosen = model.text if use_text and model.text else model.structured
    risks = dict.fromkeys(("risk", "risk_structured", "risk_text"), np.full(moments.size, np.nan))
    inputs: list[dict[str, Any]] = []
    contributions: list[list[dict[str, Any]]] = [[]] * moments.size
    if moments.size:
        offered = list_columns(study.predictors)
        needed = dict.fromkeys(
            model.structured.columns + (model.text.columns if model.text else [])
        )
        if absent := [name for name in needed if name not in offered]:
            raise StudyError(f"The model needs {', '.join(absent)}, which its study does not make.")
        values = compute_columns(view, [offered[name] for name in needed])
        words = documents(view) if model.text and model.text.uses_words else None
        given = Inputs(pd.DataFrame(values, index=range(moments.size), copy=False), words)
        risks["risk"] = risks["risk_structured"] = model.structured.risk_of(given)
        if model.text:
            risks["risk_text"] = model.text.risk_of(given)
            risks["risk"] = risks["risk_text" if use_text else "risk_structured"]
        inputs = plain_rows({name: values[name] for name in chosen.columns}, moments.size)
        if explained:
            contributions = explain(
                view, offered, chosen.variables, chosen.contributions_of(given), inputs
            )
    return pd.DataFrame(
        {
            "patient_id": store.ids(moments.patient),
            "episode": pd.array(episode_keys(study, store, moments), dtype="str"),
            "index_time": _utc(moments.time),
            **risks,
            "inputs": pd.Series(inputs, dtype=object),
            "contributions": pd.Series(contributions, dtype=object),
        }
    )


def observed_outcomes(
    model: SavedModel, records: Mapping[str, pd.DataFrame], *, timezone: str, now: datetime
) -> pd.DataFrame:
    """Each episode's outcome by the study's threshold: NaN while follow-up is short of `now`."""
    study, store, at = study_of(model), Records(records, timezone), instant(now)
    since = instant(now - pd.Timedelta(days=366 * _MONITORED_YEARS))
    candidates = screen(study, store, _entries(study, store, at, since))
    moments = candidates.moments.take(candidates.included & (candidates.moments.time <= at))
    threshold = study.outcome.fixed_threshold
    ends = horizon_ends(study, store, moments, threshold)
    settled = (ends <= at) & ~deaths_left_out(study, store, moments, ends)
    happened = follow(study, store, moments, at).amounts >= threshold
    return pd.DataFrame(
        {
            "patient_id": store.ids(moments.patient),
            "episode": pd.array(episode_keys(study, store, moments), dtype="str"),
            "outcome": np.where(settled, happened, np.nan),
        }
    )
