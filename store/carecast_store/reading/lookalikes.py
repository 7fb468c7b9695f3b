"""Telling the break between two rows from a line break in a note.

Two stray quotes make valid CSV out of everything between them, so the grammar alone cannot say
whether a cell of several lines is one note or has swallowed other patients' rows.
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

    def fits(self, ending: bytes, beginning: bytes) -> bool:
        """Whether one line ends as a row would, and another begins as one would."""
        *leading, after = beginning.split(self._separator, self._leading)
        _, *trailing = ending.rsplit(self._separator, self._trailing)
        whole = (len(leading), len(trailing)) == (self._leading, self._trailing)
        cells = [cell.strip(b'"') for cell in leading + (trailing if whole else [])]
        cells += [b""] * (self._leading + self._trailing - len(cells))
        ids = [at for at in self._ids if self._id.fullmatch(cells[at])]
        if any(_DATE.fullmatch(cells[at]) for at in self._dates):
            return len(ids) >= min(2, len(self._ids))
        # With no date to go by, more is asked. Prose has a space after its commas.
        alike = [at for at in ids if _family(cells[at]) == _family(self._ids[at])]
        if self._dates:
            # The row's own date may be what is wrong with it; a line of figures is no row.
            figures = all(_FIGURE.fullmatch(cells[at]) for at in self._dates)
            stems = [at for at in alike if _stem(cells[at]) == _stem(self._ids[at]) != b""]
            return len(stems) >= 2 or (whole and len(alike) >= 2 and not figures)
        prose = self._leading == 1 and after.startswith(b" ")
        return whole and not prose and len(alike) >= max(1, min(2, len(self._ids)))


def _stem(identifier: bytes) -> bytes:
    return identifier.rstrip(b"0123456789")


def _family(identifier: bytes) -> str:
    if identifier.isdigit():
        return "number"
    return "long" if len(identifier) > 15 else "lettered" if identifier[:1].isalpha() else "other"
