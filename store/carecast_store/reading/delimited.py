"""CSV and its relatives.

A strict grammar picks out the sound rows and counts their lines; Arrow then splits only those
into cells. A row that breaks the grammar costs its own lines and no others, unless it may be part
of the note beside it.
"""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv

from carecast_store.chunks import Refusal
from carecast_store.reading import limits
from carecast_store.reading.batches import Batch, Unreadable
from carecast_store.reading.dialects import find_dialect
from carecast_store.reading.grammar import END, Grammar
from carecast_store.reading.headers import Header
from carecast_store.reading.lookalikes import RowShape

_LINE_END = re.compile(END)
_LINE_BREAK = re.compile(rb"[\r\n]")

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

        self.grammar = Grammar(dialect, self.data[self.at : self.at + limits.MB])

        self.sound = bytearray()
        self.lines: list[int] = []
        self.refusals: list[Refusal] = []
        # After a stray quote: the shape of a row, since the rest of that note may follow.
        self.awaited: RowShape | None = None
        # The last sound row, for as long as the next line could be more of its text.
        self.latest = self.requoted = b""
        # Whether the last line was the start of a text whose row ends on a later one.
        self.unfinished = False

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
            elif blank := self.grammar.blank_lines.match(self.data, self.at, stop):
                self.at, self.line = blank.end(), self.line + _count_lines(blank[0])
            elif row := self.grammar.row.match(self.data, self.at):
                self.take_long_row(row[0])
            else:
                self.take_bad_row()

    def take_short_rows(self, stop: int) -> bool:
        found = self.grammar.short_rows.match(self.data, self.at, stop)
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

    def take_long_row(self, row: bytes) -> None:
        count = max(1, row.count(self.line_mark))
        if inner := self.grammar.swallowed(row):
            cause = _SWALLOWED.format(self.line, self.line + count - 1)
            for offset in (0, *inner):
                self.refuse(self.line + min(offset, count - 1), cause)
        elif self.unfinished and self.has_bare_text(row):
            self.refuse(self.line, _BROKEN)
            self.unfinished = self.is_fragment(row)
        elif self.grammar.prose.match(row) and self.is_fragment(row, any_id=True):
            self.refuse_row(self.line, row, _BROKEN)
        else:
            self.accept(row, self.line)
            self.unfinished = False
        self.at, self.line = self.at + len(row), self.line + count

    def has_bare_text(self, row: bytes) -> bool:
        return row is self.requoted or not self.grammar.cells(row)[
            self.grammar.text or 0
        ].startswith(b'"')

    def is_fragment(self, row: bytes, any_id: bool = False) -> bool:
        if self.grammar.usual is None:
            return False
        shapes = [self.grammar.usual]
        if self.latest:
            # Ids grow longer down a file.
            shapes.append(
                self.grammar.shape(self.grammar.cells(self.latest), self.grammar.text or 0)
            )
        return not any(shape.bounds_row(row.rstrip(b"\r\n"), any_id) for shape in shapes)

    def refuse_row(self, line: int, row: bytes, cause: str) -> None:
        """If it may be part of a note that had no quotes, that note's own row goes with it."""
        self.unfinished = False
        if self.grammar.usual and self.is_fragment(row):
            if not self.grammar.usual.leads:
                self.unfinished = True
            elif self.latest and self.has_bare_text(self.latest):
                self.refuse(self.take_back()[1], _BROKEN)
        self.refuse(line, cause)

    def take_bad_row(self) -> None:
        grammar, start, number = self.grammar, self.at, self.line
        ragged = grammar.ragged_row.match(self.data, start)
        line = self.take_line()
        if grammar.filler.fullmatch(line):
            return
        if ragged and not grammar.swallowed(ragged[0]):
            self.at, self.line = ragged.end(), number + max(1, ragged[0].count(self.line_mark))
            self.refuse_row(number, ragged[0], grammar.wrong_width(len(grammar.cells(ragged[0]))))
        elif b'"' not in line:
            self.refuse_row(number, line, grammar.wrong_width(line.count(grammar.delimiter) + 1))
        elif not self.unfinished and grammar.opens_with_quotation(line.split(grammar.delimiter)):
            quoted = (b'"%b"' % cell.replace(b'"', b'""') for cell in line.split(grammar.delimiter))
            self.requoted = grammar.delimiter.join(quoted) + b"\n"
            self.accept(self.requoted, number)
        else:
            endless = not self.ended and self.data.find(b'"', self.at) < 0
            cause = f"{_STRAY_QUOTE}. Or it {limits.LONG_ROW}" if endless else _STRAY_QUOTE
            self.refuse_row(number, line, cause)
            cells = line.split(grammar.separator)
            text = max(range(len(cells)), key=lambda at: cells[at].count(b'"') % 2)
            self.awaited = grammar.shape(cells, text)

    def skip_rest_of_note(self, shape: RowShape) -> None:
        start, number = self.at, self.line
        line = self.take_line()
        if shape.fits(line, line) or (
            self.grammar.width > 2 and self.grammar.row.match(self.data, start)
        ):
            self.at, self.line, self.awaited = start, number, None
        elif not self.grammar.filler.fullmatch(line):
            self.refuse_row(number, line, "is not a whole row, and follows one with a stray quote")

    def batch(self) -> Batch:
        more = not self.ended or self.at < len(self.data)
        waiting = self.take_back() if more and self.grammar.usual and self.latest else None
        text, names = bytes(self.sound), [str(index) for index in range(self.grammar.width)]
        if self.dialect.padded:
            text = self.grammar.cell.sub(rb"\1\2", text)
        columns = [pa.array([], pa.string())] * self.grammar.width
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
            semicolons=self.grammar.delimiter == b";",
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
