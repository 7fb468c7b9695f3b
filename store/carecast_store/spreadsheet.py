"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

if TYPE_CHECKING:
    import pandas as pd

_SIGNS = "=+@＝＋－＠"
_FORMULA = re.compile(rf"[\t\r]|\s*[{_SIGNS}-]")
_NUMERAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NUMBER = re.compile(rf"[+-]?{_NUMERAL}")
_HARMLESS_CELL = rf'(?:-{_NUMERAL}|(?: *[^\pZ\pC{_SIGNS}",-][^,\r\n]*)?|"[\pL\pN](?:[^"]|"")*")'
_HARMLESS_CSV = rf"^{_HARMLESS_CELL}(?:(?:,|\r?\n){_HARMLESS_CELL})*$"


def safe_cell(text: str) -> str:
    """The text, with an apostrophe before it if it would start a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def safe_csv(content: bytes) -> bytes:
    """UTF-8 CSV with every cell made safe; the same bytes if all were."""
    whole = pa.array([content], pa.large_string())
    if pc.match_substring_regex(whole, _HARMLESS_CSV).true_count:
        return content
    # The limit is the process's own, and by default less than a long note.
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    safe = io.StringIO()
    rows = csv.reader(io.StringIO(content.decode(), newline=""))
    csv.writer(safe).writerows(map(safe_cell, row) for row in rows)
    return safe.getvalue().encode()


def csv_bytes(frame: "pd.DataFrame", header: bool = True) -> bytes:
    """The frame as UTF-8 CSV in which no text starts a formula. Numbers are untouched."""
    text = frame.to_csv(index=False, header=header, lineterminator="\n")
    if "\r" in text:
        # Only the terminator's characters are sure to be quoted.
        text = frame.to_csv(index=False, header=header, lineterminator="\r\n")
    return safe_csv(text.encode())
