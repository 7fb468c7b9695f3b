"""The text of notes: kept as given, unless it is HTML or RTF."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from selectolax.lexbor import LexborHTMLParser
from striprtf.striprtf import rtf_to_text

from carecast_store.reading import limits
from carecast_store.reading.batches import mask, matches, text_array

_BLOCKS = "p,div,br,li,tr,ul,ol,table,h1,h2,h3,h4,h5,h6,pre,blockquote,section,dt,dd,hr"
_OPENING = "!doctype html|html|head|body|p|div|table|ul|ol|h[1-6]|span|font|pre|section"
# Prose has angle brackets too, so only a tag at the start or one that lays out text counts.
_MARKUP = (
    rf"(?i)^\s*(?:\{{\\rtf|(?:<\?xml[^>]*>\s*)?<(?:{_OPENING})(?:>|\s[^<>]*=[^<>]*>|\s+public))"
    r"|<br ?/?>|</(?:p|div|li|html)>"
)
_BREAK = "\ue000"
MAX_TAGS = 50_000


def _html_text(html: str) -> str:
    tree = LexborHTMLParser(html)
    tree.strip_tags(["script", "style", "head"])
    for node in tree.css("td,th"):
        node.insert_after(" ")
    for node in tree.css(_BLOCKS):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    text = tree.text().replace("\u00a0", " ")
    # In a whole document line ends are only layout; in a fragment they are the writer's own.
    if html.lstrip().startswith("<") and "<pre" not in html.lower():
        text = " ".join(text.split())
    return "\n".join(filter(None, (line.strip() for line in text.split(_BREAK))))


def _plain(body: str) -> str | None:
    if not body.lstrip().startswith("{\\rtf"):
        return _html_text(body) if body.count("<") <= MAX_TAGS else None
    try:
        return rtf_to_text(body, errors="replace").strip()
    except (ValueError, LookupError, TypeError, OverflowError):
        return None


def without_nul(cells: pa.Array) -> pa.Array:
    """PostgreSQL refuses NUL. U+FFFD takes its place, which keeps every offset."""
    data = cells.buffers()[2]
    if data is None or np.frombuffer(data, np.uint8).all():
        return cells
    return pc.replace_substring(cells, "\0", "\ufffd")


def too_long(cells: pa.Array, characters: int) -> np.ndarray:
    long = mask(pc.greater(pc.binary_length(cells), characters))
    return mask(pc.greater(pc.utf8_length(cells), characters)) if long.any() else long


TOO_LONG = f"is longer than the limit of {limits.TEXT_CHARACTERS:,} characters"
BAD_MARKUP = f"is damaged RTF, or HTML with more than {MAX_TAGS:,} tags; export it as plain text"


def note_text(cells: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The notes as text, and which of them held markup that could not be read."""
    marked = matches(cells, _MARKUP)
    unreadable = np.zeros(len(cells), bool)
    if marked.any():
        plain = text_array(map(_plain, cells.filter(marked).to_pylist()))
        unreadable[marked] = mask(plain.is_null())
        cells = pc.replace_with_mask(cells, pa.array(marked), plain)
    return without_nul(cells), unreadable
