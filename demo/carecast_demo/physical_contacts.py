"""Visits to the emergency department, clinics and practices, and the codes that they leave."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from carecast_demo.chance import choose, choose_by, happens, with_gaps
from carecast_demo.general_hospital import physical_need
from carecast_demo.population import Population
from carecast_demo.reference import reference
from carecast_demo.timeline import HOUR, Timeline, any_hour, office_hours

_PRONE_TO_CRISIS = ("personality", "addiction")
_SETTINGS = {"gp": "primary_care", "outpatient": "outpatient", "emergency": "emergency"}


def _draw_complaints(rng: Generator, groups: np.ndarray) -> np.ndarray:
    complaints = reference("physical")["complaints"]
    return choose_by(rng, groups, {group: list(codes) for group, codes in complaints.items()})


def admission_complaints(rng: Generator, spells: pd.DataFrame) -> np.ndarray:
    frail = happens(rng, expit(1.5 * spells["need"].to_numpy() - 2.5))
    return _draw_complaints(
        rng, np.select([spells["planned"], frail], ["planned", "frail"], "acute")
    )


def physical_contacts(
    rng: Generator, people: Population, burden: np.ndarray, spells: pd.DataFrame, timeline: Timeline
) -> pd.DataFrame:
    weeks = range(timeline.weeks)
    need = np.array([physical_need(people, burden[week], 7.0 * week) for week in weeks])
    winter = np.array([timeline.winter(7.0 * week) for week in weeks])[:, None]
    reliance = people.reliance_on_emergency_care + 0.7 * np.isin(people.condition, _PRONE_TO_CRISIS)
    attendance = 1.15 * reliance + 0.3 * people.weekly_illness + 0.15 * need + 0.08 * winter
    visits = [
        _walk_ins(rng, people, reliance, 0.16 * np.tanh(0.0019 * np.exp(attendance) / 0.16)),
        _admitted_from_emergency(rng, spells),
        _appointments(rng, "gp", 0.006 * np.exp(0.95 * need.clip(max=3.6)), doctors=0.6, cost=42),
        _appointments(
            rng, "outpatient", 0.0015 * np.exp(need.clip(max=3.6)), doctors=0.7, cost=165
        ),
    ]
    return pd.concat(visits, ignore_index=True)


def _walk_ins(
    rng: Generator, people: Population, reliance: np.ndarray, weekly_chance: np.ndarray
) -> pd.DataFrame:
    """Emergency visits that end at home. Frequent visitors come in distress, and often leave."""
    week, patient = np.nonzero(happens(rng, weekly_chance))
    habit = reliance[patient]
    distress = happens(rng, expit(1.2 * habit - 2.8)) & (people.age(patient, 7.0 * week) > 14)
    arrival = {
        False: {"walk_in": 82, "ambulance": 18},
        True: {"walk_in": 40, "ambulance": 48, "police": 12},
    }
    outcome = choose(rng, {"discharged": 80, "referred": 20}, len(week))
    left = happens(rng, expit(0.9 * habit - 3.8))
    return pd.DataFrame(
        {
            "patient": patient,
            "time": any_hour(rng, week),
            "kind": "emergency",
            "attended": True,
            "arrival_mode": with_gaps(rng, choose_by(rng, distress, arrival), 0.02),
            "triage": with_gaps(
                rng, rng.normal(3.7 - 0.6 * distress, 0.7).round().clip(2, 5), 0.02
            ),
            "disposal": np.where(left, "left_before_treatment", outcome),
            "cost": rng.lognormal(5.2, 0.35, len(week)),
            "complaint": _draw_complaints(rng, np.where(distress, "distress", "minor")),
        }
    )


def _admitted_from_emergency(rng: Generator, spells: pd.DataFrame) -> pd.DataFrame:
    urgent = spells[~spells["planned"] & (rng.random(len(spells)) < 0.88)]
    count, acuity = len(urgent), urgent["acuity"].to_numpy()
    return urgent[["patient", "complaint"]].assign(
        time=urgent["start"] - rng.uniform(2, 6, count) * HOUR,
        kind="emergency",
        attended=True,
        arrival_mode=np.where(happens(rng, expit(0.4 + acuity)), "ambulance", "walk_in"),
        triage=rng.normal(2.8 - 0.5 * acuity, 0.5).round().clip(1, 4),
        disposal="admitted",
        cost=rng.lognormal(5.7, 0.3, count),
    )


def _appointments(
    rng: Generator, kind: str, weekly_chance: np.ndarray, doctors: float, cost: float
) -> pd.DataFrame:
    week, patient = np.nonzero(happens(rng, weekly_chance))
    attended = rng.random(len(week)) > 0.06
    return pd.DataFrame(
        {
            "patient": patient,
            "time": office_hours(rng, week),
            "kind": kind,
            "attended": attended,
            "clinician": np.where(rng.random(len(week)) < doctors, "doctor", "nurse"),
            "cost": attended * cost * rng.lognormal(0, 0.2, len(week)),
        }
    )


def physical_diagnoses(
    rng: Generator, people: Population, stays: pd.DataFrame, contacts: pd.DataFrame
) -> pd.DataFrame:
    """The reason for each stay and emergency visit, and some of the conditions the patient has."""
    discharges = stays.assign(stay=stays.index, time=stays["end"], setting="inpatient")
    seen = contacts[contacts["attended"] & contacts["kind"].isin(_SETTINGS)]
    visits = seen.assign(contact=seen.index, setting=seen["kind"].map(_SETTINGS))
    columns = ["patient", "time", "setting", "stay", "contact"]
    occasions = pd.concat([discharges, visits], ignore_index=True)
    reasons = occasions.dropna(subset="complaint")
    reasons = reasons[columns].assign(code=reasons["complaint"], primary=True)

    known = occasions[columns].merge(people.long_term[["patient", "code", "onset"]], on="patient")
    thoroughness = {"inpatient": 0.85, "outpatient": 0.35, "primary_care": 0.3, "emergency": 0.0}
    noted = happens(rng, known["setting"].map(thoroughness).to_numpy(dtype=float))
    background = known[noted & (known["onset"] < known["time"])].assign(primary=False)
    return pd.concat([reasons, background.drop(columns="onset")], ignore_index=True)
