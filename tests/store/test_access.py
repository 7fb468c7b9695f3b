"""Tokens, users, sessions, and whose patient is whose."""

from datetime import timedelta

import pytest
import sqlalchemy as sa
from hypothesis import given, settings
from hypothesis import strategies as st

from carecast_store import caseloads, sessions, tokens, users, versions
from carecast_store.errors import InputError
from carecast_store.principals import Principal
from carecast_store.schema import access
from carecast_store.schema.base import now
from tests.store.rows import arrow_rows

PASSWORD = "three random words"
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def move_clock(monkeypatch, module, by):
    later = module.now() + by
    monkeypatch.setattr(module, "now", lambda: later)


def test_a_token_works_until_it_expires_or_is_revoked(service, monkeypatch):
    with service.database.write() as connection:
        brief, revoked, lasting = (
            tokens.create(connection, "clinician", [" North ", "North"], by="ada", days=days)
            for days in (1, 3, 3)
        )
        assert tokens.holder(connection, brief) == Principal("token:1", "clinician", ("North",))

        tokens.revoke(connection, 2, by="ada")
        move_clock(monkeypatch, tokens, 2 * DAY)

        holders = [tokens.holder(connection, secret) for secret in (brief, revoked, lasting, "")]
        assert [holder and holder.name for holder in holders] == [None, None, "token:3", None]
        states = [token["state"] for token in tokens.list_tokens(connection)]
        assert states == ["active", "revoked", "expired"]


def test_no_secret_is_stored(service):
    with service.database.write() as connection:
        user = users.add(connection, "nia", "admin", by="ada", password=PASSWORD)
        secrets = [
            PASSWORD,
            tokens.create(connection, "admin", by="ada"),
            sessions.begin(connection, user, HOUR, "password"),
            sessions.create_link(connection, "nia", by="ada"),
        ]
    sessions.check_password(service.database, PASSWORD, "typed in the wrong box", "here")

    with service.database.read() as connection:
        tables = [table for table in vars(access).values() if isinstance(table, sa.Table)]
        stored = [connection.execute(sa.select(table)).mappings().all() for table in tables]

    assert all(stored)
    assert not any(secret in repr(stored) for secret in secrets)


def test_bad_grants_are_refused(service):
    attempts = {
        "one of submitter": lambda c: tokens.create(c, "root", by="ada"),
        "only a clinician": lambda c: tokens.create(c, "admin", ["North"], by="ada"),
        "at most 730": lambda c: tokens.create(c, "admin", by="ada", days=float("nan")),
        "begins with a letter": lambda c: tokens.create(c, "admin", by="ada", name="1"),
        "no token 7": lambda c: tokens.revoke(c, 7, by="ada"),
        "no colon": lambda c: users.add(c, "token:1", "admin", by="ada"),
        "at least 12": lambda c: users.add(c, "nia", "admin", by="ada", password="short"),
        "already": lambda c: users.add(c, "ADA", "admin", by="ada"),
        "your own role": lambda c: users.set_role(c, "ada", "submitter", by="ada"),
        "yourself": lambda c: users.set_disabled(c, "ada", True, by="ada"),
    }
    with service.database.write() as connection:
        users.add(connection, "ada", "admin", by="test")
        for message, attempt in attempts.items():
            with pytest.raises(InputError, match=message):
                attempt(connection)


def test_use_keeps_a_session_from_idling_but_not_from_expiring(service, monkeypatch):
    with service.database.write() as connection:
        user = users.add(connection, "nia", "admin", by="ada")
        secret = sessions.begin(connection, user, 2 * HOUR, "link")
        link = sessions.create_link(connection, "nia", by="ada")

    resumed = []
    for _ in range(3):
        move_clock(monkeypatch, sessions, 0.75 * HOUR)
        resumed.append(sessions.resume(service.database, secret, HOUR))

    assert resumed == [user.principal, user.principal, None]
    with service.database.write() as connection:
        assert sessions.use_link(connection, link) is None


def test_the_throttle_counts_by_name_and_by_address_and_then_lapses(service, monkeypatch):
    monkeypatch.setattr(sessions, "ATTEMPTS_PER_NAME", 1)
    monkeypatch.setattr(sessions, "ATTEMPTS_PER_ADDRESS", 2)
    database = service.database
    with database.write() as connection:
        users.add(connection, "nia", "admin", by="ada", password=PASSWORD)
    for name in ("nia", "ann"):
        assert sessions.check_password(database, name, "a guess", "here") is None

    for name, address in (("NIA", "there"), ("bob", "here")):
        with pytest.raises(sessions.ThrottledError):
            sessions.check_password(database, name, PASSWORD, address)

    move_clock(monkeypatch, sessions, sessions.THROTTLE_PERIOD)
    for _ in range(2):
        assert sessions.check_password(database, "nia", PASSWORD, "here").name == "nia"


def test_access_ends_when_the_referral_does(service):
    clinician = Principal("nia", "clinician", ("North",))
    referral = {"referral_id": "r", "patient_id": "p", "team": "North", "start": now() - DAY}
    with service.database.write() as connection:
        for end, seen in ((lambda: now() + DAY, True), (now, False)):
            rows = arrow_rows("referrals", [referral | {"end": end()}])
            versions.store_rows(connection, "referrals", rows, 1)
            assert caseloads.may_see(connection, clinician, "p") == seen


_DAYS = st.sampled_from([-30, -2, 0.5, 5])
_REFERRALS = st.fixed_dictionaries(
    {
        "referral_id": st.sampled_from(["r1", "r2"]),
        "patient_id": st.sampled_from("pq"),
        "team": st.sampled_from(["North", "North", "South", None]),
        "accepted": st.sampled_from([True, True, False]),
        "start": _DAYS,
        "end": st.none() | _DAYS,
    }
)
_PATIENTS = st.fixed_dictionaries(
    {
        "patient_id": st.sampled_from("pq"),
        "practice": st.sampled_from(["Elm", "Oak", None]),
        "registered_from": st.none() | _DAYS,
        "registered_to": st.none() | _DAYS,
    }
)


def obvious_caseload(referrals, patients):
    """Versions are listed in the order in which they were recorded; times are days from now."""

    def current(start, end):
        return (start is None or start < 1) and (end is None or end > 0)

    return {
        row["patient_id"]
        for row in {row["referral_id"]: row for row in referrals}.values()
        if row["team"] == "North" and row["accepted"] and current(row["start"], row["end"])
    } | {
        row["patient_id"]
        for row in {row["patient_id"]: row for row in patients}.values()
        if row["practice"] == "Elm" and current(row["registered_from"], row["registered_to"])
    }


def test_a_clinician_sees_whom_the_latest_records_give_them(service):
    clinician, today = Principal("nia", "clinician", ("North", "Elm")), now()

    def dated(rows):
        for number, row in enumerate(rows):
            days = {k: v for k, v in row.items() if type(v) in (int, float)}
            days["recorded_at"] = number - 100
            yield row | {name: today + value * DAY for name, value in days.items()}

    @settings(max_examples=40)
    @given(
        st.lists(_REFERRALS, min_size=1, max_size=4), st.lists(_PATIENTS, min_size=1, max_size=3)
    )
    def check(referrals, patients):
        with service.database.write() as connection:
            for table, rows in (("referrals", referrals), ("patients", patients)):
                newest_first = list(dated(rows))[::-1]
                versions.store_rows(connection, table, arrow_rows(table, newest_first), 1)
            seen = {each for each in "pqz" if caseloads.may_see(connection, clinician, each)}
            researcher = Principal("ray", "researcher", clinician.teams)
            assert not caseloads.may_see(connection, researcher, "p")
            connection.rollback()
        assert seen == obvious_caseload(referrals, patients)

    check()
