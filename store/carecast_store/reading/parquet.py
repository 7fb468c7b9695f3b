"""Parquet files."""

import json
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from carecast_store.reading import limits
from carecast_store.reading.batches import Batch, Unreadable
from carecast_store.reading.headers import Header
from carecast_store.reading.sources import too_large_unpacked, unpacked_limit

# A stored value can stand for any number of rows, so a file's sizes do not bound a step's memory.
_STEP_ROWS = 64


def _text(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_nested(cells.type):
        values = cells.to_pylist()
        return pa.array([v if v is None else json.dumps(v, default=str) for v in values], "string")
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), pa.scalar(None, cells.type), cells)
        # An id that a data frame held as a float is written whole, not as 9.99e+9.
        whole = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        digits = cells.cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, cells.cast(pa.string()))
    if pa.types.is_timestamp(cells.type):
        text = cells.cast(pa.timestamp("us"), safe=False).cast(pa.string())
        return pc.binary_join_element_wise(text, "Z", "") if cells.type.tz else text
    return cells.cast(pa.string())


def _tables(parquet: pq.ParquetFile, allowed: int) -> Iterator[pa.Table]:
    held, size = [], 0
    for step in parquet.iter_batches(_STEP_ROWS, use_threads=False):
        held.append(step)
        size += (added := step.get_total_buffer_size())
        if (allowed := allowed - added) < 0:
            raise too_large_unpacked()
        if size > limits.BATCH_BYTES or len(held) * _STEP_ROWS >= limits.BATCH_ROWS:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    yield pa.Table.from_batches(held, parquet.schema_arrow)


def parquet_rows(stream: IO[bytes]) -> int:
    metadata = pq.read_metadata(stream)
    return sum(metadata.row_group(at).num_rows for at in range(metadata.num_row_groups))


def parquet_batches(file: str, stream: IO[bytes], packed_bytes: int) -> Iterator[Batch]:
    try:
        parquet = pq.ParquetFile(stream, buffer_size=limits.MB, pre_buffer=False)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        if sum(group.total_byte_size for group in groups) > unpacked_limit(packed_bytes):
            raise too_large_unpacked()
        names = [n for n in parquet.schema_arrow.names if not n.startswith("__index_level_")]
        if not names:
            raise Unreadable("has no columns")
        header, line = Header.of(names, []), 1
        for table in _tables(parquet, unpacked_limit(packed_bytes)):
            columns = [
                _text(column.combine_chunks())
                for name, column in zip(table.column_names, table.columns, strict=True)
                if not name.startswith("__index_level_")
            ]
            cells = {str(index): column for index, column in enumerate(columns)}
            yield header.apply(Batch(file, cells, np.arange(line, line + len(table))))
            line += len(table)
    except (pa.ArrowException, UnicodeError):
        raise Unreadable("is not a sound Parquet file of text, numbers and dates") from None
