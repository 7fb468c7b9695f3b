"""Finds where a note names a concept, before any thought of context."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from ahocorasick_rs import AhoCorasick, MatchKind

from carecast_nlp import layout, patterns, rules
from carecast_nlp.aspects import Aspects
from carecast_nlp.layout import Note
from carecast_nlp.lexicon import Term
from carecast_nlp.vocabulary import Vocabulary, nth_code
from carecast_nlp.wrapping import unwrap

_TYPE_OF_KIND = {
    "symptom": "SYMPTOM",
    "circumstance": "STATE",
    "diagnosis": "DIAGNOSIS",
    "medication": "DRUG",
}
_GAP = re.compile(r" (\.\.\.?|~~?) ")
_GAP_WORDS = {"..": 3, "...": 9, "~": 3, "~~": 9}
_LONGEST_GAP = max(_GAP_WORDS.values())


class Sense(NamedTuple):
    """What a phrase means. `type` decides which cues can bear on it."""

    concepts: tuple[tuple[str, str], ...]  # each with its kind
    type: str
    normal: bool = False  # the healthy opposite, such as "sleeping well"
    capitals: bool = False  # counts only in capitals, such as "ADD"


# First token, token after the last, first character, character after the last, and meaning.
Target = tuple[int, int, int, int, Sense]


def phrase_finder(phrases: Iterable[str]) -> AhoCorasick:
    return AhoCorasick(phrases, matchkind=MatchKind.LeftmostLongest, store_patterns=False)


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
        self._end_gap = frozenset([*".\n;", *expand(words["never_in_gap"])])
        self._phrases: dict[str, Sense] = {}
        # By head, then by the tail's first word: each tail, its longest gap and its meaning.
        self._tails: dict[str, dict[str, list[tuple[str, int, Sense]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._aspects: Aspects[Sense] = Aspects(expand)
        for concept, entry in entries.items():
            self._add(concept, entry)
        self._share_joined_symptoms(re.compile(f"[{''.join(expand('<and>'))}]"))
        self._phrases.update(dict.fromkeys(expand(words["ordinary"]), Sense((), "")))
        self._senses = list(self._phrases.values())
        self._finder = phrase_finder(self._phrases)
        self._phrases.clear()  # the finder has them now
        self._tails_by_head = list(self._tails.values())
        self._head_finder = AhoCorasick(self._tails, store_patterns=False)
        self._aspects.compile()
        generics = [name for name, entry in entries.items() if entry["kind"] == "medication"]
        vocabulary.correct_towards(filter(str.isalpha, generics + words["often_misspelt"].split()))

    def _add(self, concept: str, entry: dict[str, Any]) -> None:
        named = tuple((name, entry["kind"]) for name in [concept, *entry.get("implies", ())])
        sense = Sense(named, entry.get("type", _TYPE_OF_KIND[entry["kind"]]))
        normal = Sense(named[:1], sense.type, normal=True)
        whole = [concept] if entry["kind"] == "diagnosis" else []
        for pattern in patterns.split(entry.get("terms", "")):
            if _GAP.search(pattern):
                head, gap, tail = _GAP.split(pattern)
                self._add_with_gap(head, _GAP_WORDS[gap], tail, sense)
                if "~" in gap:
                    self._add_with_gap(tail, _GAP_WORDS[gap], head, sense)
            else:
                whole.append(pattern)
        self._add_phrases(";".join(whole), sense)
        self._add_phrases(entry.get("capitals", ""), sense._replace(capitals=True))
        self._add_phrases(entry.get("normal", ""), normal)
        if "aspect" in entry:
            self._aspects.add(entry["aspect"], sense, normal)

    def _add_with_gap(self, head: str, words: int, tail: str, sense: Sense) -> None:
        tails = sorted(self._expand(tail), key=len, reverse=True)
        for phrase in self._expand(head):
            for ending in tails:
                self._tails[phrase][ending[0]].append((ending, words, sense))

    def _add_phrases(self, written: str, sense: Sense) -> None:
        for phrase in self._expand(written):
            known = self._phrases.setdefault(phrase, sense)
            if known is not sense and known.normal == sense.normal:
                both = tuple(dict.fromkeys(known.concepts + sense.concepts))
                self._phrases[phrase] = known._replace(concepts=both)

    def _share_joined_symptoms(self, joints: re.Pattern[str]) -> None:
        """Let "low and anxious", which is a phrase for low mood, stand for anxiety as well."""
        phrases = self._phrases
        for phrase, sense in phrases.items():
            if sense.type != "SYMPTOM" or sense.normal or not (joint := joints.search(phrase)):
                continue
            sides = [phrase[start : joint.start()] for start in range(joint.start())]
            for side in map(phrases.get, [*sides, phrase[joint.end() :]]):
                if side and side.type == "SYMPTOM" and not (side.normal or side.capitals):
                    sense = sense._replace(
                        concepts=tuple(dict.fromkeys(sense.concepts + side.concepts))
                    )
            phrases[phrase] = sense

    def _holds_a_subject(self, note: Note, start: int, end: int) -> bool:
        places = note.stem_tokens
        return not self._subjects.isdisjoint(note.codes[places[start] : places[end - 1]])

    def _with_gaps(
        self, stems: str, taken: dict[int, Sense], ends: dict[int, int]
    ) -> list[tuple[int, int, Sense]]:
        """`ends` says where each term found so far ends, by its start."""
        found = []
        tails_by_head, end_gap = self._tails_by_head, self._end_gap
        for index, start, end in self._head_finder.find_matches_as_indexes(stems, overlapping=True):
            tails = tails_by_head[index]
            window = stems[end : end + _LONGEST_GAP + 1].partition(".")[0]
            if tails.keys().isdisjoint(window):
                continue
            for place, stem in enumerate(window, start=end):
                if stem in tails:
                    for tail, words, sense in tails[stem]:
                        after = place + len(tail)
                        if (
                            place - end <= words
                            and stems.startswith(tail, place)
                            # In "mood swings and low energy", "low" is not said of the mood.
                            and ends.get(place, after) <= after
                            and _is_news(sense, taken.get(start))
                            and _is_news(sense, taken.get(after - 1))
                        ):
                            taken[start] = taken[after - 1] = sense
                            found.append((start, after, sense))
                if stem in end_gap:
                    break
        return found

    def find(self, note: Note) -> list[Target]:
        stems, senses = note.stems, self._senses
        found = []
        # For each stem, the meaning of the phrase that has taken it.
        taken: dict[int, Sense] = {}
        matches = self._finder.find_matches_as_indexes(stems)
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
            if stems[end - 1] in ".,\n":  # punctuation that a phrase only looks ahead to
                end -= 1
            if stems[start] == ".":  # or looks back to
                start += 1
            for place in range(start, end):
                taken[place] = sense
            if (
                stems[start:end] == self._withdrawn
                and stems[start - 1] not in ".,;"
                and _follows_drug(taken, start)
            ):
                continue  # "lithium was withdrawn"
            if sense.normal and stems[start - 1] in self._negators:
                found.append((start - 1, end, sense._replace(normal=False)))
            elif sense.concepts:
                found.append((start, end, sense))
        if aspects := self._aspects.find(stems, taken):
            # In "energy remains low" the value is the aspect's, and no phrase for low mood.
            starts_by_end = {end: start for start, end, _ in aspects}
            found = [each for each in found if starts_by_end.get(each[1], each[0]) >= each[0]]
            found += aspects
            taken = {start: sense for start, _, sense in aspects} | taken
        found += self._with_gaps(stems, taken, {start: end for start, end, _ in found})
        found.sort()
        places, starts, tokens = note.stem_tokens, note.starts, note.tokens
        return [
            (
                (first := places[start]),
                (last := places[end - 1]) + 1,
                starts[first],
                starts[last] + len(tokens[last]),
                sense,
            )
            for start, end, sense in found
        ]


def _in_capitals(note: Note, stem: int) -> bool:
    """Whether the word is in capitals, and its neighbours are not."""
    token = note.stem_tokens[stem]
    start, end = note.starts[token], note.end_of(token)
    return note.text[start:end].isupper() and not note.text[max(0, start - 20) : end + 20].isupper()


def _follows_drug(taken: dict[int, Sense], start: int) -> bool:
    return any(place in taken and taken[place].type == "DRUG" for place in (start - 1, start - 2))


def _is_news(sense: Sense, known: Sense | None) -> bool:
    return known is None or (bool(known.concepts) and sense.concepts[0] not in known.concepts)


class UserTerms:
    """Matches a user's terms word for word, whatever the case, spacing and hyphens."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._codes: dict[str, str] = {}
        entries = rules.concept_rules()
        senses: dict[str, Sense] = {}
        for concept, kind, term in sorted(set(terms)):
            entry = entries.get(concept, {})
            named = tuple((name, kind) for name in [concept, *entry.get("implies", ())])
            kind_type = "DRUG" if kind == "medication" else "FINDING"
            sense = Sense(
                named, entry.get("type", _TYPE_OF_KIND[entry["kind"]]) if entry else kind_type
            )
            if kind == "diagnosis" and not entry:
                sense = sense._replace(type="CONDITION")
            for form in ("NFC", "NFD"):
                words = layout.tokenise(layout.lower(unicodedata.normalize(form, term)))[0][1:-1]
                phrase = "".join(
                    self._codes.setdefault(word, nth_code(len(self._codes))) for word in words
                )
                known = senses.get(phrase, sense)
                senses[phrase] = known._replace(
                    concepts=tuple(dict.fromkeys(known.concepts + named))
                )
        senses.pop("", None)
        self._senses = list(senses.values())
        self._finder = phrase_finder(senses)

    def override(self, note: Note, built_in: list[Target]) -> list[Target]:
        """The user's targets, and the built-in ones that none of them overlaps."""
        lowered = layout.lower(note.text)
        if "\n" in lowered:
            lowered = unwrap(lowered, note.text)
        tokens, starts = layout.tokenise(lowered)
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
