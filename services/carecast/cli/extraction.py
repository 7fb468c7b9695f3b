"""Commands: extract and check-extraction."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from carecast.cli import reading_options as reading
from carecast.cli.progress import say

if TYPE_CHECKING:
    from carecast_nlp.lexicon import Term
    from carecast_store.reading import ReadOptions

app = typer.Typer()

Lexicon = Annotated[
    Path | None,
    typer.Option(help="Your own terms, as a CSV of concept,kind,term. Default: CARECAST_LEXICON."),
]


class Output(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    parquet = "parquet"
    omop = "omop"
    html = "html"


@app.command()
def extract(
    file: Annotated[Path, typer.Argument(help="Notes with note_id and text: a file or a folder.")],
    lexicon: Lexicon = None,
    jobs: Annotated[int, typer.Option(min=1, max=256, help="How many cores to use.")] = 1,
    to: Annotated[
        Output | None,
        typer.Option(help="What to write; omop is NOTE_NLP as CSV. Default: by --out, or jsonl."),
    ] = None,
    html: Annotated[
        bool, typer.Option("--html", help="Write the notes as a page with their mentions marked.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Write here, not to standard output.")] = None,
    format: reading.Format = None,
    mapping: reading.Mapping = None,
) -> None:
    """Find symptoms, circumstances, diagnoses and drugs in notes. Needs no database."""
    from carecast.extraction_output import page, tables

    if html and to not in (None, Output.html):
        raise typer.BadParameter(f"--html and --to {to} ask for different things; give one")
    ending = out.suffix.lower().lstrip(".") if out else ""
    to = Output.html if html else to or Output.__members__.get(ending, Output.jsonl)
    if to == Output.parquet and not out and sys.stdout.isatty():
        raise typer.BadParameter("Parquet is not text: name a file with --out")
    if out and _is_among(out, [file, lexicon, mapping]):
        raise typer.BadParameter("--out would overwrite an input, or a file in the input folder")
    atexit.register(gc.freeze)  # spares Python's last sweep through spaCy and pandas
    write = {
        Output.jsonl: tables.write_jsonl,
        Output.csv: tables.write_csv,
        Output.parquet: tables.write_parquet,
        Output.omop: tables.write_omop,
        Output.html: page.write_html,
    }[to]
    terms = _terms(lexicon)
    notes = _notes(file, reading.read_options(format, mapping=mapping))
    # An input that cannot be read at all must not cost the user an earlier output file.
    first = list(islice(notes, 1))
    with _opened(out) as stream:
        write(chain(first, notes), terms, jobs, stream)


@app.command("check-extraction")
def check_extraction(
    labelled: Annotated[Path, typer.Argument(help="Labelled notes, as JSON Lines.")],
    lexicon: Lexicon = None,
    labelled_only: Annotated[
        bool, typer.Option("--labelled-only", help="Score only concepts that the file names.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Print precision, recall and F1 by concept on labelled notes, with each error in context."""
    from carecast.extraction_output import accuracy
    from carecast_nlp import scoring
    from carecast_nlp.extractor import Extractor
    from carecast_nlp.lexicon import concepts

    terms = _terms(lexicon)
    notes = accuracy.read_labelled(labelled)
    scored = {concept for note in notes for concept in note.present | note.not_present}
    if unknown := scored - {concept.concept for concept in concepts(terms)}:
        say(f"labelled, but in no lexicon, so never found: {', '.join(sorted(unknown))}")
    if not labelled_only:
        scored |= scoring.core_concepts() | {term.concept for term in terms}
    extractor = Extractor(terms)
    score = scoring.score(notes, extractor.extract_many(note.text for note in notes), scored)
    if as_json:
        print(json.dumps(accuracy.as_json(score, extractor.version), indent=2))
    else:
        print(accuracy.as_text(score, extractor.version))


def _is_among(out: Path, inputs: list[Path | None]) -> bool:
    places = [out, *out.resolve().parents] if out.is_file() else []
    return any(each and each.exists() and any(map(each.samefile, places)) for each in inputs)


def _terms(lexicon: Path | None) -> "list[Term]":
    from carecast.extraction import read_lexicon
    from carecast_workers.settings import Settings

    lexicon = lexicon or Settings().lexicon
    return read_lexicon(lexicon) if lexicon else []


def _notes(file: Path, options: "ReadOptions") -> Iterator[tuple[str, str]]:
    from carecast_store.reading import read_notes

    # A live bar would garble results that go to the same terminal.
    shown = sys.stderr.isatty() and not sys.stdout.isatty()
    count = 0
    for frame in read_notes(file, options, reading.print_skipped):
        yield from zip(frame["note_id"].tolist(), frame["text"].tolist(), strict=True)
        count += len(frame)
        if shown:
            print(f"{count:,} notes read", end="\r", file=sys.stderr, flush=True)
    if shown:
        say(f"{count:,} notes read")


@contextmanager
def _opened(out: Path | None) -> Iterator[BinaryIO]:
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        # What is written quotes the notes, so a new file is for its owner alone.
        with open(out, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            yield stream
