import io
import tempfile

import pytest

from carecast_store import batches, ledger, status
from carecast_store.batches import Upload
from carecast_store.ledger import Priority
from carecast_store.reading import ReadOptions
from carecast_store.schema.work import jobs
from carecast_workers import embedded, loading
from carecast_workers.attempts import run_next
from tests.support import carecast
from tests.workers.clinic import patient, submit


def notes_csv(count, day="2020-01-01"):
    rows = "".join(f"n{number},p{number},{day},Low mood.\n" for number in range(count))
    return f"note_id,patient_id,time,text\n{rows}".encode()


def counts(service):
    with service.database.read() as connection:
        return status.counts(connection)


def fail_once_at_step(monkeypatch, step, error):
    monkeypatch.setattr(loading, "_ROWS_PER_STEP", 4)
    record_step, calls = batches.record_step, []

    def failing(*arguments):
        calls.append(None)
        if len(calls) == step:
            raise error
        record_step(*arguments)

    monkeypatch.setattr(batches, "record_step", failing)


def test_a_second_attempt_goes_on_where_the_first_stopped(service, monkeypatch):
    fail_once_at_step(monkeypatch, 2, RuntimeError())
    content = notes_csv(10) + b"bad,p,31/02/2020,Calm.\n"
    batch_id = loading.submit(service, [Upload("notes.csv", io.BytesIO(content))], "feed")
    embedded.finish_jobs(service)
    with service.database.read() as connection:
        batch = batches.get_batch(connection, batch_id)
        (refusal,) = batches.refused_rows(connection, batch_id)
    assert (batch["state"], batch["rows"], batch["refused"]) == ("done", {"notes": 10}, 1)
    assert (refusal.file, refusal.line, refusal.column) == ("notes.csv", 12, "time")
    assert (counts(service)["notes"], counts(service)["mentions"]) == (10, 10)


def test_only_the_latest_version_of_a_note_has_its_mentions_counted(service):
    content = b"""note_id,patient_id,time,recorded_at,text
n1,p,2020-01-01,2020-01-03,Low mood.
n1,p,2020-01-01,2020-01-02,Low mood. Low mood.
n2,p,2020-01-01,,Low mood.
"""
    loading.submit(service, [Upload("notes.csv", io.BytesIO(content))], "feed")
    embedded.finish_jobs(service)
    assert (counts(service)["notes"], counts(service)["mentions"]) == (2, 2)


def test_a_load_has_no_file_that_a_killed_worker_would_leave(service, monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    files = {"notes.csv": notes_csv(3), "patients.csv": b"patient_id\np0\np1\n"}
    batch_id = loading.submit(service, [Upload(n, io.BytesIO(c)) for n, c in files.items()], "feed")
    seen_midway = []
    service.listeners.append(lambda: seen_midway.append(list(scratch.iterdir())))
    run_next(service, "runner", 1)
    assert seen_midway == [[]]
    with service.database.read() as connection:
        assert batches.get_batch(connection, batch_id)["rows"] == {"notes": 3, "patients": 2}


def test_an_interrupted_load_can_be_run_again(service, monkeypatch, tmp_path):
    fail_once_at_step(monkeypatch, 2, KeyboardInterrupt())
    (tmp_path / "notes.csv").write_bytes(notes_csv(10))
    with pytest.raises(KeyboardInterrupt):
        loading.load_files(service, [tmp_path / "notes.csv"], ReadOptions())
    assert counts(service)["notes"] == 4
    loading.load_files(service, [tmp_path / "notes.csv"], ReadOptions())
    embedded.finish_jobs(service)
    after = counts(service)
    assert (after["notes"], after["mentions"], after["jobs_dead"]) == (10, 10, 0)


def test_todays_note_is_done_before_a_backfill_that_came_first(service):
    loading.submit(service, [Upload("notes.csv", io.BytesIO(notes_csv(3000)))], "feed")
    run_next(service, "runner", 1)
    embedded.finish_jobs(service, submit(service, patient("today")))
    with service.database.read() as connection:
        waiting = connection.execute(jobs.select()).all()
    assert [(job.kind, job.priority) for job in waiting] == [("extract", Priority.BACKFILL)] * 3
    assert counts(service)["mentions"] == 1


def test_load_names_each_bad_row_keeps_the_good_and_exits_1(store_env, tmp_path):
    (tmp_path / "contacts.csv").write_text(
        "contact_id,patient_id,time\nc1,Zq7,2024-01-02\nc2,Zq7,Zq7 day\nc3,,2024-01-02\n"
    )
    done = carecast("load", tmp_path / "contacts.csv", env=store_env, check=False)
    assert (done.returncode, done.stdout) == (1, "contacts: 1 rows\n")
    assert "contacts.csv, line 3, column time: " in done.stderr
    assert "contacts.csv, line 4, column patient_id: " in done.stderr
    assert "Zq7" not in done.stderr


def test_dead_jobs_are_listed_and_retried_from_the_command_line(service):
    submit(service, patient("a"))
    with service.database.write() as connection:
        connection.execute(jobs.update().values(state="dead", error="no room"))
    job_id, *described = carecast("jobs", "dead").stdout.strip().split("\t")
    assert described == ["load", "batch 1", "no room"]
    carecast("jobs", "retry", job_id)
    with service.database.read() as connection:
        assert ledger.counts(connection) == {"queued": 1, "running": 0, "dead": 0}
