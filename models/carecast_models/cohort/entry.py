"""Entry events and their index times.

Where the index comes some time after the event, the event is read as it was known at the index.
Where the event itself is the index, it can hardly be on record yet, so its time comes from the
latest version and its other columns from the version known then, or else the first.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

import numpy as np

from carecast_models.clock import DAY, HOUR, NEVER, Clock, day_number
from carecast_models.features import ranges
from carecast_models.features.columns import meeting
from carecast_models.features.seen import Moments, Seen, spells_on_file
from carecast_models.features.tables import Records, Table
from carecast_models.features.view import View
from carecast_models.study import Study


def read_at_index(study: Study) -> bool:
    """Whether the entry event must be on record by its index time."""
    return bool(study.index.after) and study.cohort.entry not in ("date", "discharge")


def index_times(study: Study, clock: Clock, entered: np.ndarray) -> np.ndarray:
    times = clock.shift(entered, study.index.after)
    if (at := study.index.at) is None:
        return times
    return clock.from_wall(clock.day(times) * DAY + at.hour * HOUR + at.minute * HOUR // 60)


def calendar_entries(study: Study, clock: Clock, years: Iterable[int]) -> np.ndarray:
    """The last instant of each of the study's dates in each year."""
    days = {date.fromisoformat(f"{year}-{day}") for year in years for day in study.cohort.dates}
    return clock.end_of(np.array(sorted(map(day_number, days)), np.int64))


def on_dates(study: Study, records: Records, entered: np.ndarray) -> Moments:
    """Every patient, at each of the times."""
    patients = np.unique(records["patients"].patient)
    index = np.tile(index_times(study, records.clock, entered), len(patients))
    everyone = np.tile(entered, len(patients))
    return Moments(
        np.repeat(patients, len(entered)), index, everyone, everyone, np.full(len(index), -1)
    )


def _in_order(study: Study, table: Table, rows: np.ndarray, entered: np.ndarray) -> Moments:
    order = table.in_order(rows)
    rows, entered = rows[order], entered[order]
    index = index_times(study, table.clock, entered)
    moments = Moments(table.patient[rows], index, entered, table.time[rows], rows)
    return moments.take(np.lexsort((index, moments.patient)))


def entry_events(study: Study, records: Records) -> Moments:
    """Every referral, contact, admission or discharge that could be an entry event."""
    table = records[study.cohort.table]
    if read_at_index(study):
        return _known_at_their_index(study, records, table)
    if table.name != "stays":
        return _in_order(study, table, table.latest, table.time[table.latest])
    spells = spells_on_file(table)
    spells = spells.take(~spells.derived["transfer"])
    if study.cohort.entry == "admission":
        return _in_order(study, table, spells.rows, table.time[spells.rows])
    spells = spells.take(spells.derived["discharge"] < NEVER)
    return _in_order(study, table, spells.rows, spells.derived["discharge"])


def _known_at_their_index(study: Study, records: Records, table: Table) -> Moments:
    """For each row, the version in force at its own index; failing that, its latest version."""
    index = index_times(study, table.clock, table.time)
    in_force = (table.known_from <= index) & (index < table.known_until)
    preferred = np.lexsort((index, ~in_force & (table.known_until < NEVER), ~in_force, table.key))
    rows = preferred[ranges.starts_group(table.key[preferred])]
    moments = _in_order(study, table, rows, table.time[rows])
    if table.name != "stays":
        return moments
    stays = View(records, study, moments).known("stays")
    own = table.key[stays.rows] == table.key[moments.row[stays.first]]
    return moments.take(stays.take(own & stays.derived["transfer"]).count() == 0)


def entry_rows(view: View) -> Seen:
    """Each slot's entry event: one row, or the stays of a spell."""
    study, moments = view.study, view.moments
    table, slots = view.records[study.cohort.table], np.arange(moments.size)
    if table.name == "patients":
        return view.known("patients")
    if table.name == "stays" and read_at_index(study):
        stays = view.known("stays")
        return stays.take(stays.derived["entry"])
    if table.name == "stays":
        spells = spells_on_file(table)
        slot_of = np.full(len(table), -1)
        slot_of[moments.row] = slots
        slots = slot_of[spells.derived["admission"]]
        seen = replace(spells, first=slots, stop=slots + 1, size=moments.size).take(slots >= 0)
        # The first stay counts even if the index is an hour set before it began.
        seen = seen.take(
            ~seen.derived["transfer"] | (table.time[seen.rows] <= moments.time[seen.first])
        )
    else:
        seen = Seen(table, moments.row, slots, slots + 1, moments.size)
    index = moments.time[seen.first]
    is_open = table.end[seen.rows] > index
    seen = replace(seen, rows=table.as_known(seen.rows, index))
    if table.name == "stays":
        seen = seen.adding(admission=table.as_known(seen.derived["admission"], index))
    return seen.adding(open=is_open, entry=np.ones(len(index), bool))


def has_earlier(view: View) -> np.ndarray:
    """Whether an earlier event of the study's kind was on file at the index."""
    cohort, moments = view.study.cohort, view.moments
    seen = meeting(view, view.known(cohort.table), cohort.table, cohort.where)
    earliest = -np.maximum(seen.maximum(-seen.table.time[seen.rows]), -NEVER)
    return earliest < moments.began


def episode_keys(study: Study, records: Records, moments: Moments) -> np.ndarray:
    """A text key for each entry event that outlasts corrections to it."""
    if study.cohort.entry == "date":
        return records.clock.day(moments.entered).astype("M8[D]").astype(str).astype(object)
    return records[study.cohort.table].names_of(moments.row).texts()
