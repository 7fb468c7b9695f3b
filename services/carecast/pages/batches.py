"""Batches: upload files, watch them load, and see what was refused."""

from collections import defaultdict
from itertools import islice
from typing import Annotated, Any

from fastapi import File, Request, Response, UploadFile

from carecast.pages.addresses import go_to
from carecast.pages.forms import FAULTS, Text, refused
from carecast.pages.rendering import render
from carecast.web import uploads
from carecast.web.api.batches import own_batch
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Id, Offset, TheService, TheSettings, Who
from carecast_store import batches
from carecast_store.batches import Upload
from carecast_store.errors import InputError
from carecast_store.principals import Principal
from carecast_store.reading.options import FORMATS
from carecast_store.records import TABLES
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False, dependencies=allow("submitter"))
_PER_PAGE = 20
_REFUSALS_READ = 1000


@router.get("/batches")
def listing(request: Request, who: Who, offset: Offset = 0) -> Response:
    return _batches_page(request, who, offset)


@router.post("/batches", dependencies=allow("submitter", large_body=True))
def upload(
    request: Request,
    service: TheService,
    settings: TheSettings,
    who: Who,
    # With no file chosen, a browser sends an empty field.
    files: Annotated[list[UploadFile | str], File(default_factory=list)],
    format: Text = "",
    table: Text = "",
) -> Response:
    chosen = [Upload(f.filename, f.file) for f in files if not isinstance(f, str) and f.filename]
    try:
        if not chosen:
            raise InputError("choose at least one file")
        batch_id = uploads.accept(service, settings, who, chosen, format=format, table=table)
    except FAULTS as fault:
        return _batches_page(request, who, format=format, table=table, **refused(fault))
    return go_to(f"/batches/{batch_id}")


@router.get("/batches/{batch_id}")
def one_batch(request: Request, service: TheService, who: Who, batch_id: Id) -> Response:
    lines = defaultdict(list)
    with service.database.read() as connection:
        batch = own_batch(connection, who, batch_id)
        for refusal in islice(batches.refused_rows(connection, batch_id), _REFUSALS_READ):
            lines[refusal.file, refusal.column, refusal.cause].append(refusal.line)
        unreadable = batches.unreadable_notes(connection, batch_id)
    return render(
        request, "batch.html", batch=batch, faults=lines, read=_REFUSALS_READ, unreadable=unreadable
    )


def _batches_page(request: Request, who: Principal, offset: int = 0, **context: Any) -> Response:
    service: Service = request.app.state.service
    with service.database.read() as connection:
        rows = batches.list_batches(
            connection, None if who.is_admin else who.name, _PER_PAGE + 1, offset
        )
    shown = {
        "batches": rows[:_PER_PAGE],
        "page": {"offset": offset, "size": _PER_PAGE, "more": len(rows) > _PER_PAGE},
        "tables": TABLES,
        "formats": FORMATS,
        "megabytes": request.app.state.settings.max_batch_megabytes,
        "format": "",
        "table": "",
    }
    return render(request, "batches.html", **shown | context)
