"""medspaCy's ConText, given as little as possible to do.

No spaCy Doc is built. Each cue goes to ConText with only what lies within its reach and can
matter to it: targets, and cues that may end its scope. Such cases are few, so their answers are
kept, whatever the words were.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

from medspacy.context import ConTextGraph, ConTextModifier, ConTextRule

from carecast_nlp import patterns, rules
from carecast_nlp.vocabulary import Vocabulary

# A target's type, in capitals; or the names of a cue's rules, with spaces between.
Item = str
USERS_TYPES = ("FINDING", "CONDITION")
NO_CHANGE = "false_alarm no_change"
_TARGET = "TARGET"  # in a case, any target of a type that the rule applies to
_COMMON_ENDERS = "clause and_clause comma subject stop cause colon given owned affirms report"
NOTHING: frozenset[str] = frozenset()


class _Place(NamedTuple):
    """All that ConText asks of a target's span."""

    start: int
    end: int
    label_: str


class _Reach(NamedTuple):
    rule: str
    category: frozenset[str]
    step: int
    words: int
    types: frozenset[str]
    relevant: frozenset[Item]


class Context:
    def __init__(self, vocabulary: Vocabulary) -> None:
        expand = patterns.Expander(vocabulary.code)
        data = rules.load("cues")
        self._rules = {name: _rule(name, cue, data["types"]) for name, cue in data["cues"].items()}
        self.phrases: dict[str, Item] = {}
        for name, cue in data["cues"].items():
            for phrase in expand(cue.get("phrases", "")):
                known = self.phrases.get(phrase)
                self.phrases[phrase] = _joined(known, name) if known else name
        self._share_forward_rules()
        cues = {cue: cue.split() for cue in {*self.phrases.values(), *self._rules}}
        reaches = {
            name: self._reach(rule, cues)
            for name, rule in self._rules.items()
            if rule.direction in ("FORWARD", "BACKWARD")
        }
        # The cues that modify targets; the others only end a scope or mask a false cue.
        self.active: dict[Item, list[_Reach]] = {
            cue: found
            for cue in cues
            if (found := [reaches[name] for name in cues[cue] if name in reaches])
        }
        heed_given = {
            name
            for name, rule in self._rules.items()
            if "given" in map(str.lower, rule.terminated_by)
        }
        self.take_objects = {cue for cue in cues if heed_given.intersection(cues[cue])}
        inside = {name for name, cue in data["cues"].items() if cue.get("inside_terms")}
        self.inside_terms = {cue for cue in cues if inside.intersection(cues[cue])}
        self.types = {
            cue: frozenset().union(*(reach.types for reach in self.active.get(cue, ())))
            for cue in cues
        }
        # A user's term may hold part of a false cue, and so unmask a true one.
        self.types["false_alarm"] = self.types[NO_CHANGE] = frozenset(USERS_TYPES)
        self.end_lists = {
            cue
            for cue in cues
            if set(data["end_lists"]).intersection(cues[cue]) and "when" not in cues[cue]
        }
        self._modified = lru_cache(maxsize=50_000)(self._run)
        for rule, *_, relevant in reaches.values():
            # The commonest cases are settled now, so that no note waits for them.
            for between in [(), *zip(relevant.intersection(_COMMON_ENDERS.split()))]:
                self._modified(rule, *between, _TARGET)
                self._modified(rule, _TARGET, *between, _TARGET)

    def _share_forward_rules(self) -> None:
        """Give a phrase the forward rules of a shorter one that it hides, where it lacks the like.

        "Was offered" looks back, and must still look forward as "offered" does. "Not using"
        negates a drug, and must still negate whatever else "not" does.
        """
        forward, only_backward, narrow = {}, set(), set()
        for cue in set(self.phrases.values()):
            own = [self._rules[name] for name in cue.split()]
            ahead = [rule for rule in own if rule.direction == "FORWARD"]
            forward[cue] = " ".join(rule.literal for rule in ahead)
            negating = [rule for rule in ahead if rule.category == "NEGATED"]
            if not ahead and any(rule.direction == "BACKWARD" for rule in own):
                only_backward.add(cue)
            elif negating and not any("SYMPTOM" in rule.allowed_types for rule in negating):
                narrow.add(cue)
        lenders = {phrase: forward[cue] for phrase, cue in self.phrases.items() if forward[cue]}
        for phrase, cue in self.phrases.items():
            if cue in only_backward:
                parts = [phrase[start:] for start in range(1, len(phrase))]
            elif cue in narrow:
                parts = [phrase[:end] for end in range(len(phrase) - 1, 0, -1)]
            else:
                continue
            if names := next(filter(None, map(lenders.get, parts)), None):
                self.phrases[phrase] = _joined(cue, names)

    def _reach(self, rule: ConTextRule, cues: dict[Item, list[str]]) -> _Reach:
        enders = {
            name
            for name, other in self._rules.items()
            if other.direction == "TERMINATE" or other.category in rule.terminated_by
        }
        relevant = {*rule.allowed_types, *(cue for cue in cues if enders.intersection(cues[cue]))}
        return _Reach(
            rule.literal,
            frozenset([rule.category]),
            1 if rule.direction == "FORWARD" else -1,
            rule.max_scope,
            frozenset(rule.allowed_types),
            frozenset(relevant),
        )

    def categories(
        self, items: list[Item], places: list[int], targets: list[int]
    ) -> list[frozenset[str]]:
        """The categories that bear on each of `targets`, which are positions among the items.

        `places` says how many words into the sentence each item stands.
        """
        found = [NOTHING] * len(items)
        active = self.active
        first, last = targets[0], targets[-1]
        for origin, cue in enumerate(items):
            if cue not in active:
                continue
            for rule, category, step, words, types, relevant in active[cue]:
                # Nothing beyond the furthest target can matter.
                if (origin > last if step > 0 else origin < first) or types.isdisjoint(items):
                    continue
                stop = last + 1 if step > 0 else first - 1
                positions, case = [], [rule]
                length = 0
                place = places[origin]
                for position in range(origin + step, stop, step):
                    if (places[position] - place) * step > words:
                        break
                    item = items[position]
                    if item in types:
                        positions.append(position)
                        case.append(_TARGET)
                        length = len(case)
                    elif item in relevant:
                        case.append(item)
                if length:
                    for number in self._modified(*case[:length]):
                        position = positions[number]
                        found[position] = (
                            found[position] | category if found[position] else category
                        )
        return [found[target] for target in targets]

    def _run(self, name: str, *case: Item) -> list[int]:
        """Which targets the rule modifies, given what is in its reach from the nearest outwards."""
        rule = self._rules[name]
        step = 1 if rule.direction == "FORWARD" else -1
        scope = (1, len(case) + 1) if step == 1 else (-len(case), 0)
        cue = ConTextModifier(rule, 0, 1, None, *scope)
        targets = []
        for number, item in enumerate(case, start=1):
            span = (number * step, number * step + 1)
            if item == _TARGET:
                targets.append(_Place(*span, min(rule.allowed_types)))
                continue
            for other in map(self._rules.__getitem__, item.split()):
                if other.category != rule.category:
                    # medspaCy misses a terminator whose scope contains the one to be ended, so
                    # each is given no more scope than its own span.
                    cue.limit_scope(ConTextModifier(other, *span, None, *span))
        graph = ConTextGraph(targets, [cue])
        graph.apply_modifiers()
        return [targets.index(target) for target, _ in graph.edges]


@cache
def _joined(cue: Item, other: Item) -> Item:
    return " ".join(dict.fromkeys(f"{cue} {other}".split()))


def _rule(name: str, cue: dict[str, Any], types: dict[str, str]) -> ConTextRule:
    allowed = " ".join(types.get(word, word) for word in cue.get("applies_to", "ALL").split())
    return ConTextRule(
        name,
        cue.get("category", name),
        direction=cue.get("direction", "pseudo"),
        allowed_types=set(allowed.split()),
        max_scope=cue.get("reach"),
        max_targets=cue.get("targets"),
        terminated_by=set(cue.get("ended_by", "").split()),
    )
