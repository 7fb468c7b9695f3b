"""Headings, classed by medspaCy's sectionizer, and the stretch of note that each governs."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from medspacy.section_detection import Sectionizer, SectionRule
from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from carecast_nlp import patterns, rules
from carecast_nlp.vocabulary import Vocabulary

# Some words before a colon; or, at the start of a line, before a dash or alone.
# Every form starts at a mark, which lets the search pass quickly over words.
_HEADING = re.compile(
    r"""[\n.,:](?:
      (?<!:) -? ([^\n.,:]{1,9}+) :
    | (?<=\n) -? ([^\n.,:-]{1,6}+) (?=[-\n])
    | (?<=([^\n.,:]{2}):)
    )""",
    re.VERBOSE,
)

# First token, token after the last, and the categories that it gives to each type of target.
Section = tuple[int, int, dict[str, frozenset[str]]]


class Sections:
    def __init__(self, vocabulary: Vocabulary) -> None:
        expand = patterns.Expander(vocabulary.code)
        self._entries = rules.load("sections")
        self._nlp = Language(Vocab(), create_tokenizer=lambda nlp: self._as_doc)
        self._sectionizer = Sectionizer(
            self._nlp, rules=None, span_attrs=None, phrase_matcher_attr="ORTH"
        )
        self._titles = {
            title: name
            for name, entry in self._entries.items()
            for title in expand(entry["titles"])
        }
        self._effects = {
            name: _by_type(entry.get("modifies", {})) for name, entry in self._entries.items()
        }
        self._nothing = vocabulary.codes("none nil no nkda nka nad")
        self._after_nothing = vocabulary.codes("known of . , _semi") | {"\n"}
        self._words = frozenset("".join(self._titles))
        for name in self._entries:
            titles = [title for title, section in self._titles.items() if section == name]
            self._sectionizer.add([SectionRule(title, name) for title in titles if len(title) > 1])
            single_words = [{"ORTH": {"IN": [title for title in titles if len(title) == 1]}}]
            self._sectionizer.add(SectionRule(name, name, pattern=single_words))
        self._telling_words = frozenset(
            "".join(
                title for title, name in self._titles.items() if "modifies" in self._entries[name]
            )
        )
        self._category = lru_cache(maxsize=20_000)(self._classify)
        self._order = {name: place for place, name in enumerate(self._entries)}
        for words in [*self._words, *(title for title in self._titles if len(title) == 2)]:
            self._category(words)  # the commonest, classed now so that no note waits

    def _as_doc(self, codes: str) -> Doc:
        return Doc(self._nlp.vocab, words=list(codes))

    def _classify(self, words: str) -> str | None:
        sections = self._sectionizer(self._as_doc(words))._.sections
        return self._foremost(section.category for section in sections)

    def _foremost(self, categories: Iterable[str | None]) -> str | None:
        """Of the sections that a heading names, the one that comes first in the data file."""
        return min(filter(None, categories), key=self._order.__getitem__, default=None)

    def find(self, codes: str) -> list[Section]:
        """The sections that have an effect, in order.

        A heading in mid-line governs its sentence, and one that starts a line governs that line.
        Alone on a line it governs those below, up to a blank one. The next heading ends any.
        """
        found: list[Section] = []
        line_end = block_end = 0
        for match in _HEADING.finditer(codes):
            form = match.lastindex or 0
            heading = match[form]
            is_open = found and found[-1][1] > match.start(form)
            words = self._words if is_open else self._telling_words
            if words.isdisjoint(heading) or (form > 1 and heading not in self._titles):
                continue
            # No title has an unknown word, so the runs of known ones can be classed apart.
            runs = "".join([code if code in self._words else " " for code in heading]).split(" ")
            category = self._foremost(map(self._category, filter(None, runs)))
            if category is None:
                continue
            entry = self._entries[category]
            if entry.get("whole") and heading not in self._titles:
                continue
            start, body = match.start(form), match.end()
            if is_open:
                found[-1] = (found[-1][0], start, found[-1][2])
            # "Allergies: none" governs nothing.
            is_empty = codes[body] in self._nothing and codes[body + 1] in self._after_nothing
            if "modifies" in entry and not is_empty:
                if line_end < body:
                    line_end = codes.find("\n", body)
                if line_end > body + (codes[body] == "-"):
                    starts_line = codes[match.start()] == "\n"
                    stop = -1 if starts_line else codes.find(".", body, min(line_end, body + 100))
                    end = line_end if stop < 0 else stop
                else:
                    if block_end < body + 2:
                        block_end = codes.find("\n\n", body + 2) % (len(codes) + 1)
                    end = block_end
                found.append((body, end, self._effects[category]))
        return found


def _by_type(modifies: dict[str, list[str]]) -> dict[str, frozenset[str]]:
    return {
        each: frozenset(category for category, types in modifies.items() if each in types)
        for each in chain(*modifies.values())
    }
