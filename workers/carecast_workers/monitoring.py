"""The monitor job."""

from carecast_workers.attempts import Attempt


def refresh(attempt: Attempt) -> None:
    with attempt.last_step():
        pass
