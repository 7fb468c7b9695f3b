"""Break every part of the service during a load, and compare the outcome with a quiet run's.

FAULTS sets how many faults there are, and FAULT_SEED their order.
"""

import os
import random
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import redis
import sqlalchemy as sa

from carecast_store import status
from carecast_store.schema.records import mentions, notes
from carecast_store.schema.scoring import score_details, scores
from carecast_workers.broker import Broker
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.servers import Api, Postgres, Worker
from tests.support import eventually
from tests.system.client import client_for, finished, post
from tests.workers import clinic

LEASE_SECONDS = 3
PHRASES = ["Remains paranoid.", "Not paranoid.", "Low mood, poor sleep.", "Olanzapine 10mg nocte."]


def workload(batches, chance):
    """New patients in each batch, with corrections and deletions of the notes before them."""
    sent = []
    for number in range(batches):
        people = [
            clinic.patient(
                f"p{number}-{n}",
                " ".join(chance.choices(PHRASES, weights=[1, 10, 20, 20], k=30)),
                presented=chance.choice([40, 100, 110, 200]),
                team=chance.choice(["North", "South"]),
            )
            for n in range(120)
        ]
        changes = [
            note | chance.choice([{"deleted": True}, {"text": chance.choice(PHRASES)}])
            for note in chance.sample(sent[-360:], min(len(sent), 40))
        ]
        sent += [person["notes"][0] for person in people]
        yield clinic.together(*people, {"notes": changes})


def outcome(service):
    found = sa.select(notes.c.note_id, *list(mentions.c)[2:]).join(
        mentions, mentions.c.note_row == notes.c.id
    )
    scored = sa.select(
        scores.c["patient_id", "episode", "as_of", "risk", "flagged"], score_details.c.inputs
    ).join(score_details, (score_details.c.score_id == scores.c.id) & scores.c.is_current)
    alerts = [
        [alert[name] for name in ("patient_id", "episode", "team", "risk", "state")]
        for alert in clinic.active_alerts(service)
    ]
    with service.database.read() as connection:
        return {
            "counts": status.counts(connection),
            "mentions": sorted(map(repr, connection.execute(found))),
            "scores": sorted(map(repr, connection.execute(scored))),
            "alerts": sorted(alerts),
        }


class Faults:
    def __init__(self, chance, api, workers, postgres, redis_server):
        self.chance, self.api, self.workers = chance, api, workers
        self.postgres, self.redis = postgres, redis_server

    def kill_a_worker(self):
        worker = self.chance.choice(self.workers)
        worker.kill()
        worker.start()

    def kill_a_workers_processes(self):
        parent = self.chance.choice(self.workers).process.pid
        for children in Path(f"/proc/{parent}/task").glob("*/children"):
            for child in children.read_text().split():
                with suppress(ProcessLookupError):
                    os.kill(int(child), signal.SIGKILL)

    def freeze_a_worker_past_its_lease(self):
        group = self.chance.choice(self.workers).process.pid
        os.killpg(group, signal.SIGSTOP)
        time.sleep(2 * LEASE_SECONDS)
        os.killpg(group, signal.SIGCONT)

    def kill_the_api(self):
        self.api.kill()
        self.api.start()

    def restart_redis(self):
        self.redis.kill()
        self.redis.start()

    def flush_redis(self):
        with redis.Redis.from_url(self.redis.url) as client:
            client.flushall()

    def restart_postgresql(self):
        self.postgres.crash()
        self.postgres.start()

    def deliver_jobs_again(self):
        Broker(self.redis.url).announce([*range(1, 20)] * 2)

    def in_some_order(self, count):
        kinds = [
            self.kill_a_worker,
            self.kill_a_workers_processes,
            self.freeze_a_worker_past_its_lease,
            self.kill_the_api,
            self.restart_redis,
            self.flush_redis,
            self.restart_postgresql,
            self.deliver_jobs_again,
        ]
        return self.chance.sample([kinds[n % len(kinds)] for n in range(count)], count)


@pytest.mark.timeout(3600)
def test_faults_change_nothing(redis_server, tmp_path):
    count = int(os.environ.get("FAULTS", 8))
    chance = random.Random(int(os.environ.get("FAULT_SEED", 1)))
    batches = list(workload(count, chance))
    with Service(Settings(home=tmp_path / "quiet")) as quiet:
        clinic.deploy(quiet)
        for batch in batches:
            clinic.send(quiet, batch)
        expected = outcome(quiet)
    assert len(expected["alerts"]) > count

    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True))
        url = postgres.new_database()
        env = {
            "CARECAST_DATABASE_URL": url,
            "CARECAST_REDIS_URL": redis_server.url,
            "CARECAST_LEASE_SECONDS": LEASE_SECONDS,
        }
        service = stack.enter_context(Service(Settings(database_url=url)))
        clinic.deploy(service)
        api = stack.enter_context(Api(tmp_path / "api.log", env))
        workers = [stack.enter_context(Worker(tmp_path / f"worker{n}.log", env)) for n in (1, 2)]
        client = stack.enter_context(client_for(service, api.url))
        faults = Faults(chance, api, workers, postgres, redis_server).in_some_order(count)

        batch_ids = []
        for number, (batch, fault) in enumerate(zip(batches, faults, strict=True)):
            batch_ids.append(post(client, f"batch-{number}", json=batch))
            time.sleep(chance.uniform(0, 0.4))
            fault()
            # As a feed that never saw the acknowledgement would.
            assert post(client, f"batch-{number}", json=batch) == batch_ids[-1]
        assert {finished(client, batch_id)["state"] for batch_id in batch_ids} == {"done"}
        assert (
            eventually(lambda: not (now := outcome(service))["counts"]["jobs_pending"] and now)
            == expected
        )
