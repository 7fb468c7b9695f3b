"""Whose records some index times can see, and which of their notes: nothing else need be read."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from carecast_models.clock import ALWAYS, NEVER
from carecast_models.features.measuring import looks_back
from carecast_models.features.view import View


class Reach:
    def __init__(self, views: Iterable[View]) -> None:
        spans = [
            pd.DataFrame(
                {"opens": _earliest_mention(view), "closes": _latest_mention(view)},
                view.records.ids(view.moments.patient),
            )
            for view in views
        ]
        joined = pd.concat(spans) if spans else pd.DataFrame(columns=["opens", "closes"], dtype=int)
        self._spans = joined.groupby(level=0).agg({"opens": "min", "closes": "max"})

    @property
    def patients(self) -> list[str]:
        return self._spans.index.tolist()

    def note_rows(self, notes: pd.DataFrame) -> list[int]:
        """The notes whose mentions can count."""
        # Other patients are placed at -1, where no time lies between the ends.
        places = self._spans.index.get_indexer(notes["patient_id"])
        opens = np.append(self._spans["opens"], NEVER)[places]
        closes = np.append(self._spans["closes"], ALWAYS)[places]
        times = notes["time"].to_numpy("M8[us]").view(np.int64)
        return notes["note_row"].to_numpy()[(opens <= times) & (times <= closes)].tolist()


def _earliest_mention(view: View) -> np.ndarray:
    earliest = np.full(view.moments.size, NEVER)
    for measure in view.study.measures():
        if measure.table == "mentions":
            earliest = np.minimum(earliest, view.opening(looks_back(view, measure)))
        if measure.having and measure.having.table == "mentions":
            earliest[:] = ALWAYS
    return earliest


def _latest_mention(view: View) -> np.ndarray:
    of_outcome = {rows.table for amount in view.study.outcome.add for rows in amount.parts}
    return np.full(view.moments.size, NEVER) if "mentions" in of_outcome else view.moments.time
