"""Scores the extractor against labelled notes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from carecast_nlp import rules
from carecast_nlp.errors import ExtractionError
from carecast_nlp.mention import Mention

_CONTEXT_CHARACTERS = 60


class LabelledNote(NamedTuple):
    id: str
    text: str
    present: frozenset[str]
    not_present: frozenset[str]
    ignore: frozenset[str]
    doses: list[tuple[str, float, str | None]]


class Mistake(NamedTuple):
    note: str
    concept: str
    fault: str  # "missed", "wrongly present", "missed dose" or "extra dose"
    detail: str


@dataclass
class Tally:
    right: int = 0
    wrong: int = 0
    missed: int = 0

    @property
    def precision(self) -> float | None:
        return _share(self.right, self.right + self.wrong)

    @property
    def recall(self) -> float | None:
        return _share(self.right, self.right + self.missed)

    @property
    def f1(self) -> float | None:
        return _share(2 * self.right, 2 * self.right + self.wrong + self.missed)


@dataclass
class Score:
    """Counts over (note, concept) pairs, and over (note, drug, dose) triples for `doses`."""

    notes: int = 0
    overall: Tally = field(default_factory=Tally)
    doses: Tally = field(default_factory=Tally)
    by_concept: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    mistakes: list[Mistake] = field(default_factory=list)


def core_concepts() -> set[str]:
    """The concepts that labelled notes are taken to cover even where they name none of them."""
    return set((rules.DATA / "core_concepts.txt").read_text(encoding="utf-8").split())


def labelled_note(row: Mapping[str, Any], number: int) -> LabelledNote:
    """Check one object of a labelled file; `number` says which in an error."""
    if not isinstance(row.get("text"), str):
        raise ExtractionError(f"Labelled note {number} has no `text`.")
    if row.get("present") is None:
        raise ExtractionError(f"Labelled note {number} has no `present` list; it may be empty.")
    labels = []
    for key in ("present", "not_present", "ignore"):
        names = row.get(key) or []
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ExtractionError(f"In labelled note {number}, `{key}` must be a list of concepts.")
        labels.append(frozenset(names))
    try:
        doses = [
            (str(dose["drug"]), float(dose["dose"]), dose.get("unit") and str(dose["unit"]))
            for dose in row.get("doses") or []
        ]
    except (KeyError, TypeError, ValueError):
        raise ExtractionError(
            f"In labelled note {number}, each of `doses` needs a `drug` and a numeric `dose`."
        ) from None
    name = str(row.get("id", row.get("note_id", number)))
    return LabelledNote(name, row["text"], labels[0], labels[1], labels[2], doses)


def score(
    notes: Sequence[LabelledNote], extracted: Iterable[list[Mention]], concepts: set[str]
) -> Score:
    """Compare on `concepts` alone, leaving out those that each note says to ignore."""
    result = Score(len(notes))
    for note, mentions in zip(notes, extracted, strict=True):
        scored = concepts - note.ignore
        found = {mention.concept for mention in mentions if mention.present}
        for concept in sorted((found | note.present) & scored):
            wrong, missed = concept not in note.present, concept not in found
            for tally in (result.overall, result.by_concept[concept]):
                tally.right += not (wrong or missed)
                tally.wrong += wrong
                tally.missed += missed
            if wrong or missed:
                fault = "missed" if missed else "wrongly present"
                shown = [m for m in mentions if m.concept == concept and m.present == wrong]
                result.mistakes.append(Mistake(note.id, concept, fault, _show(note.text, shown)))
        _score_doses(note, [m for m in mentions if m.concept in scored], scored, result)
    return result


def _score_doses(
    note: LabelledNote, mentions: list[Mention], scored: set[str], result: Score
) -> None:
    dosed = [mention for mention in mentions if mention.present and mention.dose is not None]
    labelled = {(drug, dose): unit for drug, dose, unit in note.doses if drug in scored}
    for (drug, dose), unit in labelled.items():
        if any(
            (mention.concept, mention.dose) == (drug, dose) and _same_unit(mention.unit, unit)
            for mention in dosed
        ):
            result.doses.right += 1
        else:
            result.doses.missed += 1
            shown = _show(note.text, [mention for mention in mentions if mention.concept == drug])
            detail = f"labelled {dose:g} {unit or ''}; {shown}"
            result.mistakes.append(Mistake(note.id, drug, "missed dose", detail))
    for key, mention in {(mention.concept, mention.dose): mention for mention in dosed}.items():
        if key not in labelled:
            result.doses.wrong += 1
            shown = _show(note.text, [mention])
            result.mistakes.append(Mistake(note.id, mention.concept, "extra dose", shown))


def _same_unit(found: str | None, labelled: str | None) -> bool:
    def usual(unit: str) -> str:
        unit = unit.lower().removesuffix("s").replace("gramme", "gram")
        short = {"milligram": "mg", "microgram": "mcg", "gram": "g", "µg": "mcg", "μg": "mcg"}
        return short.get(unit, unit)

    return not labelled or usual(found or "") == usual(labelled)


def _show(text: str, mentions: list[Mention]) -> str:
    """The first few mentions, each in brackets among its neighbouring words."""
    shown = []
    for mention in mentions[:3]:
        before = text[max(0, mention.start - _CONTEXT_CHARACTERS) : mention.start]
        after = text[mention.end : mention.end + _CONTEXT_CHARACTERS]
        reading = [*mention.modifiers, *([f"{mention.dose:g}"] if mention.dose is not None else [])]
        note = f" ({', '.join(reading)})" if reading else ""
        shown.append(f"…{before}[[{mention.text}]]{after}…{note}".replace("\n", " ⏎ "))
    return " | ".join(shown) or "no term found"


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
