"""Checking a batch against a record table, column by column."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.chunks import ARROW_TYPES, Chunk
from carecast_store.reading import bodies, codes, limits
from carecast_store.reading.batches import (
    Batch,
    Unreadable,
    each_distinct,
    labels,
    mask,
    matches,
    present,
    tidy,
    without,
)
from carecast_store.reading.dates import DAY
from carecast_store.reading.names import squash
from carecast_store.reading.numbers import parse_numbers, plain_numbers, tidy_values
from carecast_store.reading.options import ReadOptions
from carecast_store.reading.surveys import Survey
from carecast_store.reading.times import (
    EARLIEST,
    LATEST,
    mid_period,
    only_database_midnights,
    parse_times,
    to_utc,
)
from carecast_store.records import DELETED, RECORDED_AT, Column, RecordTable

NOT_A_DATE = "is not a real date or time; write it as 2024-03-31 14:05 or 31/03/2024 14:05"
_NOT_A_NUMBER = "is not a number, or could be read as two; write it as 1234.5"
_SPANS = {"end": "start", "registered_to": "registered_from"}
# Systems write these days for "none": 30 and 31 December 1899, 1 January 1900 and 1753.
_NO_DATE = [-25569, -25568, -25567, -79257]
_FAR_FUTURE = np.datetime64("2999-01-01", "us").astype(np.int64)
_NOT_AVAILABLE = pa.array(["NA", "#N/A", "<NA>", "NaN", "nan"])
_ROUNDED = r"^\d(?:[.,]\d+)?[eE]\+\d+$"
_UNPRINTABLE = r"[\x00-\x1f\x{fffd}]"


@dataclass(frozen=True, kw_only=True)
class Checked(Chunk):
    """A chunk that knows where its rows stood."""

    file: str
    lines: np.ndarray


def all_columns(table: RecordTable) -> tuple[Column, ...]:
    return (*table.columns, RECORDED_AT, DELETED)


class _Check:
    def __init__(
        self,
        batch: Batch,
        table: RecordTable,
        options: ReadOptions,
        survey: Survey,
        origins: Mapping[str, str],
    ) -> None:
        self.batch, self.table, self.options = batch, table, options
        self.survey, self.origins = survey, origins
        self.refusals = list(batch.refusals)
        self.sound = np.ones(len(batch), bool)
        self.deleted = np.zeros(len(batch), bool)
        self.slack: dict[str, np.ndarray] = {}

    def refuse(self, rows: np.ndarray, name: str, cause: str) -> None:
        """Refuse each row once, for its first fault. A deleted row answers only for its key."""
        rows = rows & self.sound
        if name not in self.table.key:
            rows &= ~self.deleted
        if rows.any():
            origin = self.origins.get(name, name)
            self.refusals += [self.batch.refusal(int(r), origin, cause) for r in rows.nonzero()[0]]
            self.sound &= ~rows

    def column(self, column: Column) -> pa.Array:
        cells = self.batch.columns.get(column.name)
        if cells is None:
            values = pa.nulls(len(self.batch), ARROW_TYPES[column.type])
        elif column.name == "text":
            values = self.note(cells)
        elif column.type == "text":
            values = self.text(column, tidy(cells))
        else:
            read = {"time": self.time, "number": self.number, "flag": self.flag}[column.type]
            values = read(column, tidy_values(cells))
        if column.required and values.null_count:
            self.refuse(~present(values), column.name, "is empty, and is required")
        return values if column.default is None else values.fill_null(column.default)

    def note(self, cells: pa.Array) -> pa.Array:
        text, unreadable = bodies.note_text(cells)
        self.refuse(unreadable, "text", bodies.BAD_MARKUP)
        self.refuse(bodies.too_long(text, limits.TEXT_CHARACTERS), "text", bodies.TOO_LONG)
        empty = matches(text, r"^\s*(?:NULL)?\s*$")
        return pc.if_else(empty, None, text) if empty.any() else text

    def text(self, column: Column, cells: pa.Array) -> pa.Array:
        name, is_id = column.name, column.name.endswith("_id")
        limit = limits.KEY_CHARACTERS if is_id or column.required else limits.TEXT_CHARACTERS
        cause = f"is longer than the limit of {limit:,} characters"
        self.refuse(bodies.too_long(cells, limit), name, cause)
        cells = bodies.without_nul(cells)
        if name != "name":
            cells = without(cells, _NOT_AVAILABLE)
        if is_id:
            return self.identifier(name, cells)
        spell = codes.spelling(self.table.name, name)
        values = each_distinct(cells, spell) if spell else labels(cells)
        if name == "sex" and values.null_count > cells.null_count:
            known = each_distinct(cells, lambda text: squash(text) in codes.UNKNOWN_SEX, pa.bool_())
            self.refuse(
                present(cells) & ~present(values) & ~mask(known),
                name,
                "is not female, male, other or unknown; translate it in a mapping file",
            )
        return values

    def identifier(self, name: str, cells: pa.Array) -> pa.Array:
        if not matches(cells, f'^="|{_ROUNDED}|{_UNPRINTABLE}').any():
            return cells
        # ="00123" is how exports keep a spreadsheet from dropping the zeros.
        cells = tidy(pc.replace_substring_regex(cells, r'^="(.*)"$', r"\1"))
        self.refuse(
            matches(cells, _ROUNDED),
            name,
            "was rounded by a spreadsheet to the form 9.99E+09; export the column as text",
        )
        self.refuse(
            matches(cells, _UNPRINTABLE),
            name,
            "is not an id: it holds a line break or a character that cannot be stored",
        )
        return cells

    def flag(self, column: Column, cells: pa.Array) -> pa.Array:
        values = each_distinct(cells, lambda text: codes.FLAGS.get(text.lower()), pa.bool_())
        cause = "is not true or false; write Y or N, yes or no, or 1 or 0"
        self.refuse(present(cells) & ~present(values), column.name, cause)
        return values

    def number(self, column: Column, cells: pa.Array) -> pa.Array:
        values = plain_numbers(cells)
        if values is None or (self.batch.semicolons and matches(cells, r"\.\d{3}$").any()):
            values = parse_numbers(
                cells, lambda: self.survey.marks[column.name], self.batch.semicolons
            )
        self.refuse(present(cells) & ~present(values), column.name, _NOT_A_NUMBER)
        if column.name == "imd_quintile":
            outside = ~mask(pc.is_in(values, pa.array([1.0, 2.0, 3.0, 4.0, 5.0])))
            self.refuse(present(values) & outside, column.name, "is not a quintile from 1 to 5")
        return values

    def time(self, column: Column, cells: pa.Array) -> pa.Array:
        name, given = column.name, present(cells)
        if name == "birth_date":
            cells = mid_period(cells)
        written = parse_times(cells, self.options.day_first, past=name == "birth_date")
        if written.needed_order and (cause := self.survey.orders[name].contradiction):
            line = self.survey.orders[name].first_contrary_line
            raise Unreadable(cause, line, self.origins.get(name, name))
        if given.any() and only_database_midnights(cells):
            written.date_only |= name not in self.survey.with_times_of_day
        if not column.required:
            placeholder = written.wall >= _FAR_FUTURE
            if name != "birth_date":
                placeholder |= np.isin(written.wall // DAY, _NO_DATE)
            given = given & ~(written.valid & placeholder)
        written.valid = written.valid & given & (written.wall >= EARLIEST) & (written.wall < LATEST)
        self.refuse(given & ~written.valid, name, NOT_A_DATE)
        instants, self.slack[name] = to_utc(written, self.options.timezone)
        return pa.array(instants, ARROW_TYPES["time"], mask=~written.valid)

    def span(self, values: dict[str, pa.Array], start: str, end: str) -> None:
        """An end may seem early only because its start has no time of day, or clocks went back."""
        early = pc.subtract(values[start], values[end]).cast(pa.int64()).fill_null(0).to_numpy()
        if (early > 0).any():
            cause = f"is before {self.origins.get(start, start)}"
            self.refuse(early > self.slack[start], end, cause)
            values[end] = pc.if_else(early > 0, values[start], values[end])


def _diagnosis_codes(code: pa.Array, system: pa.Array) -> pa.Array:
    icd9 = pc.equal(system, "icd9").fill_null(False)
    other = pc.if_else(icd9, pc.replace_substring(code, ".", ""), code)
    return tidy(pc.if_else(system.is_null(), each_distinct(code, codes.icd10), other))


def check_rows(
    batch: Batch,
    table: RecordTable,
    options: ReadOptions,
    survey: Survey,
    origins: Mapping[str, str],
) -> Checked:
    """Type a batch whose columns have our names. `origins` gives the file's own, for refusals."""
    check = _Check(batch, table, options, survey, origins)
    deleted = check.column(DELETED)
    check.deleted = mask(deleted)
    values = {column.name: check.column(column) for column in (*table.columns, RECORDED_AT)}
    values[DELETED.name] = deleted
    for end, start in _SPANS.items():
        if end in values:
            check.span(values, start, end)
    if table.name == "diagnoses":
        values["code"] = _diagnosis_codes(values["code"], values["system"])
        check.refuse(~present(values["code"]), "code", "is empty, and is required")
    for name, cells in batch.columns.items():
        if name not in values:
            values[name] = bodies.without_nul(tidy(cells))
            check.refuse(bodies.too_long(cells, limits.TEXT_CHARACTERS), name, bodies.TOO_LONG)
    rows = pa.table(values)
    return Checked(
        table.name,
        rows if check.sound.all() else rows.filter(check.sound),
        sorted(check.refusals, key=lambda refusal: refusal.line or 0),
        file=batch.file,
        lines=batch.lines[check.sound],
    )
