"""Bytes in any of the accepted encodings, as UTF-8."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

from carecast_store.reading.batches import Unreadable
from carecast_store.reading.limits import MB

_SAMPLE_BYTES = 32 * 1024
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_BETWEEN_CHARACTERS = re.compile(rb"[\x00-\x7f]{3}")
_NOT_TEXT = "is not text in UTF-8, UTF-16 or Windows-1252 throughout; save it as UTF-8"


def _sample(block: bytes) -> bytes:
    """A bounded stretch from the first byte outside ASCII, which splits no character."""
    first = _NOT_ASCII.search(block)
    start = max(0, first.start() - 200) if first else 0
    gap = _BETWEEN_CHARACTERS.search(block, start + _SAMPLE_BYTES)
    return block[start : gap.end() - gap.end() % 2] if gap else block[start:]


def _encoding(sample: bytes) -> str:
    # Notes are full of signs and shorthand, so no reading is ruled out for looking untidy.
    match = from_bytes(
        sample,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise Unreadable(_NOT_TEXT)
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def utf8_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """The stream's text in blocks, none of which ends inside a character."""
    while (block := stream.read(MB)) and block.isascii():
        yield block
    if not block:
        return
    block += stream.read(MB)
    decoder = codecs.getincrementaldecoder(_encoding(_sample(block)))()
    try:
        while block:
            yield decoder.decode(block).encode()
            block = stream.read(MB)
        decoder.decode(b"", final=True)
    except UnicodeError:
        raise Unreadable(_NOT_TEXT) from None
