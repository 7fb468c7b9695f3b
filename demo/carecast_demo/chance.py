"""Random draws, and reshaping, for whole arrays of patients or events."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator


def happens(rng: Generator, probability: np.ndarray) -> np.ndarray:
    return rng.random(np.shape(probability)) < probability


def choose(rng: Generator, options: Mapping | Sequence, count: int) -> np.ndarray:
    """Draw from a list evenly, or from a mapping by the weights that are its values."""
    values = np.array(list(options), dtype=object)
    if not isinstance(options, Mapping):
        return values[rng.integers(0, len(values), count)]
    weights = np.array(list(options.values()), dtype=float)
    return values[rng.choice(len(values), count, p=weights / weights.sum())]


def choose_by(rng: Generator, groups: np.ndarray, options: Mapping) -> np.ndarray:
    """Draw for each row from the options of its group; a group with none gets None."""
    chosen = np.full(len(groups), None, dtype=object)
    for group, its_options in options.items():
        members = groups == group
        chosen[members] = choose(rng, its_options, int(members.sum()))
    return chosen


def with_gaps(rng: Generator, values: np.ndarray, share: float) -> np.ndarray:
    """The values with a share of them missing."""
    gap = np.nan if values.dtype.kind in "fi" else None
    return np.where(rng.random(len(values)) < share, gap, values)  # type: ignore[arg-type]


def repeats(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each position as often as its count, and 0, 1, 2... along the repeats of each."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]


def stack(parts: list[dict[str, np.ndarray]]) -> pd.DataFrame:
    """One frame from the arrays that each week of a simulation added."""
    return pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
