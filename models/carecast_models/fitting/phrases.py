"""Count the words, stems and pairs of words in documents."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

# A leading number is a word of its own, as in "10mg".
_WORD = re.compile(r"\d+|\w+")
# The start of a word counts too, which joins its inflections and most of its misspellings.
STEM_MARK, _STEM_LENGTH = "-", 4


class Phrases(NamedTuple):
    """How often each row uses each phrase, and the column of each."""

    # One spare column, the last, is empty: it stands for any phrase that no row uses.
    counts: sparse.csr_array
    columns: dict[str, int]


def count_phrases(documents: Iterable[object]) -> Phrases:
    """Only the splitting into words is done a document at a time; the rest is on whole arrays."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    found, ends = array("i"), [0]
    for text in documents:
        if isinstance(text, str):
            found.extend(map(numbers.__getitem__, _WORD.findall(text.lower())))
        ends.append(len(found))
    words, used = list(numbers), np.frombuffer(found, dtype=np.intc)
    rows = np.repeat(np.arange(len(ends) - 1, dtype=np.intc), np.diff(ends))

    def tally(rows: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
        places = (rows, columns.astype(np.intc))
        return sparse.csr_array((np.ones(len(rows), np.intc), places), (len(ends) - 1, width))

    starts = [w[:_STEM_LENGTH] + STEM_MARK if len(w) >= _STEM_LENGTH else None for w in words]
    stem_of, stems = pd.factorize(np.array(starts, dtype=object))
    stemmed = stem_of[used] >= 0
    joined = rows[1:] == rows[:-1]
    pair_of, pairs = pd.factorize((used[:-1].astype(np.int64) * len(words) + used[1:])[joined])
    counts = sparse.hstack(
        [
            tally(rows, used, len(words)),
            tally(rows[stemmed], stem_of[used[stemmed]], len(stems)),
            tally(rows[1:][joined], pair_of, len(pairs) + 1),
        ],
        format="csr",
    )
    halves = (half.tolist() for half in np.divmod(pairs, max(len(words), 1)))
    names = [*words, *stems, *(f"{words[a]} {words[b]}" for a, b in zip(*halves, strict=True))]
    return Phrases(counts.astype(float), dict(zip(names, count())))
