"""One process's hold on the database and on the queue."""

from collections.abc import Callable
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Self

from carecast_store import ledger
from carecast_workers import lexicons
from carecast_workers.settings import Settings

if TYPE_CHECKING:
    from carecast_workers.broker import Broker

_ANNOUNCED_AT_ONCE = 8


class Service:
    """Opening it migrates the database, and takes up a lexicon that has changed."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.database = self.settings.database()
        self.listeners: list[Callable[[], None]] = []
        self.database.migrate()
        lexicons.adopt(self.database, self.settings.lexicon)

    @cached_property
    def broker(self) -> "Broker | None":
        if self.settings.redis_url is None:
            return None
        from carecast_workers.broker import Broker

        return Broker(self.settings.redis_url.get_secret_value())

    def wake(self) -> None:
        """Tell the runners that jobs were committed. If this fails, their next sweep will do."""
        for listener in self.listeners:
            listener()
        if self.broker is not None:
            with self.database.read() as connection:
                job_ids = ledger.ready(connection, _ANNOUNCED_AT_ONCE)
            self.broker.announce(job_ids)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
