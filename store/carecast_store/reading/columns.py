"""A batch's columns by name, and the columns that a mapping makes from them."""

import fnmatch
import re
from collections.abc import Callable
from collections.abc import Mapping as Lookup
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.reading.batches import NO_TEXT, Batch, each_distinct, mask, present, tidy
from carecast_store.reading.mapping import Conditions, Origin
from carecast_store.reading.names import squash

_MIDNIGHT = r"[ T]00:00(?::00(?:\.0+)?)?$"


def merge_repeats(batch: Batch) -> Batch:
    """Make one column of those with one name, as joins export them. They must not disagree."""
    first: dict[str, str] = {}
    for name in list(batch.columns):
        kept = first.setdefault(squash(name) or name, name)
        if kept != name:
            columns = dict(batch.columns)
            one, other = tidy(columns[kept]), tidy(columns[name])
            columns[kept] = pc.if_else(one.is_valid(), columns[kept], columns[name])
            del columns[name]
            cause = "appears twice, with different values; rename one of the two"
            batch = replace(batch, columns=columns).refuse(
                mask(pc.not_equal(one, other)), kept, cause
            )
    return batch


def _code(text: str) -> str:
    """Codes match whatever their case, and whether or not a spreadsheet dropped their zeros."""
    number = text.removesuffix(".0")
    return (number.lstrip("0") or "0") if number.isdigit() else text.casefold()


def recode(cells: pa.Array, codes: Lookup[str, str], otherwise: str | None = None) -> pa.Array:
    loose = {_code(theirs): ours for theirs, ours in codes.items()}
    patterns = [(_matcher([theirs]), ours) for theirs, ours in codes.items() if "*" in theirs]

    def translate(text: str) -> str | None:
        unlisted = text if otherwise is None else otherwise
        unlisted = next((ours for fits, ours in patterns if fits(text)), unlisted)
        return codes.get(text, loose.get(_code(text), unlisted)) or None

    return each_distinct(tidy(cells), translate)


def _matcher(values: list[str]) -> Callable[[str], bool]:
    pattern = re.compile("|".join(fnmatch.translate(_code(value)) for value in values))
    return lambda text: bool(pattern.match(_code(text)))


class Columns:
    """Finds a batch's columns in any case or spacing, and under the names a mapping gives."""

    def __init__(self, batch: Batch, renames: Lookup[str, list[str]]) -> None:
        self.batch = batch
        self._written = {squash(name): name for name in batch.columns}
        self._renames = {squash(ours): theirs for ours, theirs in renames.items()}

    def written(self, name: str) -> str | None:
        """The name under which the file has this column."""
        for candidate in (*self._renames.get(squash(name), ()), name):
            if squash(candidate) in self._written:
                return self._written[squash(candidate)]
        return None

    def expected(self, name: str) -> str:
        return self._renames.get(squash(name), [name])[0]

    def add(self, name: str, cells: pa.Array) -> None:
        self.batch = replace(self.batch, columns={**self.batch.columns, name: cells})
        self._written[squash(name)] = name

    def get(self, name: str | None) -> pa.Array:
        """The tidied column, wholly missing if the file lacks it."""
        written = name and self.written(name)
        return tidy(self.batch.columns[written]) if written else self._nothing()

    def _nothing(self) -> pa.Array:
        return pa.nulls(len(self.batch), pa.string())

    def meets(self, conditions: Conditions) -> np.ndarray:
        """Rows in which each column has a listed value. Wildcards work, and `""` is no value."""
        rows = np.ones(len(self.batch), bool)
        for name, values in conditions.items():
            cells = self.get(name)
            listed = mask(each_distinct(cells, _matcher(values), pa.bool_()))
            rows &= listed | (~present(cells) & ("" in values))
        return rows

    def make(self, origin: Origin) -> pa.Array | None:
        """The column that an origin describes, or None if the file lacks what it needs."""
        if origin.value is not None:
            cells = pa.repeat(origin.value, len(self.batch))
        elif origin.year and self.written(origin.year):
            cells = self._date_from_parts(origin)
        elif found := [written for name in origin.column if (written := self.written(name))]:
            cells = first_given([self.batch.columns[name] for name in found])
        else:
            return None
        if origin.midnight_is_date or origin.time:
            cells = pc.replace_substring_regex(tidy(cells), _MIDNIGHT, "")
        if origin.time:
            # Excel and SQL Server put a day of their own before a time of day.
            clock = pc.replace_substring_regex(
                self.get(origin.time), r"^\S{8,10}[ T](\d\d?:)", r"\1"
            )
            clock = pc.replace_substring_regex(clock, r"^(\d\d?)(\d\d)$", r"\1:\2")
            cells = pc.coalesce(pc.binary_join_element_wise(cells, clock, " "), cells)
        if origin.codes or origin.otherwise is not None:
            cells = recode(cells, origin.codes, origin.otherwise)
        return pc.if_else(self.meets(origin.where), cells, NO_TEXT) if origin.where else cells

    def _date_from_parts(self, origin: Origin) -> pa.Array:
        """A missing month or day is the middle of what is known: 1 July, or the 15th."""
        parts = (origin.year, origin.minus_years, origin.month, origin.day)
        cells = [self.get(name) for name in parts]
        joined = pc.binary_join_element_wise(cells[0], *(c.fill_null("") for c in cells[1:]), "|")

        def date(text: str) -> str | None:
            try:
                year, age, month, day = (int(float(part or 0)) for part in text.split("|"))
            except (ValueError, OverflowError):
                return text
            if origin.minus_years and not text.split("|")[1]:
                return None
            return f"{year - age:04}-{month or 7:02}-{(day or 15) if month else 1:02}"

        return each_distinct(joined, date)


def first_given(columns: list[pa.Array]) -> pa.Array:
    return columns[0] if len(columns) == 1 else pc.coalesce(*map(tidy, columns))
