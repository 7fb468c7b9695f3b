"""Random histories, crowded onto midnights, month ends and the clock changes of 2023."""

from datetime import UTC, date, datetime, time, timedelta

from tests.models.features.making import LONDON

PATIENTS = ["a", "b", "c"]
TABLES = ["stays", "referrals", "contacts", "observations", "diagnoses", "notes"]
_CENTRES = [date(2023, 3, 26), date(2023, 10, 29), date(2023, 2, 28)]
_TIMES = [
    time.min,
    time(0, 0, 0, 1),
    time(0, 30),
    time(1, 30),
    time(1, 30, fold=1),
    time(12),
    time.max,
]
_SENTENCES = ["paranoia at night", "paranoia with agitation", "agitation", "low_mood", "well"]


class Histories:
    def __init__(self, random):
        self.random = random
        self.centre = random.choice(_CENTRES)

    def moment(self):
        pick = self.random.choice
        days = pick([0, 0, 1, 2, 3, 7, 14, 28, 29, 30, 31, 33]) * pick([-1, 1])
        return datetime.combine(self.centre + timedelta(days), pick(_TIMES), LONDON).astimezone(UTC)

    def row(self, table):
        pick = self.random.choice
        name = str(self.random.randrange(14))
        row = {
            "patient_id": pick(PATIENTS),
            "recorded_at": pick([None, self.moment(), self.moment()]),
        }
        start, end = sorted([self.moment(), self.moment()])
        short = start + timedelta(hours=pick([0, 5, 24, 60]))
        span = {"start": start, "end": pick([None, end, short, short, short, short])}
        event = {"time": self.moment()}
        return (
            row
            | {
                "stays": span
                | {
                    "stay_id": name,
                    "ward": pick(["acute", "picu"]),
                    "method": pick(["emergency", "elective", "transfer"]),
                    "cost": pick([None, 0.1, 2500.75]),
                    "funder": pick([None, "nhs", "private"]),
                },
                "referrals": span | {"referral_id": name},
                "contacts": event
                | {
                    "contact_id": name,
                    "attended": pick([True, True, False]),
                    "team": pick([None, "n", "s"]),
                },
                "observations": event
                | {"name": pick("aab"), "value": pick([-3.5, 0, 0.1, 0.2, 1e9])},
                "diagnoses": event | {"code": pick(["F200", "F29", "F31", "F10"])},
                "notes": event
                | {"note_id": name, "text": ". ".join(self.random.sample(_SENTENCES, 2))},
            }[table]
        )

    def history(self):
        history = {"patients": [{"patient_id": p, "birth_date": "1980-03-26"} for p in PATIENTS]}
        for table in TABLES:
            history[table] = as_stored(
                table, [self.row(table) for _ in range(self.random.randrange(22))]
            )
        return history

    def index_times(self):
        return sorted({(self.random.choice(PATIENTS), self.moment()) for _ in range(12)})


def as_stored(table, rows):
    """The store keeps one version for each key and time of recording."""
    key = {
        "observations": ("patient_id", "time", "name"),
        "diagnoses": ("patient_id", "time", "code"),
    }
    columns = (*key.get(table, (f"{table[:-1]}_id",)), "recorded_at")
    return list({tuple(row[column] for column in columns): row for row in rows}.values())
