"""Limits, logs, metrics, outages and shutdown, mostly on a real `carecast serve`."""

import json
import logging
import signal
import socket
from contextlib import contextmanager

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from carecast.web import limits
from carecast_store import scores
from tests.servers import Api, Postgres
from tests.services.web.clinic import Site, patient, scores_path
from tests.support import carecast, eventually

MARKER = "Zq7marker"


def caller(env, role="admin"):
    token = carecast("token", "create", "--role", role, env=env).stdout
    assert len(token.split()) == 1
    return httpx2.Client(headers={"Authorization": f"Bearer {token.strip()}"}, timeout=60)


def samples(text):
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@contextmanager
def begun_upload(api, authorization, length):
    """A connection on which a batch's headers have been sent, and none of its body."""
    with socket.create_connection(("127.0.0.1", api.port), timeout=60) as connection:
        connection.sendall(
            f"POST /api/v1/batches HTTP/1.1\r\nHost: here\r\nAuthorization: {authorization}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {length}\r\n"
            "Expect: 100-continue\r\n\r\n".encode()
        )
        yield connection


def status_on(connection):
    return int(connection.recv(65536).split()[1])


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    env = {"CARECAST_HOME": folder / "home", "CARECAST_MAX_BATCH_MEGABYTES": 2}
    with Api(folder / "api.log", env) as api:
        yield api, caller(env)


def test_a_batch_is_loaded_by_the_server_itself(running):
    api, admin = running
    patient_id = "../50%2F50"
    sent = admin.post(f"{api.url}/api/v1/batches", json=patient(patient_id))

    eventually(lambda: admin.get(api.url + sent.headers["Location"]).json()["state"] == "done")

    assert admin.get(api.url + scores_path(patient_id)).json()["patient_id"] == patient_id


def test_refusals_come_before_the_body_is_sent(running):
    api, admin = running
    with begun_upload(api, "Bearer wrong", 1000) as connection:
        assert status_on(connection) == 401
    with begun_upload(api, admin.headers["Authorization"], 2 * 2**20 + 1) as connection:
        assert status_on(connection) == 413


def test_a_client_that_sends_too_much_regardless_still_hears_why(running):
    api, admin = running
    address, json_type = f"{api.url}/api/v1/batches", {"Content-Type": "application/json"}

    answers = [
        admin.post(address, files={"files": ("notes.csv", b"x" * 20 * 2**20)}),
        admin.post(address, content=(b" " * 2**20 for _ in range(20)), headers=json_type),
    ]

    assert [answer.json()["detail"] for answer in answers] == ["the body is larger than 2 MB"] * 2
    assert admin.post(f"{api.url}/api/v1/runs", json={"toml": "x" * 2**20}).status_code == 413


def test_nothing_that_a_caller_sends_reaches_a_log_or_metric(running):
    api, admin = running
    broken_form = {"Content-Type": f"multipart/form-data; boundary={MARKER}"}
    answers = [
        admin.get(api.url + scores_path(MARKER)),
        admin.get(f"{api.url}/api/v1/alerts?search={MARKER}&limit={MARKER}&state={MARKER}"),
        admin.get(f"{api.url}/api/v1/alerts/{MARKER}"),
        admin.get(f"{api.url}/{MARKER}"),
        admin.get(f"{api.url}/static/{MARKER}"),
        admin.post(f"{api.url}/api/v1/runs", json={MARKER: MARKER, "seed": MARKER}),
        admin.post(f"{api.url}/api/v1/batches", content=MARKER, headers=broken_form),
        admin.request(MARKER, f"{api.url}/healthz"),
    ]

    metrics = admin.get(f"{api.url}/metrics").text
    log = api.log.read_text()
    assert all(400 <= answer.status_code < 500 for answer in answers)
    assert MARKER.lower() not in "".join([log, metrics, *(a.text for a in answers)]).lower()
    route = "/api/v1/patients/{patient_id}/scores"
    assert samples(metrics)["carecast_http_requests_total", "GET", route, "404"] == 1
    (line,) = [json.loads(x) for x in log.splitlines() if answers[0].headers["X-Request-Id"] in x]
    assert (line["route"], line["status"], line["caller"]) == (route, 404, "token:1")


def test_a_port_in_use_is_a_clear_error(running):
    done = carecast("serve", "--port", running[0].port, check=False)
    assert done.returncode == 1 and "cannot listen" in done.stderr


def test_shutdown_finishes_the_upload_in_hand(tmp_path):
    env, body = {"CARECAST_HOME": tmp_path / "home"}, json.dumps(patient("p")).encode()
    authorization = caller(env).headers["Authorization"]
    with (
        Api(tmp_path / "api.log", env) as api,
        begun_upload(api, authorization, len(body)) as open_,
    ):
        assert status_on(open_) == 100

        api.process.send_signal(signal.SIGTERM)
        eventually(lambda: not api.answers())
        open_.sendall(body)

        assert status_on(open_) == 202
        assert api.process.wait(60) == 0


def test_without_redis_batches_are_taken_and_without_the_database_503(tmp_path, redis_server):
    with Postgres() as postgres:
        env = {"CARECAST_DATABASE_URL": postgres.url(), "CARECAST_REDIS_URL": redis_server.url}
        admin = caller(env)
        with Api(tmp_path / "api.log", env) as api:
            ready, batches = f"{api.url}/readyz", f"{api.url}/api/v1/batches"
            assert admin.get(ready).json()["status"] == "ok"

            redis_server.kill()
            assert admin.get(ready).json()["status"] == "degraded"
            assert admin.post(batches, json=patient("p")).status_code == 202

            postgres.crash()
            for answer in (admin.get(ready), admin.post(batches, json=patient("q"))):
                assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
            assert admin.get(f"{api.url}/healthz").status_code == 200

            postgres.start()
            assert [batch["state"] for batch in admin.get(batches).json()["batches"]] == ["queued"]


def test_the_metrics_count_what_is_in_the_store(clinic):
    admin = clinic.client("admin")
    admin.post("/api/v1/batches", json=patient("waiting"))

    found = samples(admin.get("/metrics").text)

    assert found["carecast_records", "patients"] == 607
    assert found["carecast_jobs", "queued"] == 1
    assert found["carecast_oldest_job_seconds",] > 0
    assert (found["carecast_alerts_active",], found["carecast_alerts_unassigned",]) == (4, 1)


def test_each_caller_has_a_rate_of_their_own(site, monkeypatch):
    site, clock = Site(site.service, requests_per_minute=3), [0.0]
    monkeypatch.setattr(limits, "monotonic", lambda: clock[0])
    hasty, other = site.client("submitter"), site.client("submitter")

    answers = [hasty.get("/api/v1/me") for _ in range(4)]

    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert other.get("/api/v1/me").status_code == 200
    clock[0] += int(answers[-1].headers["Retry-After"])
    assert [hasty.get("/api/v1/me").status_code for _ in range(2)] == [200, 429]


def test_an_unexpected_error_is_logged_but_not_shown(sqlite_clinic, monkeypatch, caplog):
    monkeypatch.setattr(scores, "patient_scores", lambda *_, **__: {}[MARKER])

    answer = sqlite_clinic.client("admin").get(scores_path("north-high"))

    assert answer.status_code == 500 and MARKER not in answer.text
    (failure,) = [record for record in caplog.records if record.levelno == logging.ERROR]
    assert failure.fields["request"] in answer.json()["detail"]


@pytest.mark.parametrize("address", ["/api/v1/patients/a%00/scores", "/api/v1/alerts?team=%00"])
def test_nul_is_refused_before_it_reaches_the_database(site, address):
    assert site.client("admin").get(address).status_code == 422
