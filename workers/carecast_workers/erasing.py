"""Erase a patient from the store, and from the row-level files of every run."""

import csv
import io
import time
from dataclasses import dataclass
from pathlib import Path

from carecast_store import audit, batches, erasure, ledger, runs
from carecast_store.database import take_turns
from carecast_store.errors import InputError
from carecast_store.ledger import Priority
from carecast_store.spreadsheet import safe_cell
from carecast_workers.attempts import run_next, runner_name
from carecast_workers.queuing import queue_scoring
from carecast_workers.service import Service

_DISCARDED = "Discarded by an erasure before it could be loaded. Send it again."


@dataclass(frozen=True)
class Erased:
    records: int
    files: int
    unreachable: list[Path]
    discarded_batches: list[int]


def erase_patient(service: Service, patient_id: str, by: str) -> Erased:
    # As the readers do, so that an id pasted with a space or a line end is found.
    if not (patient_id := patient_id.strip()):
        raise InputError("give the patient's id")
    discarded = _clear_uploads(service)
    with service.database.write() as connection:
        erasure.erase_from_jobs(connection, patient_id)
        records = erasure.erase(connection, patient_id)
        audit.record(connection, by, "patient.erase", f"{records} records")
        run_ids = [run["id"] for run in runs.list_runs(connection, limit=None)]
        folders = runs.saved_folders(connection)
    files = sum(_erase_from_run(service, run_id, patient_id) for run_id in run_ids)
    erasure.purge_journal(service.database)
    for path in (path for folder in folders for path in folder.rglob("*.csv")):
        if remaining := _without(path.read_bytes(), patient_id):
            rewritten = path.with_name(f"{path.name}.new")
            rewritten.touch(mode=path.stat().st_mode)
            rewritten.write_bytes(remaining)
            rewritten.replace(path)
            files += 1
    return Erased(records, files, [folder for folder in folders if not folder.is_dir()], discarded)


def _clear_uploads(service: Service) -> list[int]:
    """Files sent before now may hold the patient: load them, or discard those that cannot be."""
    runner = runner_name()
    with service.database.read() as connection:
        earlier = set(batches.unloaded(connection))
    while True:
        with service.database.write() as connection:
            ledger.expire_leases(connection)
            states = batches.unloaded(connection)
            waiting = sorted(earlier & states.keys())
            if all(states[batch_id] == "dead" for batch_id in waiting):
                for batch_id in waiting:
                    patients = batches.discard(connection, batch_id, _DISCARDED)
                    queue_scoring(connection, patients, Priority.ROUTINE)
                return waiting
        if not run_next(service, runner, 1):
            time.sleep(0.1)


def _erase_from_run(service: Service, run_id: int, patient_id: str) -> int:
    with service.database.write() as connection:
        take_turns(connection, f"run {run_id}")
        tables = [name for name in runs.file_names(connection, run_id) if name.endswith(".csv")]
        changed = {
            name: remaining
            for name in tables
            if (remaining := _without(runs.get_file(connection, run_id, name) or b"", patient_id))
        }
        runs.put_files(connection, run_id, changed)
    return len(changed)


def _without(table: bytes, patient_id: str) -> bytes | None:
    """A row-level CSV less the patient's rows; None if it is no such table, or has none."""
    if not table.removeprefix(b"\xef\xbb\xbf").lstrip(b'"').startswith(b"patient_id"):
        return None
    if patient_id.replace('"', '""').encode() not in table:
        return None
    rows = list(csv.reader(io.StringIO(table.decode(), newline="")))
    # A saved folder has an apostrophe before any id that a spreadsheet would take for a formula.
    theirs = {patient_id, safe_cell(patient_id)}
    kept = rows[:1] + [row for row in rows[1:] if not (row and row[0] in theirs)]
    if len(kept) == len(rows):
        return None
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(kept)
    return written.getvalue().encode()
