"""Finding a text table's delimiter and header."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from carecast_store.reading.batches import Unreadable
from carecast_store.reading.headers import SAMPLE_ROWS, find_header, known_names

# Under the csv module's limit on a field.
_SAMPLE_BYTES = 128_000
_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    # A space follows each delimiter.
    padded: bool
    header: list[str]
    header_lines: int
    below: list[list[str]]
    score: tuple[float, ...]

    @property
    def whole_rows(self) -> list[list[str]]:
        return [row for row in self.below if len(row) == len(self.header)]

    @property
    def text_column(self) -> int | None:
        """The column of free text, if there is one: that so named, or else the wordiest."""
        for at, name in enumerate(self.header):
            if name.strip().lower().endswith("text"):
                return at
        columns = zip(*self.whole_rows, strict=True)
        words = [max(len(_WORD.findall(cell)) for cell in cells) for cells in columns]
        return words.index(max(words)) if max(words, default=0) >= 3 else None


def _try_dialect(sample: str, delimiter: str, known: Collection[str]) -> Dialect | None:
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    read = [(row, reader.line_num) for row in islice(reader, SAMPLE_ROWS)]
    rows = [row for row, _ in read]
    at = find_header(rows, known)
    if at is None:
        return None
    header, below = rows[at], [row for row in rows[at + 1 :] if len(row) > 1]
    line = next(islice(io.StringIO(sample, newline=""), read[at][1] - 1, None))
    padded = 0 < line.count(delimiter) == line.count(f"{delimiter} ")
    agreeing = sum(abs(len(row) - len(header)) <= 1 for row in below) + 1
    score = (len(header) > 1, known_names(header, known), agreeing, -at, len(header))
    if below and all(len(row) == len(header) + 1 and not row[-1] for row in below):
        header = [*header, ""]
    elif below and not header[-1] and all(len(row) == len(header) - 1 for row in below):
        header = header[:-1]
    return Dialect(delimiter, padded, header, read[at][1], below, score)


def find_dialect(start: bytes, known: Collection[str]) -> Dialect:
    sample = start[:_SAMPLE_BYTES].decode(errors="ignore").replace("\r\r\n", "\n")
    tried = [_try_dialect(sample, mark, known) for mark in ",\t;|" if mark in sample or mark == ","]
    best = max(filter(None, tried), key=lambda dialect: dialect.score, default=None)
    if best is None:
        raise Unreadable("is empty")
    if "\0" in "".join(best.header):
        raise Unreadable("is not text, or is UTF-16 with no byte-order mark; save it as UTF-8")
    return best
