"""Extraction's accuracy on model-labelled text that its rules were not fitted to."""

import json
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.extraction import UNSEEN, tuned_medspacy
from benchmarks.measure import Figure
from carecast_nlp import scoring
from carecast_nlp.extractor import Extractor
from carecast_nlp.lexicon import Term
from carecast_nlp.scoring import Score, Tally

Row = dict[str, Any]
_RESAMPLES = 2_000


def run(quick: bool) -> list[Figure]:
    notes = _each_scored(_rows(UNSEEN / "notes.jsonl"), scoring.core_concepts())
    rows = _rows(UNSEEN / "letters.jsonl")
    labelled = {name for row in rows for key in ("present", "not_present") for name in row[key]}
    concepts, doses = [note.overall for note in notes], [note.doses for note in notes]
    letters = [letter.doses for letter in _each_scored(rows, labelled)]
    return [
        _figure("F1 in mental-health notes", concepts, "f1", 0.92),
        _figure("Precision in mental-health notes", concepts, "precision", 0.94),
        _figure("Doses right in mental-health notes", doses, "recall", 0.95),
        _figure("F1 of drug with dose in neurology letters", letters, "f1", 0.87),
        _negation("every finding of whole reports", UNSEEN / "negation-reports.jsonl"),
        _negation("sentences written to be hard", UNSEEN / "negation-hard.jsonl"),
    ]


def _rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def _each_scored(rows: list[Row], concepts: set[str]) -> list[Score]:
    notes = [scoring.labelled_note(row, number) for number, row in enumerate(rows)]
    found = Extractor().extract_many(note.text for note in notes)
    return [scoring.score([note], [its], concepts) for note, its in zip(notes, found, strict=True)]


def _figure(name: str, tallies: list[Tally], measure: str, target: float, more: str = "") -> Figure:
    counts = np.array([astuple(tally) for tally in tallies])
    drawn = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
    resampled = [getattr(Tally(*sums), measure) for sums in counts[drawn].sum(axis=1)]
    low, high = np.quantile(resampled, [0.025, 0.975])
    total = Tally(*counts.sum(axis=0).tolist())
    detail = (
        f"{len(counts)} model-labelled texts: {total.right:,} right, {total.wrong} wrong, "
        f"{total.missed} missed; 95% interval {low:.3f} to {high:.3f}{more}"
    )
    return Figure(name, getattr(total, measure), "", target, detail)


def _negation(name: str, path: Path) -> Figure:
    """Each sentence's term is given to carecast as a lexicon, and to medspaCy as a target."""
    rows, peer = _rows(path), tuned_medspacy({})

    def ours(row: Row) -> list[bool]:
        found = Extractor([Term("it", "finding", row["term"])]).extract(row["text"])
        return ["negated" in each.modifiers for each in found if each.concept == "it"]

    def theirs(row: Row) -> list[bool]:
        document, start = peer.make_doc(row["text"]), row["text"].index(row["term"])
        end = start + len(row["term"])
        document.ents = [document.char_span(start, end, "it", alignment_mode="expand")]
        return [entity._.is_negated for entity in peer(document).ents]

    def tallies(read: Callable[[Row], list[bool]]) -> list[Tally]:
        pairs = [(bool(found := read(row)) and all(found), row["negated"]) for row in rows]
        return [Tally(said and true, said and not true, true and not said) for said, true in pairs]

    stock = Tally(*np.sum([astuple(each) for each in tallies(theirs)], axis=0))
    more = f"; medspaCy's default ConText {stock.f1:.3f}"
    return _figure(f"Negation F1 in {name}", tallies(ours), "f1", 0.975, more)
