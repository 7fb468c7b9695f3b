"""Mentions as JSON Lines, CSV, Parquet and OMOP NOTE_NLP, written batch by batch."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, count
from typing import Any, BinaryIO

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from carecast_nlp.lexicon import Term, lexicon_version
from carecast_nlp.mention import Mention
from carecast_nlp.parallel import Extracted, extract_batches
from carecast_store.spreadsheet import csv_bytes

Notes = Iterable[tuple[str, str]]
_TYPES = {
    "concept": "str",
    "kind": "str",
    "start": "int64",
    "end": "int64",
    "text": "str",
    "present": "bool",
    "modifiers": "object",
    "dose": "float64",
    "unit": "str",
    "frequency": "str",
}
_TEXT = pd.StringDtype("pyarrow", np.nan)  # what pandas calls "str"
_SCHEMA = pa.schema(
    dict.fromkeys(["note_id", *_TYPES, "lexicon_version"], pa.string())
    | {"start": pa.int64(), "end": pa.int64(), "present": pa.bool_(), "dose": pa.float64()}
    | {"modifiers": pa.list_(pa.string())}
)
_OMOP_COLUMNS = [
    "note_nlp_id",
    "note_id",
    "section_concept_id",
    "snippet",
    "offset",
    "lexical_variant",
    "note_nlp_concept_id",
    "note_nlp_source_concept_id",
    "nlp_system",
    "nlp_date",
    "nlp_datetime",
    "term_exists",
    "term_temporal",
    "term_modifiers",
]
_OMOP_TEXT_LIMIT = 249  # of 250: one is left for the apostrophe that defuses a formula
_CSV_ROW = re.compile(rb'(?:[^"\n]++|"[^"]*+")++\n')  # a quoted cell may hold line ends
_SNIPPET_MARGIN = 60
_PAST = {"historical", "stopped"}
_ROW_GROUP = 100_000


def as_frame(version: str, batch: Extracted) -> pd.DataFrame:
    """A row for each mention, with its modifiers as a list."""
    note_ids = pd.Series([note_id for note_id, _, mentions in batch if mentions])
    counts = [len(mentions) for *_, mentions in batch if mentions]
    fields = list(chain.from_iterable(chain.from_iterable(found for *_, found in batch)))
    width = len(Mention._fields)
    columns = {
        "note_id": note_ids.array.repeat(counts),
        **{
            name: _column(fields[Mention._fields.index(name) :: width], dtype)
            for name, dtype in _TYPES.items()
        },
        "lexicon_version": _column([version] * sum(counts), "str"),
    }
    return pd.DataFrame(columns, copy=False)


def _column(values: list[Any], dtype: str) -> Any:
    """An array that pandas takes as it is. A Series would check each value again."""
    if dtype == "str":
        # Arrow's own allocator can take milliseconds to clear a huge page for a small array.
        text = pa.array(values, pa.large_string(), memory_pool=pa.system_memory_pool())
        return pd.arrays.ArrowStringArray(text, dtype=_TEXT)
    return np.fromiter(map(list, values) if dtype == "object" else values, dtype, len(values))


def write_jsonl(notes: Notes, terms: Sequence[Term], jobs: int, out: BinaryIO) -> None:
    for lines in extract_batches(notes, partial(_jsonl, lexicon_version(terms)), terms, jobs):
        out.write(lines)


def _jsonl(version: str, batch: Extracted) -> bytes:
    lines = bytearray()
    row: dict[str, Any] = dict.fromkeys(_SCHEMA.names) | {"lexicon_version": version}
    for note_id, _, mentions in batch:
        row["note_id"] = note_id
        for mention in mentions:
            row.update(zip(_TYPES, mention, strict=False))
            lines += orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE)
    return bytes(lines)


def write_csv(notes: Notes, terms: Sequence[Term], jobs: int, out: BinaryIO) -> None:
    out.write(csv_bytes(pd.DataFrame(columns=_SCHEMA.names)))
    for lines in extract_batches(notes, partial(_csv, lexicon_version(terms)), terms, jobs):
        out.write(lines)


def _csv(version: str, batch: Extracted) -> bytes:
    frame = as_frame(version, batch)
    return csv_bytes(frame.assign(modifiers=frame["modifiers"].map(" ".join)), header=False)


def write_parquet(notes: Notes, terms: Sequence[Term], jobs: int, out: BinaryIO) -> None:
    import pyarrow.parquet as pq

    held: list[pa.Table] = []
    with pq.ParquetWriter(out, _SCHEMA) as writer:
        try:
            for table in extract_batches(
                notes, partial(_arrow, lexicon_version(terms)), terms, jobs
            ):
                held.append(table)
                if sum(map(len, held)) >= _ROW_GROUP:
                    writer.write_table(pa.concat_tables(held))
                    held = []
        finally:
            if held:
                writer.write_table(pa.concat_tables(held))


def _arrow(version: str, batch: Extracted) -> pa.Table:
    frame = as_frame(version, batch)
    return pa.Table.from_pandas(frame, _SCHEMA, nthreads=1).replace_schema_metadata()


def write_omop(notes: Notes, terms: Sequence[Term], jobs: int, out: BinaryIO) -> None:
    now = datetime.now()
    fixed = {
        "nlp_system": f"carecast {lexicon_version(terms)}",
        "nlp_date": f"{now:%Y-%m-%d}",
        "nlp_datetime": f"{now:%Y-%m-%d %H:%M:%S}",
        # 0 is OMOP's "no matching concept": its vocabularies are not shipped here.
        **dict.fromkeys(
            ["section_concept_id", "note_nlp_concept_id", "note_nlp_source_concept_id"], 0
        ),
    }
    out.write(csv_bytes(pd.DataFrame(columns=_OMOP_COLUMNS)))
    numbers = count(1)
    for rows in extract_batches(notes, partial(_omop, fixed), terms, jobs):
        out.write(b"".join([b"%d,%b" % (next(numbers), row) for row in rows]))


def _omop(fixed: dict[str, object], batch: Extracted) -> list[bytes]:
    """Rows of CSV that lack their first cell: only the writer knows how many came before."""
    frame = pd.DataFrame(
        {
            "note_id": note_id,
            "snippet": " ".join(
                text[max(0, found.start - _SNIPPET_MARGIN) : found.end + _SNIPPET_MARGIN].split()
            )[:_OMOP_TEXT_LIMIT],
            "offset": found.start,
            "lexical_variant": found.text[:_OMOP_TEXT_LIMIT],
            # In OMOP a thing of the past exists; `term_temporal` says when.
            "term_exists": "Y" if _PAST.issuperset(found.modifiers) else "N",
            "term_temporal": "present" if _PAST.isdisjoint(found.modifiers) else "past",
            "term_modifiers": _omop_modifiers(found),
        }
        for note_id, text, mentions in batch
        for found in mentions
    )
    frame = frame.assign(**fixed).reindex(columns=_OMOP_COLUMNS[1:])
    return _CSV_ROW.findall(csv_bytes(frame, header=False))


def _omop_modifiers(mention: Mention) -> str:
    values = {
        "concept": mention.concept,
        "kind": mention.kind,
        **dict.fromkeys(mention.modifiers, "true"),
        "dose": None if mention.dose is None else f"{mention.dose:g}",
        "unit": mention.unit,
        "frequency": mention.frequency,
    }
    return ";".join(f"{name}={value}" for name, value in values.items() if value)
