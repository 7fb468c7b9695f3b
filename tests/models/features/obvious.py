"""The rules on time, one patient and one index time at a time, on lists of dicts."""

import calendar
import math
from datetime import UTC, date, datetime, time, timedelta

from carecast_store.records import TABLES
from tests.models.features.making import CONCEPTS, LONDON, mentions_in


def day(moment):
    return moment.astimezone(LONDON).date()


def step(start, months=0, days=0):
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    last = calendar.monthrange(year, month + 1)[1]
    return date(year, month + 1, min(start.day, last)) + timedelta(days)


def later(moment, months=0, days=0):
    local = moment.astimezone(LONDON)
    moved = datetime.combine(step(local.date(), months, days), local.time(), LONDON)
    return moved.replace(fold=0).astimezone(UTC)


def opening(index, months=0, days=0):
    return datetime.combine(step(day(index), -months, -days), time.min, LONDON).astimezone(UTC)


def began(row):
    return row.get("time") or row["start"]


def recorded(row):
    return row.get("recorded_at") or began(row)


def versions(history, table, patient, at=None):
    """The latest version of each row that was recorded by `at`."""
    latest = {}
    for row in sorted(
        history[table], key=lambda row: (recorded(row), bool(row.get("recorded_at")))
    ):
        if at is None or recorded(row) <= at:
            latest[tuple(row[column] for column in TABLES[table].key)] = row
    rows = [row for row in latest.values() if row["patient_id"] == patient]
    return sorted(rows, key=lambda row: (began(row), row[TABLES[table].key[-1]]))


def known(history, table, patient, index):
    rows = [row for row in versions(history, table, patient, index) if began(row) <= index]
    hidden = {"end": None, "cost": None, "funder": None}
    return [
        row | hidden if "start" in row and (not row["end"] or row["end"] > index) else row
        for row in rows
    ]


def overlaps(row, opens):
    ended = row["end"] if "start" in row else row["time"]
    return ended is None or ended >= opens


def spells(stays):
    linked = []
    for stay in stays:
        if linked and any(not s["end"] or day(s["end"]) >= day(stay["start"]) for s in linked[-1]):
            linked[-1].append(stay)
        else:
            linked.append([stay])
    return linked


def midnights(stays, after_day, until):
    nights = set()
    for stay in stays:
        night = max(day(stay["start"]), after_day) + timedelta(1)
        while night <= day(min(stay["end"] or until, until)):
            nights.add(night)
            night += timedelta(1)
    return len(nights)


def passages(notes, wanted):
    """When each passage that names a wanted concept was written, of the copies first known."""
    first = {}
    for note in sorted(notes, key=lambda note: max(note["time"], recorded(note))):
        for concept, _, _, passage in mentions_in(note["text"]):
            if wanted(concept):
                first.setdefault(passage, note["time"])
    return list(first.values())


def predictors(history, patient, index, months, days):
    opens = opening(index, months, days)
    seen = {
        table: known(history, table, patient, index) for table in history if table != "patients"
    }
    rows = {table: [row for row in seen[table] if overlaps(row, opens)] for table in seen}
    stays, contacts, notes = rows["stays"], rows["contacts"], rows["notes"]
    linked = [s for s in spells(seen["stays"]) if any(overlaps(stay, opens) for stay in s)]
    values = [row["value"] for row in rows["observations"] if row["name"] == "a"]
    funders = [stay["funder"] for stay in stays if stay["funder"]]
    positive = passages(notes, lambda concept: CONCEPTS[concept][1] == "positive")
    fortnight = [note for note in seen["notes"] if note["time"] >= opening(index, days=14)]
    recent = [at >= opening(index, days=7) for at in passages(fortnight, "paranoia".__eq__)]
    return {
        "admissions": len(linked),
        "emergencies": sum(spell[0]["method"] == "emergency" for spell in linked),
        "bed_days": midnights(stays, day(opens), index),
        "picu_days": midnights([s for s in stays if s["ward"] == "picu"], day(opens), index),
        "in_hospital": int(any(not stay["end"] for stay in stays)),
        "stay_costs": math.fsum(stay["cost"] or 0 for stay in stays),
        "funder": funders[-1] if funders else None,
        "since_stay": min(
            ((day(index) - day(s["end"] or index)).days for s in stays), default=None
        ),
        "referrals": len(rows["referrals"]),
        "open_referrals": sum(not row["end"] for row in rows["referrals"]),
        "attended": sum(row["attended"] for row in contacts),
        "older_contacts": sum(row["time"] < opening(index, days=2) for row in contacts),
        "teams": len({row["team"] for row in contacts} - {None}),
        "since_contact": (day(index) - day(contacts[-1]["time"])).days if contacts else None,
        "sum": math.fsum(values),
        "mean": math.fsum(values) / len(values) if values else None,
        "min": min(values, default=None),
        "max": max(values, default=None),
        "earliest": values[0] if values else None,
        "latest": values[-1] if values else None,
        "psychosis": sum(row["code"].startswith("F2") for row in rows["diagnoses"]),
        "has_notes": int(bool(notes)),
        "of_paranoia": len(passages(notes, "paranoia".__eq__)),
        "of_low_mood": len(passages(notes, "low_mood".__eq__)),
        "domain_positive": len(positive),
        "since_positive": (day(index) - day(max(positive))).days if positive else None,
        "change_paranoia": sum(recent) - (len(recent) - sum(recent)),
    }


def discharges(history, patient):
    linked = spells(versions(history, "stays", patient))
    return [max(s["end"] for s in spell) for spell in linked if all(s["end"] for s in spell)]


def outcomes(history, patient, index, months, days):
    until = later(index, months, days)
    stays = versions(history, "stays", patient)
    contacts = versions(history, "contacts", patient)
    return {
        "admissions": sum(index < spell[0]["start"] <= until for spell in spells(stays)),
        "bed_days": midnights(stays, day(index), until),
        "attended": sum(row["attended"] and index < row["time"] <= until for row in contacts),
    }
