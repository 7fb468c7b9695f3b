"""The Compose file, and its very commands run as local processes. Only addresses are changed."""

import base64
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis
import yaml
from pytest import approx

from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.servers import Postgres, Process
from tests.support import ROOT, eventually, free_port, program
from tests.system.client import client_for, finished, post
from tests.workers import clinic

PASSWORDS = {"POSTGRES_PASSWORD": "first-secret", "REDIS_PASSWORD": "second-secret"}
MARKER = "Zq7marker"


def compose_config(**env):
    command = [program("docker-compose"), "config"]
    env = os.environ | dict.fromkeys(PASSWORDS, "") | env
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = compose_config(**PASSWORDS, WORKER_CONCURRENCY="1")
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]


@pytest.mark.parametrize("given", PASSWORDS)
def test_there_is_no_default_password(given):
    (missing,) = PASSWORDS.keys() - {given}
    done = compose_config(**{given: "secret"})
    assert done.returncode != 0
    assert f"set {missing}" in done.stderr


def test_only_the_api_is_published_and_everything_is_watched(services):
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert all("healthcheck" in service for service in services.values())
    assert services["postgres"]["volumes"]
    assert "\nUSER carecast\n" in (ROOT / "Dockerfile").read_text()


class Stack:
    def __init__(self, services, folder, exits):
        postgres = Postgres()
        ports = {"5432": postgres.port, "6379": free_port(), "8000": free_port()}
        text = json.dumps(services).replace("0.0.0.0", "127.0.0.1")
        for host in ("postgres", "redis"):
            text = text.replace(f"@{host}:", "@127.0.0.1:")
        for usual, free in ports.items():
            text = text.replace(f":{usual}", f":{free}").replace(f'"{usual}"', f'"{free}"')
        self.services = json.loads(text.replace("-p 6379", f"-p {ports['6379']}"))
        self.path = os.pathsep.join(
            [str(Path(sys.executable).parent), str(postgres.bin), os.environ["PATH"]]
        )

        postgres.command += self.services["postgres"]["command"][1:]
        self.postgres = exits.enter_context(postgres)
        postgres.new_database("carecast")
        program("redis-server")
        self.services["redis"]["command"] += ["--bind", "127.0.0.1", "--port", ports["6379"]]
        self.processes = {
            name: exits.enter_context(
                Process(
                    self.services[name]["command"], folder / name, env=self.env(name), cwd=folder
                )
            )
            for name in ("redis", "api", "worker")
        }
        self.url = f"http://127.0.0.1:{ports['8000']}"
        self.redis_url = self.env("api")["CARECAST_REDIS_URL"]
        self.service = exits.enter_context(Service(Settings(database_url=postgres.url("carecast"))))

    def env(self, name):
        return self.services[name]["environment"] | {"PATH": self.path}

    def is_healthy(self, name):
        how, *check = self.services[name]["healthcheck"]["test"]
        command = ["sh", "-c", *check] if how == "CMD-SHELL" else check
        done = subprocess.run(command, env=os.environ | self.env(name), capture_output=True)
        return done.returncode == 0


@pytest.fixture(scope="module")
def stack(services, tmp_path_factory):
    with ExitStack() as exits:
        started = Stack(services, tmp_path_factory.mktemp("compose"), exits)
        for name in ("postgres", "redis", "api", "worker"):
            eventually(lambda name=name: started.is_healthy(name))
        clinic.deploy(started.service)
        yield started


def test_a_posted_note_goes_through_redis_and_celery_to_a_score_and_an_alert(stack):
    records = clinic.patient("a")
    note = records.pop("notes")[0]
    notes_csv = f"{','.join(note)}\n{','.join(note.values())}\n"
    with client_for(stack.service, stack.url, "submitter") as feed:
        for body in ({"files": {"files": ("notes.csv", notes_csv)}}, {"json": records}):
            assert finished(feed, post(feed, **body))["state"] == "done"
    with client_for(stack.service, stack.url, "clinician", ["North"]) as clinician:
        (score,) = clinician.get("/api/v1/patients/a/scores").json()["scores"]
        (alert,) = clinician.get("/api/v1/alerts").json()["alerts"]
    assert score["risk"] == alert["risk"] == approx(clinic.PARANOID)
    assert '"kind": "score"' in stack.processes["worker"].log.read_text()
    assert "job done" not in stack.processes["api"].log.read_text()


def test_a_marker_in_notes_ids_and_bad_rows_reaches_no_log_metric_or_redis(stack):
    bad_rows = {
        "contacts": [{"contact_id": MARKER, "patient_id": MARKER, "time": MARKER}],
        "notes": [
            {
                "note_id": f"{MARKER}2",
                "patient_id": MARKER,
                "time": clinic.ago(1),
                "text": f"{MARKER}\0",
            }
        ],
    }
    broken_files = [
        (
            "files",
            ("notes.csv", f'note_id,patient_id,time,text\n1,{MARKER},2024-01-01,"{MARKER}\n'),
        ),
        ("files", ("stays.jsonl", f'{{"{MARKER}": [{MARKER}\n')),
        ("files", ("patients.xlsx", f"PK{MARKER}")),
    ]
    with (
        client_for(stack.service, stack.url) as client,
        redis.Redis.from_url(stack.redis_url) as queue,
        queue.monitor() as monitor,
    ):
        batch = clinic.together(
            clinic.patient(MARKER, f"{MARKER} is paranoid.", team="X"), bad_rows
        )
        for body in ({"json": batch}, {"files": broken_files}):
            assert finished(client, post(client, **body))["refused"]
        assert client.get(f"/api/v1/patients/{MARKER}/scores").json()["scores"]
        for path in (f"/api/v1/batches/{MARKER}", f"/{MARKER}?{MARKER}", f"/patients/{MARKER}"):
            client.get(path)
        client.post(
            "/api/v1/batches", content=f"{{{MARKER}", headers={"Content-Type": "application/json"}
        )

        # A database error that quotes the row, so that a job fails with the marker in hand.
        with stack.service.database.write() as connection:
            connection.exec_driver_sql("ALTER TABLE medications ADD CHECK (name = 'none')")
        post(
            client,
            json={"medications": [{"patient_id": MARKER, "time": clinic.ago(1), "name": MARKER}]},
        )
        eventually(lambda: "job failed" in stack.processes["worker"].log.read_text())

        metrics = client.get("/metrics").raise_for_status().text
        queue.echo("the end")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO the end"))
    assert "violates check constraint" in stack.postgres.log.read_text()
    messages = [
        json.loads(command[command.index("{") :])
        for command in commands
        if command.startswith("LPUSH carecast")
    ]
    bodies = [base64.b64decode(message["body"]).decode() for message in messages]
    assert any(body.startswith("[[") and body[2].isdigit() for body in bodies)
    logs = [process.log.read_text() for process in (stack.postgres, *stack.processes.values())]
    for place in (metrics, *commands, *bodies, *logs):
        assert MARKER.lower() not in place.lower()


def test_with_redis_down_batches_are_taken_and_with_the_database_down_refused(stack):
    with client_for(stack.service, stack.url) as client:
        stack.processes["redis"].kill()
        taken = client.post("/api/v1/batches", json=clinic.patient("b"))
        assert taken.status_code == 202
        stack.postgres.crash()
        assert client.post("/api/v1/batches", json=clinic.patient("c")).status_code == 503
        assert not stack.is_healthy("api")
        stack.postgres.start()
        stack.processes["redis"].start()
        assert finished(client, taken.json()["id"])["state"] == "done"


def test_the_api_and_the_worker_stop_cleanly(stack):
    assert [stack.processes[name].stop() for name in ("api", "worker")] == [0, 0]
    assert not stack.is_healthy("worker")
