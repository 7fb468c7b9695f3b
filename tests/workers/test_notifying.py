import hashlib
import hmac
import json
import threading
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller
from pydantic import SecretStr, ValidationError

from carecast_store import status
from carecast_workers import embedded
from carecast_workers.settings import Settings
from carecast_workers.sweeping import sweep
from tests.support import eventually, free_port
from tests.workers.clinic import active_alerts, deploy, patient, send


@pytest.fixture
def receiver():
    """A webhook that fails its first call."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append(
                (self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            )
            self.send_response(500 if len(server.calls) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def all_delivered(service):
    sweep(service)
    embedded.finish_jobs(service)
    with service.database.read() as connection:
        return status.counts(connection)["messages_waiting"] == 0


def test_a_webhook_is_signed_retried_and_says_nothing_of_the_patient(service, receiver):
    service.settings.webhook_url = SecretStr(f"http://127.0.0.1:{receiver.server_port}/hook")
    service.settings.webhook_secret = SecretStr("shared")
    deploy(service)
    send(service, patient("Zq7"))
    eventually(lambda: all_delivered(service))
    _, (headers, body) = receiver.calls
    alert = active_alerts(service)[0]["id"]
    link = f"http://127.0.0.1:8000/alerts/{alert}"
    assert json.loads(body) == {"event": "alert.raised", "alert": alert, "link": link}
    signed = hmac.new(
        b"shared", f"{headers['Carecast-Timestamp']}.".encode() + body, hashlib.sha256
    )
    assert headers["Carecast-Signature"] == f"sha256={signed.hexdigest()}"


def test_a_digest_waits_for_the_mail_server_and_counts_alerts_by_team(service):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content))
            return "250 OK"

    mailbox, port, settings = Mailbox(), free_port(), service.settings
    settings.smtp_url, settings.digest_minutes = SecretStr(f"smtp://127.0.0.1:{port}"), 0.001
    settings.digest_from, settings.digest_to = "carecast@example.org", "duty@example.org"
    deploy(service)
    send(service, patient("Zq7-1"), patient("Zq7-2"), patient("Zq7-3", team="South"))
    assert not all_delivered(service)
    server = Controller(mailbox, hostname="127.0.0.1", port=port, ready_timeout=60)
    server.start()
    try:
        eventually(lambda: all_delivered(service))
    finally:
        server.stop()
    (mail,) = mailbox
    assert mail["Subject"] == "carecast: 3 new alerts"
    assert mail.get_payload().splitlines() == [
        "North: 2",
        "South: 1",
        "",
        "http://127.0.0.1:8000/worklist",
    ]


def test_a_webhook_is_never_sent_unsigned():
    with pytest.raises(ValidationError, match="CARECAST_WEBHOOK_SECRET"):
        Settings(webhook_url="http://127.0.0.1/hook")
