"""Physical illness week by week: admissions to the general hospital, readmissions and deaths."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from carecast_demo.chance import happens, stack
from carecast_demo.population import Population
from carecast_demo.timeline import HOUR, MINUTE, Timeline, afternoon_of, any_hour, office_hours

_SITES = np.array(["Riverside General", "Hilltop General", "Parkway Infirmary"], dtype=object)


def physical_need(people: Population, burden: np.ndarray, day: float) -> np.ndarray:
    """Log relative rate of physical illness, for every patient, given that week's burden."""
    decades_past_55 = (people.age(np.arange(len(people)), day) - 55).clip(0) / 10
    return 0.2 * decades_past_55 + 0.65 * burden + 0.25 * people.frailty


def simulate_general_hospital(
    rng: Generator, people: Population, burden: np.ndarray, timeline: Timeline
) -> tuple[pd.DataFrame, np.ndarray]:
    """Every spell in hospital, and each patient's time of death (infinite for the living)."""
    count = len(people)
    everyone = np.arange(count)
    died = np.full(count, np.inf)
    home_since = np.full(count, -np.inf)
    spells = []

    def admit(who: np.ndarray, start: np.ndarray, planned: bool, need: np.ndarray) -> None:
        # Whoever is readmitted or dies soon after discharge is settled here, in days, not weeks.
        while len(who):
            possible = start + 1 < people.moves_away[who]
            who, start = who[possible], start[possible]
            spell = _draw_spells(rng, who, start, planned, need[who])
            spell["end"] = np.minimum(spell["end"], people.moves_away[who])
            home_since[who] = spell["end"]
            danger = 0.55 * need[who] + 0.8 * spell["acuity"] + 0.5 * ~spell["full_code"]
            dies_in_hospital = happens(rng, expit(0.7 * danger - 5.4))
            dies = dies_in_hospital | happens(rng, expit(0.9 * danger - 5.6))
            later = spell["end"] + 1 + rng.exponential(10, len(who))
            died[who[dies]] = np.where(dies_in_hospital, spell["end"], later)[dies]
            spells.append({**spell, "died": dies_in_hospital})
            returns = ~dies & happens(rng, 0.65 * expit(1.3 * danger - 3.2))
            who, start, planned = who[returns], later[returns], False
            start = np.floor(start) + any_hour(rng, np.zeros(len(who))) % 1

    for week in range(timeline.weeks):
        monday = 7.0 * week
        need = physical_need(people, burden[week], monday)
        at_home = (people.arrives < monday) & (home_since < monday - 1) & np.isinf(died)
        rate = np.exp(1.4 * need.clip(max=3.6) + 0.12 * timeline.winter(monday) + 0.0002 * week)
        event = rng.random(count)
        urgent, planned = 0.0005 * rate, 0.00035 * np.sqrt(rate)
        dying = 0.00006 * np.exp(0.5 * need + 0.06 * (people.age(everyone, monday) - 60))

        who = np.flatnonzero(at_home & (event < urgent))
        admit(who, any_hour(rng, np.full(len(who), week)) + 6 * HOUR, False, need)
        who = np.flatnonzero(at_home & (event >= urgent) & (event < urgent + planned))
        admit(who, office_hours(rng, np.full(len(who), week)), True, need)
        who = np.flatnonzero(at_home & (event > 1 - dying))
        died[who] = any_hour(rng, np.full(len(who), week))

    return stack(spells), np.where(died <= people.moves_away, died, np.inf)


def _draw_spells(
    rng: Generator, who: np.ndarray, start: np.ndarray, planned: bool, need: np.ndarray
) -> dict[str, np.ndarray]:
    acuity = rng.normal(size=len(who)) + 0.2 * need - 1.2 * planned
    days = np.exp(0.9 + 0.2 * need + 0.35 * acuity + 0.6 * rng.normal(size=len(who)))
    return {
        "patient": who,
        "start": start,
        "end": afternoon_of(rng, start + days.clip(1, 90)),
        "planned": np.full(len(who), planned),
        "need": need,
        "acuity": acuity,
        "full_code": happens(rng, expit(3.8 - need - 0.3 * acuity)),
    }


def general_stays(rng: Generator, people: Population, spells: pd.DataFrame) -> pd.DataFrame:
    """One row per hospital: some of the longer spells are transferred to another site."""
    home_site = people.practice[spells["patient"]] % len(_SITES)
    stays = spells[["patient", "start", "end"]].assign(
        spell=spells.index,
        ward="general",
        method=np.where(spells["planned"], "elective", "emergency"),
        site=_SITES[home_site],
    )
    moved = afternoon_of(rng, spells["start"].to_numpy() + rng.uniform(1, 4, len(spells)))
    moves = (moved < spells["end"] - 1) & (rng.random(len(spells)) < 0.12)
    onward = stays.assign(start=moved + 45 * MINUTE, method="transfer", site=_SITES[home_site - 1])
    stays.loc[moves, "end"] = moved[moves]
    stays = pd.concat([stays, onward[moves]], ignore_index=True)
    nights = np.floor(stays["end"]) - np.floor(stays["start"])
    return stays.assign(cost=(900 + 380 * nights) * rng.lognormal(0, 0.25, len(stays)))


def admission_scores(rng: Generator, spells: pd.DataFrame) -> pd.DataFrame:
    """Stand-ins for LAPS2 (acute physiology) and COPS2 (comorbidity), and the care directive."""
    count = len(spells)
    laps2 = 55 + 28 * spells["acuity"] + 9 * rng.normal(size=count)
    cops2 = 10 + 24 * (spells["need"] + 0.25 * rng.normal(size=count)).clip(0)
    scored = spells[["patient"]].assign(time=spells["start"] - 20 * MINUTE)
    scores = {"laps2": laps2.clip(0), "cops2": cops2, "full_code": spells["full_code"] * 1.0}
    rows = pd.concat(
        [scored.assign(name=name, value=value.round()) for name, value in scores.items()],
        ignore_index=True,
    )
    return rows[rng.random(len(rows)) > 0.02]
