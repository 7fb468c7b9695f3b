"""What a file reader hands to the database: checked rows, and the rows that it refused."""

from dataclasses import dataclass, field

import pyarrow as pa

from carecast_store.records import ColumnType

ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.string(),
    "time": pa.timestamp("us", "UTC"),
    "number": pa.float64(),
    "flag": pa.bool_(),
}


@dataclass(frozen=True)
class Refusal:
    """Why a row, or with no line a whole file, was not loaded. It never quotes a value."""

    file: str
    line: int | None
    column: str | None
    cause: str

    def __str__(self) -> str:
        place = [self.file]
        if self.line is not None:
            place.append(f"line {self.line}")
        if self.column is not None:
            place.append(f"column {self.column}")
        return f"{', '.join(place)}: {self.cause}"


@dataclass(frozen=True)
class Chunk:
    """Rows of one record table, in file order.

    `rows` has every column of the table, typed by `ARROW_TYPES` and with defaults filled in, then
    `recorded_at`, `deleted`, and any further columns as text. A deleted row needs only its key.
    A file refused before its table is known gives a chunk with neither table nor rows.
    """

    table: str | None
    rows: pa.Table | None
    refusals: list[Refusal] = field(default_factory=list)
