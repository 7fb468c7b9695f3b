"""Folders of notes, one to a file."""

import re
from collections.abc import Iterator

import numpy as np

from carecast_store.chunks import Refusal
from carecast_store.reading import limits
from carecast_store.reading.batches import Batch, Unreadable, text_array
from carecast_store.reading.decoding import utf8_blocks
from carecast_store.reading.sources import Source

_DATED = re.compile(
    r"(?:(?P<patient>.+?)[_ ])??(?P<day>\d{4}-\d\d-\d\d|(?:19|20)\d{6})"
    r"(?:[T_ ](?P<hour>[0-2]\d)[-.:]?(?P<minute>[0-5]\d)(?:[-.:]?(?P<second>[0-5]\d))?)?(?:[_ ].*)?"
)
_PERIOD = re.compile(r"(?i)(?:notes?|export)?[_ -]?(?:19|20)\d\d(?:[-_]\d\d){0,2}")
UNPLACED = (
    "does not say whose note it is and when; name it PATIENT_2024-03-31.txt or "
    "PATIENT/2024-03-31.txt, or list it in a notes table with no text column. "
    "If it is a table, name it for one, or under [files] in a mapping"
)


def note_id(source: Source) -> str:
    """The file's path within its folder or archive, without the ending."""
    return re.sub(r"(?i)^.*?\.zip/", "", str(source.path.with_suffix("")))


def patient_and_time(source: Source) -> tuple[str, str] | None:
    """From a file's name or folder, provided that exactly one id with a digit is in the two."""
    *folders, stem = note_id(source).split("/")
    found = _DATED.fullmatch(stem)
    if not found:
        return None
    names = {found["patient"] or "", *(f for f in folders[-1:] if not _PERIOD.fullmatch(f))}
    patients = [name for name in names if any(map(str.isdigit, name))]
    if len(patients) != 1:
        return None
    clock = f" {found['hour']}:{found['minute']}:{found['second'] or '00'}" if found["hour"] else ""
    return patients[0], found["day"] + clock


def read_note(source: Source) -> str:
    with source.open() as stream:
        blocks, size = [], 0
        for block in utf8_blocks(stream):
            blocks.append(block)
            size += len(block)
            if size > limits.ROW_BYTES:
                raise Unreadable(f"is over the limit of {limits.size(limits.ROW_BYTES)} for a note")
    return b"".join(blocks).decode()


def note_batches(notes: list[tuple[Source, dict[str, str | None]]]) -> Iterator[Batch]:
    """Each file's text, beside the other columns given for it."""
    rows: list[dict[str, str | None]] = []
    files, refusals, size = [], [], 0
    for number, (source, cells) in enumerate(notes, 1):
        try:
            text = read_note(source)
            rows.append({**cells, "text": text})
            files.append(source.name)
            size += len(text)
        except Unreadable as fault:
            refusals.append(fault.refusal(source.name))
        if number == len(notes) or size > limits.BATCH_BYTES or len(rows) == limits.BATCH_ROWS:
            yield _batch(source, rows, files, refusals)
            rows, files, refusals, size = [], [], [], 0


def _batch(
    last: Source, rows: list[dict[str, str | None]], files: list[str], refusals: list[Refusal]
) -> Batch:
    names = dict.fromkeys(name for row in rows for name in row)
    return Batch(
        last.within or last.name,
        {name: text_array(row.get(name) for row in rows) for name in names},
        np.ones(len(rows), np.int64),
        refusals,
        has_header=False,
        files=np.array(files, object),
    )
