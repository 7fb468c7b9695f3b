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
# UTF-8's accents, signs and other alphabets. As Windows-1252 they are nonsense, such as Ã©.
_PLAINLY_UTF8 = re.compile(
    rb"[\xc2-\xf0](?:(?<=[\xc2-\xc5\xce])[\x80-\xbf]|(?<=[\xe2\xef])[\x80-\xbf]{2}"
    rb"|(?<=\xf0)[\x80-\xbf]{3}|[\x80-\xbf]{1,2}[\xc2-\xef][\x80-\xbf]{1,2}(?![\x80-\xbf]))"
)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_TEXT = "is not text in UTF-8, UTF-16 or Windows-1252 throughout; save it as UTF-8"
_MIXED = (
    "is damaged, or in another encoding than the rest, so the file was not read in full; "
    "mend the line, and save the file as UTF-8"
)


def _sample(block: bytes) -> bytes:
    """A bounded stretch that is not ASCII and splits no character."""
    if block[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return block[:2]
    if telling := _PLAINLY_UTF8.search(block):
        return telling[0]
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
    line = 1
    while (block := stream.read(MB)) and block.isascii():
        line += block.count(b"\n")
        yield block
    if not block:
        return
    block += stream.read(MB)
    encoding = _encoding(_sample(block))
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while block:
            # Nearly any bytes are valid Windows-1252, so its decoder would not object.
            if encoding == "cp1252" and (other := _PLAINLY_UTF8.search(block)):
                raise Unreadable(_MIXED, line + block.count(b"\n", 0, other.start()))
            text = decoder.decode(block).encode()
            line += text.count(b"\n")
            yield text
            block = stream.read(MB)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise Unreadable(_MIXED, line + error.object.count(b"\n", 0, error.start)) from None
    except UnicodeError:
        raise Unreadable(_NOT_TEXT) from None
