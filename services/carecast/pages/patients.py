"""A patient's page: the score, the reasons for it, the alert, and the record behind them."""

from typing import Annotated, Any

from fastapi import Query, Request, Response

from carecast.pages import factors, timeline, wording
from carecast.pages.excerpts import sentence_around
from carecast.pages.rendering import render, zone_of
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Who
from carecast.web.patient_access import NoSuchPatientError, open_patient
from carecast_store import case_notes, deployments, mentions, scores, worklist
from carecast_store.database import Connection
from carecast_store.deployments import Deployment
from carecast_store.mentions import Lexicon
from carecast_store.principals import Principal
from carecast_store.schema.base import now
from carecast_store.sql import Row
from carecast_workers.planning import open_since
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False, dependencies=allow("clinician"))
OPENING_CHARACTERS = 160
_LATEST_NOTES = 5
# After a mention is marked: the store's revision that the score must catch up with.
Redo = Annotated[int, Query(ge=0)]


@router.get("/patients")
def find(
    request: Request, who: Who, id: str = "", study: str = "", episode: str = "", redo: Redo = 0
) -> Response:
    if not id.strip():
        return render(request, "find_patient.html", wanted="")
    try:
        return patient_page(request, who, id.strip(), study, episode, redo)
    except NoSuchPatientError as error:
        return render(request, "find_patient.html", status=404, error=error.detail, wanted=id)


@router.get("/patients/{patient_id:text}")
def patient(
    request: Request, who: Who, patient_id: str, study: str = "", episode: str = "", redo: Redo = 0
) -> Response:
    return patient_page(request, who, patient_id, study, episode, redo)


def patient_page(
    request: Request,
    who: Principal,
    patient_id: str,
    study: str,
    episode: str,
    redo: int = 0,
    **context: Any,
) -> Response:
    """With no `study` and `episode`, it shows the most pressing of each model's latest scores."""
    service: Service = request.app.state.service
    open_patient(service, who, patient_id, "page")
    with service.database.read() as connection:
        models = {deployment.id: deployment for deployment in deployments.history(connection)}
        every = scores.patient_scores(connection, patient_id, history=True)
        current = [
            score | {"lapsed": _has_lapsed(connection, score, models[score["deployment_id"]])}
            for score in every
            if score["is_current"]
        ]
        score = _choose(current, study, episode)
        theirs = worklist.Filter(worklist.STATES, patient_id=patient_id)
        alerts, _ = worklist.list_alerts(connection, who, theirs)
        wanted = _key(score) if score else (study, episode)
        alert = next((each for each in alerts if _key(each) == wanted), None)
        standings = scores.patient_standings(connection, patient_id)
        person = case_notes.people(connection, [patient_id]).get(patient_id)
        note_rows = case_notes.note_rows(connection, patient_id)
        lexicon = mentions.current_lexicon(connection)
        until = (person and person["death_date"]) or now()
        context |= {
            "patient_id": patient_id,
            "person": person,
            "standings": standings,
            "titles": {each.study: each.title for each in reversed(models.values())},
            "any_live": any(each.state == "live" for each in models.values()),
            "redoing": any(standing["revision"] < redo for standing in standings),
            "score": score and _explained(connection, score, models[score["deployment_id"]]),
            "quotations": _quotations(connection, score, lexicon) if score else {},
            "earlier": [each for each in every if _key(each) == wanted and not each["is_current"]],
            "others": [each for each in current if each is not score],
            "alert": alert and _with_history(connection, alert),
            "other_alerts": [each for each in alerts if each is not alert],
            "note_count": len(note_rows),
            "most_notes": timeline.MOST_NOTES,
            "notes": case_notes.openings(connection, note_rows[:_LATEST_NOTES], OPENING_CHARACTERS),
            "timeline": timeline.build(
                connection,
                patient_id,
                note_rows,
                lexicon,
                as_of=min(score["as_of"], until) if score else until,
                until=until,
                zone=zone_of(request),
            ),
        }
    return render(request, "patient.html", **{"form": {}, **context})


def _key(row: Row) -> tuple[str, str]:
    return row["study"], row["episode"]


def _choose(current: list[Row], study: str, episode: str) -> Row | None:
    if study:
        return next((score for score in current if _key(score) == (study, episode)), None)
    latest = {score["study"]: score for score in reversed(current)}.values()
    return max(latest, key=lambda s: (not s["lapsed"], s["flagged"], s["as_of"]), default=None)


def _has_lapsed(connection: Connection, score: Row, deployment: Deployment) -> bool:
    return score["as_of"] < open_since(factors.describe(connection, deployment).study, now())


def _explained(connection: Connection, score: Row, deployment: Deployment) -> Row:
    model = factors.describe(connection, deployment)
    usual = [] if deployment.base_rate is None else [deployment.base_rate]
    return score | {
        "deployment": deployment,
        "index": model.study.index.description,
        "outcome": model.study.outcome.description,
        "horizon": model.study.horizon,
        "frequencies": wording.frequencies(score["risk"], *usual),
        "factors": factors.explain(score["contributions"], model),
    }


def _quotations(
    connection: Connection, score: Row, lexicon: Lexicon | None
) -> dict[tuple[int, int, int], Row]:
    """By note, start and end: each cited sentence, and what its marked words were read as."""
    cited = {
        (place["note_row"], place["start"], place["end"])
        for each in score["contributions"]
        for place in each["evidence"]
    }
    note_rows = {note_row for note_row, _, _ in cited}
    texts = mentions.note_texts(connection, note_rows)
    found = case_notes.concepts_by_place(connection, note_rows)
    labels = {each["concept"]: each["label"] for each in (lexicon.concepts if lexicon else [])}
    return {
        (note_row, start, end): {
            "excerpt": sentence_around(texts[note_row], start, end),
            "read_as": [labels.get(c) or wording.plain(c) for c in found[note_row, start, end]],
        }
        for note_row, start, end in cited
        if note_row in texts
    }


def _with_history(connection: Connection, alert: Row) -> Row:
    return alert | {
        "history": worklist.history(connection, alert["id"]),
        "assignees": worklist.assignees(connection, alert["id"]),
    }
