import pytest

from carecast_nlp.errors import ExtractionError
from carecast_nlp.lexicon import Concept, Term, concepts, lexicon_version, terms_from_rows

FALL, PAIN = Term("fall", "event", "fell over"), Term("pain", "symptom", "ache")


def test_the_version_follows_the_terms_but_not_their_order():
    assert lexicon_version([FALL, PAIN]) == lexicon_version([PAIN, FALL, FALL])
    assert len({lexicon_version(terms) for terms in ([], [FALL], [FALL, PAIN])}) == 3


def test_concepts_have_groups_and_labels_and_include_a_users():
    found = concepts([FALL])
    assert Concept("low_mood", "symptom", "depressive", "Low mood") in found
    assert Concept("F20", "diagnosis", None, "Schizophrenia") in found
    assert Concept("levetiracetam", "medication", "anti_seizure", "Levetiracetam") in found
    assert found[-1] == Concept("fall", "event", None, "Fall")


def test_rows_are_tidied_and_blank_or_repeated_ones_dropped():
    rows = [
        {"Concept ": " fall", "KIND": "Event", "term": "fell  over", "comment": "x"},
        {"concept": None, "kind": float("nan"), "term": ""},
        FALL._asdict(),
    ]
    assert terms_from_rows(rows) == [FALL]


def test_every_fault_is_reported_at_once():
    rows = [FALL, FALL._replace(term=""), FALL._replace(kind="sign"), PAIN._replace(term="--")]
    with pytest.raises(ExtractionError) as refusal:
        terms_from_rows(row._asdict() for row in rows)
    assert str(refusal.value).splitlines()[1:] == [
        "  row 2: no term",
        "  row 3: fall has kind sign here but event in an earlier row",
        "  row 4: the term has no letter or digit",
    ]


def test_a_missing_column_is_named():
    with pytest.raises(ExtractionError, match="lacks kind"):
        terms_from_rows([{"concept": "a", "term": "b"}])
