"""This process: its tuning, its share of the machine, and whose it is."""

import gc
import getpass
import os

# Each process holds its own copy of the libraries, some hundreds of megabytes.
_MOST_PROCESSES = 8


def tune() -> None:
    """Call before the libraries load, and only in a process that carecast started."""
    # By default the collector walks spaCy's and pandas' objects again for every few rows made.
    gc.set_threshold(100_000, 20, 50)
    # Work is spread over processes, and the matrices are small: more threads only contend.
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def actor() -> str:
    """Who is running this command, as the audit trail names them."""
    return f"command:{getpass.getuser()}"


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, _MOST_PROCESSES)
