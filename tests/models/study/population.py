"""A small population in which notes foretell admission, quick enough to fit many times."""

import random
from datetime import UTC, date, datetime, timedelta
from functools import cache

from carecast_models.running import run_study
from tests.models.features.making import ZONE, frames, study

NOW = datetime(2024, 6, 1, tzinfo=UTC)
STUDY = """
look_back = "30 days"
cohort = { entry = "referral", keep = "first_on_file", age = { at_least = 18 } }
index = { after = "30 days" }
method = { name = "plain" }

[outcome]
label = "an admission"
horizon = "6 months"
add = [{ table = "stays" }]

[predictors]
age = { table = "patients", column = "age" }
sex = { table = "patients", column = "sex" }
contacts = { table = "contacts" }
text_has_notes = { table = "notes", aggregate = "any" }
text = { table = "mentions", split = "concept", min_patients = 1 }
"""


@cache
def _rows():
    chance, tables = (
        random.Random(0),
        {name: [] for name in ("patients", "referrals", "stays", "contacts", "notes")},
    )
    for number in range(1000):
        patient = {"patient_id": f"{number:04}"}
        start = date(2020, 1, 1) + timedelta(number * 4 * 365 // 1000)
        unwell = chance.random() < 0.3

        def on(days, start=start):
            return str(start + timedelta(days))

        tables["patients"].append(
            patient
            | {
                "birth_date": f"{chance.randrange(1940, 2000)}-01-01",
                "sex": "other" if number % 50 == 7 else chance.choice(["female", "male"]),
                "practice": chance.choice("AB"),
                "imd_quintile": chance.randint(1, 5),
                "opt_out": number % 100 == 0,
            }
        )
        tables["referrals"].append(patient | {"referral_id": f"r{number}", "start": on(0)})
        tables["contacts"] += [
            patient | {"contact_id": f"c{number}-{day}", "time": on(day)}
            for day in range(chance.randrange(4) + unwell)
        ]
        if number % 10:
            said = "Has paranoia" if unwell else chance.choice(["Has low_mood", "Well"])
            text = f"{said}. On olanzapine" if start.year == 2022 else said
            tables["notes"].append(patient | {"note_id": f"n{number}", "time": on(5), "text": text})
        if chance.random() < (0.7 if unwell else 0.1):
            span = {"start": on(40), "end": on(41 + chance.randrange(10 * (start.year - 2019)))}
            tables["stays"].append(
                patient | span | {"stay_id": f"s{number}", "method": "emergency"}
            )
    return tables


@cache
def _frames():
    return frames(**_rows())


def records(*without):
    return {name: frame for name, frame in _frames().items() if name not in without}


def run(changes=None, tables=None, **options):
    chosen = study(STUDY).changed(changes or {})
    return run_study(chosen, tables or records(), timezone=ZONE, now=NOW, **options)
