"""What every file type is turned into: rows of text cells, each with its line."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.chunks import Refusal
from carecast_store.errors import InputError

NO_TEXT = pa.scalar(None, pa.string())
_PADDING = " \t\r\n\v\f\0\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_NULLS = pa.array(["", "NULL", "null", "Null", "(null)", "\\N"])


class Unreadable(InputError):
    """A file that cannot be read any further."""

    def __init__(self, cause: str, line: int | None = None, column: str | None = None) -> None:
        super().__init__(cause)
        self.line = line
        self.column = column

    def refusal(self, file: str) -> Refusal:
        return Refusal(file, self.line, self.column, str(self))


@dataclass(frozen=True)
class Batch:
    """Neighbouring rows of one file, or of one `part` of it: a sheet, or a JSON key."""

    file: str
    columns: dict[str, pa.Array]
    lines: np.ndarray
    refusals: list[Refusal] = field(default_factory=list)
    part: str | None = None
    # False where each row names its own columns, so that a later batch may have others.
    has_header: bool = True
    semicolons: bool = False
    # Set where rows come from a file each.
    files: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, rows: np.ndarray) -> "Batch":
        if rows.all():
            return self
        return replace(
            self,
            columns={name: cells.filter(rows) for name, cells in self.columns.items()},
            lines=self.lines[rows],
            files=None if self.files is None else self.files[rows],
        )

    def refusal(self, row: int, column: str | None, cause: str) -> Refusal:
        if self.files is not None:
            return Refusal(self.files[row], None, column, cause)
        return Refusal(self.file, int(self.lines[row]), column, cause)

    def refuse(self, rows: np.ndarray, column: str | None, cause: str) -> "Batch":
        refused = [self.refusal(int(row), column, cause) for row in np.flatnonzero(rows)]
        return replace(self.keep(~rows), refusals=self.refusals + refused) if refused else self


def part_name(file: str, part: str | None) -> str:
    return file if part is None else f"{file}[{part}]"


def mask(flags: pa.Array) -> np.ndarray:
    """Arrow's booleans as NumPy's, with missing as false."""
    return (flags.fill_null(False) if flags.null_count else flags).to_numpy(zero_copy_only=False)


def present(cells: pa.Array) -> np.ndarray:
    return mask(cells.is_valid())


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    if len(cells) > 2000 and len(cells[:200].unique()) < 100:
        encoded = cells.dictionary_encode()
        return mask(pc.match_substring_regex(encoded.dictionary, pattern).take(encoded.indices))
    return mask(pc.match_substring_regex(cells, pattern))


def without(cells: pa.Array, markers: pa.Array) -> pa.Array:
    marked = pc.is_in(cells, markers)
    return pc.if_else(marked, NO_TEXT, cells) if marked.true_count else cells


def tidy(cells: pa.Array) -> pa.Array:
    """Cells trimmed, with blanks and databases' words for nothing as missing."""
    return without(pc.utf8_trim(cells, _PADDING), _NULLS)


def labels(cells: pa.Array) -> pa.Array:
    """Tidied cells in which names that look alike are alike, however their accents were typed."""
    if pc.string_is_ascii(cells).false_count == 0:
        return cells
    return each_distinct(cells, lambda text: normalize("NFC", text).replace("\u00a0", " "))


def each_distinct(
    cells: pa.Array, convert: Callable[[str], object], kind: pa.DataType | None = None
) -> pa.Array:
    """Apply a Python function to a column, once for each distinct value."""
    encoded = cells.dictionary_encode()
    converted = [convert(value) for value in encoded.dictionary.to_pylist()]
    return pa.array(converted, kind or pa.string()).take(encoded.indices)


def text_array(values: Iterable[str | None]) -> pa.Array:
    """Python strings as a column. Half of a surrogate pair, which UTF-8 cannot hold, is U+FFFD."""
    values = list(values)
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:
        return pa.array(
            [v and v.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for v in values],
            pa.string(),
        )
