"""A small clinic: two years of patients to fit a model on, and a few recent ones to alert on."""

import random
from datetime import date, timedelta
from urllib.parse import quote

from fastapi.testclient import TestClient

from carecast.web.app import create_app
from carecast.web.settings import WebSettings
from carecast.web.sign_in import create_link
from carecast_store import tokens, users
from carecast_workers.embedded import finish_jobs

PASSWORD = "three random words"
AWKWARD_ID = "a/b c?#% é病/scores"
NOTE = "Seen at home. He is paranoid about the neighbours."
STUDY = """
format_version = 1
name = "admission"
title = "Admission after a referral"
look_back = "30 days"

[cohort]
entry = "referral"
where = { accepted = true }
keep = "first_on_file"
age = { at_least = 18 }

[index]
after = "7 days"

[outcome]
label = "an admission in the next 3 months"
horizon = "3 months"
threshold = 1

[[outcome.add]]
table = "stays"

[periods]
develop = 2021
validate = 2022

[method]
name = "plain"

[predictors]
contacts = { table = "contacts" }
text_paranoia = { table = "mentions", where = { concept = "paranoia" }, aggregate = "any" }
"""


def days_ago(days):
    return (date.today() - timedelta(days=days)).isoformat()


def patient(name, *, team="North", start=None, contacts=6, text=NOTE, **fields):
    """One patient's rows. By default they reached the index last week, at high risk."""
    start, theirs = start or days_ago(14), {"patient_id": name}
    return {
        "patients": [{**theirs, "birth_date": "1980-02-20", **fields}],
        "referrals": [{**theirs, "referral_id": f"r-{name}", "start": start, "team": team}],
        "contacts": [
            {**theirs, "contact_id": f"c{number}-{name}", "time": start}
            for number in range(contacts)
        ],
        "notes": [{**theirs, "note_id": f"n-{name}", "time": start, "text": text}],
    }


def together(*batches):
    tables = {table for batch in batches for table in batch}
    return {table: [row for batch in batches for row in batch.get(table, [])] for table in tables}


def history():
    chance, batches = random.Random(1), []
    for number in range(600):
        name, start = f"past-{number}", date(2021 + number % 2, 1, 1) + timedelta(number // 2)
        paranoid, contacts = chance.random() < 0.3, chance.randrange(4)
        text = NOTE if paranoid else "Settled and sleeping well."
        rows = patient(name, team="Old", start=start.isoformat(), contacts=contacts, text=text)
        if chance.random() < 0.04 + 0.5 * paranoid + 0.06 * contacts:
            day = (start + timedelta(30)).isoformat()
            rows["stays"] = [{"patient_id": name, "stay_id": name, "start": day, "end": day}]
        batches.append(rows)
    last = {"patient_id": "past-0", "stay_id": "last", "start": "2023-12-01", "end": "2023-12-02"}
    return together(*batches, {"stays": [last]})


def recent():
    return together(
        patient("north-high", contacts=9),
        patient(AWKWARD_ID, contacts=7),
        patient("north-low", contacts=0, text="Settled."),
        patient("north-child", birth_date=days_ago(3650)),
        patient("north-early", start=days_ago(2)),
        patient("south-high", team="South", contacts=8, practice="Elm Surgery"),
        patient("nobodys", team=None),
    )


def scores_path(patient_id):
    return f"/api/v1/patients/{quote(patient_id, safe='')}/scores"


class Site:
    """The application on a store, and clients of it."""

    def __init__(self, service, demo=False, **settings):
        self.service = service
        self.app = create_app(service, WebSettings(**settings), demo=demo)

    def visitor(self, **options):
        address = self.service.settings.public_url
        return TestClient(self.app, address, follow_redirects=False, **options)

    def token(self, role, *teams, **options):
        with self.service.database.write() as connection:
            return tokens.create(connection, role, teams, by="test", **options)

    def client(self, role, *teams, **options):
        token = self.token(role, *teams, **options)
        return self.visitor(headers={"Authorization": f"Bearer {token}"})

    def add_user(self, name, role, *teams, password=None):
        with self.service.database.write() as connection:
            return users.add(connection, name, role, teams, by="test", password=password)

    def load(self, batch):
        client = self.client("submitter", name="feed")
        sent = client.post("/api/v1/batches", json=batch)
        assert sent.status_code == 202, sent.text
        finish_jobs(self.service)
        followed = client.get(sent.headers["Location"]).json()
        assert (followed["state"], followed["refusals"]) == ("done", [])

    def run(self, toml=STUDY, **choices):
        """A researcher's run, once it has ended."""
        client = self.client("researcher")
        started = client.post("/api/v1/runs", json={"toml": toml, **choices})
        assert started.status_code == 202, started.text
        finish_jobs(self.service)
        return client.get(f"/api/v1/runs/{started.json()['id']}").json()

    def audit(self, **wanted):
        entries = self.client("admin").get("/api/v1/audit", params=wanted).json()["entries"]
        return entries[::-1]


def sign_in(site, name):
    """A browser in which this user has followed a sign-in link."""
    client = site.visitor()
    assert client.get(create_link(site.service, name, by="test")).status_code == 303
    return client


def signed_in_as(client):
    return client.get("/api/v1/me").json().get("name")
