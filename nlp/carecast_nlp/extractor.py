"""Text in, mentions out."""

import gc
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING
from zlib import adler32, crc32

from carecast_nlp.drugs import DEPOT, Drugs
from carecast_nlp.errors import ExtractionError
from carecast_nlp.importing import import_medspacy
from carecast_nlp.layout import Layout, Note
from carecast_nlp.lexicon import MAX_NOTE_CHARACTERS, Term, lexicon_version
from carecast_nlp.mention import MODIFIERS, Mention
from carecast_nlp.pronouns import Pronouns
from carecast_nlp.targets import Target
from carecast_nlp.terms import BuiltInTerms
from carecast_nlp.user_terms import UserTerms
from carecast_nlp.vocabulary import Vocabulary

if TYPE_CHECKING:
    from carecast_nlp.sections import Section
    from carecast_nlp.sentences import Sentence

_SHORT_PASSAGE = 6
_CHARACTERS_TOGETHER = 400_000
_new = tuple.__new__  # three times as quick as calling Mention


class _BuiltIn:
    """The compiled built-in rules, which every extractor in a process shares."""

    def __init__(self) -> None:
        import_medspacy()  # only now, because it is slow
        from carecast_nlp.sections import Sections
        from carecast_nlp.sentences import SentenceReader

        self.vocabulary = Vocabulary()
        self.sentences = SentenceReader(self.vocabulary)
        self.sections = Sections(self.vocabulary)
        self.pronouns = Pronouns(self.vocabulary)
        self.terms = BuiltInTerms(self.vocabulary)
        self.layout = Layout(self.vocabulary)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and no cycles, where the garbage collector finds nothing."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@cache
def _built_in() -> _BuiltIn:
    with collector_paused():
        rules = _BuiltIn()
    gc.collect()  # one full sweep is now due; let no note wait for it
    return rules


class Extractor:
    """Finds the built-in concepts and those of `terms`, which win where the two overlap.

    Without `fingerprints` it is a little quicker, and every mention's `passage` is 0.
    """

    def __init__(self, terms: Sequence[Term] = (), fingerprints: bool = True) -> None:
        self._fingerprints = fingerprints
        self.version = lexicon_version(terms)
        self._rules = _built_in()
        self._user_terms = UserTerms(terms) if terms else None

    def extract(self, text: str) -> list[Mention]:
        """The mentions in a note, in order of their start."""
        return self._extract_together([text])[0]

    def extract_many(self, texts: Iterable[str]) -> Iterator[list[Mention]]:
        """The mentions of each note in turn. It reads ahead, and is quicker for it."""
        waiting: list[str] = []
        size = 0
        for text in texts:
            waiting.append(text)
            size += len(text) + 1
            if size >= _CHARACTERS_TOGETHER:
                yield from self._extract_together(waiting)
                waiting, size = [], 0
        yield from self._extract_together(waiting)

    @collector_paused()
    def _extract_together(self, texts: list[str]) -> list[list[Mention]]:
        """Take each step for every note before the next, so its tables stay in the CPU's cache."""
        if (longest := max(map(len, texts), default=0)) > MAX_NOTE_CHARACTERS:
            raise ExtractionError(
                f"A note has {longest:,} characters; the limit is {MAX_NOTE_CHARACTERS:,}."
            )
        notes = self._rules.layout.read(texts)
        targets = self._rules.terms.find(notes)
        if self._user_terms:
            targets = self._user_terms.override(notes, targets)
        sentences = self._rules.sentences.read(notes, targets)
        for note, its_sentences in zip(notes, sentences, strict=True):
            if relatives := self._rules.pronouns.about_relatives(note):
                _mark_relatives(its_sentences, relatives)
        sections = [self._rules.sections.find(note.codes) for note in notes]
        return list(map(_mentions, notes, targets, sentences, sections, repeat(self._fingerprints)))


def _mark_relatives(sentences: "list[Sentence]", ranges: list[tuple[int, int]]) -> None:
    for _, _, group, categories in sentences:
        for number, (_, _, begin, _, sense) in enumerate(group):
            nearest = bisect_left(ranges, (begin,)) - 1
            if nearest >= 0 and begin < ranges[nearest][1] and sense.type != "DRUG":
                categories[number] |= {"OTHER_PERSON"}


def _mentions(
    note: Note,
    targets: list[Target],
    sentences: "list[Sentence]",
    sections: "list[Section]",
    fingerprints: bool,
) -> list[Mention]:
    drugs = None
    mentions: list[Mention] = []
    sections.reverse()
    for start, end, group, in_context in sentences:
        undosed = (None, None, None, _passage(note, start, end) if fingerprints else 0)
        for number, (first, _, begin, finish, sense) in enumerate(group):
            categories = in_context[number]
            while sections and sections[-1][1] <= first:
                sections.pop()
            if sections and sections[-1][0] <= first:
                categories |= sections[-1][2].get(sense.type, frozenset())
            text = note.text[begin:finish]
            named = _named(categories, sense.normal) if categories or sense.normal else ()
            for concept, kind in sense.concepts:
                modifiers = named
                if kind == "diagnosis" and sense.type == "HABIT":
                    # Dependence still stands when the drinking is past.
                    modifiers = _named(categories - {"HISTORICAL"}, sense.normal)
                fields = (concept, kind, begin, finish, text, not modifiers, modifiers)
                mention = _new(Mention, fields + undosed)
                if sense.type == "DRUG" and concept != DEPOT:
                    drugs = drugs or Drugs(note, targets)
                    drugs.add(mention, categories, (start, end), group, mentions)
                else:
                    mentions.append(mention)
    if drugs:
        drugs.settle(mentions)
    return mentions


def _passage(note: Note, start: int, end: int) -> int:
    start, end = start + 1, end - 1
    if end - start < _SHORT_PASSAGE:
        # "Low mood." is often written afresh, so take in its neighbours on the line.
        floor = start - _SHORT_PASSAGE if start > _SHORT_PASSAGE else 0
        ceiling = end + _SHORT_PASSAGE
        start = note.codes.rfind("\n", floor, start) + 1 or floor
        line_end = note.codes.find("\n", end, ceiling)
        end = ceiling if line_end < 0 else line_end
    words = " ".join(note.words(start, end)).encode()
    return crc32(words) << 31 | adler32(words) >> 1


@cache
def _named(categories: frozenset[str], is_normal: bool) -> tuple[str, ...]:
    """The modifiers that these categories of cue amount to."""
    names = {category.lower() for category in categories}
    if is_normal:
        names.add("negated")
    # A date, or a heading, gives way to words that say that the thing goes on.
    if "current" not in names:
        names |= {name.removeprefix("weakly_") for name in names}
    return tuple(name for name in MODIFIERS if name in names)
