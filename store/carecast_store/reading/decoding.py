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
_CHARACTER_START = re.compile(rb"[^\x80-\xbf]")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_TEXT = "is not text in UTF-8, UTF-16 or Windows-1252 throughout; save it as UTF-8"


def _sample(block: bytes) -> bytes:
    """A bounded stretch around the first byte outside ASCII, which splits no character."""
    if block[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return block[:2]
    first = _NOT_ASCII.search(block)
    start = first.start() if first else 0
    end = _CHARACTER_START.search(block, start + _SAMPLE_BYTES)
    return block[start : end.start() if end else None]


def _encoding(sample: bytes) -> str:
    # Notes are full of signs and shorthand, so readings are not ranked by how tidy they look:
    # the strictest encoding that fits is taken.
    readings = from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    fitting = [name for reading in readings for name in reading.could_be_from_charset]
    if not fitting:
        raise Unreadable(_NOT_TEXT)
    return min(fitting, key=_ENCODINGS.index).replace("utf_8", "utf_8_sig")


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
