import gc
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from medspacy.context import ConTextGraph

from carecast_nlp import importing, layout, patterns, rules, scoring, vocabulary
from carecast_nlp.errors import ExtractionError
from carecast_nlp.extractor import Extractor, collector_paused
from carecast_nlp.lexicon import MAX_NOTE_CHARACTERS, Term, concepts
from carecast_nlp.mention import MODIFIERS

PIECES = [
    *["low mood", "no", "not", "denies", "voices", "sleep", "poor", "good", "insight", "mother"],
    *["sertraline", "50mg", "2 x", "bd", "to", "stopped", "Family history", "Allergies", "none"],
    *["and", "or", "but", "the", "her", "Mrs A", "Mr A", "if", "in 2015", "chest pain", "F20.0"],
    *[
        ",",
        ".",
        ":",
        ";",
        "(",
        ")",
        "-",
        "/",
        "?",
        "[ ]",
        "\t",
        "\n",
        "\r\n",
        "İ",
        "ß",
        "😀",
        "e\u0301",
        "\0",
        "²",
    ],
]
notes = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map(" ".join)
USER = [Term("pain", "symptom", "chest pain"), Term("odd", "thing", "the"), Term("x", "x", "no,")]


@pytest.mark.parametrize("terms", [[], USER])
@given(text=notes)
def test_any_text_gives_sound_mentions(terms, text):
    mentions = Extractor(terms).extract(text)
    assert [m.start for m in mentions] == sorted(m.start for m in mentions)
    for mention in mentions:
        assert 0 <= mention.start < mention.end <= len(text)
        assert text[mention.start : mention.end] == mention.text
        assert mention.present == (not mention.modifiers)
        assert set(mention.modifiers) <= set(MODIFIERS)
        assert 0 <= mention.passage < 2**63


@given(st.lists(notes, max_size=4))
def test_notes_read_together_are_read_as_if_alone(extractor, texts):
    assert list(extractor.extract_many(texts)) == list(map(extractor.extract, texts))


@given(st.lists(notes, max_size=4))
def test_tokens_lie_where_the_pattern_finds_them(texts):
    _, starts, ends, bounds = layout.tokenise(
        texts, lambda tokens: ["x" if token else vocabulary.SKIPPED for token in tokens]
    )
    for number, text in enumerate(texts):
        own = slice(bounds[number], bounds[number + 1])
        slow = [m.span(1) for m in layout._TOKEN.finditer(f"\n{text}\n") if m[1]]
        assert list(zip(starts[own] + 1, ends[own] + 1, strict=True)) == slow


def test_the_garbage_collector_is_left_as_it_was(extractor):
    with pytest.raises(ExtractionError):
        extractor.extract("x" * (MAX_NOTE_CHARACTERS + 1))
    assert gc.isenabled()
    with collector_paused():
        extractor.extract("Tearful")
        assert not gc.isenabled()


@given(prefix=st.text(max_size=20))
def test_offsets_count_characters_in_any_script(extractor, prefix):
    text = f"İ😀{prefix}.\n\nSeen today. Tearful."
    assert (len(text) - 8, len(text) - 1) in [(m.start, m.end) for m in extractor.extract(text)]


def test_a_lone_surrogate_is_no_obstacle(extractor):
    assert [m.text for m in extractor.extract("\ud83d low mood \udc00")] == ["low mood"]


def test_every_core_concept_is_built_in():
    assert scoring.core_concepts() <= {each.concept for each in concepts()}


def test_every_drug_and_code_is_found_by_its_own_name(extractor):
    for concept, kind, _, _ in concepts():
        if kind in ("medication", "diagnosis"):
            name = concept.replace("_", " ")
            assert concept in [m.concept for m in extractor.extract(name) if m.present], name


def test_no_cue_or_everyday_word_is_a_term(extractor):
    """A term made mostly of skipped words, such as "never still", would shrink to one of them."""
    words = rules.load("words")
    lists = ["skipped", "auxiliary", "dangling", "answers", "clause_openers", "qualities"]
    everyday = {word for name in lists for word in words[name].split()} - {"smokes", "blunted"}
    assert [word for word in sorted(everyday) if extractor.extract(word)] == []


def test_no_choice_in_a_term_is_made_only_of_words_that_terms_skip():
    """In "(now|today) low" the choice would become optional, and "low" a term by itself."""
    words = rules.load("words")
    unseen = {*words["skipped"].split(), *words["auxiliary"].split()}
    terms = "\n".join(entry["terms"] for entry in rules.concept_rules().values())
    choices = [each for group in re.findall(r"\(([^()]*)\)", terms) for each in group.split("|")]
    assert len(choices) > 1000
    assert [each for each in choices if unseen.issuperset(each.split())] == []


def test_patterns_expand_to_every_phrase():
    expand = patterns.Expander(lambda word: f"{word} ")
    assert expand("a [b] (c|d e); f") == ["a c ", "a d e ", "a b c ", "a b d e ", "f "]
    with pytest.raises(ValueError, match="closing"):
        expand("a (b")


def test_context_is_decided_by_medspacy(extractor, monkeypatch):
    answers = extractor._rules.sentences._context._modified
    answers.cache_clear()
    monkeypatch.setattr(ConTextGraph, "apply_modifiers", lambda graph: None)
    try:
        assert extractor.extract("No nightmares")[0].present
    finally:
        answers.cache_clear()


def test_a_deferred_module_loads_when_it_is_used(monkeypatch):
    deferred = importing._Deferred("colorsys")
    monkeypatch.setitem(sys.modules, "colorsys", deferred)
    assert deferred.rgb_to_hsv(0, 0, 0) == (0, 0, 0)
    assert sys.modules["colorsys"] is not deferred


def test_copied_text_has_the_same_passage(extractor):
    sentence = "He told me again that he has nightmares most nights."
    (first,) = extractor.extract(f"Seen at home. {sentence}")
    (copy,) = extractor.extract(f"Ward round\n\n{sentence.upper()}  Plan as before.")
    (fresh,) = extractor.extract("Today he says that he has nightmares on the bus.")
    assert first.passage == copy.passage != fresh.passage


def test_a_short_remark_written_afresh_has_a_new_passage(extractor):
    (monday,) = extractor.extract("Seen at home. Tearful. Cat is ill.")
    (friday,) = extractor.extract("Came to clinic. Tearful. Bus was late.")
    assert monday.passage != friday.passage


@pytest.mark.parametrize(
    "unit", ["no voices ", "olanzapine 5mg ", "FH: ", "x", "sleep, ", " \n", "-"]
)
def test_a_long_note_with_no_full_stop_is_read_to_its_end(extractor, unit):
    text = unit * (200_000 // len(unit)) + "\n\n\nPlan: tearful"
    mentions = extractor.extract(text)
    assert mentions[-1].end == len(text)
    if unit == "no voices ":
        assert len(mentions) == 2 * 20_000 + 1
        assert not any(mention.present for mention in mentions[:-1])


def test_a_note_past_the_limit_is_refused(extractor):
    assert extractor.extract("x" * MAX_NOTE_CHARACTERS) == []
    with pytest.raises(ExtractionError, match="2,000,001 characters"):
        extractor.extract("x" * (MAX_NOTE_CHARACTERS + 1))


def test_new_words_are_not_remembered_without_end(monkeypatch):
    monkeypatch.setattr(vocabulary, "_REMEMBERED_WORDS", 50)
    words = vocabulary.Vocabulary()
    size = len(words)
    layout.Layout(words).read([" ".join(map(str, range(1000)))])
    assert len(words) <= size + 50


def test_threads_can_share_an_extractor(extractor):
    texts = [f"FH: depression\nNo voices w{n}, on sertraline {n}mg" for n in range(1, 300)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(extractor.extract, texts)) == list(extractor.extract_many(texts))


@given(st.lists(st.sampled_from(["red", "eye", "pain", "x", "painful", "EYE"]), max_size=12))
def test_users_terms_match_as_a_regular_expression_would(words):
    terms = ["red eye pain", "red eye", "eye pain", "pain"]
    text = " ".join(words)
    slow = [m.span() for m in re.finditer(rf"\b(?:{'|'.join(terms)})\b", text, re.IGNORECASE)]
    mentions = Extractor([Term("c", "finding", term) for term in terms]).extract(text)
    assert [(m.start, m.end) for m in mentions] == slow


def test_a_users_term_wins_over_a_built_in_one():
    extractor = Extractor(
        [Term("mood_dip", "mine", "Low Mood"), Term("low_mood", "symptom", "meh")]
    )
    found = [(m.concept, m.kind) for m in extractor.extract("low mood; meh; tearful")]
    assert found == [("mood_dip", "mine"), ("low_mood", "symptom"), ("tearfulness", "symptom")]


def test_users_terms_keep_their_numbers_articles_and_accents():
    names = ["type 1 diabetes", "type 2 diabetes", "hepatitis A", "Ménière's", "E. coli"]
    extractor = Extractor([Term(name, "diagnosis", name) for name in names])
    text = "Type 2 diabetes, hepatitis B, hepatitis A, Me\u0301nie\u0300re’s. No E. coli."
    found = [(m.concept, m.present) for m in extractor.extract(text)]
    assert found == [(names[1], True), (names[2], True), (names[3], True), (names[4], False)]


def test_a_fresh_process_agrees_and_stays_silent(extractor):
    text = "Family history: psychosis\nHe has been tearful all week"
    script = f"""
import sys, warnings
from carecast_nlp.extractor import Extractor
assert "spacy" not in sys.modules
warnings.simplefilter("default")
before = list(warnings.filters)
extractor = Extractor()
assert warnings.filters == before
assert "nltk" not in sys.modules
print(extractor.version, extractor.extract({text!r}))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr == ""
    assert done.stdout == f"{extractor.version} {extractor.extract(text)}\n"


def test_a_denial_reaches_the_end_of_a_long_list(extractor):
    (mention,) = extractor.extract("Denies " + "cough, " * 30 + "or paranoia.")
    assert mention.modifiers == ("negated",)
