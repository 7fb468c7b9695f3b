"""What every runner does every few seconds, so that no scheduler has to run beside them."""

from carecast_store import deployments, ledger, outbox, revisions, scores
from carecast_store.ledger import Priority
from carecast_store.schema.base import now
from carecast_workers.queuing import queue_scoring
from carecast_workers.service import Service

SWEEP_SECONDS = 2
_MONITOR_SECONDS = 6 * 60 * 60


def sweep(service: Service) -> None:
    with service.database.write() as connection:
        ledger.expire_leases(connection)
    with service.database.write() as connection:
        if scores.anyone_due(connection, now()):
            revisions.hold(connection)
            queue_scoring(connection, scores.take_due(connection, now()), Priority.ROUTINE)
        if outbox.anything_due(connection, service.settings.channels, now()):
            ledger.add_routine(connection, "notify", 0, Priority.ROUTINE)
        if deployments.live(connection):
            ledger.add_routine(connection, "monitor", _MONITOR_SECONDS, Priority.BACKGROUND)
    # This also makes good any message that Redis has lost.
    service.wake()
