"""Every page, over HTTP, on a store the size of a trust and for a patient with very many notes."""

import statistics
import tempfile
import time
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
    case_notes,
    runs,
    scores,
    sessions,
    summaries,
    users,
    worklist,
)
from carecast_store.principals import ROLES, Principal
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
        figures = _figures(sqlite, "SQLite", {"CARECAST_HOME": folder / "home"}, folder, patients)
        if not quick:
            url = stack.enter_context(Postgres()).new_database()
            copy = stack.enter_context(Service(Settings(database_url=url)))
            backups.back_up(sqlite.database, folder / "backup")
            backups.restore(copy.database, folder / "backup")
            with copy.database.write() as connection:
                # Or autovacuum would do it while the pages are being timed.
                connection.exec_driver_sql("ANALYZE")
            figures += _figures(
                copy, "PostgreSQL", {"CARECAST_DATABASE_URL": url}, folder, patients
            )
    return figures


def _figures(
    service: Service, database: str, env: dict[str, Any], folder: Path, patients: int
) -> list[Figure]:
    with Api(folder / "api.log", env) as api:
        # The server loads its language libraries as it starts, and this page waits for them.
        measure(service, api.url, {"admin": ["/try?example=true"]})
        general, heavy = (measure(service, api.url, group) for group in pages(service))
    size = f"{patients:,} scored patients and {_ALERT_SHARE * patients:,.0f} open alerts"
    return [
        _slowest(f"Slowest page, {database}", general, size),
        _slowest(f"Slowest page of a long record, {database}", heavy, f"{HEAVY_NOTES:,} notes"),
    ]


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
        audit.record_patients(connection, "someone", "patient.list", names, "worklist")
        for number in range(_USERS):
            users.add(
                connection, f"user-{number}", "clinician", [TEAMS[number % 60]], by="benchmark"
            )
        for role in ROLES:
            # A manager of every team has the most to be checked.
            users.add(connection, role, role, TEAMS if role == "clinician" else [], by="benchmark")


def pages(service: Service) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """By role: the pages of the whole service, and those of the patient with many notes."""
    with service.database.read() as connection:
        wanted = worklist.Filter(search="BULK")
        (alert,), _ = worklist.list_alerts(connection, Principal("", "admin"), wanted, 1)
        note_row = case_notes.note_rows(connection, HEAVY)[0]
    clinical = [
        *("/worklist", "/worklist?offset=400", "/worklist?search=001", "/worklist?view=closed"),
        *(f"/alerts/{alert['id']}", "/patients", "/marks", "/try", "/try?example=true"),
    ]
    overviews = ["/teams", "/teams?by=practice", "/monitoring"]
    studies = ["/studies", "/studies/runs/1", "/studies/compare?run=1&run=2"]
    admin = [f"/admin{page}" for page in ("", "/users", "/users/1", "/teams", "/tokens", "/audit")]
    general = {
        "clinician": ["/sign-in", *clinical, *overviews],
        "researcher": overviews + studies,
        "submitter": ["/batches"],
        "admin": [
            *clinical,
            *studies,
            *admin,
            "/admin/audit?actor=someone",
            "/batches",
            "/batches/2",
        ],
    }
    notes = f"/notes?patient={HEAVY}"
    heavy = [f"/patients/{HEAVY}", notes, f"{notes}&offset=4950", f"/notes/{note_row}"]
    return general, {"clinician": heavy}


def measure(service: Service, url: str, by_role: dict[str, list[str]]) -> dict[str, float]:
    """Each page's median milliseconds, after a first visit."""
    medians = {}
    for role, paths in by_role.items():
        with service.database.write() as connection:
            secret = sessions.begin(connection, users.named(connection, role), timedelta(1), "link")
        with httpx2.Client(
            base_url=url, cookies={SESSION: secret}, timeout=60, trust_env=False
        ) as client:
            for path in paths:
                client.get(path).raise_for_status()
                seconds = [
                    timed(partial(client.get, path), time.perf_counter) for _ in range(_REPEATS)
                ]
                medians[f"{path} as {role}"] = 1000 * statistics.median(seconds)
    return medians


def _slowest(name: str, medians: dict[str, float], size: str) -> Figure:
    worst = max(medians, key=medians.__getitem__)
    detail = (
        f"{len(medians)} pages with {size}, median of {_REPEATS} visits; "
        f"the slowest is {worst}, and the middle one takes "
        f"{statistics.median(medians.values()):.0f} ms"
    )
    return Figure(name, medians[worst], "ms", 200, detail, lower_is_better=True)
