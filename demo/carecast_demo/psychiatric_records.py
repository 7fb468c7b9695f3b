"""What mental-health care leaves in the record: ward stays, sections, HoNOS, codes and drugs."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from carecast_demo.chance import choose, choose_by, happens
from carecast_demo.population import SEVERE, Population
from carecast_demo.psychiatry import PsychiatricCare
from carecast_demo.reference import reference
from carecast_demo.timeline import HOUR, YEAR, afternoon_of

_BED_DAY_COSTS = {"acute": 480, "older_adult": 540, "picu": 890}
_SECTION_2_DAYS = 28

# Each HoNOS item: its usual level, its weights on illness, disengagement, adversity and frailty,
# and the conditions that raise it.
_HONOS = [
    (-0.1, (0.5, 0.2, 0.0, 0.0), ("bipolar", "personality")),
    (-0.6, (0.4, 0.0, 0.1, 0.0), ("depression", "personality")),
    (-0.3, (0.1, 0.3, 0.1, 0.0), ("addiction",)),
    (0.0, (0.2, 0.0, 0.1, 0.2), ("dementia",)),
    (0.3, (0.0, 0.0, 0.0, 0.6), ("dementia",)),
    (-0.4, (0.6, 0.0, 0.0, 0.0), SEVERE),
    (0.6, (0.4, 0.0, 0.1, 0.0), ("depression", "anxiety", "personality")),
    (1.0, (0.4, 0.0, 0.0, 0.0), ("anxiety",)),
    (0.8, (0.2, 0.1, 0.3, 0.0), ("personality",)),
    (0.5, (0.3, 0.0, 0.3, 0.2), ("dementia",)),
    (0.0, (0.0, 0.0, 0.4, 0.0), ()),
    (0.4, (0.1, 0.0, 0.3, 0.0), ()),
]


def ward_stays(rng: Generator, people: Population, admissions: pd.DataFrame) -> pd.DataFrame:
    """One row per ward. People admitted to intensive care move on to an ordinary ward."""
    patient, start = admissions["patient"].to_numpy(), admissions["start"].to_numpy()
    detained = (admissions["section"] != "informal").to_numpy()
    older = people.age(patient, start) >= 66
    intensive = detained & ~older & happens(rng, expit(0.7 * people.illness(patient, start) - 2.6))
    assessed_first = ~intensive & ~older & (rng.random(len(start)) < 0.15)
    stays = admissions[["patient", "referral", "start", "end"]].assign(
        ward=np.where(older, "older_adult", "acute"),
        method=np.where(detained | (rng.random(len(start)) < 0.85), "emergency", "elective"),
        site=np.where(people.practice[patient] % 2, "Alder House", "Birch House"),
    )
    moved = afternoon_of(rng, start + rng.uniform(2, np.where(intensive, 21, 6)))
    moves = (intensive | assessed_first) & (moved < stays["end"] - 1)
    onward = stays.assign(start=moved, method="transfer")[moves]
    stays.loc[moves, "end"] = moved[moves]
    stays.loc[intensive, "ward"] = "picu"
    stays = pd.concat([stays, onward], ignore_index=True)
    nights = np.floor(stays["end"]) - np.floor(stays["start"])
    return stays.assign(cost=nights * stays["ward"].map(_BED_DAY_COSTS))


def legal_status(rng: Generator, admissions: pd.DataFrame) -> pd.DataFrame:
    """A section 2 runs out after 28 days; the patient then stays under section 3 or informally."""
    first = admissions[["patient", "start", "end", "section"]].copy()
    expiry = first["start"] + _SECTION_2_DAYS
    expires = (first["section"] == "2") & (first["end"] > expiry + 1)
    then = first.assign(start=expiry, section=choose(rng, ["3", "informal"], len(first)))[expires]
    by_police = (first["section"] == "2") & (rng.random(len(first)) < 0.2) & (first["start"] > 1)
    held = first.assign(start=first["start"] - 1.5 * HOUR, end=first["start"], section="136")
    first.loc[expires, "end"] = expiry[expires]
    return pd.concat([first, then, held[by_police]], ignore_index=True)


def formal_reviews(care: PsychiatricCare) -> pd.DataFrame:
    """The occasions for ratings and codes: assessment, admission, discharge, the yearly review."""
    seen = care.contacts[care.contacts["attended"]].sort_values("time", kind="stable")
    yearly = seen.assign(year=seen["days_under_care"] // YEAR).drop_duplicates(["referral", "year"])
    admitted = care.admissions.assign(time=care.admissions["start"] + 3 * HOUR, on_ward=True)
    leaving = admitted.assign(time=admitted["end"] - 2 * HOUR)
    columns = ["patient", "referral", "time", "on_ward"]
    reviews = [yearly.assign(on_ward=False)[columns], admitted[columns], leaving[columns]]
    return pd.concat(reviews).sort_values("time", kind="stable", ignore_index=True)


def honos_ratings(rng: Generator, people: Population, reviews: pd.DataFrame) -> pd.DataFrame:
    """Noisy ratings of the hidden state. More are filled in as the years go by."""
    rated = reviews[happens(rng, 0.5 + 0.3 * reviews["on_ward"] + 0.03 * reviews["time"] / YEAR)]
    patient, time = rated["patient"].to_numpy(), rated["time"].to_numpy()
    state = np.column_stack(
        [
            people.illness(patient, time),
            people.disengagement[patient],
            people.adversity[patient],
            people.frailty[patient],
        ]
    )
    rater = 0.35 * rng.normal(size=len(rated))
    items = []
    for number, (usual, weights, raised_by) in enumerate(_HONOS, start=1):
        level = usual + (state * weights).sum(axis=1) + rater + rng.normal(size=len(rated))
        level += 1.5 * np.isin(people.condition[patient], raised_by)
        item = rated.assign(name=f"honos_{number}", value=level.round().clip(0, 4) + 0.0)
        items.append(item[rng.random(len(item)) > 0.02])
    return pd.concat(items, ignore_index=True)


def draw_codes(rng: Generator, people: Population) -> np.ndarray:
    """Each patient's psychiatric diagnosis, whether or not anyone has coded it yet."""
    options = {name: facts["codes"] for name, facts in reference("psychiatric").items()}
    return choose_by(rng, people.condition, options)


def coded_diagnoses(
    rng: Generator, people: Population, codes: np.ndarray, reviews: pd.DataFrame
) -> pd.DataFrame:
    coded = reviews[happens(rng, np.where(reviews["on_ward"], 0.95, 0.7))]
    patient = coded["patient"].to_numpy()
    primary = coded.assign(code=codes[patient], primary=True)
    misuse = happens(rng, expit(0.7 * people.disengagement[patient] - 3.2))
    misuse &= ~np.isin(people.condition[patient], ("dementia", "addiction"))
    substance = choose(rng, {"F12.1": 5, "F10.1": 4, "F14.1": 1}, len(people))
    secondary = coded.assign(code=substance[patient], primary=False)[misuse]
    return pd.concat([primary, secondary], ignore_index=True).assign(setting="mental_health")


def prescriptions(rng: Generator, people: Population, reviews: pd.DataFrame) -> pd.DataFrame:
    """A first drug, changed for good at a review that finds the patient still very unwell."""
    drugs, prescribing = reference("psychiatric"), reference("prescribing")
    first, second = (
        choose_by(rng, people.condition, {name: facts[line] for name, facts in drugs.items()})
        for line in ("first_line", "second_line")
    )
    on_depot = np.isin(people.condition, SEVERE) & happens(rng, expit(people.disengagement - 0.5))
    second[on_depot] = choose(rng, prescribing["depots"], int(on_depot.sum()))

    patient = reviews["patient"].to_numpy()
    illness = people.illness(patient, reviews["time"].to_numpy())
    failing = happens(rng, expit(illness - 2.8)) & reviews["patient"].duplicated()
    changed = failing.groupby(patient).cummax().to_numpy()
    regular = reviews.assign(
        name=np.where(changed, second[patient], first[patient]),
        first_drug=first[patient],
        regular=True,
    )
    sedatives = reviews.assign(
        name=choose(rng, prescribing["sedatives"], len(reviews)), regular=False
    )[happens(rng, expit(0.6 * illness - 2 + reviews["on_ward"]))]
    return pd.concat([regular, sedatives], ignore_index=True)
