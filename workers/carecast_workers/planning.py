"""What each team and practice can expect of the patients whose outcome is still to come."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from carecast_models.evaluation.groups import NOT_RECORDED
from carecast_models.monitoring.planning import expected_cases, flagging_options
from carecast_models.study import Study

if TYPE_CHECKING:
    from carecast_workers.scoring import LiveModel

GROUPINGS = ("team", "practice")
SHARES = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


def open_since(study: Study, time: datetime) -> datetime:
    """The earliest index time whose horizon has not yet passed."""
    assert study.horizon is not None
    return time - timedelta(days=study.horizon.rough_days)


def plan(live: "LiveModel", episodes: pd.DataFrame, time: datetime) -> dict[str, Any]:
    """Each living patient counts once, by their latest episode. Empty if there is nobody."""
    if len(episodes):
        current = episodes["index_time"] >= open_since(live.study, time)
        episodes = episodes[current & ~episodes["died"]].sort_values("index_time")
    if episodes.empty:
        return {}
    patients = episodes.drop_duplicates("patient_id", keep="last")
    options = flagging_options(patients["risk"], SHARES)
    cutoffs = np.array([option["cutoff"] for option in options])
    return {
        "options": options,
        "everyone": _groups(patients.assign(everyone="Everyone"), "everyone", cutoffs)[0],
        **{by: _groups(patients, by, cutoffs) for by in GROUPINGS},
    }


def _groups(patients: pd.DataFrame, by: str, cutoffs: np.ndarray) -> list[dict[str, Any]]:
    """`reviews` is how many of the group's patients each cut-off would flag."""
    names = patients[by].astype("str").fillna(NOT_RECORDED).to_numpy()
    reviews = pd.DataFrame(patients["risk"].to_numpy()[:, None] >= cutoffs).groupby(names).sum()
    flagged = patients["flagged"].groupby(names).sum()
    groups = expected_cases(patients, by).rename(columns={by: "name"}).to_dict("records")
    return [
        {
            **group,
            "name": None if group["name"] == NOT_RECORDED else group["name"],
            "flagged": int(flagged[group["name"]]),
            "reviews": reviews.loc[group["name"]].tolist(),
        }
        for group in groups
    ]
