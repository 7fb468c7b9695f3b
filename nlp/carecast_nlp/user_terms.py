"""A user's own terms, which win over the built-in ones."""

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import pairwise, repeat

from carecast_nlp import layout, rules
from carecast_nlp.layout import Note
from carecast_nlp.lexicon import Term
from carecast_nlp.targets import Sense, Target, built_in_sense, phrase_finder
from carecast_nlp.vocabulary import SKIPPED, UNKNOWN, nth_code
from carecast_nlp.wrapping import unwrap

_TYPE_OF_KIND = {"medication": "DRUG", "diagnosis": "CONDITION"}


class UserTerms:
    """Matches a user's terms word for word, whatever the case, spacing and hyphens."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._codes = {"": SKIPPED}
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

    def override(self, notes: list[Note], built_in: list[list[Target]]) -> list[list[Target]]:
        """For each note, the user's targets and the built-in ones that none of them overlaps."""
        lowered = [unwrap(layout.lower(note.text), note.text) for note in notes]
        numbers, starts, ends, bounds = layout.tokenise(lowered, self._encode)
        codes = layout.characters(numbers)
        found = [
            self._find(note, codes[first:after], starts.data[first:after], ends.data[first:after])
            for note, (first, after) in zip(notes, pairwise(bounds.tolist()), strict=True)
        ]
        return list(map(_merged, found, built_in))

    def _encode(self, tokens: list[str]) -> Iterable[str]:
        return map(self._codes.get, tokens, repeat(UNKNOWN))

    def _find(
        self, note: Note, codes: str, starts: Sequence[int], ends: Sequence[int]
    ) -> list[Target]:
        found = []
        for index, first, after in self._finder.find_matches_as_indexes(codes):
            start, end = starts[first], ends[after - 1]
            places = bisect_left(note.starts, start), bisect_left(note.starts, end)
            found.append((*places, start, end, self._senses[index]))
        return found


def _merged(users: list[Target], built_in: list[Target]) -> list[Target]:
    if not users:
        return built_in
    ends = [target[3] for target in users]

    def is_clear(target: Target) -> bool:
        nearest = bisect_left(ends, target[2] + 1)
        return nearest == len(ends) or users[nearest][2] >= target[3]

    return sorted(users + list(filter(is_clear, built_in)))
