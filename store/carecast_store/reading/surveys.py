"""Facts about whole columns, which no one batch can settle."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from carecast_store.reading.batches import Batch, Unreadable
from carecast_store.reading.numbers import MarkEvidence, plain_numbers, tidy_values
from carecast_store.reading.times import OrderEvidence, only_database_midnights


@dataclass
class ColumnFacts:
    order: OrderEvidence
    marks: MarkEvidence = field(default_factory=MarkEvidence)
    only_midnights: bool = True


@dataclass
class Survey:
    """Reads the file a second time, but only if a value turns up that needs it."""

    batches: Callable[[], Iterable[Batch]]
    times: list[str]
    numbers: list[str]
    day_first: bool

    @cached_property
    def columns(self) -> dict[str, ColumnFacts]:
        facts: dict[str, ColumnFacts] = defaultdict(
            lambda: ColumnFacts(OrderEvidence(self.day_first))
        )
        # The main reading reports any fault when it gets there.
        with suppress(Unreadable):
            for batch in self.batches():
                for name in batch.columns.keys() & self.times:
                    cells = tidy_values(batch.columns[name])
                    facts[name].order.add(cells, batch.lines)
                    facts[name].only_midnights &= only_database_midnights(cells)
                for name in batch.columns.keys() & self.numbers:
                    cells = tidy_values(batch.columns[name])
                    plain = plain_numbers(cells) is not None
                    if not (plain and facts[name].marks.point):
                        facts[name].marks.add(cells)
        return facts
