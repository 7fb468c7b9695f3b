"""What every benchmark reports, and how it keeps time."""

import os
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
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


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_gigabytes: float
    finished: bool


def command_cost(
    *command: object, env: Mapping[str, object] | None = None, most_cpu_seconds: int | None = None
) -> Cost:
    """A command's time, with that of its processes, and the peak memory of the largest."""
    settings = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), env=settings, stdout=output, stderr=output
        )
        if most_cpu_seconds:
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (most_cpu_seconds,) * 2)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, cpu_seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        process.returncode = os.waitstatus_to_exitcode(status)
        stopped = bool(most_cpu_seconds) and process.returncode == -signal.SIGKILL
        if process.returncode and not stopped:
            output.seek(0)
            raise RuntimeError(output.read().decode())
    return Cost(seconds, cpu_seconds, usage.ru_maxrss * 1024 / 1e9, not stopped)
