"""Whether the patients being scored still resemble those that the model was developed on."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.evaluation.plain import plain
from carecast_models.fitting.inputs import MISSING, Inputs
from carecast_models.fitting.terms import OTHER
from carecast_models.saved import Distribution

FEWEST_ROWS = 30
# In development standard deviations.
_SHIFTED, _WATCH = 0.5, 0.25
# Hundreds of predictors are checked on every visit, so chance must be ruled out firmly.
_STANDARD_ERRORS = 4


def predictor_drift(
    inputs: pd.DataFrame, distributions: Mapping[str, Distribution]
) -> list[dict[str, Any]]:
    """For each predictor, whichever of its mean, levels and missing share moved most.

    `inputs` holds recent scores' predictors. The largest shifts come first.
    """
    if len(inputs) < FEWEST_ROWS:
        return []
    reader = Inputs(inputs, None)
    found = [
        {"variable": name, **max(_changes(reader, name, distribution), key=_severity)}
        for name, distribution in distributions.items()
        if name in inputs.columns
    ]
    return plain(sorted(found, key=_severity, reverse=True))


def _severity(change: dict[str, Any]) -> tuple[int, float]:
    return ("steady", "watch", "shifted").index(change["status"]), abs(change["shift"])


def _changes(reader: Inputs, name: str, before: Distribution) -> list[dict[str, Any]]:
    if before.mean is not None:
        values = reader.numbers(name)
        known = values[~np.isnan(values)]
        changes = [_share("missing", before.missing, np.isnan(values))]
        if len(known):
            spread = before.sd or known.std() or abs(known.mean() - before.mean)
            noise = max(spread, known.std()) / math.sqrt(len(known))
            changes.insert(0, _change("mean", before.mean, known.mean(), spread, noise))
        return changes
    codes, names = reader.levels(name)
    levels = np.array([n if n in before.shares or n == MISSING else OTHER for n in names])[codes]
    shares = {**before.shares, MISSING: before.missing}
    shares.setdefault(OTHER, max(1 - sum(shares.values()), 0))
    return [
        _share("missing" if level == MISSING else f"share {level}", share, levels == level)
        for level, share in shares.items()
    ]


def _share(measure: str, before: float, rows: np.ndarray) -> dict[str, Any]:
    recent = float(rows.mean())
    middle = (before + recent) / 2
    spread = math.sqrt(middle * (1 - middle))
    return _change(measure, before, recent, spread, spread / math.sqrt(len(rows)))


def _change(
    measure: str, before: float, recent: float, spread: float, noise: float
) -> dict[str, Any]:
    shift = (recent - before) / spread if spread else 0.0
    status = "steady"
    if abs(recent - before) > _STANDARD_ERRORS * noise and abs(shift) >= _WATCH:
        status = "shifted" if abs(shift) >= _SHIFTED else "watch"
    return {
        "measure": measure,
        "development": before,
        "recent": recent,
        "shift": shift,
        "status": status,
    }
