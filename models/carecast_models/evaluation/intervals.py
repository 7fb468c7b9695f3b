"""95% intervals that take the patient, not the row, as the independent unit."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

Z = float(ndtri(0.975))


class Estimate(NamedTuple):
    """A value with its standard error. Either is NaN where the data cannot give it."""

    value: float
    se: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - Z * self.se, self.value + Z * self.se

    @property
    def unit_interval(self) -> tuple[float, float]:
        """The interval of a value that lies between 0 and 1."""
        low, high = np.clip(self.interval, 0, 1)
        return low, high

    @property
    def z(self) -> float:
        if self.se == 0:
            return math.copysign(math.inf, self.value) if self.value else 0.0
        return self.value / self.se

    @property
    def p(self) -> float:
        """Two-sided, against zero."""
        return float(2 * ndtr(-abs(self.z)))


UNKNOWN = Estimate(math.nan, math.nan)


def patient_codes(patients: np.ndarray | None, rows: int) -> np.ndarray:
    """Patients numbered from 0, with no gaps. Without ids, each row is a patient."""
    if patients is None:
        return np.arange(rows)
    return pd.factorize(np.asarray(patients), use_na_sentinel=False)[0]


def count_patients(codes: np.ndarray) -> int:
    """How many patients some of the `patient_codes` belong to."""
    seen = np.zeros(codes.max(initial=0) + 1, dtype=bool)
    seen[codes] = True
    return int(np.count_nonzero(seen))


def mean(values: np.ndarray, patients: np.ndarray | None = None) -> Estimate:
    if not len(values):
        return UNKNOWN
    average = float(np.mean(values))
    totals = np.bincount(patient_codes(patients, len(values)), values - average)
    if len(totals) < 2:
        return Estimate(average, math.nan)
    variance = totals @ totals * len(totals) / (len(totals) - 1)
    return Estimate(average, math.sqrt(variance) / len(values))


def proportion_interval(
    flags: np.ndarray, patients: np.ndarray | None = None
) -> tuple[float, float]:
    """Wilson's interval, on the number of independent rows that would be as informative."""
    if not len(flags):
        return math.nan, math.nan
    share = float(np.mean(flags))
    totals = np.bincount(patient_codes(patients, len(flags)), flags - share)
    size: float = len(totals)
    if 0 < share < 1:
        design_effect = float(totals @ totals) / (len(flags) * share * (1 - share))
        size = len(flags) / max(design_effect, 1)
    centre = share + Z**2 / (2 * size)
    spread = Z * math.sqrt(share * (1 - share) / size + Z**2 / (4 * size**2))
    scale = 1 + Z**2 / size
    return max((centre - spread) / scale, 0), min((centre + spread) / scale, 1)
