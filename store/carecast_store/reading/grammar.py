"""What a row looks like in one text table."""

import re
from itertools import pairwise

from carecast_store.reading.dialects import Dialect
from carecast_store.reading.headers import FOOTER
from carecast_store.reading.lookalikes import RowShape

END = rb"(?:\r{0,2}\n|\r)"
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_QUOTED_ON_ONE_LINE = rb'"[^"\r\n]*+(?:""[^"\r\n]*+)*+"'


class Grammar:
    def __init__(self, dialect: Dialect, first_rows: bytes) -> None:
        self.width, self.delimiter = len(dialect.header), dialect.delimiter.encode()
        self.separator = self.delimiter + b" " * dialect.padded
        mark, pad = re.escape(self.delimiter), rb" *+" if dialect.padded else b""
        plain = rb'(?!")[^%b\r\n]*+' % mark
        cell, short = (rb"%b(?>%b|%b)" % (pad, q, plain) for q in (_QUOTED, _QUOTED_ON_ONE_LINE))
        row = rb"(?![\r\n])%b(?:%b%b){%d}+%b"
        self.cell = re.compile(rb"%b(%b|%b)(%b|%b)" % (pad, _QUOTED, plain, mark, END))
        self.row = re.compile(row % (cell, mark, cell, self.width - 1, END))
        self.text = dialect.text_column
        self.usual = self._usual_shape(dialect)
        # A line of prose can have as many commas as a row, but has a space after the first.
        prose = rb'[^"%b\r\n]*+%b ' % (mark, mark)
        if self.usual is None or re.match(prose, first_rows):
            prose = rb"(?!)"
        self.prose = re.compile(prose)
        self.short_rows = re.compile(
            rb"(?:(?!%b)%b)*+" % (prose, row % (short, mark, short, self.width - 1, END))
        )
        self.ragged_row = re.compile(
            rb"%b(?:%b%b){0,%d}+%b" % (cell, mark, cell, self.width + 50, END)
        )
        self.filler = re.compile(rb'(?:%b|[\s\x1a%b]|"")*+' % (FOOTER.encode(), mark))
        # Prose has a space after its commas, so most notes need no closer look.
        self.unspaced = re.compile(re.escape(self.separator) + rb"(?! )")
        self.blank_lines = re.compile(rb"[\r\n]++")

    def _usual_shape(self, dialect: Dialect) -> RowShape | None:
        """That of the early row with most dates and ids, in a table with free text."""
        if self.text is None:
            return None
        rows = dialect.whole_rows or dialect.below[:1]
        shapes = (self.shape([cell.strip().encode() for cell in row], self.text) for row in rows)
        return max(shapes, key=lambda shape: shape.landmarks, default=None)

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

    def opens_with_quotation(self, cells: list[bytes]) -> bool:
        """Tab and pipe exports often quote nothing, so a note may begin with a patient's words."""
        return (
            self.delimiter in b"\t|"
            and len(cells) == self.width
            and all(cell.count(b'"') % 2 == 0 for cell in cells)
            and not any(cell.startswith(b'"') and cell.endswith(b'"') for cell in cells)
        )

    def wrong_width(self, count: int) -> str:
        return (
            f"has {count} {'field' if count == 1 else 'fields'} where the header has {self.width}; "
            "text with a separator or a line break needs quotes round it"
        )
