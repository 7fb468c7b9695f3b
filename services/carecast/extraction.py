"""`carecast.extract`: notes in, a frame of mentions out."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from carecast.extraction_output.tables import as_frame
from carecast_nlp.errors import ExtractionError
from carecast_nlp.lexicon import Term, lexicon_version, terms_from_rows
from carecast_nlp.parallel import extract_batches

Texts: TypeAlias = str | Iterable[str | None] | Mapping[Any, str | None] | pd.Series | pd.DataFrame
Lexicon: TypeAlias = (
    str | PathLike[str] | pd.DataFrame | Iterable[tuple[str, str, str] | Mapping[str, str]]
)
_SURROGATE = re.compile("[\ud800-\udfff]")  # half of an emoji, which no frame can hold


def extract(texts: Texts, lexicon: Lexicon | None = None, jobs: int = 1) -> pd.DataFrame:
    """The symptoms, circumstances, diagnoses and drugs in some notes, one mention to a row.

    `texts` is a string, a list, a dict or Series, or a frame with `text` and perhaps `note_id`.
    `note_id` in the result is the key, the index or the position; a missing text has no mentions.
    `lexicon` adds your own concepts: a file, a frame or rows of concept, kind and term.
    """
    terms = [] if lexicon is None else read_lexicon(lexicon)
    to_frame = partial(as_frame, lexicon_version(terms))
    frames = [
        frame for frame in extract_batches(_notes(texts), to_frame, terms, jobs) if len(frame)
    ]
    if len(frames) > 1:
        return pd.concat(frames, ignore_index=True)
    return frames[0] if frames else to_frame([])


def read_lexicon(lexicon: Lexicon) -> list[Term]:
    if isinstance(lexicon, str | PathLike):
        from carecast_workers import lexicons  # slow to import: it brings in the store

        return lexicons.read_lexicon(Path(lexicon))
    if isinstance(lexicon, pd.DataFrame):
        return terms_from_rows(lexicon.astype("str").to_dict("records"))
    return terms_from_rows(
        row if isinstance(row, Mapping) else dict(zip(Term._fields, row, strict=False))
        for row in lexicon
    )


def _notes(texts: Texts) -> Iterator[tuple[Hashable, str]]:
    pairs: Iterable[tuple[Hashable, object]]
    if isinstance(texts, pd.DataFrame):
        if "text" not in texts:
            raise ExtractionError("A frame of notes needs a column named text.")
        pairs = zip(texts.get("note_id", texts.index), texts["text"], strict=True)
    elif isinstance(texts, (pd.Series, Mapping)):
        pairs = texts.items()
    elif isinstance(texts, str | Iterable):
        pairs = enumerate([texts] if isinstance(texts, str) else texts)
    else:
        raise ExtractionError(f"Give the notes' text, not a {type(texts).__name__}.")
    for position, (note_id, text) in enumerate(pairs):
        if isinstance(text, str):
            yield note_id, text if text.isascii() else _SURROGATE.sub("\ufffd", text)
        elif pd.isna(text) is not True:
            raise ExtractionError(
                f"The note at position {position} is of type {type(text).__name__}, not text."
            )
