"""Who looks after a patient now, which decides where their alerts go."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import pandas as pd

# A date alone means the end of that day, but today's referral is already open.
_OPEN_EARLY = timedelta(days=1)


class Care(NamedTuple):
    team: str | None
    practice: str | None
    died: bool


def care_of(
    records: Mapping[str, pd.DataFrame], patients: Iterable[str], time: datetime
) -> dict[str, Care]:
    people = latest_versions(records.get("patients"), "patient_id", ["practice", "death_date"])
    teams = {
        referral["patient_id"]: referral["team"]
        for referral in _accepted_referrals(records)
        if referral["start"] - _OPEN_EARLY <= time
        and (referral["end"] is None or referral["end"] > time)
    }
    return {
        patient: Care(
            team=teams.get(patient),
            practice=people.get(patient, {}).get("practice"),
            died=people.get(patient, {}).get("death_date") is not None,
        )
        for patient in patients
    }


def changes_of_care(
    records: Mapping[str, pd.DataFrame], time: datetime
) -> list[tuple[str, pd.Timestamp]]:
    """Each patient and time at which the clock alone will open or close a referral."""
    return [
        (referral["patient_id"], change)
        for referral in _accepted_referrals(records)
        for change in (referral["start"] - _OPEN_EARLY, referral["end"])
        if change is not None and change > time
    ]


def latest_versions(
    frame: pd.DataFrame | None, key: str, columns: list[str]
) -> dict[str, dict[str, Any]]:
    if frame is None:
        return {}
    known = frame["recorded_at"]
    if "start" in columns:
        known = known.fillna(frame["start"])
    ordered = frame.loc[known.sort_values(kind="stable", na_position="first").index]
    rows = zip(*(ordered[name].tolist() for name in (key, *columns)), strict=True)
    return {
        row[0]: {name: None if pd.isna(v) else v for name, v in zip(columns, row[1:], strict=True)}
        for row in rows
    }


def _accepted_referrals(records: Mapping[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """Earliest first; those that began together, by id."""
    columns = ["patient_id", "start", "end", "team", "accepted"]
    referrals = latest_versions(records.get("referrals"), "referral_id", columns)
    accepted = (row for _, row in sorted(referrals.items()) if row["accepted"])
    return sorted(accepted, key=lambda row: row["start"])
