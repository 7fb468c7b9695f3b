"""A patient's care and symptoms along one line of time."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from carecast.pages.wording import counted, day, plain
from carecast_store import case_notes
from carecast_store.database import Connection
from carecast_store.mentions import Lexicon
from carecast_store.sql import Row

MOST_NOTES = 1000
_MOST_EVENTS = 1000
_SHORTEST, _BEFORE_SCORE = timedelta(days=183), timedelta(days=365)
_STEPS = 60
_SPANS = {"referrals": "Referrals", "stays": "Hospital stays", "legal_status": "Mental Health Act"}


class Mark(NamedTuple):
    """From `left` to `right`, as percentages of the line. A dot has a `size` instead."""

    left: float
    right: float
    size: int
    text: str


class Lane(NamedTuple):
    label: str
    kind: str
    marks: list[Mark]


@dataclass(frozen=True)
class Timeline:
    start: datetime
    end: datetime
    zone: ZoneInfo
    lanes: list[Lane]

    def place(self, time: datetime) -> float:
        return round(min(max(100 * (time - self.start) / (self.end - self.start), 0), 100), 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Up to four first days of a month, clear of either end."""
        first, last = (time.year * 12 + time.month for time in (self.start, self.end))
        step = -(-(last - first) // 4)
        starts = (
            datetime(month // 12, month % 12 + 1, 1, tzinfo=self.zone)
            for month in range(first, last, step)
        )
        return [(self.place(at), f"{at:%b %Y}") for at in starts if self.place(at) < 88]

    def add_spans(self, label: str, kind: str, rows: Sequence[Row]) -> None:
        marks = []
        for row in reversed(rows):
            what = row.get("team") or plain(row.get("ward") or row.get("service"))
            what = _section(row["section"]) if "section" in row else what or "Not recorded"
            ended = f"to {day(row['end'], self.zone)}" if row["end"] else "and still open"
            left, right = self.place(row["start"]), self.place(row["end"] or self.end)
            marks.append(
                Mark(left, right, 0, f"{what}, from {day(row['start'], self.zone)} {ended}")
            )
        if marks:
            self.lanes.append(Lane(label, kind, marks))

    def add_dots(self, label: str, kind: str, noun: str, times: Sequence[datetime]) -> None:
        """Events too close to tell apart make one larger dot."""
        steps = defaultdict(list)
        for time in sorted(times):
            steps[round(self.place(time) * _STEPS / 100)].append(time)
        marks = []
        for together in steps.values():
            days = " to ".join(dict.fromkeys(day(together[at], self.zone) for at in (0, -1)))
            left, size = self.place(together[0]), min(len(together), 4)
            marks.append(Mark(left, left, size, f"{counted(len(together), noun)}, {days}"))
        if marks:
            self.lanes.append(Lane(label, kind, marks))


def build(
    connection: Connection,
    patient_id: str,
    note_rows: Sequence[int],
    lexicon: Lexicon | None,
    *,
    as_of: datetime,
    until: datetime,
    zone: ZoneInfo,
) -> Timeline:
    """From a year before the score, or from the first thing to show, up to `until`."""
    since = as_of - _BEFORE_SCORE
    care = {
        name: case_notes.events(connection, name, patient_id, since, _MOST_EVENTS)
        for name in (*_SPANS, "contacts")
    }
    noted = []
    if lexicon is not None:
        noted = case_notes.present_concepts(connection, note_rows[:MOST_NOTES], lexicon.id, since)
    times = [row.get("start") or row["time"] for rows in care.values() for row in rows]
    first = min([as_of, *times, *(time for time, _ in noted)]) - timedelta(days=14)
    line = Timeline(min(max(first, since), until - _SHORTEST), until, zone, [])

    care["referrals"] = [row for row in care["referrals"] if row["accepted"]]
    for name, label in _SPANS.items():
        line.add_spans(label, name, care[name])
    contacts = defaultdict(list)
    for row in care["contacts"]:
        kind = (
            "emergency" if row["kind"] == "emergency" else "seen" if row["attended"] else "missed"
        )
        contacts[kind].append(row["time"])
    line.add_dots("Contacts", "contacts", "contact", contacts["seen"])
    line.add_dots("Missed contacts", "missed", "missed contact", contacts["missed"])
    line.add_dots("Emergency visits", "emergency", "emergency visit", contacts["emergency"])

    concepts = lexicon.concepts if lexicon else []
    domains = {c["concept"]: c["group"] or "other" for c in concepts if c["kind"] == "symptom"}
    symptoms = defaultdict(list)
    for time, found in noted:
        for domain in {domains[concept] for concept in found if concept in domains}:
            symptoms[domain].append(time)
    for domain, _ in Counter({name: len(at) for name, at in symptoms.items()}).most_common():
        line.add_dots(f"{plain(domain)} symptoms", "symptoms", "note", symptoms[domain])
    return line


def _section(section: str) -> str:
    return f"Section {section}" if section[:1].isdigit() else plain(section)
