"""Telling a row of the table from a line of a note.

Two stray quotes make valid CSV out of everything between them, so the grammar alone cannot say
whether a cell of several lines is one note or has swallowed other patients' rows.
"""

import re
from collections.abc import Sequence

_DATE = re.compile(
    rb"\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}(?:[ T]\d[\d:.+\- APMZapm]{0,30})?"
)
_ID = re.compile(rb"(?=\D{0,63}\d)[\w./-]{1,64}|\d{3} \d{3} \d{4}")
_WORD = re.compile(rb"[\w./-]{1,64}")


class RowShape:
    """Where a row has its dates and ids, counted from the left or, after its text, the right."""

    def __init__(self, cells: Sequence[bytes], text: int, delimiter: bytes) -> None:
        self._delimiter = delimiter
        self._width = len(cells)
        others = {
            index if index < text else index - len(cells): cell.strip(b'" ')
            for index, cell in enumerate(cells)
            if index != text
        }
        self._dates = [at for at, cell in others.items() if _DATE.fullmatch(cell)]
        rest = {at: cell for at, cell in others.items() if at not in self._dates}
        self._id = _ID if self._dates or any(map(_ID.fullmatch, rest.values())) else _WORD
        self._ids = {at: cell for at, cell in rest.items() if self._id.fullmatch(cell)}

    def fits(self, line: bytes) -> bool:
        cells = line.split(self._delimiter)
        if len(cells) < max(2, self._width - 1):
            return False
        dates = sum(bool(_DATE.fullmatch(cells[at].strip(b'" '))) for at in self._dates)
        ids = [at for at in self._ids if self._id.fullmatch(cells[at].strip(b'" '))]
        if dates:
            return bool(ids) or (not self._ids and len(cells) >= self._width)
        # With no date to go by, more is asked: prose has a space after its commas.
        if len(cells) < self._width or cells[1].startswith(b" "):
            return False
        alike = [at for at in ids if _family(cells[at]) == _family(self._ids[at])]
        if self._dates:
            return sum(not cells[at].isdigit() for at in alike) >= 2
        return len(alike) >= max(1, min(2, len(self._ids)))


def _family(identifier: bytes) -> str:
    if identifier.isdigit():
        return "number"
    return "long" if len(identifier) > 15 else "lettered" if identifier[:1].isalpha() else "other"
