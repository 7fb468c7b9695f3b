"""The small-number rule, and the pooling that keeps curves from breaking it."""

import numpy as np

SMALLEST_COUNT = 5


def pooled_steps(*cumulative: np.ndarray, least: float = SMALLEST_COUNT) -> np.ndarray:
    """Positions at which running totals may be shown.

    From zero to the first, and from each to the next, every total grows by `least` or more, so
    that no step of a curve through them gives a small count away. The last position is always
    the end; there are none if the totals themselves are too small.
    """
    steps: list[int] = []
    while True:
        following = max(
            int(np.searchsorted(total, (total[steps[-1]] if steps else 0) + least))
            for total in cumulative
        )
        if following >= len(cumulative[0]):
            break
        steps.append(following)
    if steps:
        steps[-1] = len(cumulative[0]) - 1
    return np.array(steps, dtype=int)
