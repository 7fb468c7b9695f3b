"""Send records and notes, and follow them in."""

import csv
import io
import tempfile
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Annotated, Literal

from fastapi import Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.datastructures import FormData, UploadFile

from carecast.web import uploads
from carecast.web.api.times import in_zone
from carecast.web.guard import allow, guarded_router
from carecast.web.limits import SMALL_BODY_BYTES
from carecast.web.parameters import Id, Limit, Offset, TheService, TheSettings, Who
from carecast_store import batches
from carecast_store.batches import Upload
from carecast_store.chunks import Refusal
from carecast_store.database import Connection
from carecast_store.principals import Principal
from carecast_store.reading.options import FORMATS
from carecast_store.records import TABLES
from carecast_store.spreadsheet import safe_cell
from carecast_store.sql import Row

router = guarded_router(prefix="/api/v1/batches", tags=["batches"], dependencies=allow("submitter"))
REFUSALS_SHOWN = 100
_ROWS = {"type": "array", "items": {"type": "object"}}
_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
_BODIES = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"files": _FILES}}},
    "application/json": {"schema": {"type": "object", "properties": dict.fromkeys(TABLES, _ROWS)}},
}


class Batch(BaseModel):
    id: int
    state: Literal["queued", "running", "done", "failed"]
    submitter: str
    created_at: datetime
    loaded_at: datetime | None
    rows: dict[str, int] = Field(description="Rows taken so far, by table.")
    refused: int
    skipped: dict[str, str] = Field(description="Files that were not data, and why.")
    jobs: int
    jobs_done: int
    jobs_dead: int
    error: str | None


class UnreadableNote(BaseModel):
    note_id: str
    fault: str


class BatchInFull(Batch):
    refusals: list[Refusal] = Field(description=f"The first {REFUSALS_SHOWN}.")
    unreadable_notes: list[UnreadableNote] = Field(description="Stored, but with no mentions.")


class Batches(BaseModel):
    batches: list[Batch]


@router.post(
    "",
    status_code=202,
    dependencies=allow("submitter", large_body=True),
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
async def submit_batch(
    request: Request,
    response: Response,
    service: TheService,
    settings: TheSettings,
    who: Who,
    format: Annotated[str | None, Query(description=f"One of {', '.join(FORMATS)}.")] = None,
    table: Annotated[str | None, Query(description="For files not named for a table.")] = None,
    idempotency_key: Annotated[str | None, Header(max_length=255, pattern="^[ -~]+$")] = None,
) -> Batch:
    """When this answers 202, the batch is on disk and will be loaded."""

    def take(files: list[Upload], format: str | None, table: str | None) -> Batch:
        batch_id = uploads.accept(
            service,
            settings,
            who,
            files,
            format=format,
            table=table,
            idempotency_key=idempotency_key,
        )
        response.headers["Location"] = f"{router.prefix}/{batch_id}"
        with service.database.read() as connection:
            return Batch(**in_zone(service, own_batch(connection, who, batch_id)))

    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == "multipart/form-data":
        form = await request.form()
        options = format or _field(form, "format"), table or _field(form, "table")
        return await run_in_threadpool(take, _files(form), *options)
    if not media_type.endswith(("/json", "+json")):
        raise HTTPException(415, "send multipart/form-data with `files`, or application/json")
    with tempfile.SpooledTemporaryFile(SMALL_BODY_BYTES) as body:
        async for block in request.stream():
            body.write(block)
        by_table = not (format or table or service.settings.mapping)
        await run_in_threadpool(uploads.check_json, body, keyed_by_table=by_table)
        return await run_in_threadpool(take, [Upload("batch.json", body)], format, table)


@router.get("")
def list_batches(service: TheService, who: Who, limit: Limit = 50, offset: Offset = 0) -> Batches:
    """Your batches, newest first. An admin sees everyone's."""
    with service.database.read() as connection:
        rows = batches.list_batches(connection, None if who.is_admin else who.name, limit, offset)
    return Batches(batches=in_zone(service, rows))


@router.get("/{batch_id}")
def get_batch(batch_id: Id, service: TheService, who: Who) -> BatchInFull:
    """It is `done` once its rows are stored, its notes read and its patients scored."""
    with service.database.read() as connection:
        return BatchInFull(
            **in_zone(service, own_batch(connection, who, batch_id)),
            refusals=list(batches.refused_rows(connection, batch_id, limit=REFUSALS_SHOWN)),
            unreadable_notes=[
                UnreadableNote(**note) for note in batches.unreadable_notes(connection, batch_id)
            ],
        )


@router.get("/{batch_id}/refusals.csv", response_class=StreamingResponse)
def download_refusals(batch_id: Id, service: TheService, who: Who) -> Response:
    """Every refused row's file, line, column and cause."""
    # Written out first, so that a slow reader holds no transaction open.
    text = io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="")  # noqa: SIM115
    rows = csv.writer(text)
    rows.writerow(["file", "line", "column", "cause"])
    with service.database.read() as connection:
        own_batch(connection, who, batch_id)
        for refusal in batches.refused_rows(connection, batch_id):
            cells = refusal.file, str(refusal.line or ""), refusal.column or "", refusal.cause
            rows.writerow(map(safe_cell, cells))
    saved_as = {"Content-Disposition": f'attachment; filename="batch-{batch_id}-refusals.csv"'}
    return StreamingResponse(_blocks(text.detach()), headers=saved_as, media_type="text/csv")


def own_batch(connection: Connection, who: Principal, batch_id: int) -> Row:
    batch = batches.get_batch(connection, batch_id)
    if batch is None or not (who.is_admin or batch["submitter"] == who.name):
        raise HTTPException(404, "there is no such batch, or it is not yours")
    return batch


def _files(form: FormData) -> list[Upload]:
    files = []
    for name, value in form.multi_items():
        # Passing over a misnamed part would lose it without a word.
        if (name == "files") != isinstance(value, UploadFile):
            raise HTTPException(422, "send each file, with its name, in a form field named files")
        if isinstance(value, UploadFile):
            files.append(Upload(value.filename or "", value.file))
    return files


def _field(form: FormData, name: str) -> str | None:
    value = form.get(name)
    return value if isinstance(value, str) else None


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while block := file.read(SMALL_BODY_BYTES):
            yield block
