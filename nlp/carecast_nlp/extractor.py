"""Text in, mentions out."""

import gc
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING
from zlib import adler32, crc32

from carecast_nlp import layout
from carecast_nlp.drugs import DEPOT, Drugs
from carecast_nlp.errors import ExtractionError
from carecast_nlp.layout import Note
from carecast_nlp.lexicon import MAX_NOTE_CHARACTERS, Term, lexicon_version
from carecast_nlp.mention import MODIFIERS, Mention
from carecast_nlp.pronouns import Pronouns
from carecast_nlp.targets import BuiltInTerms, Sense, Target, UserTerms
from carecast_nlp.vocabulary import Vocabulary

if TYPE_CHECKING:
    from carecast_nlp.sections import Section

# ConText's time grows with the square of a sentence's cues, so a long one is read in windows.
_WINDOW_BEFORE, _WINDOW, _WINDOW_AFTER = 50, 70, 20
_SHORT_PASSAGE = 6
_CHARACTERS_TOGETHER = 20_000
_new = tuple.__new__  # three times as quick as calling Mention

# First token, token after the last, targets, and the categories of cue that bear on each.
_Sentence = tuple[int, int, list[Target], list[frozenset[str]]]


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
        self.pronouns = Pronouns(self.vocabulary)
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

    def extract(self, text: str) -> list[Mention]:
        """The mentions in a note, in order of their start."""
        return self._extract_together([text])[0]

    def extract_many(self, texts: Iterable[str]) -> Iterator[list[Mention]]:
        """The mentions of each note in turn. It reads a little ahead, and is quicker for it."""
        waiting: list[str] = []
        size = 0
        for text in texts:
            waiting.append(text)
            size += len(text) + 1
            if size >= _CHARACTERS_TOGETHER:
                yield from self._extract_together(waiting)
                waiting, size = [], 0
        yield from self._extract_together(waiting)

    def _extract_together(self, texts: list[str]) -> list[list[Mention]]:
        """Take each step for every note before the next, so its tables stay in the CPU's cache."""
        if (longest := max(map(len, texts), default=0)) > MAX_NOTE_CHARACTERS:
            raise ExtractionError(
                f"A note has {longest:,} characters; the limit is {MAX_NOTE_CHARACTERS:,}."
            )
        notes = [layout.read(text, self._rules.vocabulary) for text in texts]
        targets = list(map(self._rules.terms.find, notes))
        if self._user_terms:
            targets = list(map(self._user_terms.override, notes, targets))
        sentences = list(map(self._in_context, notes, targets))
        sections = [self._rules.sections.find(note.codes) for note in notes]
        return list(map(_mentions, notes, targets, sentences, sections))

    def _in_context(self, note: Note, targets: list[Target]) -> list[_Sentence]:
        codes = note.codes.replace("\n", ".")
        categories = self._rules.sentences.categories
        sentences = [
            (start, end, group, categories(note, codes, start, end, group))
            for start, end, group in _sentences(codes, targets)
        ]
        if relatives := self._rules.pronouns.about_relatives(note):
            _mark_relatives(sentences, relatives)
        return sentences


def _mark_relatives(sentences: list[_Sentence], ranges: list[tuple[int, int]]) -> None:
    for _, _, group, categories in sentences:
        for number, (_, _, begin, _, sense) in enumerate(group):
            nearest = bisect_left(ranges, (begin,)) - 1
            if nearest >= 0 and begin < ranges[nearest][1] and sense.type != "DRUG":
                categories[number] |= {"OTHER_PERSON"}


def _mentions(
    note: Note, targets: list[Target], sentences: list[_Sentence], sections: "list[Section]"
) -> list[Mention]:
    drugs = None
    mentions: list[Mention] = []
    sections.reverse()
    for start, end, group, in_context in sentences:
        passage = _passage(note, start, end)
        for number, (first, _, begin, finish, sense) in enumerate(group):
            categories = in_context[number]
            while sections and sections[-1][1] <= first:
                sections.pop()
            if sections and sections[-1][0] <= first:
                effects = sections[-1][2].items()
                categories |= {name for name, types in effects if sense.type in types}
            written = note.text[begin:finish]
            for concept, kind in sense.concepts:
                modifiers = (
                    _modifiers(categories, sense, kind) if categories or sense.normal else ()
                )
                fields = (concept, kind, begin, finish, written, not modifiers, modifiers)
                mention = _new(Mention, (*fields, None, None, None, passage))
                if sense.type == "DRUG" and concept != DEPOT:
                    drugs = drugs or Drugs(note, targets)
                    drugs.add(mention, categories, (start, end), group, mentions)
                else:
                    mentions.append(mention)
    if drugs:
        drugs.settle(mentions)
    return mentions


def _sentences(codes: str, targets: list[Target]) -> Iterator[tuple[int, int, list[Target]]]:
    """Each sentence that has targets, with the full stop on either side of it."""
    number, count = 0, len(targets)
    while number < count:
        first, after = targets[number][:2]
        floor = first - _WINDOW_BEFORE if first > _WINDOW_BEFORE else 0
        start = codes.rfind(".", floor, first)
        stop = codes.find(".", after, after + _WINDOW)
        limit = after + _WINDOW if stop < 0 else stop
        following = number + 1
        while following < count and targets[following][0] < limit:
            if targets[following][1] > after:
                after = targets[following][1]
            following += 1
        if stop < after:
            stop = codes.find(".", after, after + _WINDOW_AFTER)
        end = min(after + _WINDOW_AFTER, len(codes)) if stop < 0 else stop + 1
        yield (floor if start < 0 else start), end, targets[number:following]
        number = following


def _passage(note: Note, start: int, end: int) -> int:
    start, end = start + 1, end - 1
    if end - start < _SHORT_PASSAGE:
        # "Low mood." is often written afresh, so take in its neighbours on the line.
        floor = start - _SHORT_PASSAGE if start > _SHORT_PASSAGE else 0
        ceiling = end + _SHORT_PASSAGE
        start = note.codes.rfind("\n", floor, start) + 1 or floor
        line_end = note.codes.find("\n", end, ceiling)
        end = ceiling if line_end < 0 else line_end
    words = " ".join(note.tokens[start:end]).encode()
    return crc32(words) << 31 | adler32(words) >> 1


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
