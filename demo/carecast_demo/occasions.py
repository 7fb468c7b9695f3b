"""When notes are written, and what the writer could know.

Occasions follow from the structured record alone. All that is hidden reaches a note through
`hidden_state`, which is what lets the text signal be turned off.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator

from carecast_demo.chance import happens, repeats
from carecast_demo.population import Population
from carecast_demo.recording import entered
from carecast_demo.timeline import HOUR, latest_row, week_of

TRAITS = ("illness", "disengagement", "adversity", "frailty")


def find_occasions(
    rng: Generator,
    people: Population,
    contacts: pd.DataFrame,
    admissions: pd.DataFrame,
    spells: pd.DataFrame,
    diagnoses: pd.DataFrame,
    drugs: pd.DataFrame,
) -> pd.DataFrame:
    """A row per note, in each patient's order, with what had been coded by then."""
    on_wards = entered(rng, _on_wards(admissions, spells), late=0.02)
    rows = pd.concat([_at_contacts(rng, contacts), on_wards])
    rows = rows.sort_values(["patient", "time"], kind="stable", ignore_index=True)
    patient = rows["patient"].to_numpy()
    code = _latest(diagnoses[diagnoses["primary"]], "code", rows)
    first_drug = _latest(drugs[drugs["regular"]], "first_drug", rows)
    return rows.assign(
        sex=people.sex[patient],
        code=code,
        # A drug would give away a diagnosis that has not been coded.
        drug=np.where(pd.isna(code), None, first_drug),  # type: ignore[call-overload]
    )


def hidden_state(
    people: Population, codes: np.ndarray, drugs: pd.DataFrame, occasions: pd.DataFrame
) -> pd.DataFrame:
    """How each patient really was when each note was written."""
    patient, time = occasions["patient"].to_numpy(), occasions["time"].to_numpy()
    return pd.DataFrame(
        {
            "illness": people.illness(patient, time),
            "disengagement": people.disengagement[patient],
            "adversity": people.adversity[patient],
            "frailty": people.frailty[patient],
            "code": pd.Series(codes[patient]).where(week_of(time) >= people.first_week[patient]),
            "drug": _latest(drugs[drugs["regular"]], "name", occasions, by="time"),
            "long_term": _latest(people.long_term, "name", occasions, by="onset"),
        }
    )


def _latest(
    rows: pd.DataFrame, column: str, occasions: pd.DataFrame, by: str = "recorded_at"
) -> np.ndarray:
    row = latest_row(rows, by, occasions["patient"].to_numpy(), occasions["time"].to_numpy())
    return np.append(rows[column].to_numpy(dtype=object), np.array([None]))[row]


def _at_contacts(rng: Generator, contacts: pd.DataFrame) -> pd.DataFrame:
    """Only some contacts have a note here, which keeps the trust small; most early ones do."""
    kind = contacts["purpose"].fillna(contacts["kind"])
    shares = {"assessment": 1, "review": 0.3, "crisis": 0.4, "emergency": 0.6, "gp": 0.35}
    share = kind.map(shares).fillna(0).mask(contacts["days_under_care"] < 90, 0.85)
    share = share.mask(kind == "assessment", 1)
    missed = ~contacts["attended"]
    rows = contacts[["patient", "time", "recorded_at", "complaint"]].assign(
        kind=kind.mask(missed, "missed_appointment")
    )
    return rows[happens(rng, share.to_numpy(dtype=float))]


def _on_wards(admissions: pd.DataFrame, spells: pd.DataFrame) -> pd.DataFrame:
    stayed = (admissions["end"] - admissions["start"]).to_numpy()
    rows, number = repeats(np.ceil((stayed - 5) / 21).clip(0).astype(int))
    rounds = admissions.iloc[rows]
    survived = spells[~spells["died"]]
    notes = [
        admissions.assign(kind="admission", time=admissions["start"] + HOUR),
        rounds.assign(kind="ward_round", time=rounds["start"] // 1 + 4 + 21 * number + 10 * HOUR),
        admissions.assign(kind="discharge_summary", time=admissions["end"] - 4 * HOUR),
        survived.assign(kind="medical_review", time=survived["start"] + HOUR),
    ]
    return pd.concat(notes, ignore_index=True)[["patient", "time", "kind", "complaint"]]
