"""medspaCy's ConText, run on the outline of a sentence.

An outline keeps only cues, targets and the distances between them. ConText needs no more, no
spaCy Doc has to be built, and sentences with one outline share one answer.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from medspacy.context import ConTextGraph, ConTextModifier, ConTextRule

from carecast_nlp import patterns, rules
from carecast_nlp.vocabulary import Vocabulary

# Distances in words, each followed by a target's type or by the names of a cue's rules.
Outline = tuple[int | str | tuple[str, ...], ...]


class _Place(NamedTuple):
    """All that ConText asks of a target's span."""

    start: int
    end: int
    label_: str


class Context:
    def __init__(self, vocabulary: Vocabulary) -> None:
        expand = patterns.Expander(vocabulary.code)
        data = rules.load("cues")
        self._rules = {name: _rule(name, cue, data["types"]) for name, cue in data["cues"].items()}
        self.phrases: dict[str, tuple[str, ...]] = {}
        for name, cue in data["cues"].items():
            for phrase in expand(cue.get("phrases", "")):
                self.phrases[phrase] = (*self.phrases.get(phrase, ()), name)
        # The rules that modify targets; the others only end a scope or mask a false cue.
        self.active = frozenset(
            name for name, rule in self._rules.items() if rule.direction in ("FORWARD", "BACKWARD")
        )
        inside = {name for name, cue in data["cues"].items() if cue.get("inside_terms")}
        self.inside_terms = {names for names in self.phrases.values() if inside.intersection(names)}
        self.categories = lru_cache(maxsize=50_000)(self._categories)

    def _categories(self, outline: Outline) -> tuple[frozenset[str], ...]:
        """For each target in the outline, the categories of the cues that modify it."""
        targets, modifiers = [], []
        place = 0
        for item in outline:
            if isinstance(item, int):
                place += item
                continue
            if isinstance(item, str):
                targets.append(_Place(place, place + 1, item))
            else:
                modifiers += [_modifier(self._rules[name], place) for name in item]
            place += 1
        graph = ConTextGraph(targets, modifiers)
        graph.update_scopes()
        graph.modifiers = [each for each in modifiers if each.rule.literal in self.active]
        graph.apply_modifiers()
        found: dict[_Place, set[str]] = {target: set() for target in targets}
        for target, modifier in graph.edges:
            found[target].add(modifier.category)
        return tuple(map(frozenset, found.values()))


def _rule(name: str, cue: dict[str, Any], types: dict[str, str]) -> ConTextRule:
    allowed = " ".join(types.get(word, word) for word in cue.get("applies_to", "").split())
    return ConTextRule(
        name,
        cue.get("category", name),
        direction=cue.get("direction", "pseudo"),
        allowed_types=set(allowed.split()) or None,
        max_scope=cue.get("reach"),
        max_targets=cue.get("targets"),
        terminated_by=set(cue.get("ended_by", "").split()),
    )


def _modifier(rule: ConTextRule, place: int) -> ConTextModifier:
    if rule.direction == "FORWARD":
        scope = (place + 1, place + 1 + rule.max_scope)
    elif rule.direction == "BACKWARD":
        scope = (place - rule.max_scope, place)
    else:
        # medspaCy misses a terminator whose own scope wholly contains the one to be ended.
        scope = (place, place + 1)
    return ConTextModifier(rule, place, place + 1, None, *scope)
