"""Extraction beside tuned medspaCy: sentencizer, target matcher and default ConText."""

import json
import time
import warnings
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks.measure import Figure, timed

NOTES = Path(__file__).parent.parent / "tests" / "nlp" / "data"


def run(quick: bool) -> list[Figure]:
    texts = sorted(
        {
            json.loads(line)["text"]
            for path in NOTES.glob("notes-*.jsonl")
            for line in path.read_text(encoding="utf-8").splitlines()
        }
    )
    return [_beside_medspacy(texts), _two_jobs(texts, 4_000 if quick else 40_000)]


def _beside_medspacy(texts: list[str]) -> Figure:
    """Each side warms up on a tenth of the notes, and then reads each of the rest once."""
    from carecast import extract

    warm_up, texts = texts[::10], [text for number, text in enumerate(texts) if number % 10]
    frames = [extract(warm_up)]
    ours = timed(lambda: frames.append(extract(texts)))
    # The peer gets just the terms that occur in these notes, which is the kindest list for it.
    terms = dict(zip(frames[1]["text"].str.lower(), frames[1]["concept"], strict=True))
    peer = tuned_medspacy(terms)
    list(peer.pipe(warm_up))
    theirs = timed(lambda: [len(doc.ents) for doc in peer.pipe(texts)])
    words = sum(len(text.split()) for text in texts)
    detail = (
        f"{len(texts)} distinct model-written notes, {words:,} words, {len(terms):,} terms: "
        f"carecast {words / ours:,.0f} words per CPU second, medspaCy {words / theirs:,.0f}"
    )
    return Figure("Extraction against tuned medspaCy", theirs / ours, "x", 5, detail)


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
    from carecast_nlp.parallel import extract_batches

    def seconds(jobs: int) -> float:
        notes = enumerate(islice(cycle(texts), count))
        return timed(lambda: sum(extract_batches(notes, len, jobs=jobs)), time.perf_counter)

    one, two = seconds(1), seconds(2)
    detail = f"{count:,} notes, after start-up: one job {one:.1f} s, two jobs {two:.1f} s"
    return Figure("Extraction with two jobs against one", one / two, "x", 1.8, detail)
