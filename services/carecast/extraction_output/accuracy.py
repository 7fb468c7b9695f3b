"""Reads labelled notes, and lays out the extractor's score on them."""

import json
import unicodedata
from pathlib import Path
from typing import Any

from carecast_nlp.errors import ExtractionError
from carecast_nlp.scoring import LabelledNote, Score, Tally, labelled_note
from carecast_store.reading import read_table

_LISTS = ("present", "not_present", "ignore", "doses")


def read_labelled(path: Path) -> list[LabelledNote]:
    frame = read_table(path, text_columns=("id", "note_id", "text", *_LISTS))
    frame.columns = frame.columns.str.strip().str.lower()
    notes = []
    for number, cells in enumerate(frame.to_dict("records"), start=1):
        row = {name: cell for name, cell in cells.items() if isinstance(cell, str)}
        if "text" in cells:
            row.setdefault("text", "")
        try:
            lists = {name: json.loads(row[name]) for name in _LISTS if name in row}
        except ValueError:
            raise ExtractionError(
                f'In labelled note {number}, each label must be a JSON list, such as ["low_mood"].'
            ) from None
        notes.append(labelled_note(row | lists, number))
    if not notes:
        raise ExtractionError(f"{path.name} holds no labelled notes.")
    return notes


def as_json(score: Score, version: str) -> dict[str, Any]:
    def measures(tally: Tally) -> dict[str, float | None]:
        return vars(tally) | {"precision": tally.precision, "recall": tally.recall, "f1": tally.f1}

    return {
        "notes": score.notes,
        "lexicon_version": version,
        "overall": measures(score.overall),
        "doses": measures(score.doses),
        "concepts": {name: measures(tally) for name, tally in sorted(score.by_concept.items())},
        "errors": [mistake._asdict() for mistake in score.mistakes],
    }


def as_text(score: Score, version: str) -> str:
    width = max(map(len, [*score.by_concept, "overall (micro)"]))

    def row(name: str, tally: Tally) -> str:
        shares = (tally.precision, tally.recall, tally.f1)
        cells = ["-" if share is None else f"{share:.3f}" for share in shares]
        return line(name, *cells, tally.right, tally.wrong, tally.missed)

    def line(name: str, *cells: object) -> str:
        return f"{name:<{width}}" + "".join(f"{cell:>11}" for cell in cells)

    heading = line("concept", "precision", "recall", "F1", "right", "wrong", "missed")
    lines = [heading, *(row(*each) for each in sorted(score.by_concept.items())), ""]
    if score.mistakes:
        lines += [f"Errors ({len(score.mistakes)})"]
        lines += [f"{m.note}  {m.concept}  {m.fault}: {m.detail}" for m in score.mistakes] + [""]
    lines += [
        f"{score.notes} notes, lexicon {version}",
        heading,
        row("overall (micro)", score.overall),
    ]
    if score.doses != Tally():
        lines.append(row("drug with dose", score.doses))
    return "\n".join(map(_inert, lines))


def _inert(line: str) -> str:
    """Without control characters, by which a note could give orders to a terminal."""
    return "".join(" " if unicodedata.category(each) == "Cc" else each for each in line)
