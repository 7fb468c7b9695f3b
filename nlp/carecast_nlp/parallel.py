"""Extraction on several cores, streamed and in order."""

import gc
import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from carecast_nlp.errors import ExtractionError
from carecast_nlp.extractor import Extractor, collector_paused
from carecast_nlp.lexicon import MAX_NOTE_CHARACTERS, Term
from carecast_nlp.mention import Mention

Result = TypeVar("Result")
Notes = list[tuple[Hashable, str]]  # each note's id and text
Extracted = list[tuple[Hashable, str, list[Mention]]]

_BATCH_CHARACTERS = 250_000
_BATCH_NOTES = 2_000
_BATCHES_AHEAD = 8  # for each job: enough to keep it busy while the next file block is read
_worker_terms: tuple[Term, ...] = ()


def extract_batches(
    notes: Iterable[tuple[Hashable, str]],
    finish: Callable[[Extracted], Result],
    terms: Sequence[Term] = (),
    jobs: int = 1,
) -> Iterator[Result]:
    """`finish` of each batch of notes with their mentions, in the notes' order.

    `finish` runs on the job's core, so it must be a module-level function. If reading `notes`
    fails, the results for those already read are still given before the error is raised.
    """
    if jobs < 1:
        raise ExtractionError("The number of jobs must be at least 1.")
    failures: list[Exception] = []
    batches = _batches(notes, failures)
    opening = list(islice(batches, 2))
    batches = chain(opening, batches)
    if jobs > 1 and len(opening) > 1:
        yield from _in_parallel(batches, finish, tuple(terms), jobs)
    elif opening:
        extractor = Extractor(terms, fingerprints=False)
        yield from (_extract(extractor, batch, finish) for batch in batches)
    if failures:
        raise failures[0]


def _batches(notes: Iterable[tuple[Hashable, str]], failures: list[Exception]) -> Iterator[Notes]:
    batch: Notes = []
    size = 0
    try:
        for note_id, text in notes:
            if len(text) > MAX_NOTE_CHARACTERS:
                raise ExtractionError(
                    f"Note {note_id} has {len(text):,} characters; the limit is "
                    f"{MAX_NOTE_CHARACTERS:,}. Split it into shorter notes."
                )
            batch.append((note_id, text))
            size += len(text)
            if size >= _BATCH_CHARACTERS or len(batch) == _BATCH_NOTES:
                yield batch
                batch, size = [], 0
    except Exception as error:
        failures.append(error)
    if batch:
        yield batch


def _in_parallel(
    batches: Iterator[Notes],
    finish: Callable[[Extracted], Result],
    terms: tuple[Term, ...],
    jobs: int,
) -> Iterator[Result]:
    # A forked job needs no `if __name__ == "__main__"` in the caller's script, and inherits the
    # compiled rules. Elsewhere than on Linux, forking is not safe.
    method = "fork" if sys.platform == "linux" else "spawn"
    if method == "fork":
        Extractor()
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context(method), _start_job, (terms,))
    waiting: deque[Future[Result]] = deque()
    try:
        for batch in batches:
            waiting.append(pool.submit(_run_job, batch, finish))
            while waiting and (waiting[0].done() or len(waiting) > _BATCHES_AHEAD * jobs):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_job(terms: tuple[Term, ...]) -> None:
    global _worker_terms
    _worker_terms = terms
    gc.freeze()  # collecting would copy every page that a forked job shares with its parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the parent winds the jobs down


@cache
def _job_extractor() -> Extractor:
    return Extractor(_worker_terms, fingerprints=False)


def _run_job(batch: Notes, finish: Callable[[Extracted], Result]) -> Result:
    return _extract(_job_extractor(), batch, finish)


@collector_paused()  # until the mentions have been let go
def _extract(extractor: Extractor, batch: Notes, finish: Callable[[Extracted], Result]) -> Result:
    found = extractor.extract_many(text for _, text in batch)
    return finish([(*note, mentions) for note, mentions in zip(batch, found, strict=True)])
