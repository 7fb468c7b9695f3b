"""When events reach the record: most at once, some days late, and a few wrong at first."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from carecast_demo.timeline import MINUTE


def entered(
    rng: Generator, rows: pd.DataFrame, late: float, at_once: pd.Series | bool = False
) -> pd.DataFrame:
    """The rows with `recorded_at`: within hours, but for a share that are typically a week late."""
    count = len(rows)
    delay = np.where(
        rng.random(count) < late,
        rng.lognormal(1.9, 0.9, count) + 1,
        rng.integers(5, 180, count) * MINUTE,
    )
    return rows.assign(recorded_at=rows["time"] + np.where(at_once, 0, delay))


def opened_and_closed(spans: pd.DataFrame) -> pd.DataFrame:
    """Two versions of each span: open from its start, and complete from its end."""
    unknown = {name: np.nan for name in ("end", "cost") if name in spans}
    opened = spans.assign(recorded_at=spans["start"], **unknown)
    if "accepted" in spans:
        # A referral that will be turned down is not entered until it has been.
        opened = opened[opened["accepted"]]
    return pd.concat([opened, spans.assign(recorded_at=spans["end"])])


def with_first_attempts(
    rng: Generator, rows: pd.DataFrame, share: float, **wrong: pd.Series
) -> pd.DataFrame:
    """Add, for a share of the rows that were settled late, an earlier version that was wrong."""
    mistaken = (rows["recorded_at"] > rows["time"] + 1) & (rng.random(len(rows)) < share)
    attempts = rows.assign(recorded_at=rows["time"] + 30 * MINUTE, **wrong)[mistaken]
    return pd.concat([attempts, rows])
