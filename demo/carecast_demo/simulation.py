"""One block of patients, from their hidden state to every version of every record."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from carecast_demo import psychiatric_records as psychiatric
from carecast_demo.general_hospital import (
    admission_scores,
    general_stays,
    simulate_general_hospital,
)
from carecast_demo.notes import write_notes
from carecast_demo.occasions import find_occasions, hidden_state
from carecast_demo.physical_contacts import (
    admission_complaints,
    physical_contacts,
    physical_diagnoses,
)
from carecast_demo.population import describe_patients, draw_population, weekly_burden
from carecast_demo.psychiatry import simulate_psychiatry
from carecast_demo.recording import entered, opened_and_closed, with_first_attempts
from carecast_demo.timeline import YEAR, Timeline, latest_row, within

_INFLATION = 1.035
# Fewer patients are cut from a crowd of this size, in which every kind of event is sure to occur.
_SMALLEST_CROWD = 300


def simulate(
    rng: Generator, count: int, timeline: Timeline, text_signal: float
) -> dict[str, pd.DataFrame]:
    """Tables with times in days. A row's label is its number, which its versions share."""
    people = draw_population(rng, max(count, _SMALLEST_CROWD), timeline)
    burden = weekly_burden(people, timeline.weeks)
    spells, died = simulate_general_hospital(rng, people, burden, timeline)
    leaves = np.minimum(died, people.moves_away)
    care = simulate_psychiatry(rng, people, leaves, timeline)
    spells = _apart_from(spells, care.admissions)
    spells["complaint"] = admission_complaints(rng, spells)

    general = general_stays(rng, people, spells).join(spells["complaint"], on="spell")
    wards = psychiatric.ward_stays(rng, people, care.admissions)
    stays = pd.concat([general, wards], ignore_index=True)

    visits = physical_contacts(rng, people, burden, spells, timeline)
    contacts = pd.concat([care.contacts, visits], ignore_index=True)
    patient, time = contacts["patient"].to_numpy(), contacts["time"].to_numpy()
    here = (time > people.arrives[patient] + 1) & (time < leaves[patient])
    contacts = contacts[here & ~within(stays, patient, time)].reset_index(drop=True)
    contacts = entered(rng, contacts, late=0.08, at_once=contacts["kind"] == "emergency")
    stays["cost"] *= _INFLATION ** (stays["start"] // YEAR)
    contacts["cost"] *= _INFLATION ** (contacts["time"] // YEAR)

    reviews = psychiatric.formal_reviews(care)
    codes = psychiatric.draw_codes(rng, people)
    coded = entered(rng, psychiatric.coded_diagnoses(rng, people, codes, reviews), late=0.15)
    physical = physical_diagnoses(rng, people, general, contacts)
    physical = entered(rng, physical, late=0.3, at_once=physical["setting"] == "emergency")
    visit_recorded = physical["contact"].map(contacts["recorded_at"])
    physical["recorded_at"] = np.fmax(physical["recorded_at"], visit_recorded)
    drugs = entered(rng, psychiatric.prescriptions(rng, people, reviews), late=0.03)
    honos = entered(rng, psychiatric.honos_ratings(rng, people, reviews), late=0.05)
    scores = admission_scores(rng, spells)

    tables = {
        "patients": describe_patients(rng, people, died),
        "referrals": opened_and_closed(care.referrals),
        "stays": opened_and_closed(stays),
        "contacts": with_first_attempts(rng, contacts, 0.05, attended=~contacts["attended"]),
        "diagnoses": pd.concat([coded, physical], ignore_index=True),
        "medications": drugs,
        "observations": pd.concat(
            [
                with_first_attempts(rng, honos, 0.05, value=(honos["value"] + 1) % 5),
                scores.assign(recorded_at=scores["time"]),
            ]
        ),
        "legal_status": opened_and_closed(psychiatric.legal_status(rng, care.admissions)),
    }
    # Notes are drawn last, so that the text signal changes no other table.
    occasions = find_occasions(rng, people, contacts, care.admissions, spells, coded, drugs)
    state = hidden_state(people, codes, drugs, occasions)
    tables["notes"] = write_notes(rng, occasions, state, text_signal)
    return {
        name: _known_by(rows[rows["patient"] < count], timeline.days)
        for name, rows in tables.items()
    }


def _apart_from(spells: pd.DataFrame, admissions: pd.DataFrame) -> pd.DataFrame:
    """The general spells that do not come within a day of a psychiatric one."""
    row = latest_row(
        admissions, "start", spells["patient"].to_numpy(), spells["end"].to_numpy() + 1
    )
    ended = np.append(admissions["end"].to_numpy(), -np.inf)[row]
    return spells[ended + 1 < spells["start"]].reset_index(drop=True)


def _known_by(rows: pd.DataFrame, day: int) -> pd.DataFrame:
    if "recorded_at" in rows:
        known = rows[rows["recorded_at"] < day - 1e-6]
        return known.sort_values(["patient", "recorded_at"], kind="stable")
    dates = ("registered_to", "death_date")
    return rows.assign(**{name: rows[name].where(rows[name] < day) for name in dates})
