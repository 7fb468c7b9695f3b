"""The rows that a study or a flat table hands to an analysis."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time
from typing import Any

import numpy as np
import pandas as pd

DEVELOPMENT = "development"
VALIDATION = "validation"


@dataclass
class Dataset:
    """One row per prediction. Every frame and array is in the same order; indexes are ignored."""

    # `id` or `patient_id`, then `index_time`, `period` and `outcome`.
    rows: pd.DataFrame
    # Rows with the same value here belong to one patient.
    patients: np.ndarray
    # Numbers, or text for factors. Values may be missing.
    predictors: pd.DataFrame
    # The predictors that come from notes, and the domain of each that has one.
    text_columns: list[str] = field(default_factory=list)
    domains: dict[str, str] = field(default_factory=dict)
    # Free text, whose words and phrases become predictors.
    documents: pd.Series | None = None
    # Whichever of `ethnicity`, `sex`, `age` and `deprivation` are known.
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    # `time` in days, and `event`.
    follow_up: pd.DataFrame | None = None
    # Existing scores, such as LACE, to set beside the models.
    comparators: pd.DataFrame | None = None
    warnings: list[str] = field(default_factory=list)
    # Merged into results.json.
    about: dict[str, Any] = field(default_factory=dict)
    # Columns of numbers that may really be codes, since nobody has said which they are.
    possible_codes: list[str] = field(default_factory=list)
    # Whether every predictor is as it was on record at the index time, as a study's are.
    as_at_index: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def outcome(self) -> np.ndarray:
        return self.rows["outcome"].to_numpy(dtype=float)

    @property
    def in_development(self) -> np.ndarray:
        return (self.rows["period"] == DEVELOPMENT).to_numpy(dtype=bool)

    def last_day(self, chosen: np.ndarray) -> datetime | None:
        """The end of the UTC day of the latest index time among these rows, if they have times."""
        times = self.rows["index_time"][chosen].astype("str")
        if times.empty or not times.str.match(r"\d{4}-\d\d-\d\d").all():
            return None
        latest = pd.to_datetime(times.max(), format="ISO8601", utc=True, errors="coerce")
        return None if pd.isna(latest) else datetime.combine(latest.date(), time.max, UTC)

    def take(self, chosen: np.ndarray) -> "Dataset":
        """The rows picked by a mask or by positions."""

        def cut(table: Any) -> Any:
            if table is None or len(table) != len(self):
                return table
            return table.iloc[chosen].reset_index(drop=True)

        return replace(
            self,
            rows=cut(self.rows),
            patients=np.asarray(self.patients)[chosen],
            predictors=cut(self.predictors),
            documents=cut(self.documents),
            subgroups=cut(self.subgroups),
            follow_up=cut(self.follow_up),
            comparators=cut(self.comparators),
        )
