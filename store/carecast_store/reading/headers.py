"""Finding the header under any title rows, and dropping rows that are not data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.reading import limits
from carecast_store.reading.batches import Batch, Unreadable, mask, matches, present, tidy
from carecast_store.reading.names import squash

SAMPLE_ROWS = 100
FOOTER = r"\(\d+ rows?(?:\(s\))?(?: affected)?\)|Completion time: \d{4}-\S+|\d+ rows selected\."
_VALUE = re.compile(r"[\d\s.,:/+£-]+|\d{4}-\d\d-\d\d.*")

Rows = Sequence[Sequence[str]]


def _filled(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def known_names(row: Sequence[str], known: Collection[str]) -> int:
    return len({squash(cell) for cell in row if len(cell) <= limits.KEY_CHARACTERS} & {*known})


def _only_names(row: Sequence[str]) -> bool:
    cells = _filled(row)
    return len(set(cells)) == len(cells) and not any(map(_VALUE.fullmatch, cells))


def find_header(rows: Rows, known: Collection[str]) -> int | None:
    """The first row that names columns we know, or else the first as wide as the table."""
    used = [index for index, row in enumerate(rows) if _filled(row)]
    if not used:
        return None
    for index in used:
        if known_names(rows[index], known) >= 2:
            return index
    ids = [name for name in known if name.endswith("id")]
    for index in used:
        if known_names(rows[index], ids):
            return index
    counts = Counter(len(_filled(rows[index])) for index in used)
    usual = max(counts, key=lambda count: (counts[count] * count, count))
    wide = [index for index in used if len(_filled(rows[index])) * 2 > usual]
    for index, following in pairwise(wide):
        row, below = _filled(rows[index]), _filled(rows[following])
        is_title = (row[0].startswith("#") and len(row) != usual) or (
            _only_names(below)
            and (len(row) < len(below) == usual or not _only_names(row) or following > index + 1)
            and not (len(row) == len(below) and _only_names(row))
        )
        if not is_title:
            return index
    return wide[-1]


@dataclass(frozen=True)
class Header:
    """A name for each column; None for one that has no name and must stay empty."""

    names: list[str | None]
    # R and pandas write row numbers in a first column with no name.
    numbered: bool

    @classmethod
    def of(cls, row: Sequence[str], below: Rows) -> "Header":
        if len(row) > limits.COLUMNS:
            raise Unreadable(f"has more than the limit of {limits.COLUMNS:,} columns")
        cells = [cell.replace("\ufeff", "").replace("\0", "").strip() for cell in row]
        if any(len(cell) > limits.KEY_CHARACTERS for cell in cells):
            raise Unreadable(
                f"has no header row, or a column name over {limits.KEY_CHARACTERS} characters"
            )
        last = max((index for index, cell in enumerate(cells) if cell), default=0)
        names: list[str | None] = []
        for index, cell in enumerate(cells):
            in_use = index < last and any(_filled(other[index : index + 1]) for other in below)
            names.append(cell or (f"column_{index + 1}" if in_use else None))
        firsts = _filled([other[0] for other in below if len(other) > 1])
        return cls(names, bool(not cells[0] and firsts and all(map(str.isdigit, firsts))))

    def apply(self, batch: Batch) -> Batch:
        """Name a batch's columns, which come in order, and drop the rows that are not data."""
        batch = batch.keep(~self._not_data(list(batch.columns.values())))
        columns: dict[str, pa.Array] = {}
        unnamed = np.zeros(len(batch), bool)
        for name, cells in list(zip(self.names, batch.columns.values(), strict=True))[
            self.numbered :
        ]:
            if name is None:
                unnamed |= present(tidy(cells))
                continue
            # Trailing spaces keep a repeated name apart until its columns have been compared.
            while name in columns:
                name += " "
            columns[name] = cells
        return replace(batch, columns=columns).refuse(
            unnamed, None, "has a value under no column name; put quotes round text with separators"
        )

    def _not_data(self, columns: list[pa.Array]) -> np.ndarray:
        """Empty rows, rules under the header, footers, and the header again in joined files."""
        rows = np.arange(len(columns[0]))
        blank = again = rule = np.ones(len(rows), bool)
        for position, (name, cells) in enumerate(zip(self.names, columns, strict=True)):
            cells = pc.utf8_trim(cells.take(rows) if position else cells, " \t\ufeff").fill_null("")
            empty = r"^$" if position else rf"^(?:{FOOTER})?$"
            blank = blank & matches(cells, empty)
            rule = rule & (pc.binary_length(cells).to_numpy() > 1) & matches(cells, r"^-+$")
            again = again & mask(pc.equal(cells, name or ""))
            still = blank | again | rule
            rows, blank, again, rule = rows[still], blank[still], again[still], rule[still]
            if not len(rows):
                break
        dropped = np.zeros(len(columns[0]), bool)
        dropped[rows] = True
        return dropped
