"""Mental-health care week by week: referrals open and close, and relapses end in admission."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from carecast_demo.chance import choose, choose_by, happens, repeats, stack, with_gaps
from carecast_demo.population import SEVERE, Population
from carecast_demo.timeline import (
    HOUR,
    YEAR,
    Timeline,
    afternoon_of,
    any_hour,
    latest_row,
    office_hours,
    week_of,
    within,
)

SERVICES = {
    "community": "CMHT",
    "early_intervention": "Early Intervention",
    "memory": "Memory Service",
    "addictions": "Addictions",
    "crisis": "Crisis Team",
}
_ROUTINE_SOURCES = {"gp": 66, "self": 10, "carer": 4, "social_services": 6, "secondary_care": 14}
_URGENT_SOURCES = {"emergency_department": 50, "gp": 20, "police": 18, "courts": 4, "carer": 8}


@dataclass(frozen=True)
class PsychiatricCare:
    referrals: pd.DataFrame
    admissions: pd.DataFrame  # whole spells in hospital
    contacts: pd.DataFrame


def simulate_psychiatry(
    rng: Generator, people: Population, leaves: np.ndarray, timeline: Timeline
) -> PsychiatricCare:
    episodes, admissions = _follow_patients(rng, people, leaves, timeline)
    episodes = _describe_episodes(rng, people, episodes)
    admissions["referral"] = latest_row(
        episodes, "start", admissions["patient"].to_numpy(), admissions["start"].to_numpy()
    )
    weeks = _weeks_under_care(episodes, timeline)
    crises = _crisis_referrals(rng, people, weeks, episodes, admissions)
    declined = _declined_referrals(rng, people, episodes)
    referrals = pd.concat([episodes, crises, declined], ignore_index=True)
    referrals["team"] = people.locality(referrals["patient"].to_numpy()) + (
        " " + referrals["service"].map(SERVICES).to_numpy(dtype=object)
    )
    referrals["source"] = with_gaps(rng, referrals["source"].to_numpy(dtype=object), 0.04)
    contacts = _contacts(rng, people, weeks, referrals, admissions)
    return PsychiatricCare(referrals, admissions, contacts)


def _follow_patients(
    rng: Generator, people: Population, leaves: np.ndarray, timeline: Timeline
) -> tuple[pd.DataFrame, pd.DataFrame]:
    count = len(people)
    admission_rate = people.typical("weekly_admissions")
    discharge_rate = people.typical("weekly_discharges")
    instability = 0.9 * people.disengagement + 0.5 * people.adversity
    opened = np.full(count, np.nan)
    home_since = np.full(count, -np.inf)
    admitted_before = np.zeros(count)
    episodes, admissions = [], []

    for week in range(timeline.weeks):
        monday = 7.0 * week
        illness = people.weekly_illness[week]
        at_home = (people.first_week <= week) & (home_since < monday - 1) & (monday + 7 < leaves)
        presenting = at_home & (people.first_week == week)
        just_home = np.exp((home_since - monday).clip(max=0) / 45)
        risk = 0.75 * illness + instability + 0.16 * admitted_before.clip(max=4)
        # The first years are a critical period: those at low risk do better, and the rest worse.
        risk += np.exp((people.first_week - week).clip(max=0) / 90) * (risk.clip(max=2.5) - 1.8)
        relapse = admission_rate * np.exp(risk + just_home * (0.7 * illness + 0.3 * instability))
        relapse = np.where(presenting, 60 * admission_rate * np.exp(0.8 * illness), relapse)
        admitted = at_home & happens(rng, 0.16 * np.tanh(relapse / 0.16))

        who = np.flatnonzero(admitted)
        spells = _admit(rng, people, who, week)
        spells["end"] = np.minimum(spells["end"], leaves[who])
        admissions.append(spells)
        home_since[who] = spells["end"]
        admitted_before[who] += 1

        under_care = ~np.isnan(opened)
        settled = discharge_rate * np.exp(-0.6 * illness - 0.5 * instability - 3 * just_home)
        settled *= 0.2 + 0.8 * (monday - opened > 100)
        closing = np.flatnonzero(under_care & at_home & ~admitted & happens(rng, settled))
        closed = office_hours(rng, np.full(len(closing), week))
        episodes.append({"patient": closing, "start": opened[closing], "end": closed})
        opened[closing] = np.nan

        returning = at_home & happens(rng, 0.002 * np.exp(illness))
        referred = np.flatnonzero(~under_care & (presenting | returning))
        opened[referred] = office_hours(rng, np.full(len(referred), week))
        opened[who] = np.where(under_care[who], opened[who], spells["start"] - 2 * HOUR)

    who = np.flatnonzero(~np.isnan(opened))
    episodes.append({"patient": who, "start": opened[who], "end": leaves[who]})
    return stack(episodes), stack(admissions)


def _admit(rng: Generator, people: Population, who: np.ndarray, week: int) -> dict[str, np.ndarray]:
    """Legal status and length of stay. Stays shorten a little every year."""
    illness = people.weekly_illness[week, who]
    severe = np.isin(people.condition[who], SEVERE)
    compulsion = 0.5 * illness + 0.4 * people.disengagement[who] + rng.logistic(size=len(who))
    status = np.digitize(compulsion + 1.2 * severe, [1.5, 3.3])
    start = any_hour(rng, np.full(len(who), week))
    log_days = (
        2.2
        + 0.45 * severe
        + np.array([0, 0.35, 1.0])[status]
        + 0.2 * illness
        + 0.45 * people.adversity[who]
        + 0.012 * (people.age(who, start) - 40)
        - 0.025 * start / YEAR
        + 0.45 * rng.normal(size=len(who))
    )
    return {
        "patient": who,
        "start": start,
        "end": afternoon_of(rng, start + np.exp(log_days).clip(1, 500)),
        "section": np.array(["informal", "2", "3"], dtype=object)[status],
    }


def _describe_episodes(rng: Generator, people: Population, episodes: pd.DataFrame) -> pd.DataFrame:
    patient, start = episodes["patient"].to_numpy(), episodes["start"].to_numpy()
    condition = people.condition[patient]
    first = week_of(start) <= people.first_week[patient]
    young = people.age(patient, start) < 36
    service = np.select(
        [
            condition == "dementia",
            condition == "addiction",
            (condition == "psychosis") & young & first,
        ],
        ["memory", "addictions", "early_intervention"],
        "community",
    )
    pressure = 0.6 * people.illness(patient, start) + 0.3 * people.disengagement[patient]
    urgent = happens(rng, expit(pressure - 1.7 + np.isin(condition, SEVERE)))
    source = choose_by(rng, urgent, {False: _ROUTINE_SOURCES, True: _URGENT_SOURCES})
    source[(source == "gp") & happens(rng, 0.03 * start / YEAR)] = "self"
    return episodes.assign(service=service, source=source, accepted=True)


def _weeks_under_care(episodes: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    first = week_of(episodes["start"])
    last = week_of(episodes["end"].clip(upper=timeline.days - 1))
    referral, elapsed = repeats((last - first + 1).clip(0))
    return pd.DataFrame(
        {
            "referral": referral,
            "patient": episodes["patient"].to_numpy()[referral],
            "week": first[referral] + elapsed,
            "elapsed": elapsed,
        }
    )


def _crisis_referrals(
    rng: Generator,
    people: Population,
    weeks: pd.DataFrame,
    episodes: pd.DataFrame,
    admissions: pd.DataFrame,
) -> pd.DataFrame:
    """A few weeks of home treatment, beside the patient's usual team."""
    illness = people.weekly_illness[weeks["week"], weeks["patient"]]
    crises = weeks[happens(rng, 0.0008 * np.exp(illness))]
    patient, start = crises["patient"].to_numpy(), any_hour(rng, crises["week"].to_numpy())
    episode = episodes.iloc[crises["referral"]]
    end = np.minimum(
        afternoon_of(rng, start + rng.uniform(7, 28, len(start))), episode["end"].array
    )
    found = pd.DataFrame({"patient": patient, "start": start, "end": np.asarray(end)}).assign(
        service="crisis", source=choose(rng, _URGENT_SOURCES, len(start)), accepted=True
    )
    possible = (start > episode["start"].to_numpy()) & (found["end"] > start + 1)
    return found[possible & ~within(admissions, patient, start)]


def _declined_referrals(rng: Generator, people: Population, episodes: pd.DataFrame) -> pd.DataFrame:
    """Some people were turned down a few months before they were taken on."""
    later = episodes[rng.random(len(episodes)) < 0.07]
    start = office_hours(rng, week_of(later["start"]) - rng.integers(4, 40, len(later)))
    found = later.assign(start=start, end=afternoon_of(rng, start + 7), source="gp", accepted=False)
    return found[start > people.arrives[later["patient"]].clip(0)]


def _contacts(
    rng: Generator,
    people: Population,
    weeks: pd.DataFrame,
    referrals: pd.DataFrame,
    admissions: pd.DataFrame,
) -> pd.DataFrame:
    """Everyone is seen often at first. After that, contact follows need."""
    patient, week = weeks["patient"].to_numpy(), weeks["week"].to_numpy()
    elapsed = weeks["elapsed"].to_numpy()
    illness = people.weekly_illness[week, patient]
    need = 0.5 * illness + 0.5 * people.adversity[patient] + 0.6 * people.disengagement[patient]
    rate = people.typical("weekly_contacts")[patient] * np.where(
        elapsed < 13,
        1.8 * np.exp(0.3 * illness),
        np.exp(need.clip(max=2.4) - 0.3 - elapsed.clip(max=200) / 160),
    )
    rows, _ = repeats(rng.poisson(rate * (elapsed > 1)) + (elapsed == 1))
    routine = pd.DataFrame(
        {
            "referral": weeks["referral"].to_numpy()[rows],
            "time": office_hours(rng, week[rows]),
            "purpose": np.where(elapsed[rows] == 1, "assessment", "review"),
        }
    )
    crises = referrals[referrals["service"] == "crisis"]
    rows, visit = repeats(((crises["end"] - crises["start"]) // 4).to_numpy(dtype=int))
    visits = pd.DataFrame(
        {
            "referral": crises.index[rows],
            "time": afternoon_of(rng, crises["start"].to_numpy()[rows] + 1 + 4 * visit),
            "purpose": "crisis",
        }
    )
    contacts = pd.concat([routine, visits], ignore_index=True)
    referral = referrals.iloc[contacts["referral"]].reset_index(drop=True)
    patient, time = referral["patient"].to_numpy(), contacts["time"].to_numpy()
    missed = happens(rng, expit(0.3 * people.disengagement[patient] - 2))
    contacts = contacts.assign(
        patient=patient,
        kind="community",
        team=referral["team"],
        attended=~missed | (contacts["purpose"] == "assessment"),
        days_under_care=time - referral["start"],
    )
    contacts["cost"] = contacts["attended"] * rng.lognormal(5.1, 0.3, len(contacts))
    return contacts[(time < referral["end"]) & ~within(admissions, patient, time)]
