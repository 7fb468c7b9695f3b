"""Names of columns, files and categories, whatever their case and spacing."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from unicodedata import normalize

from carecast_store.records import DELETED, RECORDED_AT, TABLES

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


@lru_cache(maxsize=8192)
def squash(name: str) -> str:
    """`Patient ID`, `patient_id` and `PatientId` are all `patientid`."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", name)).casefold()


COLUMN_NAMES = {
    squash(column.name)
    for table in TABLES.values()
    for column in (*table.columns, RECORDED_AT, DELETED)
}


def snake(name: str) -> str:
    return re.sub(r"[\W_]+", "_", normalize("NFKC", name)).strip("_").lower()


def nearest(name: str, found: Iterable[str]) -> str | None:
    written = {squash(other): other for other in found}
    close = get_close_matches(squash(name), written, n=1, cutoff=0)
    return written[close[0]] if close else None


def named_in(label: str, names: Iterable[str]) -> str | None:
    """The name that a file's label spells in whole words: the earliest, then the longest."""
    wanted = {squash(name): name for name in names}
    if squash(label) in wanted:
        return wanted[squash(label)]
    words = [word.lower() for word in _WORD.findall(label)][:30]
    for start in range(len(words)):
        for end in range(len(words), start, -1):
            if name := wanted.get("".join(words[start:end])):
                return name
    return None
