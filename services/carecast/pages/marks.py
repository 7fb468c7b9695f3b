"""Marking a mention wrong, and the marks as labelled notes for `carecast check-extraction`."""

from collections import defaultdict
from typing import Annotated

import orjson
from fastapi import Form, Request, Response

from carecast.pages.addresses import go_to
from carecast.pages.excerpts import sentence_around
from carecast.pages.notes import open_note
from carecast.pages.rendering import download, render
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import LARGEST_ID, Id, Offset, TheService, Who
from carecast.web.patient_access import record_listing
from carecast_store import audit, marks, mentions, revisions, status
from carecast_store.ledger import Priority
from carecast_store.sql import Row
from carecast_workers.queuing import queue_scoring

router = guarded_router(include_in_schema=False, dependencies=allow("clinician"))
_PER_PAGE = 50
Place = Annotated[int, Form(ge=0, le=LARGEST_ID)]


@router.post("/notes/{note_row}/marks")
def mark(
    service: TheService,
    who: Who,
    note_row: Id,
    start: Place,
    end: Place,
    wrong: Annotated[bool, Form()] = True,
    back: Annotated[str, Form()] = "",
) -> Response:
    patients = [open_note(service, who, note_row)["patient_id"]]
    done = "marked" if wrong else "unmarked"
    with service.database.write() as connection:
        marks.set_wrong(connection, note_row, start, end, wrong, who.name)
        queue_scoring(connection, patients, Priority.URGENT)
        audit.record_patients(connection, who.name, f"mention.{done}", patients)
        revision = revisions.current(connection)
    service.wake()
    return go_to(back or f"/notes/{note_row}", done=done, redo=revision)


@router.get("/marks")
def listing(request: Request, service: TheService, who: Who, offset: Offset = 0) -> Response:
    with service.database.read() as connection:
        rows = marks.list_marks(connection, who, _PER_PAGE, offset)
        total = marks.count_marks(connection, who)
        texts = mentions.note_texts(connection, {row["note_row"] for row in rows})
    record_listing(service, who, [row["patient_id"] for row in rows], "marked mentions")
    places: dict[tuple[int, int], Row] = {}
    for row in rows:
        excerpt = sentence_around(texts[row["note_row"]], row["start"], row["end"] or row["start"])
        place = row | {"excerpt": excerpt, "concepts": []}
        places.setdefault((row["note_row"], row["start"]), place)["concepts"].append(row["concept"])
    page = {"offset": offset, "size": _PER_PAGE, "total": total}
    return render(request, "marks.html", marks=places.values(), page=page)


@router.get("/marks/labelled.jsonl")
def labelled_notes(service: TheService, who: Who) -> Response:
    with service.database.read() as connection:
        lexicon = mentions.current_lexicon(connection)
        assert lexicon is not None
        rows = marks.list_marks(connection, who)
        standing = marks.still_present(connection, lexicon.id)
        texts = mentions.note_texts(connection, {row["note_row"] for row in rows})
        synthetic = status.is_synthetic(connection)
    record_listing(service, who, [row["patient_id"] for row in rows], "export of marked notes")
    by_note = defaultdict(list)
    for row in rows:
        by_note[row["note_row"]].append(row)
    concepts = {each["concept"] for each in lexicon.concepts}
    lines = []
    for note_row, theirs in sorted(by_note.items()):
        # A label is for the whole note, and nobody has vouched for what they did not mark.
        absent = {row["concept"] for row in theirs if (note_row, row["concept"]) not in standing}
        labelled = {
            "id": theirs[0]["note_id"],
            "text": texts[note_row],
            "present": [],
            "not_present": sorted(absent),
            "marked_wrong": [
                {key: row[key] for key in ("concept", "start", "end")} for row in theirs
            ],
            "synthetic": synthetic,
            "ignore": sorted(concepts - absent),
        }
        lines.append(orjson.dumps(labelled, option=orjson.OPT_APPEND_NEWLINE))
    return download(b"".join(lines), "marked-notes.jsonl", "application/jsonl")
