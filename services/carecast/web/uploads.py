"""Take a batch's files, after checks that cost far less than reading them."""

import codecs
import gzip
import io
import json
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import IO

from fastapi import HTTPException

from carecast.web.limits import SMALL_BODY_BYTES
from carecast.web.settings import WebSettings
from carecast_store.batches import Upload
from carecast_store.principals import Principal
from carecast_store.reading.file_types import stated_rows
from carecast_store.records import TABLES
from carecast_workers import loading
from carecast_workers.service import Service

UNPACKED_TIMES_LIMIT = 8
_BLOCK_BYTES = 2**20
_ZIP, _PARQUET = b"PK\x03\x04", b"PAR1"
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
    tally = _Tally(settings)
    for upload in uploads:
        tally.add_file(upload.file_name, upload.content)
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


class _Tally:
    """A batch's rows and unpacked bytes, refused as soon as either is past its limit."""

    def __init__(self, settings: WebSettings) -> None:
        self._most_rows = settings.max_batch_rows
        self._most_bytes = UNPACKED_TIMES_LIMIT * settings.max_batch_bytes
        self._rows = self._bytes = 0

    def add_file(self, name: str, content: IO[bytes], *, zipped: bool = False) -> None:
        """Rows are counted without parsing: in text as line ends, or in JSON as opening braces."""
        with suppress(*_DAMAGED):
            stream = _without_gzip(content)
            block = stream.read(_BLOCK_BYTES)
            if block.startswith((_ZIP, _PARQUET)):
                # These are read from their end, which is slow in a packed stream.
                with tempfile.TemporaryFile() as copy:
                    while block:
                        self._add(0, copy.write(block))
                        block = stream.read(_BLOCK_BYTES)
                    self._add_container(name, copy, zipped)
                return
            mark = b"{" if _suffix(name) == ".json" else b"\n"
            self._rows -= 1  # a header, or the object around the tables
            while block:
                self._add(block.count(mark), len(block))
                block = stream.read(_BLOCK_BYTES)

    def _add_container(self, name: str, content: IO[bytes], zipped: bool) -> None:
        if _suffix(name) != ".zip":
            if zipfile.is_zipfile(content):
                self._add(0, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
            self._add(stated_rows(content) or 0, 0)
        elif not zipped:
            archive = zipfile.ZipFile(content)
            for member in archive.infolist():
                # The load refuses the other methods, which unpack with no bound on memory.
                if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    with suppress(*_DAMAGED), archive.open(member) as stream:
                        self.add_file(member.filename, stream, zipped=True)

    def _add(self, rows: int, size: int) -> None:
        self._rows, self._bytes = self._rows + rows, self._bytes + size
        if self._rows > self._most_rows:
            raise HTTPException(413, f"the batch has more than {self._most_rows:,} rows: split it")
        if self._bytes > self._most_bytes:
            limit = f"{self._most_bytes / 2**20:g} MB"
            raise HTTPException(413, f"the batch unpacks to more than {limit}: split it")


def _suffix(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz").removesuffix(".gzip")).suffix


def _without_gzip(content: IO[bytes]) -> IO[bytes] | gzip.GzipFile:
    content.seek(0)
    magic = content.read(2)
    content.seek(0)
    return gzip.GzipFile(fileobj=content, mode="rb") if magic == b"\x1f\x8b" else content
