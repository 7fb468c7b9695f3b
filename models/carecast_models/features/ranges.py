"""Aggregates over ranges of slots.

With index times sorted by patient and time, those that see a row are consecutive. So each row is
a range [first, stop) of slots, and work grows with rows plus slots, never with their product.
A slot's result depends on its own rows alone, to the last bit.
"""

import numpy as np

LOWEST = np.iinfo(np.int64).min
_FRACTION = 1e12
_LARGEST = 1e15


def locate(
    bounds: np.ndarray, begin: np.ndarray, end: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """For each value, the first place in its own rising slice of `bounds` that reaches it."""
    place = begin.copy()
    step = 1 << int((end - begin).max(initial=0)).bit_length()
    while step := step >> 1:
        probe = place + (step - 1)
        place += ((probe < end) & (bounds.take(probe, mode="clip") < values)) * np.int32(step)
    return place


def expand(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a range's position and a slot within it."""
    lengths = stop - first
    positions = np.repeat(np.arange(len(first)), lengths)
    return positions, np.arange(len(positions)) + (stop - np.cumsum(lengths))[positions]


def count(first: np.ndarray, stop: np.ndarray, size: int) -> np.ndarray:
    steps = np.bincount(first, minlength=size + 1) - np.bincount(stop, minlength=size + 1)
    return steps[:-1].cumsum()


def _whole_total(first: np.ndarray, stop: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    steps = np.zeros(size + 1, np.int64)
    whole = values.astype(np.int64)
    np.add.at(steps, first, whole)
    np.subtract.at(steps, stop, whole)
    return steps[:-1].cumsum()


def total(first: np.ndarray, stop: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    """Summed as integers, to 12 decimals: floats would carry rounding from patient to patient."""
    values = np.clip(values, -_LARGEST, _LARGEST)
    whole = np.rint(values)
    values -= whole
    values *= _FRACTION
    fractions = _whole_total(first, stop, size, np.rint(values, out=values))
    return _whole_total(first, stop, size, whole) + fractions / _FRACTION


def maximum(first: np.ndarray, stop: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    """Minus infinity, or `LOWEST` for integers, in a slot that no range covers."""
    empty = -np.inf if values.dtype.kind == "f" else LOWEST
    best = np.full(size, empty)
    # Two blocks of a power of two cover each range; long blocks are then halved into short ones.
    powers = np.frexp((stop - first).astype(np.float32))[1].astype(np.int8) - 1
    for power in range(int(powers.max(initial=0)), -1, -1):
        width = 1 << power
        np.maximum(best[width:], best[:-width].copy(), out=best[width:])
        chosen = np.flatnonzero(powers == power)
        np.maximum.at(best, first[chosen], values[chosen])
        if power:
            np.maximum.at(best, stop[chosen] - width, values[chosen])
    return best


def starts_group(groups: np.ndarray) -> np.ndarray:
    """True where a value differs from the one before it."""
    starts = np.ones(len(groups), bool)
    starts[1:] = groups[1:] != groups[:-1]
    return starts


def reached_before(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The largest earlier value in each row's run of equal `groups`, or `LOWEST`.

    The values are small integers, such as days or slots.
    """
    starts = starts_group(groups)
    lift = starts.cumsum() << 32
    reached = np.roll(np.maximum.accumulate(values + lift) - lift, 1)
    reached[starts] = LOWEST
    return reached


def without_overlap(
    groups: np.ndarray, first: np.ndarray, stop: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Trim ranges so that each group covers a slot once: the positions kept, and their new starts.

    Of ranges that start together, the one listed first is preferred.
    """
    order = np.argsort((groups.astype(np.int64) << 32) + first, kind="stable")
    trimmed = np.maximum(first[order], reached_before(groups[order], stop[order]))
    kept = trimmed < stop[order]
    return order[kept], trimmed[kept]
