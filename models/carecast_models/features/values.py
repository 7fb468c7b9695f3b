"""A column as one array of numbers, whether it holds numbers or text."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


class Values(NamedTuple):
    """Numbers, with NaN for missing; or places in `levels`, with -1 for missing."""

    data: np.ndarray
    levels: pa.Array | None = None

    def take(self, rows: np.ndarray) -> "Values":
        return Values(self.data[rows], self.levels)

    def take_or_missing(self, rows: np.ndarray) -> "Values":
        """Row -1 is missing."""
        return Values(
            np.append(self.data, np.nan if self.levels is None else np.int64(-1))[rows], self.levels
        )

    def hiding(self, hidden: np.ndarray) -> "Values":
        return Values(
            np.where(hidden, np.nan if self.levels is None else -1, self.data), self.levels
        )

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.data) if self.levels is None else self.data >= 0

    @property
    def names(self) -> list[str]:
        assert self.levels is not None
        return self.levels.to_pylist()

    def numbers(self) -> np.ndarray:
        """Text that is no number is missing."""
        if self.levels is None:
            return self.data
        parsed = pd.to_numeric(np.array([*self.names, ""], object), errors="coerce").astype(float)
        return np.where(np.isfinite(parsed), parsed, np.nan)[self.data]

    def categories(self) -> "Values":
        if self.levels is not None:
            return self
        codes, numbers = pd.factorize(self.data)
        return from_names(codes, [f"{number:.15g}" for number in numbers])

    def places_in(self, levels: pa.Array) -> np.ndarray:
        """Each value's place in other levels, or -1."""
        own = self.categories()
        places = np.asarray(pc.index_in(own.levels, levels).fill_null(-1))
        return np.append(places, np.int32(-1))[own.data]

    def texts(self) -> np.ndarray:
        named = self.categories()
        return np.array([*named.names, None], object)[named.data]


def from_names(codes: np.ndarray, names: list[str] | list[str | None]) -> Values:
    """`names[code]` for each code. Names may repeat or be None."""
    return _encode(pa.array([*names, None], pa.large_string())).take(codes)


def each_level(values: Values) -> Values:
    return Values(np.arange(len(values.names)), values.levels)


def _dictionary(texts: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    encoded = pc.dictionary_encode(texts)
    return encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded


def numbered(ids: pd.Series) -> np.ndarray:
    """Equal numbers for equal ids, in no order: quicker than `read_column` when most differ."""
    return np.asarray(_dictionary(pa.array(ids.array)).indices)


def _encode(texts: pa.Array | pa.ChunkedArray) -> Values:
    """Levels are sorted, so that ties break the same way whichever other rows were loaded."""
    encoded = _dictionary(texts)
    levels = encoded.dictionary.cast(pa.large_string())
    order = np.asarray(pc.array_sort_indices(levels))
    places = np.full(len(order) + 1, -1, np.int16 if len(order) < 2**14 else np.int32)
    places[order] = np.arange(len(order))
    codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return Values(places[np.asarray(codes)], levels.take(order))


def read_column(column: pd.Series) -> Values:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return from_names(column.array.codes, column.dtype.categories.tolist())
    if column.dtype.kind in "biuf":
        return Values(column.to_numpy(float, na_value=np.nan))
    return _encode(pa.array(column.array))


def number_together(columns: dict[str, pd.Series]) -> tuple[pa.Array, dict[str, np.ndarray]]:
    """The sorted ids of several columns, and each row's place among them.

    Looking an id up is twice as quick as collecting it, and the first column usually has them all.
    """
    ids = pa.array([], pa.large_string())
    found: dict[str, np.ndarray] = {}
    for name, column in columns.items():
        places = _look_up(column, ids)
        if places.min() < 0:
            new = read_column(column[places < 0].astype("str")).levels
            known, ids = ids, pa.concat_arrays([ids, new]).sort()
            moved = np.asarray(pc.index_in(known, ids))
            found = {other: moved[before] for other, before in found.items()}
            places = _look_up(column, ids)
        found[name] = places
    return ids, found


def _look_up(column: pd.Series, ids: pa.Array) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return read_column(column).places_in(ids)
    return np.asarray(pc.index_in(pa.array(column.array), ids).fill_null(-1))
