"""Choosing the parser for a file, by its content first and its name second."""

import io
import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import IO

import pyarrow as pa

from carecast_store.reading.batches import Batch, Unreadable
from carecast_store.reading.decoding import utf8_blocks
from carecast_store.reading.delimited import delimited_batches
from carecast_store.reading.json_rows import json_batches
from carecast_store.reading.sources import DAMAGED, Source

_PARQUET, _WORKBOOK = b"PAR1", b"PK\x03\x04"
JSON_LINES = (".jsonl", ".ndjson")
_JSON_START = re.compile(rb'\s*(?:\[\s*[{\]]|\{\s*["}])')
_TWO_OBJECTS = re.compile(rb"\s*+\{[^\n]*\} *+[\r\n]\s*+\{")
_OTHER_TYPES = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Office file; save it as xlsx or CSV",
    b"%PDF": "is a PDF, which is not read; export the data as CSV",
    b"\x1f\x8b\x08": "is compressed twice; unpack it first",
    b"7z\xbc\xaf": "is a 7-Zip archive; unpack it, or use zip or gzip",
    b"\xfd7zX": "is an xz archive; unpack it, or use zip or gzip",
    b"\x28\xb5\x2f\xfd": "is a Zstandard archive; unpack it, or use zip or gzip",
    b"BZh9": "is a bzip2 archive; unpack it, or use zip or gzip",
}


def is_json_lines(source: Source, start: bytes) -> bool:
    return source.suffix in JSON_LINES or bool(_TWO_OBJECTS.match(start))


def stated_rows(stream: IO[bytes]) -> int | None:
    """The rows of a Parquet file or workbook, unread. None for any other or damaged file."""
    try:
        stream.seek(0)
        magic = stream.read(4)
        if magic == _PARQUET:
            from carecast_store.reading.parquet import parquet_rows

            return parquet_rows(stream)
        if magic == _WORKBOOK:
            from carecast_store.reading.workbooks import workbook_rows

            return workbook_rows(stream, stream.seek(0, io.SEEK_END))
        return None
    except (*DAMAGED, Unreadable, OSError, RuntimeError, pa.ArrowException):
        return None
    finally:
        stream.seek(0)


def read_batches(source: Source, known: Collection[str] = ()) -> Iterator[Batch]:
    """A file's rows as text. `known` holds squashed column names, to find the header by."""
    if source.suffix == ".zip":
        raise Unreadable("is a zip file inside a zip file; unpack the outer one first")
    with source.open() as stream:
        magic = stream.read(4)
    for start, cause in _OTHER_TYPES.items():
        if magic.startswith(start):
            raise Unreadable(cause)
    with source.open(seekable=magic in (_PARQUET, _WORKBOOK)) as stream:
        # These two libraries are slow to import, and most loads need neither.
        if magic == _PARQUET:
            from carecast_store.reading.parquet import parquet_batches

            yield from parquet_batches(source.name, stream, source.packed_bytes)
        elif magic == _WORKBOOK:
            from carecast_store.reading.workbooks import workbook_batches

            yield from workbook_batches(source.name, stream, source.packed_bytes, known)
        else:
            rest = utf8_blocks(stream)
            first = next(rest, b"")
            blocks = chain([first], rest)
            if source.suffix in (".json", *JSON_LINES) or _JSON_START.match(first):
                yield from json_batches(source.name, blocks, is_json_lines(source, first))
            else:
                yield from delimited_batches(source.name, blocks, known)
