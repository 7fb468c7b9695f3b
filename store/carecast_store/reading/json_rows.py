"""JSON and JSON Lines, streamed."""

import json
import re
from collections.abc import Iterator
from itertools import compress, groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from carecast_store.chunks import Refusal
from carecast_store.reading import limits
from carecast_store.reading.batches import Batch, Unreadable, matches, part_name, text_array
from carecast_store.reading.names import COLUMN_NAMES, squash
from carecast_store.records import TABLES

# Numbers stay as written, since they may be ids; `12.0` is how a data frame writes the id 12.
_DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=lambda number: number.removesuffix(".0"),
    parse_constant=lambda name: None if name == "NaN" else name,
)
_SPACE = re.compile(r"[ \t\r\n]*")
_TOO_DEEP = f"is nested more than the limit of {limits.NESTING} levels deep"


class Item(NamedTuple):
    """A JSON value and where it stood, or the cause for which it could not be read."""

    part: str | None
    line: int
    value: Any
    size: int
    fault: str | None = None


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [item for item in level if isinstance(item, dict | list)]
        if not nested:
            return False
        level = [v for item in nested for v in (item.values() if isinstance(item, dict) else item)]
    return True


def _decode(text: str, start: int) -> tuple[Any, int]:
    value, end = _DECODER.raw_decode(text, start)
    long = end - start > 2 * limits.NESTING
    brackets = long and text.count("{", start, end) + text.count("[", start, end)
    if brackets > limits.NESTING and _too_deep(value):
        raise RecursionError
    return value, end


class Cursor:
    """A place in a stream of JSON text, with the longest allowed value held ahead of it."""

    def __init__(self, blocks: Iterator[bytes], longest: int = limits.ROW_BYTES) -> None:
        self._blocks, self._longest = blocks, longest
        self._text, self._at, self._ended = "", 0, False
        self.line = 1

    def _fill(self) -> None:
        held = len(self._text) - self._at
        if self._ended or held >= self._longest:
            return
        pieces = [self._text[self._at :]]
        while not self._ended and held < self._longest + limits.BATCH_BYTES:
            block = next(self._blocks, None)
            self._ended = block is None
            pieces.append((block or b"").decode())
            held += len(pieces[-1])
        self._text, self._at = "".join(pieces), 0

    def _advance(self, end: int) -> None:
        self.line += self._text.count("\n", self._at, end)
        self._at = end

    def _too_long(self) -> Unreadable:
        cause = f"holds a value over the limit of {limits.size(self._longest)}"
        return Unreadable(f"{cause}; the file was read no further", self.line)

    def peek(self) -> str:
        while True:
            self._fill()
            space = _SPACE.match(self._text, self._at)
            if not space or space.end() == self._at:
                return self._text[self._at : self._at + 1]
            self._advance(space.end())

    def on_one_line(self) -> bool:
        self.peek()
        return self._text.find("\n", self._at, len(self._text) - 2) < 0

    def take(self, marks: str) -> str:
        mark = self.peek()
        if not mark or mark not in marks:
            raise Unreadable(f"is not valid JSON: expected {' or '.join(marks)}", self.line)
        self._at += 1
        return mark

    def value(self, part: str | None = None) -> Item:
        self.peek()
        try:
            value, end = _decode(self._text, self._at)
        except RecursionError:
            raise Unreadable(_TOO_DEEP, self.line) from None
        except json.JSONDecodeError as error:
            cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 10
            if cut and not self._ended:
                raise self._too_long() from None
            self._advance(error.pos)
            raise Unreadable(_invalid(error), self.line) from None
        item = Item(part, self.line, value, end - self._at)
        self._advance(end)
        return item

    def lines(self) -> Iterator[Item]:
        """A value from each line, so that a bad line costs no other."""
        while self.peek():
            held, at = self._text, self._at
            stop = held.rfind("\n", at, at + limits.MB) + 1 or held.find("\n", at) + 1
            if not stop and not self._ended:
                yield Item(None, self.line, None, 0, limits.LONG_ROW)
                while (stop := self._text.find("\n", self._at)) < 0 and not self._ended:
                    self._at = len(self._text)
                    self._fill()
                self._at = len(self._text) if stop < 0 else stop
                continue
            stop = stop or len(held)
            lines = (
                held[at:stop]
                .replace("\r\r\n", "\n")
                .replace("\r\n", "\n")
                .replace("\r", "\n")
                .split("\n")
            )
            for number, line in enumerate(lines, self.line):
                if text := line.strip(" \t\ufeff\x1a"):
                    yield _line_item(text, number)
            self._at, self.line = stop, self.line + len(lines) - 1


def _line_item(text: str, line: int) -> Item:
    try:
        value, end = _decode(text, 0)
    except RecursionError:
        return Item(None, line, None, 0, _TOO_DEEP)
    except json.JSONDecodeError as error:
        return Item(None, line, None, 0, _invalid(error))
    if end < len(text):
        return Item(None, line, None, 0, "is not valid JSON Lines: more follows the first value")
    return Item(None, line, value, end)


def _invalid(error: json.JSONDecodeError) -> str:
    return f"is not valid JSON: {error.msg.removesuffix(' at').removesuffix(' starting').lower()}"


def _array(cursor: Cursor, part: str | None, numbered: bool) -> Iterator[Item]:
    cursor.take("[")
    if cursor.peek() == "]":
        cursor.take("]")
        return
    number = 1
    while True:
        item = cursor.value(part)
        yield item._replace(line=number) if numbered else item
        number += 1
        if cursor.take(",]") == "]":
            return


def _object(cursor: Cursor, numbered: bool) -> Iterator[Item]:
    """The rows of an object keyed by table, or else the object itself as a row."""
    line, has_tables = cursor.line, False
    rest: dict[str, Any] = {}
    cursor.take("{")
    while cursor.peek() != "}":
        if cursor.peek() != '"':
            cursor.take('"')
        key = cursor.value().value
        cursor.take(":")
        if cursor.peek() == "[" and not any(name.lower().endswith("id") for name in rest):
            has_tables = True
            yield from _array(cursor, _label(key), numbered)
        else:
            rest[key] = cursor.value().value
        if len(rest) > limits.COLUMNS:
            raise Unreadable(f"has more than the limit of {limits.COLUMNS:,} columns", line)
        if cursor.peek() != "}":
            cursor.take(",")
    cursor.take("}")
    if has_tables or (rest and all(isinstance(value, dict) for value in rest.values())):
        for key, value in rest.items():
            if isinstance(value, dict) or (key in TABLES and value is not None):
                yield Item(_label(key), line, value, 0)
    elif rest:
        yield Item(None, line, rest, sum(len(str(value)) for value in rest.values()))


def _label(key: str) -> str:
    """A key as refusals name it. Digits are hidden, since an object may be keyed by patient."""
    return re.sub(r"[^A-Za-z_ -]", "#", key[:40])


def _document(cursor: Cursor) -> Iterator[Item]:
    # Where everything is on one line, a row's place in its list is more use than "line 1".
    numbered = cursor.on_one_line()
    while mark := cursor.peek():
        yield from _array(cursor, None, numbered) if mark == "[" else _object(cursor, numbered)


def _column(rows: list[dict[str, Any]], key: str) -> pa.Array:
    values = [row.get(key) for row in rows]
    if set(map(type, values)) - {str, type(None)}:
        values = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return text_array(values)


def _batch(file: str, part: str | None, items: list[Item], names: dict[str, None]) -> Batch:
    label = part_name(file, part)
    rows = [item.value for item in items if not item.fault]
    batch = Batch(
        label,
        {
            name: _column(rows, key)
            for key, name in zip(names, text_array(names).to_pylist(), strict=True)
        },
        np.array([item.line for item in items if not item.fault], np.int64),
        [Refusal(label, item.line, None, item.fault) for item in items if item.fault],
        part,
        has_header=False,
    )
    for key in names:
        if (
            squash(key) in COLUMN_NAMES
            and key in batch.columns
            and matches(batch.columns[key], r"^[\[{]").any()
        ):
            nested = np.array([isinstance(row.get(key), dict | list) for row in rows])
            rows = list(compress(rows, ~nested))
            batch = batch.refuse(nested, key, "holds a list or an object, where one value belongs")
    return batch


def _as_row(item: Item) -> Item:
    if item.fault:
        return item
    if not isinstance(item.value, dict):
        return item._replace(fault="is not a JSON object of column names and values")
    if len(item.value) > limits.COLUMNS:
        return item._replace(fault=f"has more than the limit of {limits.COLUMNS:,} columns")
    return item


def item_batches(file: str, items: Iterator[Item]) -> Iterator[Batch]:
    for part, group in groupby(map(_as_row, items), key=lambda item: item.part):
        held: list[Item] = []
        names: dict[str, None] = {}
        size = 0
        try:
            for item in group:
                held.append(item)
                size += item.size
                if not item.fault and not item.value.keys() <= names.keys():
                    names.update(dict.fromkeys(item.value))
                    _check_names(names, item.line)
                cells = len(held) * len(names)
                if len(held) == limits.BATCH_ROWS or max(size, cells) > limits.BATCH_BYTES:
                    yield _batch(file, part, held, names)
                    held, size = [], 0
        except Unreadable as fault:
            if before := [item for item in held if item.line != fault.line]:
                yield _batch(file, part, before, names)
            raise
        if held:
            yield _batch(file, part, held, names)


def _check_names(names: dict[str, None], line: int) -> None:
    if len(names) > limits.COLUMNS:
        raise Unreadable(f"has more than the limit of {limits.COLUMNS:,} columns", line)
    if max(map(len, names)) > limits.KEY_CHARACTERS:
        raise Unreadable(f"has a column name over {limits.KEY_CHARACTERS} characters", line)


def json_batches(file: str, blocks: Iterator[bytes], one_per_line: bool) -> Iterator[Batch]:
    cursor = Cursor(blocks)
    by_line = one_per_line and cursor.peek() != "["
    if not one_per_line and not cursor.peek():
        raise Unreadable("is empty")
    return item_batches(file, cursor.lines() if by_line else _document(cursor))
