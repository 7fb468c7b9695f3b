"""Finds where a note names a built-in concept, before any thought of context."""

import re
from dataclasses import replace
from typing import Any

from carecast_nlp import patterns, rules
from carecast_nlp.aspects import Aspects
from carecast_nlp.gaps import GAP, Gaps
from carecast_nlp.layout import Note
from carecast_nlp.targets import Found, Match, Sense, Target, built_in_sense, phrase_finder
from carecast_nlp.vocabulary import Vocabulary

_JOINED = ("SYMPTOM", "STATE")


class BuiltInTerms:
    """Matches whole phrases, phrases with a gap, and aspects with their values."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        words = rules.load("words")
        entries = rules.concept_rules()
        self._expand = expand = patterns.Expander(vocabulary.stem)
        drugs = [entry["terms"] for entry in entries.values() if entry["kind"] == "medication"]
        expand.define("drug", ";".join(drugs))
        self._negators = frozenset(expand("<not>"))
        self._subjects = vocabulary.codes("he she i they")
        self._withdrawn = vocabulary.stem("withdrawn")
        self._phrases: dict[str, Sense] = {}
        self._gaps = Gaps(expand)
        self._aspects: Aspects[Sense] = Aspects(expand)
        for concept, entry in entries.items():
            self._add(concept, entry)
        self._share_joined_symptoms(re.compile(f"[{''.join(expand('<and>'))}]"))
        self._phrases.update(dict.fromkeys(expand(words["ordinary"]), Sense((), "")))
        self._senses = list(self._phrases.values())
        self._finder = phrase_finder(self._phrases)
        self._phrases.clear()  # the finder has them now
        self._gaps.compile()
        self._aspects.compile()
        generics = [name for name, entry in entries.items() if entry["kind"] == "medication"]
        vocabulary.correct_towards(filter(str.isalpha, generics + words["often_misspelt"].split()))

    def _add(self, concept: str, entry: dict[str, Any]) -> None:
        sense = built_in_sense(concept, entry["kind"])
        normal = Sense(sense.concepts[:1], sense.type, normal=True)
        whole = [concept] if entry["kind"] == "diagnosis" else []
        for pattern in patterns.split(entry.get("terms", "")):
            if GAP.search(pattern):
                self._gaps.add(pattern, sense)
            else:
                whole.append(pattern)
        self._add_phrases(";".join(whole), sense)
        self._add_phrases(entry.get("capitals", ""), replace(sense, capitals=True))
        self._add_phrases(entry.get("normal", ""), normal)
        if "aspect" in entry:
            self._aspects.add(entry["aspect"], sense, normal)

    def _add_phrases(self, written: str, sense: Sense) -> None:
        for phrase in self._expand(written):
            known = self._phrases.setdefault(phrase, sense)
            if known is not sense and known.normal == sense.normal:
                self._phrases[phrase] = known.joined(sense)

    def _share_joined_symptoms(self, joints: re.Pattern[str]) -> None:
        """Let "low and anxious", which is a phrase for low mood, stand for anxiety as well."""
        phrases = self._phrases
        for phrase, sense in phrases.items():
            if sense.type not in _JOINED or sense.normal or not (joint := joints.search(phrase)):
                continue
            sides = [phrase[start : joint.start()] for start in range(joint.start())]
            for side in map(phrases.get, [*sides, phrase[joint.end() :]]):
                if side and side.type in _JOINED and not (side.normal or side.capitals):
                    sense = sense.joined(side)
            phrases[phrase] = sense

    def _holds_a_subject(self, note: Note, start: int, end: int) -> bool:
        places = note.stem_tokens
        return not self._subjects.isdisjoint(note.codes[places[start] : places[end - 1]])

    def find(self, notes: list[Note]) -> list[list[Target]]:
        matches = [self._finder.find_matches_as_indexes(note.stems) for note in notes]
        return list(map(self._targets, notes, matches))

    def _targets(self, note: Note, matches: list[Match]) -> list[Target]:
        stems, senses = note.stems, self._senses
        found: list[Found] = []
        # For each stem, the meaning of the phrase that has taken it.
        taken: dict[int, Sense] = {}
        for index, start, end in matches:
            sense = senses[index]
            if not sense.concepts and self._holds_a_subject(note, start, end):
                # "On leave she was withdrawn" is not the ordinary "leave was withdrawn".
                inner = self._finder.find_matches_as_indexes(stems[start + 1 : end])
                matches += [
                    (each, start + 1 + first, start + 1 + after) for each, first, after in inner
                ]
                continue
            if sense.capitals and not _in_capitals(note, start):
                continue
            if stems[end - 1] in ".,":  # punctuation that a phrase only looks ahead to
                end -= 1
            if stems[start] == ".":  # or looks back to
                start += 1
            if end - start == 1:
                taken[start] = sense
                if stems[start] == self._withdrawn and _follows_drug(stems, taken, start):
                    continue  # "lithium was withdrawn"
            else:
                for place in range(start, end):
                    taken[place] = sense
            if sense.normal and stems[start - 1] in self._negators:
                found.append((start - 1, end, replace(sense, normal=False)))
            elif sense.concepts:
                found.append((start, end, sense))
        if aspects := self._aspects.find(stems, taken):
            # In "energy remains low" the value is the aspect's, and no phrase for low mood.
            starts_by_end = {end: start for start, end, _ in aspects}
            found = [each for each in found if starts_by_end.get(each[1], each[0]) >= each[0]]
            found += aspects
            taken = {start: sense for start, _, sense in aspects} | taken
        found += self._gaps.find(stems, taken, {start: end for start, end, _ in found})
        found.sort()
        places, starts, ends = note.stem_tokens, note.starts, note.ends
        return [
            (
                (first := places[start]),
                (last := places[end - 1]) + 1,
                starts[first],
                ends[last],
                sense,
            )
            for start, end, sense in found
        ]


def _in_capitals(note: Note, stem: int) -> bool:
    """Whether the word is in capitals, and its neighbours are not."""
    token = note.stem_tokens[stem]
    start, end = note.starts[token], note.ends[token]
    return note.text[start:end].isupper() and not note.text[max(0, start - 20) : end + 20].isupper()


def _follows_drug(stems: str, taken: dict[int, Sense], start: int) -> bool:
    return stems[start - 1] not in ".,;" and any(
        place in taken and taken[place].type == "DRUG" for place in (start - 1, start - 2)
    )
