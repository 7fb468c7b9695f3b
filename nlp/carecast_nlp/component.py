"""The extractor as a spaCy component: `nlp.add_pipe("carecast")`."""

from collections.abc import Sequence

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from carecast_nlp.extractor import Extractor
from carecast_nlp.lexicon import Term, terms_from_rows
from carecast_nlp.mention import Mention

SPAN_GROUP = "carecast"


class Component:
    """Puts every mention in `doc.spans["carecast"]`, labelled by concept, and in `doc._.mentions`.

    `span._.mention` gives the span's Mention. With `set_ents`, mentions that overlap no existing
    entity are added to `doc.ents` too.
    """

    def __init__(self, terms: Sequence[Term], set_ents: bool) -> None:
        self.extractor = Extractor(terms)
        self._terms, self._set_ents = terms, set_ents
        Doc.set_extension("mentions", getter=_mentions, force=True)
        Span.set_extension("mention", getter=_mention, force=True)

    def __reduce__(self) -> tuple[type, tuple]:
        """spaCy pickles a pipeline for `n_process` on Windows and macOS; the matchers cannot be."""
        return Component, (self._terms, self._set_ents)

    def __call__(self, doc: Doc) -> Doc:
        mentions: list[tuple] = []
        spans = []
        for mention in self.extractor.extract(doc.text):
            span = doc.char_span(
                mention.start, mention.end, label=mention.concept, alignment_mode="expand"
            )
            if span is not None:
                # Several mentions may share a span and a label, so each is known by its number.
                span.id_ = str(len(mentions))
                mentions.append(tuple(mention))
                spans.append(span)
        doc.user_data[SPAN_GROUP] = mentions
        doc.spans[SPAN_GROUP] = spans
        if self._set_ents:
            free = [span for span in spans if not any(token.ent_type for token in span)]
            doc.ents = (*doc.ents, *filter_spans(free))
        return doc


@Language.factory(
    "carecast", default_config={"terms": [], "set_ents": True}, assigns=["doc.spans", "doc.ents"]
)
def make_component(nlp: Language, name: str, terms: list[dict], set_ents: bool) -> Component:
    return Component(terms_from_rows(terms), set_ents)


def _restored(fields: Sequence) -> Mention:
    """Plain tuples are stored, so that a Doc can be saved or sent to another process."""
    mention = Mention(*fields)
    return mention._replace(modifiers=tuple(mention.modifiers))


def _mentions(doc: Doc) -> list[Mention]:
    return [_restored(fields) for fields in doc.user_data.get(SPAN_GROUP, ())]


def _mention(span: Span) -> Mention | None:
    stored = span.doc.user_data.get(SPAN_GROUP, ())
    if span.id_.isdecimal() and int(span.id_) < len(stored):
        mention = _restored(stored[int(span.id_)])
        if mention.concept == span.label_:
            return mention
    return None
