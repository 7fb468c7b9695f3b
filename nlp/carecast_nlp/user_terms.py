"""A user's own terms, which win over the built-in ones."""

import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import compress, repeat

from carecast_nlp import layout, rules
from carecast_nlp.layout import Note
from carecast_nlp.lexicon import Term
from carecast_nlp.targets import Sense, Target, built_in_sense, phrase_finder
from carecast_nlp.vocabulary import nth_code
from carecast_nlp.wrapping import unwrap

_TYPE_OF_KIND = {"medication": "DRUG", "diagnosis": "CONDITION"}


class UserTerms:
    """Matches a user's terms word for word, whatever the case, spacing and hyphens."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._codes: dict[str, str] = {}
        senses: dict[str, Sense] = {}
        for concept, kind, term in sorted(set(terms)):
            if concept in rules.concept_rules():
                sense = built_in_sense(concept, kind)
            else:
                sense = Sense(((concept, kind),), _TYPE_OF_KIND.get(kind, "FINDING"))
            for form in ("NFC", "NFD"):
                words = layout.words(layout.lower(unicodedata.normalize(form, term)))
                phrase = "".join(
                    self._codes.setdefault(word, nth_code(len(self._codes))) for word in words
                )
                senses[phrase] = senses.get(phrase, sense).joined(sense)
        senses.pop("", None)
        self._senses = list(senses.values())
        self._finder = phrase_finder(senses)

    def override(self, note: Note, built_in: list[Target]) -> list[Target]:
        """The user's targets, and the built-in ones that none of them overlaps."""
        lowered = layout.lower(note.text)
        if "\n" in lowered:
            lowered = unwrap(lowered, note.text)
        tokens, offsets, _ = layout.tokenise([lowered])
        starts, tokens = list(compress(offsets.data, tokens)), list(filter(None, tokens))
        codes = "".join(map(self._codes.get, tokens, repeat(" ")))
        found = []
        for index, first, after in self._finder.find_matches_as_indexes(codes):
            start, end = starts[first], starts[after - 1] + len(tokens[after - 1])
            token = bisect_left(note.starts, start)
            after = max(bisect_left(note.starts, end), token)
            found.append((token, after, start, end, self._senses[index]))
        if not found:
            return built_in
        ends = [target[3] for target in found]

        def is_clear(target: Target) -> bool:
            nearest = bisect_left(ends, target[2] + 1)
            return nearest == len(ends) or found[nearest][2] >= target[3]

        return sorted(found + list(filter(is_clear, built_in)))
