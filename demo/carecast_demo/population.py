"""Who the patients are, and the hidden course of illness that everything else follows from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, logit

from carecast_demo.chance import choose, choose_by, happens, with_gaps
from carecast_demo.reference import reference
from carecast_demo.timeline import YEAR, Timeline, week_of

PRACTICES = 24
LOCALITIES = np.array(["North", "East", "South", "West"], dtype=object)


class Condition(NamedTuple):
    share: float
    under_care_at_start: float
    youngest: float  # age at first presentation is this plus a skewed number of years
    further_years: float
    female: float
    weekly_admissions: float
    weekly_contacts: float
    weekly_discharges: float


CONDITIONS = {
    "psychosis": Condition(0.25, 0.30, 17, 19, 0.40, 0.0016, 0.15, 0.003),
    "bipolar": Condition(0.08, 0.28, 18, 20, 0.56, 0.0014, 0.14, 0.005),
    "depression": Condition(0.17, 0.03, 16, 29, 0.60, 0.00022, 0.14, 0.018),
    "anxiety": Condition(0.10, 0.02, 14, 25, 0.62, 0.00007, 0.12, 0.024),
    "personality": Condition(0.06, 0.08, 17, 13, 0.72, 0.00050, 0.17, 0.012),
    "dementia": Condition(0.19, 0.02, 68, 15, 0.60, 0.00014, 0.09, 0.016),
    "addiction": Condition(0.02, 0.08, 19, 22, 0.32, 0.00010, 0.16, 0.020),
    # Known to the general hospital and to a practice, but never to mental-health services.
    "none": Condition(0.13, 0.0, 65, 17, 0.53, 0.0, 0.0, 0.0),
}
_NEW_PATIENTS_BY_YEAR = (5, 15, 19.5, 20, 20.2, 20.3)
SEVERE = ("psychosis", "bipolar")


@dataclass(frozen=True)
class Population:
    """Arrays with one entry per patient. The traits are standard scores that no record holds."""

    condition: np.ndarray
    born: np.ndarray
    sex: np.ndarray
    deprivation: np.ndarray  # quintile, 1 the most deprived
    practice: np.ndarray
    arrives: np.ndarray
    moves_away: np.ndarray
    first_week: np.ndarray  # of mental-health care; past the last week for those with none
    disengagement: np.ndarray
    adversity: np.ndarray
    frailty: np.ndarray
    reliance_on_emergency_care: np.ndarray
    weekly_illness: np.ndarray  # weeks by patients
    long_term: pd.DataFrame  # patient, code, name, onset, burden

    def __len__(self) -> int:
        return len(self.condition)

    def typical(self, field: str) -> np.ndarray:
        """A figure of each patient's condition."""
        return _typical(self.condition, field)

    def age(self, patient: np.ndarray, day: np.ndarray | float) -> np.ndarray:
        return (day - self.born[patient]) / YEAR

    def illness(self, patient: np.ndarray, day: np.ndarray) -> np.ndarray:
        week = np.clip(week_of(day), 0, len(self.weekly_illness) - 1)
        return self.weekly_illness[week, patient]

    def locality(self, patient: np.ndarray) -> np.ndarray:
        return LOCALITIES[self.practice[patient] % len(LOCALITIES)]


def draw_population(rng: Generator, count: int, timeline: Timeline) -> Population:
    condition = choose(rng, {name: c.share for name, c in CONDITIONS.items()}, count).astype(str)
    established = happens(rng, _typical(condition, "under_care_at_start"))
    year = choose(rng, dict(enumerate(_NEW_PATIENTS_BY_YEAR)), count).astype(int)
    share_of_time = (year + rng.random(count)) / len(_NEW_PATIENTS_BY_YEAR)
    presents = np.where(established, rng.uniform(0, 84, count), timeline.days * share_of_time)
    further = _typical(condition, "further_years") * rng.weibull(1.9, count) / 0.89
    age = np.minimum(_typical(condition, "youngest") + further + 6 * established, 98)
    unreferred = condition == "none"
    age = np.where(unreferred & (rng.random(count) < 0.25), rng.uniform(1, 65, count), age)
    born = np.floor(presents - age * YEAR)

    practice = rng.integers(0, PRACTICES, count)
    poverty = 0.8 * rng.normal(size=count) + 0.6 * np.linspace(-1.7, 1.7, PRACTICES)[practice]
    adversity = 0.3 * poverty + 0.95 * rng.normal(size=count)
    disengagement = 0.2 * adversity + 0.98 * rng.normal(size=count)
    frailty = 0.2 * poverty + 0.98 * rng.normal(size=count)
    newcomer = rng.random(count) < 0.08
    return Population(
        condition=condition,
        born=born,
        sex=_draw_sex(rng, condition),
        deprivation=5 - np.digitize(poverty, [-1.15, -0.6, -0.05, 0.6]),
        practice=practice,
        arrives=np.floor(
            np.where(newcomer, presents * rng.random(count) - 8, -rng.uniform(0, 25, count) * YEAR)
        ).clip(born + 1),
        moves_away=presents + 30 + rng.exponential(60 * YEAR, count),
        first_week=np.where(unreferred, timeline.weeks, week_of(presents)),
        disengagement=disengagement,
        adversity=adversity,
        frailty=frailty,
        reliance_on_emergency_care=0.3 * adversity + 0.95 * rng.normal(size=count),
        weekly_illness=_draw_course(rng, week_of(presents), timeline.weeks) * ~unreferred,
        long_term=_draw_long_term_conditions(rng, born, frailty, timeline),
    )


def describe_patients(rng: Generator, people: Population, died: np.ndarray) -> pd.DataFrame:
    """The patients table, with the gaps that a trust's own has."""
    count = len(people)
    everyone = np.arange(count)
    stage = np.digitize(people.age(everyone, 0) - 6 * people.adversity.clip(0), [16, 26, 68])
    marital_status = {
        0: {"single": 1},
        1: {"single": 92, "married": 7, "separated": 1},
        2: {"single": 46, "married": 34, "divorced": 12, "separated": 5, "widowed": 3},
        3: {"single": 10, "married": 44, "divorced": 10, "separated": 2, "widowed": 34},
    }
    partnership = choose_by(rng, stage, marital_status)
    strained = happens(rng, expit(people.reliance_on_emergency_care + 0.5 * people.adversity - 2))
    partnership[strained & (partnership == "married")] = "separated"
    ethnicity = {"white": 62, "black": 16, "asian": 12, "mixed": 5, "other": 5}
    return pd.DataFrame(
        {
            "patient": everyone,
            "birth_date": people.born,
            "sex": with_gaps(rng, people.sex, 0.002),
            "ethnicity": with_gaps(rng, choose(rng, ethnicity, count), 0.08),
            "marital_status": with_gaps(rng, partnership, 0.12),
            "imd_quintile": with_gaps(rng, people.deprivation, 0.02),
            "practice": [f"Practice {number + 1:02}" for number in people.practice],
            "registered_from": people.arrives,
            "registered_to": np.minimum(people.moves_away, died),
            "death_date": died,
            "opt_out": rng.random(count) < 0.04,
            "synthetic": True,
        }
    )


def _typical(condition: np.ndarray, field: str) -> np.ndarray:
    return np.select(
        [condition == name for name in CONDITIONS], [getattr(c, field) for c in CONDITIONS.values()]
    )


def _draw_sex(rng: Generator, condition: np.ndarray) -> np.ndarray:
    sex = np.where(happens(rng, _typical(condition, "female")), "female", "male").astype(object)
    sex[rng.random(len(sex)) < 0.004] = "other"
    return sex


def _draw_course(rng: Generator, first_week: np.ndarray, weeks: int) -> np.ndarray:
    """A lasting severity, relapses that come and go over months, and a peak at presentation."""
    count = len(first_week)
    persistence = 0.97
    severity = 0.8 * rng.normal(size=count)
    relapse = 0.6 * rng.normal(size=count)
    course = np.empty((weeks, count), dtype=np.float32)
    for week in range(weeks):
        relapse = persistence * relapse + 0.6 * np.sqrt(1 - persistence**2) * rng.normal(size=count)
        course[week] = severity + relapse + 0.6 * np.exp(-np.abs(week - first_week) / 6)
    return course


def _draw_long_term_conditions(
    rng: Generator, born: np.ndarray, frailty: np.ndarray, timeline: Timeline
) -> pd.DataFrame:
    """Prevalence is logistic in age and frailty, which gives each person an age of onset."""
    known = pd.DataFrame(reference("physical")["long_term"])
    resistance = rng.logistic(size=(len(born), len(known))) - 0.8 * frailty[:, None]
    decades = (resistance - logit(known["at_65"].to_numpy())) / known["per_decade"].to_numpy()
    onset = born[:, None] + (65 + 10 * decades).clip(known["youngest"].to_numpy()) * YEAR
    patient, which = np.nonzero(onset < timeline.days)
    found = known[["code", "name", "burden"]].iloc[which].reset_index(drop=True)
    return found.assign(patient=patient, onset=onset[patient, which])


def weekly_burden(people: Population, weeks: int) -> np.ndarray:
    """The summed weight of long-term conditions, weeks by patients, levelling off at 4."""
    gained = np.zeros((weeks, len(people)), dtype=np.float32)
    rows = people.long_term
    np.add.at(gained, (week_of(rows["onset"]).clip(0), rows["patient"]), rows["burden"])
    return 8 * expit(gained.cumsum(axis=0) / 2) - 4
