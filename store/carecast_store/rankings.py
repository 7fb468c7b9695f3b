"""Patients in order of risk, for a team or practice to work through."""

from datetime import datetime

import pandas as pd
import sqlalchemy as sa

from carecast_store.caseloads import visible
from carecast_store.database import Connection
from carecast_store.principals import Principal
from carecast_store.schema.scoring import scores, standings
from carecast_store.sql import fetch_table


def ranked_patients(
    connection: Connection, who: Principal, study: str, since: datetime, **group: str | None
) -> pd.DataFrame:
    """The latest score from `since` of each living patient whom `who` may see, highest first.

    `group` may name a `team` or a `practice`; None stands for those who have none.
    """
    theirs = (standings.c.patient_id == scores.c.patient_id) & (standings.c.study == study)
    query = (
        sa.select(
            *scores.c["patient_id", "risk", "flagged", "as_of"], *standings.c["team", "practice"]
        )
        .join(standings, theirs)
        .where(scores.c.study == study, scores.c.is_current, scores.c.as_of >= since)
        .where(~standings.c.died, *(standings.c[by] == name for by, name in group.items()))
        .where(visible(scores.c.patient_id, who))
    )
    frame = fetch_table(connection, query).to_pandas()
    latest = frame.sort_values("as_of").drop_duplicates("patient_id", keep="last")
    return latest.sort_values(["risk", "patient_id"], ascending=[False, True], ignore_index=True)
