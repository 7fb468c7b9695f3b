"""Progress bars and messages, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from carecast_workers.service import Service


def say(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Gives a function that takes `completed`, and `total` once that is known."""
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description:<28}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda completed, total=None: bar.update(task, completed=completed, total=total)
        bar.update(task, completed=1, total=1)


def finish_jobs(service: "Service", label: str) -> None:
    from carecast_workers import embedded

    most = 0
    with progress_bar(label) as advance:

        def show(pending: int) -> None:
            nonlocal most
            most = max(most, pending)
            advance(most - pending, most)

        embedded.finish_jobs(service, progress=show)
