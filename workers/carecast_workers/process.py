"""Tuning for the processes that carecast itself starts. A user's own is left alone."""

import gc
import os

# Each process holds its own copy of the libraries, some hundreds of megabytes.
_MOST_PROCESSES = 8


def tune() -> None:
    """Call before the libraries load."""
    # By default the collector walks spaCy's and pandas' objects again for every few rows made.
    gc.set_threshold(100_000, 20, 50)
    # Work is spread over processes, and the matrices are small: more threads only contend.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def usable_cores() -> int:
    return min(os.cpu_count() or 1, _MOST_PROCESSES)
