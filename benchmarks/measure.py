"""What every benchmark reports, and how it keeps time."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One measurement beside its target. `detail` gives the input's size and each side's time."""

    name: str
    value: float
    unit: str
    target: float
    detail: str
    lower_is_better: bool = False

    @property
    def met(self) -> bool:
        return self.value <= self.target if self.lower_is_better else self.value >= self.target


def timed(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """Seconds that `work` takes: CPU seconds, unless another clock is given."""
    started = clock()
    work()
    return clock() - started
