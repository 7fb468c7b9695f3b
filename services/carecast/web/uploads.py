"""Take a batch's files, after checks that cost far less than reading them."""

import codecs
import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

from fastapi import HTTPException

from carecast.web.limits import SMALL_BODY_BYTES
from carecast.web.settings import WebSettings
from carecast_store.batches import Upload
from carecast_store.principals import Principal
from carecast_store.records import TABLES
from carecast_workers import loading
from carecast_workers.service import Service

UNPACKED_TIMES_LIMIT = 8
_BLOCK_BYTES = 2**20
# The load refuses such a file by name, and takes the others.
_DAMAGED = (OSError, EOFError, RuntimeError, ValueError, zlib.error, zipfile.BadZipFile)
_JSON_SHAPE = (
    'the body must be a JSON object of lists of rows, such as {"notes": [{"note_id": ...}]}, '
    f"keyed by table: {', '.join(TABLES)}"
)


def accept(
    service: Service,
    settings: WebSettings,
    who: Principal,
    uploads: Sequence[Upload],
    *,
    format: str | None = None,
    table: str | None = None,
    idempotency_key: str | None = None,
) -> int:
    """Gives the batch's id, once its files are safe in the database."""
    if not uploads:
        raise HTTPException(422, "send at least one file, in a form field named files")
    _check_size(uploads, settings)
    return loading.submit(
        service,
        uploads,
        who.name,
        format=format or None,
        table=table or None,
        idempotency_key=idempotency_key,
    )


def check_json(body: IO[bytes], *, keyed_by_table: bool) -> None:
    """Refuse what is plainly not a batch. A large body is judged by its two ends alone."""
    size = body.seek(0, io.SEEK_END)
    body.seek(0)
    start = body.read(SMALL_BODY_BYTES)
    if size > SMALL_BODY_BYTES:
        body.seek(-SMALL_BODY_BYTES, io.SEEK_END)
        ends = start.removeprefix(codecs.BOM_UTF8).lstrip()[:1] + body.read().rstrip()[-1:]
        if ends != b"{}" and (keyed_by_table or ends != b"[]"):
            raise HTTPException(422, _JSON_SHAPE)
        return
    try:
        content = json.loads(start, parse_int=str)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise HTTPException(400, f"the body is not valid JSON, at {place}") from None
    except (UnicodeDecodeError, RecursionError):
        raise HTTPException(400, "the body is not UTF-8 JSON, or is nested too deeply") from None
    tables = content if isinstance(content, dict) else {}
    if keyed_by_table and not any(isinstance(tables.get(name), list) for name in TABLES):
        raise HTTPException(422, _JSON_SHAPE)


def _check_size(uploads: Sequence[Upload], settings: WebSettings) -> None:
    """Rows are counted without parsing: as line ends, or in JSON as opening braces."""
    most_bytes = UNPACKED_TIMES_LIMIT * settings.max_batch_bytes
    rows = unpacked = 0
    for name, stream in (member for upload in uploads for member in _unpacked(upload)):
        mark = b"{" if name.lower().removesuffix(".gz").endswith(".json") else b"\n"
        rows -= 1  # a header, or the object around the tables
        with suppress(*_DAMAGED):
            while block := stream.read(_BLOCK_BYTES):
                rows, unpacked = rows + block.count(mark), unpacked + len(block)
                if rows > settings.max_batch_rows:
                    limit = f"has more than {settings.max_batch_rows:,} rows"
                    raise HTTPException(413, f"the batch {limit}: split it")
                if unpacked > most_bytes:
                    limit = f"unpacks to more than {most_bytes / 2**20:g} MB"
                    raise HTTPException(413, f"the batch {limit}: split it")


def _unpacked(upload: Upload) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    name, content = upload.file_name, upload.content
    content.seek(0)
    magic = content.read(4)
    content.seek(0)
    if magic.startswith(b"\x1f\x8b"):
        yield name, gzip.GzipFile(fileobj=content, mode="rb")
    elif magic == b"PK\x03\x04":
        with suppress(*_DAMAGED), zipfile.ZipFile(content) as archive:
            for member in archive.infolist():
                with archive.open(member) as stream:
                    yield member.filename, stream
    elif magic != b"PAR1":
        yield name, content
