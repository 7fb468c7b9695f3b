"""Extraction beside tuned medspaCy: sentencizer, target matcher and default ConText."""

import csv
import json
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.measure import Figure, command_cost, timed
from carecast import extract
from carecast_nlp.parallel import extract_batches

UNSEEN = Path(__file__).with_name("unseen")


def run(quick: bool) -> list[Figure]:
    lines = (UNSEEN / "notes.jsonl").read_text(encoding="utf-8").splitlines()
    texts = [json.loads(line)["text"] for line in lines]
    figures = [
        beside_medspacy(texts, rounds=3 if quick else 9),
        _two_jobs(texts, 10_000 if quick else 40_000),
    ]
    return figures if quick else [*figures, _memory(texts, 1_000_000)]


def beside_medspacy(texts: list[str], rounds: int) -> Figure:
    """The median of several rounds, each in a new process, so that no note is ever read twice."""
    warm_up, texts = texts[::10], [text for number, text in enumerate(texts) if number % 10]
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        terms = pool.submit(_terms_in, texts).result()
        seconds = [pool.submit(_round, warm_up, texts, terms).result() for _ in range(rounds)]
    ratios = [theirs / ours for ours, theirs in seconds]
    words = sum(len(text.split()) for text in texts)
    ours, theirs = (words / median(side) for side in zip(*seconds, strict=True))
    detail = (
        f"{len(texts)} distinct model-written notes, {words:,} words, {len(terms):,} terms: "
        f"carecast {ours:,.0f} words per CPU second, medspaCy {theirs:,.0f}; "
        f"{rounds} rounds gave {min(ratios):.1f} to {max(ratios):.1f}"
    )
    return Figure("Extraction against tuned medspaCy", median(ratios), "x", 5, detail)


def _terms_in(texts: list[str]) -> dict[str, str]:
    """The peer gets just the terms that occur in the notes, which is the kindest list for it."""
    found = extract(texts)
    return dict(zip(found["text"].str.lower(), found["concept"], strict=True))


def _round(warm_up: list[str], texts: list[str], terms: dict[str, str]) -> tuple[float, float]:
    """Each side's CPU seconds. Ours falls between the peer's halves, in case the machine drifts."""
    peer = tuned_medspacy(terms)

    def by_peer(notes: list[str]) -> float:
        return timed(lambda: [len(doc.ents) for doc in peer.pipe(notes)])

    extract(warm_up)
    by_peer(warm_up)
    first_half = by_peer(texts[::2])
    ours = timed(lambda: extract(texts))
    return ours, first_half + by_peer(texts[1::2])


def tuned_medspacy(terms: dict[str, str]) -> Any:
    with warnings.catch_warnings():
        import medspacy
        from medspacy.target_matcher import TargetRule

    nlp = medspacy.load(medspacy_disable=["medspacy_pyrush"])
    nlp.add_pipe("sentencizer", first=True)
    rules = [TargetRule(term, concept) for term, concept in terms.items()]
    nlp.get_pipe("medspacy_target_matcher").add(rules)
    warnings.filterwarnings("ignore", r"\[W036\]")  # its unused token matchers, once a note
    return nlp


def _two_jobs(texts: list[str], count: int) -> Figure:
    def seconds(jobs: int) -> float:
        notes = enumerate(islice(cycle(texts), count))
        return timed(lambda: sum(extract_batches(notes, len, jobs=jobs)), time.perf_counter)

    extract(texts)  # start-up
    one, two = map(median, zip(*[(seconds(1), seconds(2)) for _ in range(3)], strict=True))
    detail = (
        f"{count:,} notes, after start-up: one job {one:.1f} s, two jobs {two:.1f} s (medians of 3)"
    )
    return Figure("Extraction with two jobs against one", one / two, "x", 1.8, detail)


def _memory(texts: list[str], count: int) -> Figure:
    """Every note has an id and a number of its own, so anything that is kept for each will show."""

    def peak(notes: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "notes.csv")
            with path.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["note_id", "text"])
                writer.writerows(
                    (f"n{number}", f"Ref {number}. {text[:250]}")
                    for number, text in enumerate(islice(cycle(texts), notes))
                )
            command = Path(sys.executable).with_name("carecast")
            return command_cost(command, "extract", path, "--out", os.devnull).peak_gigabytes

    few, many = peak(count // 10), peak(count)
    detail = f"{few:.2f} GB for {count // 10:,} short notes, {many:.2f} GB for {count:,}"
    name = "Peak memory of `carecast extract` with ten times the notes"
    return Figure(name, many / few, "x", 1.25, detail, lower_is_better=True)
