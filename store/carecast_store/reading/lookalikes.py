"""Telling the break between two rows from a line break in a note.

Two stray quotes make valid CSV out of everything between them, so the grammar alone cannot say
whether a cell of several lines is one note or has swallowed other patients' rows. Nor can it say
whether a line that is no row is a faulty one, or the rest of a note that had no quotes.
"""

import re
from collections.abc import Sequence

_DATE = re.compile(
    rb"\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}(?:[ T]\d[\d:.+\- APMZapm]{0,30})?"
)
_ID = re.compile(rb"(?=\D{0,63}\d)[\w./-]{1,64}|\d{3} \d{3} \d{4}")
_FIGURE = re.compile(rb" .*|[\d.]+")
_WORD = re.compile(rb"[\w./-]{1,64}")


class RowShape:
    """Where a row has its dates and ids, on either side of the cell with its text."""

    def __init__(self, cells: Sequence[bytes], text: int, separator: bytes) -> None:
        self._separator, self._leading, self._trailing = separator, text, len(cells) - text - 1
        others = [cell.strip(b'"') for cell in (*cells[:text], *cells[text + 1 :])]
        self._dates = [at for at, cell in enumerate(others) if _DATE.fullmatch(cell)]
        rest = {at: cell for at, cell in enumerate(others) if at not in self._dates}
        self._id = _ID if self._dates or any(map(_ID.fullmatch, rest.values())) else _WORD
        self._ids = {at: cell for at, cell in rest.items() if self._id.fullmatch(cell)}
        # Whether a row is known by how it begins; if its text comes first, it is by how it ends.
        self.leads = not self._trailing or any(at < text for at in (*self._ids, *self._dates))

    @property
    def landmarks(self) -> tuple[int, int]:
        return len(self._dates), len(self._ids) * (self._id is _ID)

    def _holds(self, at: int, cell: bytes, any_id: bool = False) -> bool:
        """Whether a cell could be the date or the id at that place."""
        if at in self._dates:
            return bool(_DATE.fullmatch(cell))
        is_id = at in self._ids and bool(self._id.fullmatch(cell))
        return is_id and (any_id or _akin(cell, self._ids[at]))

    def bounds_row(self, line: bytes, any_id: bool = False) -> bool:
        """Whether a line is a row's first, or its last where rows are known by their ends."""
        if self.leads:
            places = range(self._leading)
            cells = dict(zip(places, line.split(self._separator, self._leading), strict=False))
        else:
            places = range(self._leading + self._trailing - 1, self._leading - 1, -1)
            last = line.rsplit(self._separator, self._trailing)[::-1]
            cells = dict(zip(places, last, strict=False))
        cells = {at: cell.strip(b'" ') for at, cell in cells.items()}
        any_id |= any(self._holds(at, cells.get(at, b"")) for at in self._dates)
        held = {at for at, cell in cells.items() if self._holds(at, cell, any_id)}
        asked = min(2, len({*self._ids, *self._dates}.intersection(places)))
        if self._separator in line and len(held) >= max(not any_id, asked):
            return True
        return any(_stem(cells[at]) == _stem(self._ids.get(at, b"")) != b"" for at in held)

    def _nearly(self, cells: Sequence[bytes]) -> bool:
        """Whether two of a row's ids and dates are there, allowing for a missing field."""
        return any(
            sum(self._holds(at + (at >= gap) * step, cell) for at, cell in enumerate(cells)) >= 2
            for gap in range(len(cells))
            for step in (0, 1)
        )

    def fits(self, ending: bytes, beginning: bytes) -> bool:
        """Whether one line ends as a row would, and another begins as one would."""
        *leading, after = beginning.split(self._separator, self._leading)
        _, *trailing = ending.rsplit(self._separator, self._trailing)
        whole = (len(leading), len(trailing)) == (self._leading, self._trailing)
        near = [cell.strip(b'"') for cell in leading + trailing]
        cells = near[: None if whole else len(leading)]
        cells += [b""] * (self._leading + self._trailing - len(cells))
        ids = [at for at in self._ids if self._id.fullmatch(cells[at])]
        dated = any(_DATE.fullmatch(cells[at]) for at in self._dates)
        if dated and len(ids) >= min(2, len(self._ids)):
            return True
        # With no date to go by, more is asked. Prose has a space after its commas.
        alike = [at for at in ids if _family(cells[at]) == _family(self._ids[at])]
        if self._dates:
            # The row may have a bad date or lack a field; a line of figures is no row.
            stems = [at for at in alike if _stem(cells[at]) == _stem(self._ids[at]) != b""]
            in_place = near if whole else [*near, after.strip(b'"')]
            if all(_FIGURE.fullmatch(in_place[min(at, len(in_place) - 1)]) for at in self._dates):
                return len(stems) >= 2
            return self._nearly(near) or (whole and not dated and len(alike) >= 2)
        prose = self._leading == 1 and after.startswith(b" ")
        return whole and not prose and len(alike) >= max(1, min(2, len(self._ids)))


def _stem(identifier: bytes) -> bytes:
    return identifier.rstrip(b"0123456789")


def _akin(one: bytes, other: bytes) -> bool:
    """Ids from one system share their letters, or else are about as long as each other."""
    if _stem(one) == _stem(other) != b"":
        return True
    return _family(one) == _family(other) and abs(len(one) - len(other)) <= 1 + len(other) // 4


def _family(identifier: bytes) -> str:
    if identifier.isdigit():
        return "number"
    return "long" if len(identifier) > 15 else "lettered" if identifier[:1].isalpha() else "other"
