"""Researchers' flat tables, and notes on their own."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.chunks import Refusal
from carecast_store.errors import InputError
from carecast_store.reading import bodies, limits, note_files
from carecast_store.reading.batches import Batch, Unreadable, present, tidy
from carecast_store.reading.catalogue import Catalogue, Target
from carecast_store.reading.fhir import fhir_batches
from carecast_store.reading.file_types import read_batches
from carecast_store.reading.folders import OnSkip, sort_out
from carecast_store.reading.inference import infer
from carecast_store.reading.mapping import Rule
from carecast_store.reading.names import squash
from carecast_store.reading.options import ReadOptions
from carecast_store.reading.sources import Source, find_sources
from carecast_store.reading.translation import translate
from carecast_store.records import Column, RecordTable

if TYPE_CHECKING:
    import pandas as pd

_DEFAULTS = ReadOptions()
_TOTAL = re.compile(r"(?i)\s*(?:grand )?totals?:?\s*")
_BARE_NOTES = RecordTable(
    "notes", ("note_id", "text"), (Column("note_id", required=True), Column("text", required=True))
)


def _error(refusals: list[Refusal]) -> InputError:
    first = sorted(refusals, key=lambda refusal: refusal.line or 0)[:5]
    more = [f"and {len(refusals) - 5:,} more"] if len(refusals) > 5 else []
    return InputError("\n".join([*map(str, first), *more]))


def _batches(source: Source, known: Collection[str]) -> Iterator[Batch]:
    try:
        yield from read_batches(source, known)
    except Unreadable as fault:
        raise _error([fault.refusal(source.name)]) from None


def _one_table(name: str, batches: Iterable[Batch]) -> list[Batch]:
    """The batches of the only table there is, leaving aside any cover sheet."""
    parts: dict[str, list[Batch]] = {}
    size = 0
    for batch in batches:
        if batch.refusals:
            raise _error(batch.refusals)
        parts.setdefault(batch.file, []).append(batch)
        size += sum(cells.nbytes for cells in batch.columns.values())
        if size > limits.TABLE_BYTES:
            raise InputError(f"{name} is over the limit of {limits.size(limits.TABLE_BYTES)}")
    tables = [part for part in parts.values() if len(part[0].columns) > 1 and any(map(len, part))]
    tables = tables or list(parts.values())
    if not tables:
        raise InputError(f"{name} holds no table")
    if len(tables) > 1:
        labels = ", ".join(part[0].file for part in tables[:5])
        raise InputError(f"{name} holds more than one table ({labels}); save the one wanted alone")
    return tables[0]


def _joined(batches: list[Batch]) -> Batch:
    names = dict.fromkeys(name for batch in batches for name in batch.columns)
    columns = {
        name: pa.concat_arrays([b.columns.get(name, pa.nulls(len(b), "string")) for b in batches])
        for name in names
    }
    return replace(batches[0], columns=columns, lines=np.concatenate([b.lines for b in batches]))


def read_table(
    path: Path | str, options: ReadOptions = _DEFAULTS, text_columns: Collection[str] = ()
) -> "pd.DataFrame":
    """One table, with its headers as written and each column as numbers, dates or text.

    Dates are local and have no zone. `text_columns`, in any case or spacing, stay as written.
    """
    as_text = set(map(squash, text_columns))
    with find_sources([path]) as (sources, refusals):
        if refusals:
            raise _error(refusals)
        contents = sort_out(sources, as_text, (), lambda file, reason: None)
        found = (b for s in contents.tables or contents.notes for b in _batches(s, as_text))
        batch = _joined(_one_table(Path(path).name, found))
    if len(batch) and _TOTAL.fullmatch(next(iter(batch.columns.values()))[-1].as_py() or ""):
        raise _error([batch.refusal(-1, None, "is a row of totals, not of data; delete it")])
    columns = {}
    for name, cells in batch.columns.items():
        if name != name.strip() and name.strip() in columns:
            if not cells.equals(batch.columns[name.strip()]):
                raise _error([Refusal(batch.file, None, name.strip(), "appears twice; rename one")])
            continue
        try:
            columns[name] = infer(name, cells, batch, options, squash(name) in as_text)
        except Unreadable as fault:
            raise _error([Refusal(batch.file, fault.line, name, str(fault))]) from None
    return pa.table(columns).to_pandas()


def _note_batches(catalogue: Catalogue, on_skip: OnSkip) -> Iterator[Batch]:
    contents = sort_out(catalogue.sources, catalogue.known, catalogue.kinds, on_skip)
    catalogue.sources = contents.tables
    if catalogue.options.format == "fhir":
        batches = fhir_batches(contents.tables, on_skip)
        yield from (batch for batch in batches if batch.part in ("notes", None))
        return
    rules = catalogue.mapping.tables.get("notes", [Rule()])
    catalogue.mapping.columns.setdefault("note_id", ["note_id", "id"])
    for source in contents.tables:
        for batch in _batches(source, catalogue.known):
            targets = catalogue.targets(source, batch.part)
            named = [target.rule for target in targets if target.table.name == "notes"]
            among_others = source.within is not None or batch.part is not None
            if not named and among_others and catalogue.kind(source, batch.part):
                on_skip(batch.file, "not notes")
                if batch.part is None:
                    break
                continue
            try:
                yield translate(batch, Target(_BARE_NOTES, (named or rules)[0]), catalogue)[0]
            except Unreadable as fault:
                if not (contents.notes and named and fault.column == "text"):
                    raise _error([fault.refusal(batch.file)]) from None
    yield from note_files.note_batches(
        [(source, {"note_id": note_files.note_id(source)}) for source in contents.notes]
    )


def _checked_notes(batch: Batch) -> Batch:
    if not len(batch):
        return batch
    columns = {name: tidy(cells) for name, cells in batch.columns.items() if name != "text"}
    text, unreadable = bodies.note_text(batch.columns["text"].fill_null(""))
    text = pc.if_else(pc.equal(text, "NULL"), "", text)
    batch = replace(batch, columns={"note_id": columns["note_id"], "text": text, **columns})
    batch = batch.refuse(unreadable, "text", bodies.BAD_MARKUP)
    long = bodies.too_long(batch.columns["text"], limits.TEXT_CHARACTERS)
    named = [
        batch.refusal(row, "text", f"note {name!r:.66} {bodies.TOO_LONG}")
        for row, name in zip(
            np.flatnonzero(long), batch.columns["note_id"].filter(long).to_pylist(), strict=True
        )
    ]
    batch = replace(batch.keep(~long), refusals=batch.refusals + named)
    return batch.refuse(~present(batch.columns["note_id"]), "note_id", "is empty, and is required")


def read_notes(
    path: Path | str,
    options: ReadOptions = _DEFAULTS,
    on_skip: OnSkip = lambda file, reason: None,
) -> "Iterator[pd.DataFrame]":
    """Stream `note_id`, `text` and any other columns, all as text.

    Every sound note is given; if any row was refused, InputError then says which.
    """
    with find_sources([path]) as (sources, refusals):
        seen = False
        for batch in map(_checked_notes, _note_batches(Catalogue(sources, options), on_skip)):
            seen = True
            refusals += batch.refusals
            if len(batch):
                yield pa.table(batch.columns).to_pandas()
    if refusals:
        raise _error(refusals)
    if not seen and any(source.within for source in sources):
        raise InputError(f"{Path(path).name} holds no notes")
