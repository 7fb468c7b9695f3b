"""The notify job: announce new alerts with a link, and nothing about the patient."""

import hashlib
import hmac
import smtplib
import ssl
from collections import Counter
from collections.abc import Callable, Sequence
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from urllib.parse import unquote, urlsplit

import httpx2
import orjson

from carecast_store import outbox
from carecast_store.schema.base import now
from carecast_store.sql import Row
from carecast_workers.attempts import Attempt
from carecast_workers.settings import Settings

_TIMEOUT_SECONDS = 10


def deliver(attempt: Attempt) -> None:
    for channel in attempt.service.settings.channels:
        with attempt.step() as connection:
            due = outbox.due(connection, channel, now())
            outbox.remove(connection, [message for message in due if not message["wanted"]])
        waiting = [message for message in due if message["wanted"]]
        if channel == "email":
            _send_all(attempt, [waiting] if waiting else [], _send_digest)
        else:
            _send_all(attempt, [[message] for message in waiting], _post_webhook)
    with attempt.last_step():
        pass


def _send_all(
    attempt: Attempt, groups: list[list[Row]], send: Callable[[Settings, Sequence[Row]], None]
) -> None:
    for number, group in enumerate(groups):
        try:
            send(attempt.service.settings, group)
        except (OSError, httpx2.HTTPError) as error:
            # The rest would wait out the same time-out one by one.
            unsent = [message for later in groups[number:] for message in later]
            with attempt.step() as connection:
                outbox.postpone(connection, unsent, now(), type(error).__name__)
            return
        with attempt.step() as connection:
            outbox.remove(connection, group)


def _post_webhook(settings: Settings, messages: Sequence[Row]) -> None:
    assert settings.webhook_url and settings.webhook_secret
    (message,) = messages
    link = f"{settings.public_url.rstrip('/')}/alerts/{message['alert_id']}"
    body = orjson.dumps({"event": "alert.raised", "alert": message["alert_id"], "link": link})
    timestamp = str(int(now().timestamp()))
    secret = settings.webhook_secret.get_secret_value().encode()
    signature = hmac.new(secret, f"{timestamp}.".encode() + body, hashlib.sha256).hexdigest()
    headers = {
        "Content-Type": "application/json",
        "Carecast-Timestamp": timestamp,
        "Carecast-Signature": f"sha256={signature}",
    }
    url = settings.webhook_url.get_secret_value()
    httpx2.post(url, content=body, headers=headers, timeout=_TIMEOUT_SECONDS).raise_for_status()


def _send_digest(settings: Settings, messages: Sequence[Row]) -> None:
    assert settings.smtp_url
    teams = Counter(message["team"] or "Unassigned" for message in messages)
    mail = EmailMessage()
    mail["From"], mail["To"] = settings.digest_from, settings.digest_to
    mail["Subject"] = f"carecast: {len(messages)} new alert{'s' * (len(messages) > 1)}"
    mail["Date"], mail["Message-ID"] = formatdate(), make_msgid(domain="carecast.invalid")
    lines = [f"{team}: {count}" for team, count in sorted(teams.items())]
    mail.set_content("\n".join([*lines, "", f"{settings.public_url.rstrip('/')}/worklist"]))

    url, verified = urlsplit(settings.smtp_url.get_secret_value()), ssl.create_default_context()
    address = url.hostname or "", url.port or 0
    with (
        smtplib.SMTP_SSL(*address, timeout=_TIMEOUT_SECONDS, context=verified)
        if url.scheme == "smtps"
        else smtplib.SMTP(*address, timeout=_TIMEOUT_SECONDS)
    ) as server:
        if url.username:
            if url.scheme != "smtps":
                server.starttls(context=verified)
            server.login(unquote(url.username), unquote(url.password or ""))
        server.send_message(mail)
