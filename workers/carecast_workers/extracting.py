"""The extract job: stored notes become stored mentions."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from carecast_nlp.errors import ExtractionError
from carecast_nlp.extractor import Extractor
from carecast_nlp.lexicon import Term
from carecast_store import mentions, revisions
from carecast_store.database import Database
from carecast_store.mentions import Lexicon, Reading
from carecast_workers import lexicons
from carecast_workers.attempts import Attempt
from carecast_workers.failures import describe
from carecast_workers.queuing import NOTES_PER_JOB, in_groups

_TEXTS_AT_ONCE = 250


def extractor_for(lexicon: Lexicon) -> Extractor:
    return _extractor(tuple(lexicons.terms_of(lexicon)))


def extract_notes(attempt: Attempt) -> None:
    database, payload = attempt.service.database, attempt.job.payload
    with database.read() as connection:
        wanted = [x for x in lexicons.in_use(connection) if x.id == payload["lexicon_id"]]
        unread = mentions.unread_notes(connection, **payload)
    if wanted and not lexicons.can_run(wanted[0]):
        raise ExtractionError("this worker runs another release than the service: upgrade both")
    readings = _read(database, wanted[0], unread) if wanted else []
    with attempt.last_step() as connection:
        mentions.store_readings(connection, payload["lexicon_id"], readings)


def catch_up(database: Database, lexicon: Lexicon, patients: Collection[str] | None = None) -> None:
    """Read whatever notes are still waiting, for work that must not see half of them."""
    with database.read() as connection:
        unread = mentions.unread_notes(connection, lexicon.id, patients=patients)
    for note_rows in in_groups(unread, NOTES_PER_JOB):
        readings = _read(database, lexicon, note_rows)
        with database.write() as connection:
            mentions.store_readings(connection, lexicon.id, readings)


def prune_mentions(attempt: Attempt) -> None:
    """Drop the mentions of lexicons that neither are current nor serve a live model."""
    more = True
    while more:
        with attempt.step() as connection:
            revisions.hold(connection)
            keep = [lexicon.id for lexicon in lexicons.in_use(connection)]
            more = mentions.forget_other_lexicons(connection, keep, 5 * NOTES_PER_JOB)
    with attempt.last_step():
        pass


def _read(database: Database, lexicon: Lexicon, note_rows: Sequence[int]) -> list[Reading]:
    readings = []
    for group in in_groups(note_rows, _TEXTS_AT_ONCE):
        with database.read() as connection:
            texts = mentions.note_texts(connection, group)
        readings += _read_texts(extractor_for(lexicon), texts)
    return readings


def _read_texts(extractor: Extractor, texts: dict[int, str]) -> list[Reading]:
    try:
        found = extractor.extract_many(texts.values())
        return [Reading(*pair) for pair in zip(texts, found, strict=True)]
    except Exception as error:
        if len(texts) == 1:
            return [Reading(next(iter(texts)), [], describe(error))]
    # One bad note must not sink the rest.
    return [_read_texts(extractor, {row: text})[0] for row, text in texts.items()]


@lru_cache(maxsize=8)
def _extractor(terms: tuple[Term, ...]) -> Extractor:
    return Extractor(terms)
