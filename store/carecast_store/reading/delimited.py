"""CSV and its relatives.

A strict grammar picks out the sound rows and counts their lines; Arrow then splits only those
into cells. A row that breaks the grammar costs its own lines and no others, unless it may be part
of the note beside it.
"""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from carecast_store.chunks import Refusal
from carecast_store.reading import limits
from carecast_store.reading.batches import Batch, Unreadable
from carecast_store.reading.dialects import find_dialect
from carecast_store.reading.headers import FOOTER, Header
from carecast_store.reading.lookalikes import RowShape

_END = rb"(?:\r{0,2}\n|\r)"
_LINE_END = re.compile(_END)
_LINE_BREAK = re.compile(rb"[\r\n]")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_QUOTED_ON_ONE_LINE = rb'"[^"\r\n]*+(?:""[^"\r\n]*+)*+"'

_STRAY_QUOTE = "has a stray quote; put quotes round the whole text and double those inside it"
_SWALLOWED = (
    "lies between quotes on lines {} and {} that enclose what look like other rows; "
    "remove or double the stray quotes"
)
_BROKEN = (
    "holds part of a text that seems to run over several lines; "
    "text with a line break needs quotes round it"
)


class _Scanner:
    def __init__(self, file: str, blocks: Iterator[bytes], known: Collection[str]) -> None:
        self.file, self.blocks = file, blocks
        self.data, self.at, self.line, self.ended = b"", 0, 1, False
        self.fill()
        dialect = self.dialect = find_dialect(self.data, known)
        self.header = Header.of(dialect.header, dialect.below)
        for _ in range(dialect.header_lines):
            self.take_line()
        self.line_mark = b"\r" if self.data[self.at - 1 : self.at] == b"\r" else b"\n"

        self.width, self.delimiter = len(dialect.header), dialect.delimiter.encode()
        self.separator = self.delimiter + b" " * dialect.padded
        mark, pad = re.escape(self.delimiter), rb" *+" if dialect.padded else b""
        plain = rb'(?!")[^%b\r\n]*+' % mark
        cell, short = (rb"%b(?>%b|%b)" % (pad, q, plain) for q in (_QUOTED, _QUOTED_ON_ONE_LINE))
        row = rb"(?![\r\n])%b(?:%b%b){%d}+%b"
        self.cell = re.compile(rb"%b(%b|%b)(%b|%b)" % (pad, _QUOTED, plain, mark, _END))
        self.row = re.compile(row % (cell, mark, cell, self.width - 1, _END))
        self.text = dialect.text_column
        self.usual = self.usual_shape()
        # A line of prose can have as many commas as a row, but has a space after the first.
        prose = rb'[^"%b\r\n]*+%b ' % (mark, mark)
        if self.usual is None or re.match(prose, self.data[self.at : self.at + limits.MB]):
            prose = rb"(?!)"
        self.prose = re.compile(prose)
        self.short_rows = re.compile(
            rb"(?:(?!%b)%b)*+" % (prose, row % (short, mark, short, self.width - 1, _END))
        )
        self.ragged_row = re.compile(
            rb"%b(?:%b%b){0,%d}+%b" % (cell, mark, cell, self.width + 50, _END)
        )
        self.filler = re.compile(rb'(?:%b|[\s\x1a%b]|"")*+' % (FOOTER.encode(), mark))
        # Prose has a space after its commas, so most notes need no closer look.
        self.unspaced = re.compile(re.escape(self.separator) + rb"(?! )")
        self.blank_lines = re.compile(rb"[\r\n]++")

        self.sound = bytearray()
        self.lines: list[int] = []
        self.refusals: list[Refusal] = []
        # After a stray quote: the shape of a row, since the rest of that note may follow.
        self.awaited: RowShape | None = None
        # The last sound row, for as long as the next line could be more of its text.
        self.latest = self.requoted = b""
        # Whether the last line was the start of a text whose row ends on a later one.
        self.unfinished = False

    def usual_shape(self) -> RowShape | None:
        """That of the first row, in a table with free text."""
        if self.text is None or not (rows := self.dialect.whole_rows or self.dialect.below):
            return None
        return self.shape([cell.strip().encode() for cell in rows[0]], self.text)

    def fill(self) -> None:
        """Hold a batch and the longest allowed row beyond it."""
        pieces = [self.data[self.at :]]
        held = len(pieces[0])
        while not self.ended and held < limits.BATCH_BYTES + limits.ROW_BYTES:
            block = next(self.blocks, None)
            self.ended = block is None
            pieces.append(b"\n" if block is None else block)
            held += len(pieces[-1])
        self.data, self.at = b"".join(pieces), 0

    def take_line(self) -> bytes:
        start = self.at
        end = _LINE_END.search(self.data, start)
        if end is None:
            raise Unreadable(limits.LONG_ROW, self.line)
        self.at, self.line = end.end(), self.line + 1
        return self.data[start : end.start()]

    def refuse(self, line: int, cause: str) -> None:
        self.refusals.append(Refusal(self.file, line, None, cause))
        self.latest = b""

    def accept(self, row: bytes, line: int) -> None:
        self.sound += row
        self.lines.append(line)
        self.latest = row

    def take_back(self) -> tuple[bytes, int]:
        del self.sound[-len(self.latest) :]
        return self.latest, self.lines.pop()

    def scan(self) -> None:
        """Sort about one batch of the text held into sound rows and refusals."""
        edge = _LINE_END.search(self.data, self.at + limits.BATCH_BYTES)
        stop = edge.end() if edge else min(len(self.data), self.at + limits.BATCH_BYTES)
        while self.at < stop and len(self.refusals) < limits.BATCH_ROWS:
            if not self.ended and self.skip_endless_line():
                return
            if self.awaited:
                self.skip_rest_of_note(self.awaited)
            elif not self.unfinished and self.take_short_rows(stop):
                continue
            elif blank := self.blank_lines.match(self.data, self.at, stop):
                self.at, self.line = blank.end(), self.line + _count_lines(blank[0])
            elif row := self.row.match(self.data, self.at):
                self.take_long_row(row[0])
            else:
                self.take_bad_row()

    def take_short_rows(self, stop: int) -> bool:
        found = self.short_rows.match(self.data, self.at, stop)
        if not found or not (run := found[0]):
            return False
        count, end = _count_lines(run), len(run.rstrip(b"\r\n"))
        last = run.rfind(b"\n", 0, end) + 1
        self.latest = run[max(last, run.rfind(b"\r", last, end) + 1) :]
        self.sound += run
        self.lines += range(self.line, self.line + count)
        self.at, self.line = found.end(), self.line + count
        return True

    def skip_endless_line(self) -> bool:
        if _LINE_BREAK.search(self.data, self.at, self.at + limits.ROW_BYTES):
            return False
        self.refuse(self.line, limits.LONG_ROW)
        while not _LINE_BREAK.search(self.data, self.at):
            self.at = len(self.data)
            self.fill()
        self.take_line()
        return True

    def cells(self, row: bytes) -> list[bytes]:
        return [cell for cell, _ in self.cell.findall(row)]

    def swallowed(self, row: bytes) -> list[int]:
        """Which later lines of a row look like rows themselves, counting its first as 0."""
        if not self.unspaced.search(row, row.find(b'"'), row.rfind(b'"')):
            return []
        cells, found, passed = self.cells(row), [], 0
        for text, cell in enumerate(cells):
            if cell.startswith(b'"') and len(lines := cell.splitlines()) > 1:
                if self.unspaced.search(cell):
                    shape = self.shape(cells, text)
                    # An empty line may lie between two rows.
                    filled = [(at, line) for at, line in enumerate(lines) if line]
                    breaks = pairwise(filled)
                    found += [passed + at for (_, a), (at, b) in breaks if shape.fits(a, b)]
                passed += len(lines) - 1
        return found

    def shape(self, cells: list[bytes], text: int) -> RowShape:
        text = min(text, self.width - 1)
        return RowShape((cells + [b""] * self.width)[: self.width], text, self.separator)

    def take_long_row(self, row: bytes) -> None:
        count = max(1, row.count(self.line_mark))
        if inner := self.swallowed(row):
            cause = _SWALLOWED.format(self.line, self.line + count - 1)
            for offset in (0, *inner):
                self.refuse(self.line + min(offset, count - 1), cause)
        elif self.unfinished and self.has_bare_text(row):
            self.refuse(self.line, _BROKEN)
            self.unfinished = self.is_fragment(row)
        elif self.prose.match(row) and self.is_fragment(row):
            self.refuse_row(self.line, row, _BROKEN)
        else:
            self.accept(row, self.line)
            self.unfinished = False
        self.at, self.line = self.at + len(row), self.line + count

    def has_bare_text(self, row: bytes) -> bool:
        return row is self.requoted or not self.cells(row)[self.text or 0].startswith(b'"')

    def is_fragment(self, row: bytes) -> bool:
        return self.usual is not None and not self.usual.bounds_row(row.rstrip(b"\r\n"))

    def refuse_row(self, line: int, row: bytes, cause: str) -> None:
        """If it may be part of a note that had no quotes, that note's own row goes with it."""
        self.unfinished = False
        if self.usual and self.is_fragment(row):
            if not self.usual.leads:
                self.unfinished = True
            elif self.latest and self.has_bare_text(self.latest):
                self.refuse(self.take_back()[1], _BROKEN)
        self.refuse(line, cause)

    def take_bad_row(self) -> None:
        start, number = self.at, self.line
        ragged = self.ragged_row.match(self.data, start)
        line = self.take_line()
        if self.filler.fullmatch(line):
            return
        if ragged and not self.swallowed(ragged[0]):
            self.at, self.line = ragged.end(), number + max(1, ragged[0].count(self.line_mark))
            self.refuse_row(number, ragged[0], self.wrong_width(len(self.cells(ragged[0]))))
        elif b'"' not in line:
            self.refuse_row(number, line, self.wrong_width(line.count(self.delimiter) + 1))
        elif not self.unfinished and self.opens_with_quotation(line.split(self.delimiter)):
            quoted = (b'"%b"' % cell.replace(b'"', b'""') for cell in line.split(self.delimiter))
            self.requoted = self.delimiter.join(quoted) + b"\n"
            self.accept(self.requoted, number)
        else:
            endless = not self.ended and self.data.find(b'"', self.at) < 0
            cause = f"{_STRAY_QUOTE}. Or it {limits.LONG_ROW}" if endless else _STRAY_QUOTE
            self.refuse_row(number, line, cause)
            cells = line.split(self.separator)
            text = max(range(len(cells)), key=lambda at: cells[at].count(b'"') % 2)
            self.awaited = self.shape(cells, text)

    def opens_with_quotation(self, cells: list[bytes]) -> bool:
        """Tab and pipe exports often quote nothing, so a note may begin with a patient's words."""
        return (
            self.delimiter in b"\t|"
            and len(cells) == self.width
            and all(cell.count(b'"') % 2 == 0 for cell in cells)
            and not any(cell.startswith(b'"') and cell.endswith(b'"') for cell in cells)
        )

    def skip_rest_of_note(self, shape: RowShape) -> None:
        start, number = self.at, self.line
        line = self.take_line()
        if shape.fits(line, line) or (self.width > 2 and self.row.match(self.data, start)):
            self.at, self.line, self.awaited = start, number, None
        elif not self.filler.fullmatch(line):
            self.refuse_row(number, line, "is not a whole row, and follows one with a stray quote")

    def wrong_width(self, count: int) -> str:
        return (
            f"has {count} {'field' if count == 1 else 'fields'} where the header has {self.width}; "
            "text with a separator or a line break needs quotes round it"
        )

    def batch(self) -> Batch:
        more = not self.ended or self.at < len(self.data)
        waiting = self.take_back() if more and self.usual and self.latest else None
        text, names = bytes(self.sound), [str(index) for index in range(self.width)]
        if self.dialect.padded:
            text = self.cell.sub(rb"\1\2", text)
        columns = [pa.array([], pa.string())] * self.width
        if text:
            table = pyarrow.csv.read_csv(
                # The empty line keeps Arrow from taking a row's first character for a BOM.
                pa.BufferReader(b"\n" + text),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(text) + 2, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=self.dialect.delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            columns = [column.combine_chunks() for column in table.columns]
        batch = Batch(
            self.file,
            dict(zip(names, columns, strict=True)),
            np.array(self.lines, np.int64),
            self.refusals,
            semicolons=self.delimiter == b";",
        )
        self.sound, self.lines, self.refusals = bytearray(), [], []
        if waiting:
            self.accept(*waiting)
        return self.header.apply(batch)


def _count_lines(text: bytes) -> int:
    if b"\r" not in text or text.count(b"\r") == text.count(b"\r\n"):
        return text.count(b"\n")
    return len(_LINE_END.findall(text))


def delimited_batches(
    file: str, blocks: Iterator[bytes], known: Collection[str]
) -> Iterator[Batch]:
    scanner = _Scanner(file, blocks, known)
    while True:
        scanner.scan()
        yield scanner.batch()
        scanner.fill()
        if not scanner.data:
            return
