import pickle
import pkgutil
import tomllib
from pathlib import Path

import spacy
from spacy.tokens import Doc

from carecast_nlp.component import make_component

TEXT = "No voices. Clozapine 100mg mane and 300mg nocte. Fell over."


def test_the_component_marks_what_the_extractor_finds(extractor):
    nlp = spacy.blank("en")
    nlp.add_pipe("carecast")
    doc = nlp(TEXT)
    assert doc._.mentions == extractor.extract(TEXT)
    assert [span._.mention for span in doc.spans["carecast"]] == doc._.mentions
    assert [(e.label_, e._.mention.present) for e in doc.ents] == [
        ("auditory_hallucinations", False),
        ("clozapine", True),
    ]
    assert doc[0:1]._.mention is None


def test_it_takes_a_users_terms_and_leaves_other_entities_alone():
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "MINE", "pattern": "Clozapine"}])
    terms = [{"concept": "fall", "kind": "event", "term": "fell over"}]
    nlp.add_pipe("carecast", config={"terms": terms})
    assert [e.label_ for e in nlp(TEXT).ents] == ["auditory_hallucinations", "MINE", "fall"]


def test_a_pipeline_and_its_documents_can_be_saved(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("carecast")
    nlp.to_disk(tmp_path)
    doc = spacy.load(tmp_path)(TEXT)
    restored = Doc(doc.vocab).from_bytes(doc.to_bytes())
    assert [span._.mention for span in restored.spans["carecast"]] == nlp(TEXT)._.mentions


def test_a_pipeline_can_be_sent_to_another_process():
    nlp = spacy.blank("en")
    nlp.add_pipe("carecast", config={"terms": [{"concept": "fall", "kind": "x", "term": "fell"}]})
    assert pickle.loads(pickle.dumps(nlp))(TEXT)._.mentions == nlp(TEXT)._.mentions


def test_the_package_offers_the_component_to_spacy():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    declared = project["project"]["entry-points"]["spacy_factories"]["carecast"]
    assert pkgutil.resolve_name(declared) is make_component
