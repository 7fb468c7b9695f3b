"""Concepts, users' own terms and the lexicon's version. Nothing here imports spaCy."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from carecast_nlp import rules
from carecast_nlp.errors import ExtractionError

MAX_NOTE_CHARACTERS = 2_000_000
MAX_TERMS = 200_000
MAX_TERM_CHARACTERS = 300
# Raise this with any change to the code that can change a mention.
LOGIC_VERSION = 5
_PROBLEMS_SHOWN = 20


class Term(NamedTuple):
    concept: str
    kind: str
    term: str


class Concept(NamedTuple):
    concept: str
    kind: str
    group: str | None
    label: str


def lexicon_version(terms: Sequence[Term] = ()) -> str:
    """A name for the built-in rules together with `terms`, whatever their order."""
    content = json.dumps([LOGIC_VERSION, _built_in_digest(), sorted(set(terms))])
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def concepts(terms: Sequence[Term] = ()) -> list[Concept]:
    """The built-in concepts, then those that `terms` add."""
    found = {
        name: Concept(name, entry["kind"], entry.get("group"), entry.get("label", _label(name)))
        for name, entry in rules.concept_rules().items()
    }
    for name, kind, _ in terms:
        if name not in found or found[name].kind != kind:
            found[name] = Concept(name, kind, None, _label(name))
    return list(found.values())


def terms_from_rows(rows: Iterable[Mapping[str, object]]) -> list[Term]:
    """Check a user's rows of concept, kind and term, reporting all their faults at once."""
    terms: dict[Term, None] = {}
    kinds: dict[str, str] = {}
    problems = []
    for number, row in enumerate(rows, start=1):
        if number > MAX_TERMS:
            raise ExtractionError(f"A lexicon may have at most {MAX_TERMS:,} rows.")
        cells = {str(column).strip().lower(): value for column, value in row.items()}
        if missing := [column for column in Term._fields if column not in cells]:
            raise ExtractionError(
                f"A lexicon needs columns concept, kind and term; it lacks {', '.join(missing)}."
            )
        concept, kind, phrase = (_cell(cells[column]) for column in Term._fields)
        term = Term(concept, kind.lower(), phrase)
        if not any(term):
            continue
        if problem := _fault(term, kinds):
            problems.append(f"row {number}: {problem}")
        terms[term] = None
    if problems:
        if len(problems) > _PROBLEMS_SHOWN:
            problems[_PROBLEMS_SHOWN:] = [f"and {len(problems) - _PROBLEMS_SHOWN:,} more"]
        raise ExtractionError("\n  ".join(["The lexicon cannot be used:", *problems]))
    return list(terms)


def _fault(term: Term, kinds: dict[str, str]) -> str | None:
    if empty := [column for column, value in term._asdict().items() if not value]:
        return f"no {' or '.join(empty)}"
    if not any(character.isalnum() for character in term.term):
        return "the term has no letter or digit"
    if max(map(len, term)) > MAX_TERM_CHARACTERS:
        return f"a value is longer than {MAX_TERM_CHARACTERS} characters"
    if kinds.setdefault(term.concept, term.kind) != term.kind:
        return (
            f"{term.concept} has kind {term.kind} here but {kinds[term.concept]} in an earlier row"
        )
    return None


def _cell(value: object) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""


def _label(concept: str) -> str:
    return concept[:1].upper() + concept[1:].replace("_", " ")


@cache
def _built_in_digest() -> str:
    # Of the parsed files, so that comments and line endings do not change the version.
    content = [rules.load(path.stem) for path in sorted(rules.DATA.glob("*.toml"))]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
