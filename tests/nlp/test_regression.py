"""Text that the rules were fitted to must go on being read as well as it was."""

import json
from pathlib import Path

from carecast_nlp import scoring
from carecast_nlp.extractor import Extractor
from carecast_nlp.lexicon import Term, concepts
from tests.support import shared

DATA = Path(__file__).with_name("data")


def rows(pattern):
    files = sorted(DATA.glob(pattern))
    return [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]


def scored(extractor, pattern, names):
    notes = [scoring.labelled_note(row, number) for number, row in enumerate(rows(pattern))]
    return scoring.score(notes, extractor.extract_many(note.text for note in notes), names)


def test_mental_health_notes(extractor):
    score = scored(extractor, "notes-*.jsonl", scoring.core_concepts())
    assert score.notes > 800
    assert score.overall.f1 > 0.96
    assert score.overall.precision > 0.96
    assert score.doses.recall > 0.97


def test_drugs_with_doses_in_letters(extractor):
    drugs = {each.concept for each in concepts() if each.kind == "medication"}
    assert scored(extractor, "letters-*.jsonl", drugs).doses.f1 > 0.94


def test_negation_in_other_specialties():
    sentences = rows("negation-*.jsonl")
    wrong = []
    for row in sentences:
        mentions = Extractor([Term("it", "finding", row["term"])]).extract(row["text"])
        if any("negated" in m.modifiers for m in mentions if m.concept == "it") != row["negated"]:
            wrong.append(row["text"])
    assert len(sentences) >= 1000
    assert len(wrong) <= 4, wrong


def test_gp_notes_yield_no_psychosis_mania_or_risk(extractor):
    import pandas as pd

    texts = pd.read_csv(shared("notes/primock57.csv"))["text"]
    found = {m.concept for note in extractor.extract_many(texts) for m in note if m.present}
    groups = ("positive", "disorganisation", "manic", "catatonic")
    unlikely = {each.concept for each in concepts() if each.group in groups}
    assert "low_energy" in found
    assert not found & {*unlikely, "self_harm", "suicidal_ideation", "tearfulness"}
