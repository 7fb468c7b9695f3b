"""Facts about whole columns, which no one batch can settle."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from carecast_store.reading.batches import Batch, Unreadable
from carecast_store.reading.numbers import MarkEvidence, tidy_values
from carecast_store.reading.times import OrderEvidence, only_database_midnights
from carecast_store.records import Column


@dataclass
class Survey:
    """Reads the file again, but only if a value turns up that needs it."""

    batches: Callable[[], Iterable[Batch]]
    columns: tuple[Column, ...]
    day_first: bool

    def _cells(self, kind: str) -> Iterator[tuple[str, pa.Array, np.ndarray]]:
        # The main reading reports any fault when it gets there.
        with suppress(Unreadable):
            for batch in self.batches():
                for column in self.columns:
                    if column.type == kind and column.name in batch.columns:
                        yield column.name, tidy_values(batch.columns[column.name]), batch.lines

    @cached_property
    def orders(self) -> dict[str, OrderEvidence]:
        found: dict[str, OrderEvidence] = defaultdict(lambda: OrderEvidence(self.day_first))
        for name, cells, lines in self._cells("time"):
            found[name].add(cells, lines)
        return found

    @cached_property
    def with_times_of_day(self) -> set[str]:
        return {
            name for name, cells, _ in self._cells("time") if not only_database_midnights(cells)
        }

    @cached_property
    def marks(self) -> dict[str, MarkEvidence]:
        found: dict[str, MarkEvidence] = defaultdict(MarkEvidence)
        for name, cells, _ in self._cells("number"):
            found[name].add(cells)
        return found
