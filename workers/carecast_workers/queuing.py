"""Cut work into jobs of a size that keeps leases short and workers evenly busy."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from carecast_store import deployments, ledger
from carecast_store.database import Connection

NOTES_PER_JOB = 1000
PATIENTS_PER_JOB = 2000
_Item = TypeVar("_Item")


def in_groups(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def queue_extraction(
    connection: Connection,
    lexicon_id: int,
    note_rows: Sequence[int],
    priority: int,
    batch_id: int | None = None,
) -> None:
    payloads = (
        {"lexicon_id": lexicon_id, "first": rows[0], "last": rows[-1]}
        for rows in in_groups(note_rows, NOTES_PER_JOB)
    )
    ledger.add(connection, "extract", payloads, priority, batch_id)


def queue_scoring(
    connection: Connection, patients: Sequence[str], priority: int, batch_id: int | None = None
) -> None:
    if patients and deployments.live(connection):
        payloads = ({"patients": group} for group in in_groups(patients, PATIENTS_PER_JOB))
        ledger.add(connection, "score", payloads, priority, batch_id)
