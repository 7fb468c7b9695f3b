"""Who looks after a patient now, which decides where their alerts go."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import pandas as pd


class Care(NamedTuple):
    team: str | None
    practice: str | None
    died: bool


def care_of(
    records: Mapping[str, pd.DataFrame], patients: Iterable[str], time: datetime
) -> dict[str, Care]:
    people = _latest(records.get("patients"), "patient_id", ["practice", "death_date"])
    columns = ["patient_id", "start", "end", "team", "accepted"]
    referrals = _latest(records.get("referrals"), "referral_id", columns)
    teams = {
        referral["patient_id"]: referral["team"]
        for referral in sorted(referrals.values(), key=lambda referral: referral["start"])
        if referral["accepted"] and (referral["end"] is None or referral["end"] > time)
        # A date alone means the end of that day, but today's referral is already open.
        if referral["start"] <= time + pd.Timedelta(days=1)
    }
    return {
        patient: Care(
            team=teams.get(patient),
            practice=people.get(patient, {}).get("practice"),
            died=people.get(patient, {}).get("death_date") is not None,
        )
        for patient in patients
    }


def _latest(frame: pd.DataFrame | None, key: str, columns: list[str]) -> dict[str, dict[str, Any]]:
    if frame is None:
        return {}
    known = (
        frame["recorded_at"].fillna(frame["start"]) if "start" in columns else frame["recorded_at"]
    )
    ordered = frame.loc[known.sort_values(kind="stable", na_position="first").index]
    rows = zip(*(ordered[name].tolist() for name in (key, *columns)), strict=True)
    return {
        row[0]: {name: None if pd.isna(v) else v for name, v in zip(columns, row[1:], strict=True)}
        for row in rows
    }
