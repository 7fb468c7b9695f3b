"""Tables, and the numbers in them, as they are shown."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from carecast_store.spreadsheet import safe_cell

NOT_AVAILABLE = "–"


@dataclass(frozen=True)
class Cell:
    """A number as text, with its 95% interval or quartiles if it has them."""

    text: str
    interval: tuple[str, str] | None = None

    def __str__(self) -> str:
        return f"{self.text} ({' to '.join(self.interval)})" if self.interval else self.text


HIDDEN = Cell("*")
EMPTY = Cell("")


def number(
    value: float | None,
    digits: int = 3,
    interval: Sequence[float | None] | None = None,
    *,
    signed: bool = False,
    unit: str = "",
) -> Cell:
    def written(figure: float) -> str:
        if abs(figure) >= 1e9:
            return f"{figure:.1e}".replace("-", "−")
        sign = "+" if signed and round(figure, digits) else ""
        return f"{figure:{sign}z,.{digits}f}{unit}".replace("-", "−")

    if value is None:
        return Cell(NOT_AVAILABLE)
    low, high = interval or (None, None)
    if low is None or high is None:
        return Cell(written(value))
    return Cell(written(value), (written(low), written(high)))


def percent(
    share: float | None, digits: int = 1, interval: Sequence[float | None] | None = None
) -> Cell:
    def scaled(figure: float | None) -> float | None:
        return None if figure is None else 100 * figure

    return number(scaled(share), digits, [scaled(end) for end in interval or ()], unit="%")


def p_value(p: float | None) -> Cell:
    if p is not None and p < 0.001:
        return Cell("<0.001")
    return number(p, 3 if p is not None and p < 0.1 else 2)


def p_phrase(p: float | None) -> str:
    text = p_value(p).text
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def digits_for(*values: float | None) -> int:
    """Decimal places that give the largest of these about three significant figures."""
    largest = max((abs(value) for value in values if value is not None), default=0)
    return sum(largest < limit for limit in (100, 10, 0.1) if largest)


@dataclass
class Table:
    """Rows of text and cells. `groups` gives the heading, if any, that each row falls under."""

    name: str
    title: str
    header: list[str]
    note: str = ""
    group_label: str = "Group"
    # Rows past this are in the CSV only.
    most_shown: int = 100
    rows: list[list[str | Cell]] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)

    def add(self, *row: str | Cell, group: str = "") -> None:
        self.rows.append(list(row))
        self.groups.append(group)

    @property
    def right_aligned(self) -> list[bool]:
        """Columns of numbers, unless intervals on some would put the rest out of line."""
        columns = [
            [cell for cell in column if cell not in (HIDDEN, EMPTY, Cell(NOT_AVAILABLE))]
            for column in zip(*self.rows, strict=True)
        ]
        return [
            all(isinstance(cell, Cell) for cell in column)
            and len({cell.interval is None for cell in column}) < 2
            for column in columns
        ]

    @property
    def shown(self) -> int:
        """How many rows the page has: `most_shown`, and the rest of a group that this would cut."""
        count = min(self.most_shown, len(self.rows))
        while count < len(self.rows) and self.groups[count] == self.groups[count - 1] != "":
            count += 1
        return count

    @property
    def hides(self) -> bool:
        return any(HIDDEN in row for row in self.rows[: self.shown])

    @property
    def sections(self) -> list[tuple[str, list[list[str | Cell]]]]:
        shown = zip(self.groups, self.rows[: self.shown], strict=False)
        paired = groupby(shown, key=lambda pair: pair[0])
        return [(group, [row for _, row in pairs]) for group, pairs in paired]

    def to_csv(self, *, synthetic: bool) -> bytes:
        """What the report shows, with each end of an interval in a column of its own."""
        columns = [[self.group_label, *self.groups]] if any(self.groups) else []
        for label, *cells in zip(self.header, *self.rows, strict=True):
            columns.append([str(label), *map(_bare, cells)])
            intervals = [getattr(cell, "interval", None) or ("", "") for cell in cells]
            for end, values in zip(("lower", "upper"), zip(*intervals, strict=True), strict=True):
                if any(values):
                    columns.append([f"{label}, {end}", *(_bare(Cell(value)) for value in values)])
        if synthetic:
            columns.append(["Source of data", *["synthetic"] * len(self.rows)])
        text = io.StringIO()
        csv.writer(text).writerows(map(safe_cell, row) for row in zip(*columns, strict=True))
        # Without the byte-order mark, Excel misreads the dashes and symbols.
        return text.getvalue().encode("utf-8-sig")


def _bare(cell: str | Cell) -> str:
    if isinstance(cell, str):
        return cell
    if cell.text == NOT_AVAILABLE:
        return ""
    return cell.text.replace("−", "-").replace(",", "").removeprefix("+")
