"""Tells a list from a run of statements: "no voices, visions" but "no voices, sleeping badly"."""

import re

from carecast_nlp import patterns, rules
from carecast_nlp.context import USERS_TYPES
from carecast_nlp.layout import Note
from carecast_nlp.targets import Target
from carecast_nlp.vocabulary import Vocabulary

# First token, token after the last, and the names of its rules.
Cue = tuple[int, int, str]
Event = Cue | Target

COMMA, AND, OR, CLAUSE, AND_CLAUSE = "comma", "and", "or", "clause", "and_clause"
_ADJECTIVE_ENDINGS = (
    "ed",
    "ful",
    "ous",
    "ive",
    "less",
    "able",
    "oid",
    "ic",
    "ile",
    "dal",
    "wn",
    "ly",
)
_NOUN_ENDINGS = ("ity", "ety", "ion", "ions", "ia", "ness")
_ARTICLES = (" a ", " an ", " the ", " his ", " her ")
_PLURAL_VERBS = ("are", "were", "have")  # their subject may be the whole list
_ABSENT = frozenset({"not_found", "test_negative"})
_LONGEST_LIST = 40


class Clauses:
    def __init__(self, vocabulary: Vocabulary, list_enders: set[str]) -> None:
        words = rules.load("words")
        self._clause_openers = vocabulary.codes(words["clause_openers"])
        self._likely_openers = vocabulary.codes(
            f"{words['likely_clause_openers']} {words['normal_findings']}"
        )
        self._statement_openers = vocabulary.codes(words["statement_openers"])
        self._qualities = vocabulary.codes(words["qualities"])
        self._listable = self._qualities | vocabulary.codes("difficulty lack loss feelings")
        self._sure_marks = vocabulary.codes(words["sure_statement_marks"])
        self._marks = self._sure_marks | vocabulary.codes(words["statement_marks"])
        self._normal = vocabulary.codes(words["normal_findings"])
        self._nouns = vocabulary.codes(words["complaint_nouns"])
        expand = patterns.Expander(vocabulary.code)
        self._named_findings = frozenset(expand(words["named_findings"]))
        self._verbs = vocabulary.codes("is was")
        self._seen = frozenset(expand("<seen>; not; absent; denied; negative"))
        self._joints = "".join(vocabulary.codes("and or nor / ,"))
        self._closers = vocabulary.codes("and or nor")
        self._item_ends = self._closers | set(".,;")
        self._list_enders = list_enders
        self._no = vocabulary.code("no")
        verbs = "".join(vocabulary.codes(words["finite_verbs"]))
        new_subjects = "".join(vocabulary.codes("that which who he she i they when if as"))
        self._own_verb = re.compile(f"[^.;(:{self._joints}{new_subjects}]{{1,4}}?[{verbs}]")

    def continues_list(self, codes: str, end: int, previous: Target, target: Target) -> bool:
        if previous[4].type != target[4].type:
            return False
        between = codes[previous[1] : target[0]]
        if between == ",":
            # Only a list that goes on to "and" or "or": not "on lithium, sertraline stopped".
            return not self._closers.isdisjoint(codes[target[1] : min(end, target[1] + 12)])
        if not between:
            return target[4].type == "DRUG" or target[0] < previous[1]
        return not between.strip(self._joints) or (
            between == "(" and previous[4].concepts[0] == target[4].concepts[0]
        )

    def role(
        self, note: Note, codes: str, end: int, events: list[Event], position: int
    ) -> str | None:
        """What a comma or "and" does. A comma in a list that "or" closes does nothing at all."""
        after = events[position][1]
        is_comma = codes[after - 1] == ","
        joint, opener = (COMMA, CLAUSE) if is_comma else (AND, AND_CLAUSE)
        if after >= end or codes[after] in self._clause_openers:
            return opener
        target = None
        last_item = True
        lists_findings = False
        for event in events[position + 1 : position + _LONGEST_LIST]:
            if len(event) == 5:
                if last_item and not target:
                    target = event
                elif not last_item and event[4].type in USERS_TYPES:
                    lists_findings = True
            elif event[2] == OR and is_comma:
                return None
            elif event[2] == COMMA or event[2] == AND:
                if codes[event[1]] in self._clause_openers:
                    break
                last_item = False
            elif event[2] in self._list_enders:
                if is_comma and last_item and not _ABSENT.isdisjoint(event[2].split()):
                    return opener  # "cough, fever not present"
                break
        if is_comma and last_item and self._each_has_its_no(codes, events[0][0], after - 1):
            return opener
        if (
            codes[after] in self._likely_openers
            and codes[after + 1 : after + 2] not in self._nouns
            and codes[after : after + 2] not in self._named_findings
        ):
            return opener
        if target and target[4].type == "DRUG":
            return joint
        verb = self._own_verb.match(codes, after, end)
        if (
            verb
            and note.word(verb.end() - 1) not in _PLURAL_VERBS
            and self._seen.isdisjoint(codes[verb.end() : verb.end() + 2])
        ):
            return opener  # "no wheeze and the aorta is tortuous"
        if last_item and note.plain.endswith(_ARTICLES, 0, note.starts[after]):
            return opener
        if lists_findings and target and target[4].type not in USERS_TYPES:
            return joint  # "denies fever, reduced appetite, cough" is a review of systems
        return opener if target and self._is_statement(note, after, target, is_comma) else joint

    def _each_has_its_no(self, codes: str, start: int, comma: int) -> bool:
        """In "no scars, no distension, tender on the left" the last item lacks a "no": it is there.

        A bare name only shares the "no" before it: "no fever, no nausea, vomiting".
        """
        if not self._item_ends.isdisjoint(codes[comma + 2 : comma + 4]):
            return False
        item = codes.rfind(",", start, comma)
        return item >= 0 and codes[item + 1] == self._no and self._no in codes[start:item]

    def _is_statement(self, note: Note, start: int, target: Target, after_comma: bool) -> bool:
        first, last, _, _, sense = target
        codes = note.codes
        if sense.type in USERS_TYPES:
            # In "no pulse and hypothermia was profound" the verb is the finding's own.
            has_verb = codes[last] in self._verbs and codes[last + 1 : last + 2] not in self._seen
            is_normal = codes[last - 1] in self._normal or not self._verbs.isdisjoint(
                codes[first:last]
            )
            return codes[last] in self._sure_marks or is_normal or (has_verb and not after_comma)
        if last - first == 1 and codes[start - 3] == "," and codes[last] in ".,":
            return False  # one more word in a list of single words
        if codes[first] in self._listable and self._in_longer_list(note, start, last):
            return False
        if codes[first] in self._statement_openers or last - first > 3:
            return True
        return after_comma and (
            first > start + 1
            or codes[first] in self._qualities
            or codes[last - 1] in self._qualities
            or codes[last] in self._marks
            or codes[last - 1] in self._statement_openers
            or note.word(last - 1).endswith(_ADJECTIVE_ENDINGS)
        )

    def _in_longer_list(self, note: Note, start: int, end: int) -> bool:
        """Whether "and" or a bare noun follows `start:end`, or the item before has its form."""
        codes = note.codes
        if codes[end] in self._closers or codes[start - 3] in self._qualities:
            return True
        return (
            codes[end] == ","
            and codes[end + 2 : end + 3] in ".,\n"
            and note.word(end + 1).endswith(_NOUN_ENDINGS)
        )
