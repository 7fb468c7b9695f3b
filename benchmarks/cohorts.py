"""Simulated cohorts for the benchmarks of fitting. No real patient is in them."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from carecast_models.dataset import Dataset


def simulate(
    seed: int,
    rows: int = 4494,
    structured: int = 33,
    text: int = 60,
    text_signal: float = 1.0,
    rate: float = 0.1,
) -> Dataset:
    """Two periods of `rows` each, by default in the shape of Colling et al.'s high-cost cohort.

    Predictors are correlated flags, skewed counts and scores, and a third of each kind have an
    effect. At a `text_signal` of 0 the text columns are independent of everything else.
    """
    random = np.random.default_rng(seed)
    size = 2 * rows

    def block(prefix: str, count: int, severity: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        columns, log_odds = {}, np.zeros(size)
        for number in range(count):
            lean = random.uniform(0, 0.6) * severity
            if number % 4 == 3:
                values = np.round(10 + 3 * (lean + random.normal(size=size)), 1)
            elif number % 4 == 2:
                mean = random.uniform(0.3, 4) * np.exp(lean) * random.gamma(2, 0.5, size)
                values = random.poisson(mean)
            else:
                values = random.binomial(1, expit(random.uniform(-3.5, 0) + lean))
            columns[f"{prefix}{number}"] = values
            effect = np.log1p(values) if number % 8 == 2 else values
            if number % 3 == 0:
                log_odds += random.normal(0.08, 0.9 / count**0.4) * effect / effect.std()
        return pd.DataFrame(columns, index=range(size)), log_odds

    severity = random.normal(size=size)
    records, log_odds = block("record_", structured, severity)
    notes, more = block("text_", text, severity if text_signal else random.normal(size=size))
    log_odds = log_odds + text_signal * more
    intercept = brentq(lambda shift: expit(log_odds + shift).mean() - rate, -60, 60)
    table = pd.DataFrame(
        {
            "id": range(size),
            "index_time": "",
            "period": np.repeat(["development", "validation"], rows),
            "outcome": random.binomial(1, expit(log_odds + intercept)),
        }
    )
    return Dataset(table, np.arange(size), records.join(notes), list(notes))
