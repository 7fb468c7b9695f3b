"""A patient's notes, and one note with its mentions marked."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import HTTPException, Request, Response

from carecast.pages.excerpts import pieces
from carecast.pages.patients import OPENING_CHARACTERS, Redo
from carecast.pages.rendering import render
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Id, Offset, TheService, Who
from carecast.web.patient_access import NoSuchPatientError, open_patient
from carecast_store import case_notes
from carecast_store.mentions import Lexicon
from carecast_store.principals import Principal
from carecast_store.sql import Row
from carecast_workers import lexicons
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False, dependencies=allow("clinician"))
_PER_PAGE = 50
_MENTIONS_PER_PAGE = 200


@router.get("/notes")
def patients_notes(
    request: Request, service: TheService, who: Who, patient: str, offset: Offset = 0
) -> Response:
    open_patient(service, who, patient, "list of notes")
    with service.database.read() as connection:
        rows = case_notes.note_rows(connection, patient)
        shown = case_notes.openings(
            connection, rows[offset : offset + _PER_PAGE], OPENING_CHARACTERS
        )
    page = {"offset": offset, "size": _PER_PAGE, "total": len(rows)}
    return render(request, "notes.html", patient_id=patient, notes=shown, page=page)


@router.get("/notes/{note_row}")
def note(
    request: Request,
    service: TheService,
    who: Who,
    note_row: Id,
    offset: Offset = 0,
    redo: Redo = 0,
) -> Response:
    found = open_note(service, who, note_row)
    with service.database.read() as connection:
        # A live model's lexicon comes first: its mentions are the ones behind the scores.
        in_use = {lexicon.id: lexicon for lexicon in reversed(lexicons.in_use(connection))}
        lexicon_id, read = case_notes.note_mentions(connection, note_row, in_use)
    shown = marked_up(
        found["text"], read, in_use.get(lexicon_id or 0), slice(offset, offset + _MENTIONS_PER_PAGE)
    )
    shown["page"] = {"offset": offset, "size": _MENTIONS_PER_PAGE, "total": shown["place_count"]}
    return render(
        request, "note.html", note=found, is_read=lexicon_id is not None, redo=redo, **shown
    )


def open_note(service: Service, who: Principal, note_row: int) -> Row:
    """Another team's note is refused just as an unknown one is."""
    refusal = HTTPException(404, "there is no such note, or it is not about one of your patients")
    with service.database.read() as connection:
        found = case_notes.get_note(connection, note_row)
    if found is None:
        raise refusal
    try:
        open_patient(service, who, found["patient_id"], "note")
    except NoSuchPatientError:
        raise refusal from None
    return found


def marked_up(
    text: str, found: Sequence[Mapping[str, Any]], lexicon: Lexicon | None, page: slice
) -> dict[str, Any]:
    """For a template: the text in `pieces`, and a `page` of the `places` that hold mentions."""
    concepts = {each["concept"]: each for each in (lexicon.concepts if lexicon else [])}
    described = [{"wrong": False, **each, **concepts[each["concept"]]} for each in found]
    places: dict[tuple[int, int], list[Row]] = {}
    for mention in described:
        places.setdefault((mention["start"], mention["end"]), []).append(mention)
    listed = list(places.items())[page]
    return {
        "pieces": pieces(text, described),
        "places": [{"words": text[slice(*span)], "mentions": here} for span, here in listed],
        "place_count": len(places),
    }
