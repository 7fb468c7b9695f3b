"""The pages and the API over HTTP, at the size of a trust and for a patient with very many notes.

For each address on the store that the environment names: python -m benchmarks.pages
"""

import os
import statistics
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import pandas as pd

from benchmarks.measure import Figure, timed
from carecast.studies import run_in
from carecast.web.cookies import SESSION
from carecast_demo.trust import write_trust
from carecast_store import (
    audit,
    backups,
    batches,
    case_notes,
    caseloads,
    runs,
    scores,
    sessions,
    summaries,
    users,
    worklist,
)
from carecast_store.database import Connection
from carecast_store.principals import UNASSIGNED, Principal
from carecast_store.reading import ReadOptions
from carecast_store.schema import scoring
from carecast_store.schema.base import now
from carecast_store.schema.work import jobs
from carecast_store.sql import fetch_row
from carecast_workers import deploying, embedded
from carecast_workers.loading import load_files
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from carecast_workers.studies import Choices
from tests.servers import Api, Postgres

TEAMS = [f"Team {number}" for number in range(60)]
HEAVY, HEAVY_NOTES = "HEAVY", 5_000
_ALERT_SHARE, _USERS, _REPEATS = 0.05, 500, 5


def run(quick: bool) -> list[Figure]:
    patients = 10_000 if quick else 100_000
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sqlite = stack.enter_context(Service(Settings(home=folder / "home")))
        build(sqlite, folder, patients, simulated=1_000 if quick else 3_000)
        env = {"CARECAST_HOME": folder / "home"}
        figures = _figures(env, "SQLite", patients)
        if not quick:
            url = stack.enter_context(Postgres()).new_database()
            copy = stack.enter_context(Service(Settings(database_url=url)))
            backups.back_up(sqlite.database, folder / "backup")
            backups.restore(copy.database, folder / "backup")
            with copy.database.write() as connection:
                # Or autovacuum would do it while the pages are being timed.
                connection.exec_driver_sql("ANALYZE")
            figures += _figures({**env, "CARECAST_DATABASE_URL": url}, "PostgreSQL", patients)
    return figures


def _figures(env: Mapping[str, object], database: str, patients: int) -> list[Figure]:
    medians = response_times(env, HEAVY)
    heavy = {name: ms for name, ms in medians.items() if HEAVY in name or "/notes/" in name}
    general = {name: ms for name, ms in medians.items() if name not in heavy}
    size = f"{patients:,} scored patients and {_ALERT_SHARE * patients:,.0f} open alerts"
    return [
        _slowest(f"Slowest page, {database}", general, size),
        _slowest(f"Slowest page of a long record, {database}", heavy, f"{HEAVY_NOTES:,} notes"),
    ]


def response_times(env: Mapping[str, object], patient_id: str | None = None) -> dict[str, float]:
    """Serve a scored store, and give the median milliseconds of each page and each GET of the API.

    `env` has CARECAST_HOME, and perhaps CARECAST_DATABASE_URL. The store gains a user for each
    role. The patient whose pages are timed is by default the first on the worklist.
    """
    settings = Settings(home=env["CARECAST_HOME"], database_url=env.get("CARECAST_DATABASE_URL"))
    with Service(settings) as service, tempfile.TemporaryDirectory() as folder:
        # Or the server would be running them while it is timed.
        embedded.finish_jobs(service)
        with service.database.write() as connection:
            by_role = _addresses(connection, patient_id)
            secrets = {role: _sign_in(connection, role) for role in by_role}
        medians = {}
        with Api(Path(folder) / "log", env) as api:
            # The server loads its language libraries as it starts, and this page waits for them.
            _medians(api.url, secrets["admin"], ["/try?example=true"])
            for role, paths in by_role.items():
                found = _medians(api.url, secrets[role], paths)
                medians |= {f"{path} as {role}": ms for path, ms in found.items()}
    return medians


def build(service: Service, folder: Path, patients: int, simulated: int) -> None:
    """A synthetic trust with a fitted model, swollen with patients whose scores are copies."""
    write_trust(folder / "trust", simulated, seed=21)
    notes = pd.read_csv(folder / "trust" / "notes.csv", dtype=str)["text"]
    names = [f"BULK{number:06}" for number in range(patients)]
    _load(service, folder / "heavy", _heavy_records(notes))
    load_files(service, [folder / "trust"], ReadOptions())
    embedded.finish_jobs(service)
    result = run_in(service, "high-cost", Choices(), None)
    _load(service, folder / "bulk", _bulk_records(names))
    with service.database.write() as connection:
        # A second run, to set beside the first.
        copy = runs.add_run(connection, "high-cost", {}, "benchmark")
        runs.put_files(connection, copy, {"results.json": result.files["results.json"]})
        runs.end_run(connection, copy)
    deploying.deploy(service, result.files, "benchmark", share=0.5, reason="A benchmark.")
    with service.database.write() as connection:
        # This also tells the sweeper that the summaries are fresh.
        connection.execute(jobs.delete().filter_by(kind="monitor"))
        summaries.request_refresh(connection)
    embedded.finish_jobs(service)
    _copy_scores(service, names)


def _load(service: Service, folder: Path, tables: dict[str, dict[str, Any]]) -> None:
    folder.mkdir()
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    load_files(service, [folder], ReadOptions())


def _heavy_records(texts: pd.Series) -> dict[str, dict[str, Any]]:
    start, theirs = now() - timedelta(days=100), {"patient_id": HEAVY}
    times = pd.date_range(start, now(), HEAVY_NOTES + 1)[:-1].floor("s")
    ids = [f"heavy-{number}" for number in range(HEAVY_NOTES)]
    written = texts.sample(HEAVY_NOTES, replace=True, random_state=0).tolist()
    return {
        "patients": theirs | {"birth_date": ["1980-02-01"]},
        "referrals": theirs | {"referral_id": ["heavy"], "start": times[0], "team": TEAMS[0]},
        "contacts": theirs | {"contact_id": ids, "time": times},
        "notes": theirs | {"note_id": ids, "time": times, "text": written},
    }


def _bulk_records(names: list[str]) -> dict[str, dict[str, Any]]:
    """Children, whom the study leaves out: to score so many would take most of the benchmark."""
    practices = np.resize([f"Surgery {number}" for number in range(200)], len(names))
    born, start = ((now() - timedelta(days=days)).date() for days in (3_000, 100))
    teams = np.resize(TEAMS, len(names))
    return {
        "patients": {"patient_id": names, "birth_date": born, "practice": practices},
        "referrals": {"patient_id": names, "referral_id": names, "start": start, "team": teams},
    }


def _copy_scores(service: Service, names: list[str]) -> None:
    risks = np.random.default_rng(0).beta(1, 8, len(names))
    cutoff = np.quantile(risks, 1 - _ALERT_SHARE)
    with service.database.write() as connection:
        (model,) = scores.patient_scores(connection, HEAVY)
        details = fetch_row(
            connection, scoring.score_details.select().filter_by(score_id=model["id"])
        )
        shared = {column.name: model[column.name] for column in scoring.scores.c}
        copies = [
            shared | {"id": 10**6 + at, "patient_id": name, "risk": risk, "flagged": risk >= cutoff}
            for at, (name, risk) in enumerate(zip(names, risks.tolist(), strict=True))
        ]
        connection.execute(scoring.scores.insert(), copies)
        flagged = [score for score in copies if score["flagged"]]
        connection.execute(
            scoring.score_details.insert(), [details | {"score_id": s["id"]} for s in flagged]
        )
        alerts = [
            {key: score[key] for key in ("patient_id", "study", "episode", "risk", "as_of")}
            | {"score_id": score["id"], "team": TEAMS[(score["id"] - 10**6) % len(TEAMS)]}
            for score in flagged
        ]
        connection.execute(scoring.alerts.insert().values(state="open", raised_at=now()), alerts)
        audit.record_patients(connection, "benchmark-clinician", "patient.list", names, "worklist")
        for number in range(_USERS):
            users.add(
                connection, f"user-{number}", "clinician", [TEAMS[number % 60]], by="benchmark"
            )


def _addresses(connection: Connection, patient_id: str | None) -> dict[str, list[str]]:
    """By the role that asks for them."""
    first, alerts = worklist.list_alerts(connection, Principal("", "admin"), worklist.Filter())
    alert = next(each for each in first if each["patient_id"] != patient_id)
    patient_id = patient_id or alert["patient_id"]
    note_rows = case_notes.note_rows(connection, patient_id)
    run_ids = sorted(run["id"] for run in runs.list_runs(connection) if run["state"] == "done")
    batch = max(batches.list_batches(connection), key=lambda each: sum(each["rows"].values()))
    clinical = [
        *("/worklist", f"/worklist?offset={alerts // 2}", "/worklist?search=001"),
        *("/worklist?view=closed", f"/alerts/{alert['id']}", "/patients", "/marks"),
        *("/try", "/try?example=true", "/api/v1/alerts", f"/api/v1/alerts/{alert['id']}"),
    ]
    notes = f"/notes?patient={patient_id}"
    theirs = [
        *(f"/patients/{patient_id}", notes, f"{notes}&offset={max(len(note_rows) - 50, 0)}"),
        *(f"/notes/{row}" for row in note_rows[:1]),
        *(f"/api/v1/patients/{patient_id}/scores", f"/fhir/RiskAssessment?patient={patient_id}"),
    ]
    overviews = ["/teams", "/teams?by=practice", "/monitoring"]
    studies = [
        *("/studies", f"/studies/runs/{run_ids[0]}"),
        *(f"/studies/compare?run={run_ids[0]}&run={other}" for other in run_ids[1:2]),
        *("/api/v1/runs", f"/api/v1/runs/{run_ids[0]}", "/api/v1/deployments"),
    ]
    admin = [
        *(f"/admin{page}" for page in ("", "/users", "/users/1", "/teams", "/tokens", "/audit")),
        *("/admin/audit?actor=benchmark-clinician", "/batches", f"/batches/{batch['id']}"),
        *("/api/v1/batches", f"/api/v1/batches/{batch['id']}", "/api/v1/status", "/metrics"),
    ]
    return {
        "clinician": ["/sign-in", *clinical, *theirs, *overviews],
        "researcher": overviews + studies,
        "submitter": ["/batches"],
        "admin": clinical + studies + admin,
    }


def _sign_in(connection: Connection, role: str) -> str:
    """A session's secret. The clinician is in every team, and so has the most to be checked."""
    name = f"benchmark-{role}"
    teams = [*caseloads.known_teams(connection)["teams"], UNASSIGNED] if role == "clinician" else []
    user = users.find(connection, name) or users.add(connection, name, role, teams, by="benchmark")
    return sessions.begin(connection, user, timedelta(1), "link")


def _medians(url: str, secret: str, paths: list[str]) -> dict[str, float]:
    """Each one's median milliseconds, after a first visit."""
    medians = {}
    with httpx2.Client(
        base_url=url, cookies={SESSION: secret}, timeout=60, trust_env=False
    ) as client:
        for path in paths:
            client.get(path).raise_for_status()
            seconds = [timed(partial(client.get, path), time.perf_counter) for _ in range(_REPEATS)]
            medians[path] = 1000 * statistics.median(seconds)
    return medians


def _slowest(name: str, medians: dict[str, float], size: str) -> Figure:
    worst = max(medians, key=medians.__getitem__)
    detail = (
        f"{len(medians)} addresses with {size}, median of {_REPEATS} visits; "
        f"the slowest is {worst}, and the middle one takes "
        f"{statistics.median(medians.values()):.0f} ms"
    )
    return Figure(name, medians[worst], "ms", 200, detail, lower_is_better=True)


if __name__ == "__main__":
    for address, milliseconds in response_times(os.environ).items():
        print(f"{milliseconds:>7.0f} ms  {address}")
