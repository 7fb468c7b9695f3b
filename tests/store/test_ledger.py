import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from carecast_store import batches, ledger
from carecast_store.batches import KeyReusedError, Upload
from carecast_store.errors import InputError
from carecast_store.ledger import LeaseLostError, Priority
from carecast_store.schema.work import jobs
from carecast_store.uploaded import copy_uploads

LAPSED = -1


@pytest.fixture
def connection(service):
    with service.database.write() as opened:
        yield opened


def skip_back_off(connection):
    connection.execute(jobs.update().values(not_before=0))


def test_urgent_jobs_come_first_and_pass_a_runner_whose_slots_are_full(connection):
    first, _ = ledger.add(connection, "extract", [{}, {}], Priority.BACKFILL)
    assert ledger.claim(connection, "runner", 1, 60).id == first
    assert ledger.claim(connection, "runner", 1, 60) is None
    (urgent,) = ledger.add(connection, "extract", [{}], Priority.URGENT)
    assert ledger.claim(connection, "runner", 1, 60).id == urgent


def test_an_attempt_that_was_taken_over_can_commit_nothing(connection):
    ledger.add(connection, "extract", [{}], Priority.ROUTINE)
    slow = ledger.claim(connection, "slow", 1, LAPSED)
    ledger.expire_leases(connection)
    skip_back_off(connection)
    second = ledger.claim(connection, "second", 1, 60)
    ledger.expire_leases(connection)
    with pytest.raises(LeaseLostError):
        ledger.finish(connection, slow)
    with pytest.raises(LeaseLostError):
        ledger.renew(connection, slow, 60)
    ledger.finish(connection, second)
    assert ledger.counts(connection) == {"queued": 0, "running": 0, "dead": 0}


def test_a_job_is_dead_after_five_attempts_and_can_be_retried(connection):
    (job_id,) = ledger.add(connection, "extract", [{}], Priority.ROUTINE)
    for _ in range(5):
        assert not ledger.retry(connection, job_id)
        ledger.fail(connection, ledger.claim(connection, "runner", 1, 60), "no room")
        skip_back_off(connection)
    assert ledger.claim(connection, "runner", 1, 60) is None
    assert [(job["id"], job["error"]) for job in ledger.dead_jobs(connection)] == [
        (job_id, "no room")
    ]
    assert ledger.retry(connection, job_id)
    assert ledger.claim(connection, "runner", 1, 60).attempt == 6


def test_runners_at_once_never_take_the_same_job(service):
    with service.database.write() as connection:
        added = ledger.add(connection, "extract", [{}] * 40, Priority.URGENT)

    def take(number):
        with service.database.write() as connection:
            return ledger.claim(connection, f"runner {number}", 1, 60).id

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(take, range(40))) == sorted(added)


def test_a_routine_is_queued_once_a_period(connection):
    for _ in range(2):
        ledger.add_routine(connection, "monitor", 3600, Priority.BACKGROUND)
    ledger.finish(connection, ledger.claim(connection, "runner", 1, 60))
    ledger.add_routine(connection, "monitor", 3600, Priority.BACKGROUND)
    assert ledger.counts(connection)["queued"] == 0
    ledger.add_routine(connection, "monitor", LAPSED, Priority.BACKGROUND)
    assert ledger.counts(connection)["queued"] == 1


def send(connection, content, submitter="feed", name="notes.csv"):
    return batches.submit(connection, [Upload(name, io.BytesIO(content))], submitter, {}, "key")


def test_an_idempotency_key_gives_its_submitter_the_same_batch(connection):
    assert send(connection, b"a") == send(connection, b"a") != send(connection, b"a", "other feed")
    assert ledger.counts(connection)["queued"] == 2
    with pytest.raises(KeyReusedError):
        send(connection, b"b")


def test_an_upload_comes_back_whole_under_its_name_alone(connection):
    content = bytes(range(256)) * 40_000
    batch_id = send(connection, content, name="../../notes.csv")
    (source,) = copy_uploads(connection, batch_id, io.BytesIO())
    with source.open() as stream:
        assert (source.name, stream.read()) == ("notes.csv", content)
    with pytest.raises(InputError, match="printable name"):
        send(connection, b"", name="..")
