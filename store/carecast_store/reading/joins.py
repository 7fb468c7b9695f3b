"""Looking a row up in another file, as a mapping's `join` asks."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.reading.batches import present
from carecast_store.reading.columns import Columns
from carecast_store.reading.mapping import Join
from carecast_store.reading.numbers import plain_numbers
from carecast_store.reading.times import parse_times


def _hashes(keys: pa.Array) -> np.ndarray:
    return np.fromiter(map(hash, keys.to_pylist()), np.int64, len(keys))


def _ranks(cells: pa.Array, day_first: bool) -> pa.Array:
    if (numbers := plain_numbers(cells)) is not None:
        return numbers
    times = parse_times(cells, day_first)
    return pa.array(times.wall, mask=~times.valid) if times.valid.any() else cells


class Index:
    """One row for each key of a file. Sorted hashes keep tens of millions of keys small."""

    def __init__(
        self, join: Join, wanted: list[str], batches: Iterable[Columns], day_first: bool
    ) -> None:
        key, order = join.key or join.on.rpartition(".")[2], join.first_by or join.last_by
        pieces: dict[str, list[pa.Array]] = {name: [] for name in (key, *wanted, *order)}
        hashes = [np.zeros(0, np.int64)]
        self.found: set[str] = set()
        for columns in batches:
            rows = present(columns.get(key)) & columns.meets(join.where)
            for name, held in pieces.items():
                held.append(columns.get(name).filter(rows).cast(pa.large_string()))
                self.found |= {name} if columns.written(name) else set()
            hashes.append(_hashes(pieces[key][-1]))
        cells = {
            name: pa.chunked_array(held, pa.large_string()).combine_chunks()
            for name, held in pieces.items()
        }
        ranks = {"hash": np.concatenate(hashes)}
        ranks |= {f"by {name}": _ranks(cells[name].cast("string"), day_first) for name in order}
        direction = "ascending" if join.first_by else "descending"
        sort_keys = [(name, direction if name != "hash" else "ascending") for name in ranks]
        # Among equals the later row wins, as it does in a table.
        ranks["row"] = np.arange(len(cells[key]))
        self._rows = pc.sort_indices(pa.table(ranks), [*sort_keys, ("row", "descending")])
        self._hashes = ranks["hash"][self._rows.to_numpy()]
        self._keys, self._cells = cells[key], {name: cells[name] for name in wanted}

    def look_up(self, keys: pa.Array) -> tuple[np.ndarray, dict[str, pa.Array]]:
        """Which keys have a row, and the wanted columns of those rows that the file has."""
        places = np.searchsorted(self._hashes, _hashes(keys))
        rows = self._rows.take(pa.array(places, mask=places == len(self._hashes)))
        rows = pc.if_else(pc.equal(self._keys.take(rows), keys), rows, None)
        return present(rows), {
            name: cells.take(rows).cast(pa.string())
            for name, cells in self._cells.items()
            if name in self.found
        }
