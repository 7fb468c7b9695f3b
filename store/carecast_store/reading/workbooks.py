"""Excel workbooks."""

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime
from itertools import chain, islice
from typing import IO, Any

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from carecast_store.reading import limits
from carecast_store.reading.batches import Batch, Unreadable, part_name, text_array
from carecast_store.reading.headers import SAMPLE_ROWS, Header, find_header
from carecast_store.reading.sources import open_zip, too_large_unpacked, unpacked_limit

_FILLED_CELL = re.compile(rb"""\br=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^<>]{0,200}(?<!/)>""")
_ROW_END = re.compile(rb"</(?:\w{1,20}:)?row>")
_DAMAGED = "is not a sound xlsx workbook; save it again from Excel, or as CSV"


def _extent(sheet: IO[bytes]) -> tuple[int, int]:
    """The last row and column that hold a value."""
    rows, columns, tail = 0, 0, b""
    while block := sheet.read(limits.MB):
        if found := _FILLED_CELL.findall(tail + block):
            letters, numbers = zip(*found, strict=True)
            rows = max(rows, *map(int, set(numbers)))
            for name in set(letters):
                places = enumerate(reversed(name.upper()))
                columns = max(columns, sum((code - 64) * 26**place for place, code in places))
        tail = block[-250:]
    return rows, columns


def _check_unpacked(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    if "xl/workbook.xml" not in archive.namelist():
        raise Unreadable("is a zip file but no xlsx workbook; name it .zip, or unzip it")
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > limits.WORKBOOK_BYTES:
        limit = limits.size(limits.WORKBOOK_BYTES)
        raise Unreadable(f"unpacks to more than the limit of {limit} for a workbook; save as CSV")
    if unpacked > unpacked_limit(packed_bytes):
        raise too_large_unpacked()


def workbook_rows(stream: IO[bytes], packed_bytes: int) -> int:
    """About how many rows the sheets hold, less their headers, without reading a cell."""
    archive, rows = open_zip(stream), 0
    _check_unpacked(archive, packed_bytes)
    for member in archive.infolist():
        if member.filename.lower().endswith(".xml"):
            ends = 0
            with archive.open(member) as sheet:
                while block := sheet.read(limits.MB):
                    ends += len(_ROW_END.findall(block))
            rows += max(0, ends - 1)
    return rows


def _check_size(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    """The library lays a sheet out as a full grid, so one far-flung cell can exhaust memory."""
    _check_unpacked(archive, packed_bytes)
    for member in archive.infolist():
        if member.filename.lower().endswith(".xml"):
            with archive.open(member) as sheet:
                rows, columns = _extent(sheet)
            if rows * columns > limits.SHEET_CELLS or columns > limits.COLUMNS:
                raise Unreadable(
                    f"has a sheet over the limit of {limits.SHEET_CELLS:,} cells or "
                    f"{limits.COLUMNS:,} columns; clear any far-off cells, or save it as CSV"
                )


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        # Excel keeps 15 digits, so a longer whole number is left looking as damaged as it is.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _column(cells: Sequence[Any]) -> list[str]:
    """Excel stores midnight as it stores a date, so the column's other cells decide."""
    kinds = list(map(type, cells))
    if kinds.count(datetime) > kinds.count(date) > 0:
        return [f"{cell} 00:00:00" if type(cell) is date else _text(cell) for cell in cells]
    return [cell if type(cell) is str else _text(cell) for cell in cells]


def _sheet_batches(file: str, sheet: CalamineSheet, known: Collection[str]) -> Iterator[Batch]:
    rows = sheet.iter_rows()
    skipped = 0
    for first in rows:
        if any(cell != "" for cell in first):
            break
        skipped += 1
    else:
        return
    start = [first, *islice(rows, SAMPLE_ROWS)]
    sample = [[_text(cell) for cell in row] for row in start]
    at = find_header(sample, known)
    if at is None:
        return
    header = Header.of(sample[at], sample[at + 1 :])
    body, line = chain(start[at + 1 :], rows), skipped + at + 2
    while True:
        held, size = [], 0
        for row in body:
            held.append(row)
            size += sum(len(cell) if type(cell) is str else 8 for cell in row) + len(row)
            if size > limits.BATCH_BYTES:
                break
        columns = list(zip(*held, strict=True)) or [()] * len(header.names)
        cells = {str(index): text_array(_column(cells)) for index, cells in enumerate(columns)}
        lines = np.arange(line, line + len(held))
        yield header.apply(Batch(part_name(file, sheet.name), cells, lines, part=sheet.name))
        line += len(held)
        if size <= limits.BATCH_BYTES:
            return


def workbook_batches(
    file: str, stream: IO[bytes], packed_bytes: int, known: Collection[str]
) -> Iterator[Batch]:
    try:
        _check_size(open_zip(stream), packed_bytes)
        stream.seek(0)
        with CalamineWorkbook.from_filelike(stream) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                if sheet.start is not None:
                    yield from _sheet_batches(file, sheet, known)
    except (CalamineError, NotImplementedError, RuntimeError):
        raise Unreadable(_DAMAGED) from None
