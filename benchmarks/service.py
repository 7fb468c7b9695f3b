"""The running service on PostgreSQL, Redis and Celery: throughput, and two kinds of latency."""

import multiprocessing
import os
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.extraction import tuned_medspacy
from benchmarks.measure import Figure, timed
from carecast.studies import run_in
from carecast_demo.trust import write_trust
from carecast_nlp.extractor import Extractor
from carecast_store.reading import ReadOptions
from carecast_workers import deploying, embedded
from carecast_workers.loading import load_files
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from carecast_workers.studies import Choices
from tests.servers import Api, Postgres, Redis, Worker
from tests.support import eventually
from tests.system.client import client_for, finished, post
from tests.workers import clinic

CORES = os.cpu_count() or 1
_peer: Any = None


def run(quick: bool) -> list[Figure]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_trust(folder / "trust", 3_000 if quick else 6_000, seed=12)
        notes = pd.read_csv(folder / "trust" / "notes.csv", dtype=str)
        peer_words_a_second = _peer_speed(notes["text"].sample(3_000, random_state=0).tolist())

        url = stack.enter_context(Postgres(durable=True)).new_database()
        env = {
            "CARECAST_DATABASE_URL": url,
            "CARECAST_REDIS_URL": stack.enter_context(Redis(folder)).url,
        }
        service = stack.enter_context(Service(Settings(database_url=url)))
        api = stack.enter_context(Api(folder / "api.log", env))
        stack.enter_context(Worker(folder / "worker.log", env, CORES))
        client = stack.enter_context(client_for(service, api.url))

        figures = [_throughput(client, notes, peer_words_a_second)]
        structured = [path for path in (folder / "trust").glob("*.csv") if path.stem != "notes"]
        load_files(service, structured, ReadOptions())
        files = run_in(service, "high-cost", Choices(), None).files
        deploying.deploy(service, files, "benchmark", reason="A benchmark.")
        embedded.finish_jobs(service)
        figures.append(_note_to_score(client, notes, 15 if quick else 60))
        embedded.finish_jobs(service)
        figures.append(_reading(client, service, 3_000 if quick else 100_000))
    return figures


def _peer_speed(texts: list[str]) -> float:
    """Words a second on every core, given just the terms that occur in these notes."""
    global _peer
    found = Extractor().extract_many(texts)
    _peer = tuned_medspacy(
        {mention.text.lower(): mention.concept for note in found for mention in note}
    )
    with multiprocessing.get_context("fork").Pool(CORES) as pool:
        pool.map(_peer_reads, [texts[:100]] * CORES)
        shares = [texts[core::CORES] for core in range(CORES)]
        seconds = timed(lambda: pool.map(_peer_reads, shares), time.perf_counter)
    return sum(len(text.split()) for text in texts) / seconds


def _peer_reads(texts: list[str]) -> int:
    return sum(len(document.ents) for document in _peer.pipe(texts))


def _post_notes(client: Any, notes: pd.DataFrame) -> int:
    return post(client, files={"files": ("notes.csv", notes.to_csv(index=False))})


def _throughput(client: Any, notes: pd.DataFrame, peer_words_a_second: float) -> Figure:
    finished(client, _post_notes(client, notes[:100]))
    notes = notes[100:]
    body = {"files": ("notes.csv", notes.to_csv(index=False))}
    seconds = timed(lambda: finished(client, post(client, files=body)), time.perf_counter)
    ours = notes["text"].str.split().str.len().sum() / seconds
    detail = (
        f"{len(notes):,} notes on {CORES} cores: posted, read and stored at {ours:,.0f} words a "
        f"second; medspaCy only reads {peer_words_a_second:,.0f}"
    )
    return Figure(
        "HTTP to stored mentions against tuned medspaCy", ours / peer_words_a_second, "x", 2, detail
    )


def _risk(client: Any, patient: str) -> float:
    return client.get(f"/api/v1/patients/{patient}/scores").json()["scores"][0]["risk"]


def _note_to_score(client: Any, notes: pd.DataFrame, count: int) -> Figure:
    people = {f"timed-{n}": clinic.patient(f"timed-{n}", "Seen.") for n in range(count)}
    finished(client, post(client, json=clinic.together(*people.values())))
    backfills: list[int] = []
    delays = []
    for name, records in people.items():
        # There is always a backfill in hand, and another behind it.
        while (
            len(backfills) < 2
            or client.get(f"/api/v1/batches/{backfills[-2]}").json()["state"] == "done"
        ):
            backfills.append(
                _post_notes(client, notes.assign(note_id=notes["note_id"] + f"-{len(backfills)}"))
            )
        text = "Paranoid, agitated and aggressive. Hearing voices. Poor insight. Self-neglect."
        note = records["notes"][0] | {"note_id": f"second-{name}", "text": text}
        before, started = _risk(client, name), time.perf_counter()
        post(client, json={"notes": [note]})
        eventually(partial(lambda name, before: _risk(client, name) != before, name, before))
        delays.append(time.perf_counter() - started)
    detail = (
        f"{count} notes, while batches of {len(notes):,} load; median {np.median(delays):.2f} s"
    )
    return Figure(
        "Posted note to changed score, 95th percentile",
        float(np.percentile(delays, 95)),
        "s",
        2,
        detail,
        True,
    )


def _reading(client: Any, service: Service, patients: int) -> Figure:
    names = [f"stored-{number}" for number in range(patients)]
    post(client, json=clinic.together(*(clinic.patient(name, presented=200) for name in names)))
    embedded.finish_jobs(service)
    asked = np.random.default_rng(0).choice(names, 500)
    delays = [1000 * timed(partial(_risk, client, name), time.perf_counter) for name in asked]
    detail = f"500 reads among {patients:,} scored patients; median {np.median(delays):.1f} ms"
    return Figure(
        "Reading a score, 95th percentile", float(np.percentile(delays, 95)), "ms", 50, detail, True
    )
