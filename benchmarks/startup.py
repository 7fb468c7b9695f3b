"""How soon the command answers."""

from statistics import median

from benchmarks.measure import Figure, command_cost
from tests.support import CARECAST


def run(quick: bool) -> list[Figure]:
    seconds = median(command_cost(CARECAST, "--help").seconds for _ in range(9))
    return [Figure("carecast --help", seconds, "s", 0.3, "median of 9", lower_is_better=True)]
