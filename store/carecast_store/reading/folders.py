"""Sorting what a folder holds into tables, notes and files that are not data."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from carecast_store.reading.batches import Unreadable
from carecast_store.reading.decoding import utf8_blocks
from carecast_store.reading.dialects import find_dialect
from carecast_store.reading.headers import known_names
from carecast_store.reading.names import squash
from carecast_store.reading.sources import Source

# Told the name of each file or sheet that is passed over, and why.
OnSkip = Callable[[str, str], None]

_ABOUT = re.compile(
    r"(?i)(?:read_?me|licen[cs]e|changelog|sources|sha\d+sums|md5sums|manifest)\b.*"
)
_NOT_DATA = {
    *(".md", ".rst", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".log", ".crc", ".md5", ".sha256"),
    *(".sql", ".py", ".r", ".rmd", ".ipynb", ".sh", ".bat", ".ps1", ".lnk"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".doc", ".docx", ".ppt", ".pptx"),
}
_NOTES = (".txt", ".rtf", ".html", ".htm")


@dataclass
class Contents:
    tables: list[Source] = field(default_factory=list)
    notes: list[Source] = field(default_factory=list)


def _has_header(source: Source, known: Collection[str]) -> bool:
    try:
        with source.open() as stream:
            start = next(utf8_blocks(stream), b"")
        # Most notes can be told from a table without looking for a header.
        if not re.search(rb'(?i)id"? *[,;|\t]|[,;|\t] *"?\w+_id', start[:4000]):
            return False
        header = find_dialect(start, known).header
    except Unreadable:
        return False
    ids = any(re.search(r"(?i)id$", name.strip()) for name in header)
    return known_names(header, known) >= (2 if ids else 3)


def _named_as_table(source: Source, tables: Collection[str]) -> bool:
    """`stays.txt` and `stays_2024-03-31.txt` are tables; `note_12.txt` may well be a note."""
    name = squash(re.sub(r"[\d\W_]+$", "", source.path.stem))
    dated = re.search(r"\d{4}-\d\d", source.path.stem)
    return name in tables and (name not in ("note", "notes") or bool(dated))


def sort_out(
    sources: list[Source], known: Collection[str], tables: Collection[str], on_skip: OnSkip
) -> Contents:
    """A file named by itself is a table. In a folder a `.txt` file is one by header or name."""
    contents = Contents()
    for source in sources:
        if source.within is None:
            contents.tables.append(source)
        elif source.suffix in _NOT_DATA or _ABOUT.fullmatch(source.path.name):
            on_skip(source.name, "not a table or a text note")
        elif source.suffix in _NOTES and not (
            _named_as_table(source, tables) or _has_header(source, known)
        ):
            contents.notes.append(source)
        else:
            contents.tables.append(source)
    return contents
