"""Follows "he" and "she" across sentences, where a relative and the patient differ in sex."""

import re

from carecast_nlp import rules
from carecast_nlp.layout import Note
from carecast_nlp.vocabulary import Vocabulary

_WORDS = rules.load("words")["people"]
_OPPOSITE = {"he": "she", "she": "he"}
_SPOUSES = ("husband", "wife")
_REFLEXIVE = {"he": "himself", "she": "herself"}
SEX_OF_RELATIVE = {word: sex for sex in _OPPOSITE for word in _WORDS[sex]["relatives"].split()}
_SEX_OF_PATIENT = re.compile(
    "|".join(rf"\b(?P<{sex}>{'|'.join(_WORDS[sex]['signs'].split())})\b" for sex in _OPPOSITE), re.I
)
_BACK_TO_PATIENT = {
    sex: re.compile(
        rf"[.;\n]|\b(?:{'|'.join((_WORDS['reporting'] + ' ' + _WORDS[other]['signs']).split())})\b",
        re.I,
    )
    for sex, other in _OPPOSITE.items()
}
_INFORMANT = re.compile(r"\b(s?he) (?:says|said|reports) (?:that )?(?!\1\b)(s?he)\b", re.I)
_LONGEST_CLAUSE = 160


class Pronouns:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._relative = vocabulary.code("mother")
        self._codes = {sex: vocabulary.code(sex) for sex in _OPPOSITE}
        self._beliefs = vocabulary.codes(_WORDS["believing"])

    def about_relatives(self, note: Note) -> list[tuple[int, int]]:
        """Ranges of characters, in order, whose subject is a pronoun that stands for a relative."""
        codes = note.codes
        first = codes.find(self._relative)
        if first < 0 or not (sex := SEX_OF_RELATIVE.get(note.word(first).removesuffix("'s"))):
            return []
        place = codes.find(self._codes[sex], first)
        if place < 0 or not self._patient_is(_OPPOSITE[sex], note, first):
            return []
        found = []
        while place >= 0:
            if self._beliefs.isdisjoint(codes[place - 2 : place]):
                start = note.ends[place]
                end = _BACK_TO_PATIENT[sex].search(note.text, start, start + _LONGEST_CLAUSE)
                found.append((start, end.start() if end else start + _LONGEST_CLAUSE))
            place = codes.find(self._codes[sex], place + 1)
        return found

    def _patient_is(self, sex: str, note: Note, relative: int) -> bool:
        if sign := _SEX_OF_PATIENT.search(note.text, 0, note.starts[relative]):
            return sign.lastgroup == sex
        if note.word(relative) in _SPOUSES:
            return True
        if informant := _INFORMANT.search(note.text, note.starts[relative]):
            return informant[2].lower() == sex
        # Otherwise the other pronoun is the patient's, if no relative could own it.
        words = note.words()
        is_named = self._codes[sex] in note.codes or _REFLEXIVE[sex] in words
        return is_named and sex not in map(SEX_OF_RELATIVE.get, words)
