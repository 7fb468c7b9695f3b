"""Which lexicons the store's notes must be read with, and queuing that reading."""

import logging
from collections.abc import Sequence
from pathlib import Path

from carecast_nlp.lexicon import Term, concepts, lexicon_version, terms_from_rows
from carecast_store import deployments, frames, ledger, mentions, revisions
from carecast_store.database import Connection, Database
from carecast_store.deployments import Deployment
from carecast_store.ledger import Priority
from carecast_store.mentions import Lexicon
from carecast_store.reading import read_table
from carecast_workers.queuing import queue_extraction, queue_scoring

STRUCTURED_ONLY = (
    "Scored without the notes: this release cannot read them as they were read when the model "
    "was fitted. Run the study again and deploy it."
)
_log = logging.getLogger(__name__)


def read_lexicon(path: Path) -> list[Term]:
    return terms_from_rows(read_table(path, text_columns=Term._fields).to_dict("records"))


def terms_of(lexicon: Lexicon) -> list[Term]:
    return [Term(*term) for term in lexicon.terms]


def can_run(lexicon: Lexicon) -> bool:
    """False after an upgrade that changed the built-in terms or rules."""
    return lexicon_version(terms_of(lexicon)) == lexicon.version


def for_deployment(connection: Connection, deployment: Deployment) -> Lexicon | None:
    """The lexicon that a text model was fitted with, if notes can still be read with it."""
    if not deployment.uses_text:
        return None
    known = mentions.all_lexicons(connection)
    return next((x for x in known if x.version == deployment.lexicon_version and can_run(x)), None)


def in_use(connection: Connection) -> list[Lexicon]:
    fitted_with = [for_deployment(connection, live) for live in deployments.live(connection)]
    wanted = [mentions.current_lexicon(connection), *fitted_with]
    return list({lexicon.id: lexicon for lexicon in wanted if lexicon}.values())


def adopt(database: Database, path: Path | None) -> None:
    """Make the lexicon at `path` current. With none given, the user's terms stay as they were."""
    with database.read() as connection:
        current = mentions.current_lexicon(connection)
    terms = read_lexicon(path) if path else terms_of(current) if current else []
    version = lexicon_version(terms)
    if current and current.version == version:
        return
    with database.write() as connection:
        revisions.hold(connection)
        current = mentions.current_lexicon(connection)
        if current and current.version == version:
            return
        described = [concept._asdict() for concept in concepts(terms)]
        mentions.make_current(connection, version, [list(term) for term in terms], described)
        if review(connection, deployments.live(connection)):
            queue_scoring(connection, frames.all_patients(connection), Priority.BACKFILL)


def review(connection: Connection, live: Sequence[Deployment]) -> bool:
    """After a change of lexicon or model, queue what follows. True if a model must change over."""
    changed = False
    for deployment in live:
        lost = deployment.uses_text and for_deployment(connection, deployment) is None
        notice = STRUCTURED_ONLY if lost else None
        if notice != deployment.notice:
            deployments.set_notice(connection, deployment.id, notice)
            changed = True
        if lost:
            _log.warning("%s: %s", deployment.study, STRUCTURED_ONLY)
    wanted = in_use(connection)
    for lexicon in wanted:
        unread = mentions.unread_notes(connection, lexicon.id)
        queue_extraction(connection, lexicon.id, unread, Priority.BACKFILL)
    if len(mentions.all_lexicons(connection)) > len(wanted):
        ledger.add(connection, "prune", [{}], Priority.BACKGROUND)
    return changed
