"""Notes with their mentions marked, as one self-contained page."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import BinaryIO

from carecast.extraction_output.tables import Notes
from carecast_nlp.lexicon import Term, lexicon_version
from carecast_nlp.mention import Mention
from carecast_nlp.parallel import Extracted, extract_batches


def write_html(notes: Notes, terms: Sequence[Term], jobs: int, out: BinaryIO) -> None:
    page = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    top, bottom = page.replace("{version}", lexicon_version(terms)).split("{notes}")
    out.write(top.encode())
    try:
        for articles in extract_batches(notes, _articles, terms, jobs):
            out.write(articles)
    finally:
        out.write(bottom.encode())


def _articles(batch: Extracted) -> bytes:
    return "".join(
        f"<article><h2>Note {escape(str(note_id))}</h2><p>{_marked(text, mentions)}</p></article>\n"
        for note_id, text, mentions in batch
    ).encode()


def _marked(text: str, mentions: list[Mention]) -> str:
    """Mentions that overlap share one mark, which is followed by a label for each."""
    groups: list[list[Mention]] = []
    ends: list[int] = []
    for mention in mentions:
        if ends and mention.start < ends[-1]:
            groups[-1].append(mention)
            ends[-1] = max(ends[-1], mention.end)
        else:
            groups.append([mention])
            ends.append(mention.end)
    pieces, reached = [], 0
    for group, end in zip(groups, ends, strict=True):
        start = group[0].start
        style = "present" if any(mention.present for mention in group) else "absent"
        labels = "; ".join(dict.fromkeys(map(_label, group)))
        pieces += [
            escape(text[reached:start]),
            f'<mark class="{style}">{escape(text[start:end])}</mark>',
            f'<small class="{style}">{escape(labels)}</small>',
        ]
        reached = end
    return "".join(pieces) + escape(text[reached:])


def _label(mention: Mention) -> str:
    dose = None if mention.dose is None else f"{mention.dose:g}"
    label = " ".join(filter(None, [mention.concept, dose, mention.unit, mention.frequency]))
    return label if mention.present else f"{label} ({', '.join(mention.modifiers)})"
