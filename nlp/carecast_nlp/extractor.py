"""Text in, mentions out."""

import gc
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from hashlib import blake2b

from carecast_nlp import layout
from carecast_nlp.drugs import DEPOT, Drugs
from carecast_nlp.errors import ExtractionError
from carecast_nlp.layout import Note
from carecast_nlp.lexicon import MAX_NOTE_CHARACTERS, Term, lexicon_version
from carecast_nlp.mention import MODIFIERS, Mention
from carecast_nlp.targets import BuiltInTerms, Sense, Target, UserTerms
from carecast_nlp.vocabulary import Vocabulary

# ConText's time grows with the square of a sentence's cues, so a long one is read in windows.
_WINDOW_BEFORE, _WINDOW, _WINDOW_AFTER = 50, 70, 20
_SHORT_PASSAGE = 6
_new = tuple.__new__  # three times as quick as calling Mention


class _BuiltIn:
    """The compiled built-in rules, which every extractor in a process shares."""

    def __init__(self) -> None:
        # medspaCy takes seconds to import, and switches off all warnings as it does so.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from carecast_nlp.sections import Sections
            from carecast_nlp.sentences import SentenceReader

        self.vocabulary = Vocabulary()
        self.sentences = SentenceReader(self.vocabulary)
        self.sections = Sections(self.vocabulary)
        self.terms = BuiltInTerms(self.vocabulary)


@cache
def _built_in() -> _BuiltIn:
    # Nearly all that is made here lives on, so collecting garbage meanwhile only wastes time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _BuiltIn()
    finally:
        if collecting:
            gc.enable()
            gc.collect()


class Extractor:
    """Finds the built-in concepts and those of `terms`, which win where the two overlap."""

    def __init__(self, terms: Sequence[Term] = ()) -> None:
        self.version = lexicon_version(terms)
        self._rules = _built_in()
        self._user_terms = UserTerms(terms) if terms else None

    def extract_many(self, texts: Iterable[str]) -> Iterator[list[Mention]]:
        return map(self.extract, texts)

    def extract(self, text: str) -> list[Mention]:
        """The mentions in a note, in order of their start."""
        if len(text) > MAX_NOTE_CHARACTERS:
            raise ExtractionError(
                f"A note has {len(text):,} characters; the limit is {MAX_NOTE_CHARACTERS:,}."
            )
        note = layout.read(text, self._rules.vocabulary)
        targets = self._rules.terms.find(note)
        if self._user_terms:
            targets = self._user_terms.override(note, targets)
        if not targets:
            return []

        codes = note.codes.replace("\n", ".")
        sections = self._rules.sections.find(note.codes)[::-1]
        drugs = Drugs(note, targets)
        mentions: list[Mention] = []
        for start, end, group in _sentences(codes, targets):
            passage = _passage(note, start, end)
            in_context = self._rules.sentences.categories(note, codes, start, end, group)
            for target, categories in zip(group, in_context, strict=True):
                first, _, begin, finish, sense = target
                while sections and sections[-1][1] <= first:
                    sections.pop()
                if sections and sections[-1][0] <= first:
                    effects = sections[-1][2].items()
                    categories |= {name for name, types in effects if sense.type in types}
                written = text[begin:finish]
                for concept, kind in sense.concepts:
                    modifiers = (
                        _modifiers(categories, sense, kind) if categories or sense.normal else ()
                    )
                    fields = (concept, kind, begin, finish, written, not modifiers, modifiers)
                    mention = _new(Mention, (*fields, None, None, None, passage))
                    if sense.type == "DRUG" and concept != DEPOT:
                        drugs.add(mention, categories, (start, end), group, mentions)
                    else:
                        mentions.append(mention)
        drugs.settle(mentions)
        return mentions


def _sentences(codes: str, targets: list[Target]) -> Iterator[tuple[int, int, list[Target]]]:
    """Each sentence that has targets, with the full stop on either side of it."""
    number = 0
    while number < len(targets):
        first, after = targets[number][:2]
        floor = first - _WINDOW_BEFORE if first > _WINDOW_BEFORE else 0
        start = max(floor, codes.rfind(".", floor, first))
        stop = codes.find(".", after, after + _WINDOW)
        following = bisect_left(targets, (after + _WINDOW if stop < 0 else stop,), number + 1)
        group = targets[number:following]
        after = max(after, group[-1][1])
        if stop < after:
            stop = codes.find(".", after, after + _WINDOW_AFTER)
        yield start, (min(after + _WINDOW_AFTER, len(codes)) if stop < 0 else stop + 1), group
        number = following


def _passage(note: Note, start: int, end: int) -> int:
    start, end = start + 1, end - 1
    if end - start < _SHORT_PASSAGE:
        # "Low mood." is often written afresh, so take in its neighbours on the line.
        floor, ceiling = max(0, start - _SHORT_PASSAGE), end + _SHORT_PASSAGE
        start = max(floor, note.codes.rfind("\n", floor, start) + 1)
        line_end = note.codes.find("\n", end, ceiling)
        end = ceiling if line_end < 0 else line_end
    words = " ".join(note.tokens[start:end]).encode()
    return int.from_bytes(blake2b(words, digest_size=7).digest())


def _modifiers(categories: frozenset[str], sense: Sense, kind: str) -> tuple[str, ...]:
    if sense.normal:
        categories |= {"NEGATED"}
    if kind == "diagnosis" and sense.type == "HABIT":
        categories -= {"HISTORICAL"}  # dependence still stands when the drinking is past
    return _named(categories)


@cache
def _named(categories: frozenset[str]) -> tuple[str, ...]:
    names = {category.lower() for category in categories}
    # A date, or a heading, gives way to words that say that the thing goes on.
    if "current" not in names:
        names |= {name.removeprefix("weakly_") for name in names}
    return tuple(name for name in MODIFIERS if name in names)
