"""A target is a place where a note names a concept."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ahocorasick_rs import AhoCorasick, MatchKind

from carecast_nlp import rules

_TYPE_OF_KIND = {
    "symptom": "SYMPTOM",
    "circumstance": "STATE",
    "diagnosis": "DIAGNOSIS",
    "medication": "DRUG",
}


@dataclass(frozen=True, order=True, slots=True)
class Sense:
    """What a phrase means. `type` decides which cues can bear on it."""

    concepts: tuple[tuple[str, str], ...]  # each with its kind
    type: str
    normal: bool = False  # the healthy opposite, such as "sleeping well"
    capitals: bool = False  # counts only in capitals, such as "ADD"

    def joined(self, other: "Sense") -> "Sense":
        """This sense, with the other's concepts as well."""
        concepts = tuple(dict.fromkeys(self.concepts + other.concepts))
        return self if concepts == self.concepts else replace(self, concepts=concepts)


# What Aho-Corasick gives: the number of a phrase, its start and its end.
Match = tuple[int, int, int]
# First stem, stem after the last, and meaning.
Found = tuple[int, int, Sense]
# First token, token after the last, first character, character after the last, and meaning.
Target = tuple[int, int, int, int, Sense]


def built_in_sense(concept: str, kind: str) -> Sense:
    entry = rules.concept_rules()[concept]
    named = tuple((name, kind) for name in [concept, *entry.get("implies", ())])
    return Sense(named, entry.get("type", _TYPE_OF_KIND[entry["kind"]]))


def phrase_finder(phrases: Iterable[str]) -> AhoCorasick:
    return AhoCorasick(phrases, matchkind=MatchKind.LeftmostLongest, store_patterns=False)
