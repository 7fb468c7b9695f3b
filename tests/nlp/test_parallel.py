from itertools import chain, count

import pytest

from carecast_nlp import parallel
from carecast_nlp.errors import ExtractionError
from carecast_nlp.lexicon import MAX_NOTE_CHARACTERS, Term

TERMS = [Term("fall", "event", "fell")]


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(parallel, "_BATCH_NOTES", 5)


def notes(numbers):
    return ((number, f"Fell. Sertraline {number + 1}mg") for number in numbers)


def test_two_jobs_give_what_one_does_in_the_same_order():
    one, two = (list(parallel.extract_batches(notes(range(203)), list, TERMS, n)) for n in (1, 2))
    assert one == two
    found = [(name, [m.dose for m in mentions]) for name, _, mentions in chain(*two)]
    assert found == [(number, [None, number + 1]) for number in range(203)]


@pytest.mark.parametrize("jobs", [1, 2])
def test_notes_are_streamed(jobs):
    numbers = count()
    batches = parallel.extract_batches(notes(numbers), len, jobs=jobs)
    assert next(batches) == 5
    batches.close()
    assert next(numbers) < 100


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_long_note_is_refused_by_name_after_those_before_it(jobs):
    given = chain(notes(range(23)), [("n-long", "x" * (MAX_NOTE_CHARACTERS + 1))])
    sizes = []
    with pytest.raises(ExtractionError, match="Note n-long has 2,000,001 characters"):
        for size in parallel.extract_batches(given, len, jobs=jobs):
            sizes.append(size)
    assert sum(sizes) == 23
