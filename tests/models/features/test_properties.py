"""The feature store against a slow, obvious version, and against the future."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carecast_models.features import ranges
from carecast_models.features.tables import Records
from carecast_models.features.view import View
from tests.models.features import obvious
from tests.models.features.histories import PATIENTS, TABLES, Histories, as_stored
from tests.models.features.making import (
    DATED,
    ZONE,
    columns_of,
    entrants,
    frames,
    moments_at,
    study,
)

PREDICTORS = """
[predictors]
admissions = { table = "stays" }
emergencies = { table = "stays", where = { method = "emergency" } }
bed_days = { table = "stays", aggregate = "bed_days" }
picu_days = { table = "stays", where = { ward = "picu" }, aggregate = "bed_days" }
in_hospital = { table = "stays", where = { open = true }, aggregate = "any" }
stay_costs = { table = "stays", aggregate = "sum", column = "cost" }
funder = { table = "stays", column = "funder", type = "category" }
since_stay = { table = "stays", aggregate = "days_since" }
referrals = { table = "referrals" }
open_referrals = { table = "referrals", where = { open = true } }
attended = { table = "contacts", where = { attended = true } }
older_contacts = { table = "contacts", skip = "2 days" }
teams = { table = "contacts", aggregate = "distinct", column = "team" }
since_contact = { table = "contacts", aggregate = "days_since" }
psychosis = { table = "diagnoses", where = { code = "F20-F29" } }
has_notes = { table = "notes", aggregate = "any" }
of = { table = "mentions", split = "concept", levels = ["paranoia", "low_mood"] }
domain = { table = "mentions", split = "group", levels = ["positive"] }
since = { table = "mentions", split = "group", levels = ["positive"], aggregate = "days_since" }
change.table = "mentions"
change.split = "concept"
change.levels = ["paranoia"]
change.aggregate = "change"
change.window = "7 days"
""" + "\n".join(
    f'{name} = {{ table = "observations", where.name = "a", column = "value", '
    f'aggregate = "{name}" }}'
    for name in ("sum", "mean", "min", "max", "earliest", "latest")
)
LENGTHS = {"1 month": (1, 0), "30 days": (0, 30), "3 days": (0, 3), "0 days": (0, 0)}
STUDIES = {length: study(PREDICTORS, cohort=DATED, look_back=length) for length in LENGTHS}
randoms = st.randoms(use_true_random=True)
lengths = st.sampled_from(list(LENGTHS))


def features(history, index_times, length):
    records = Records(frames(**history), ZONE)
    columns = columns_of(View(records, STUDIES[length], moments_at(records, index_times)))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@settings(max_examples=150)
@given(randoms, lengths)
def test_predictors_agree_with_the_obvious_version(random, length):
    maker = Histories(random)
    history, index_times = maker.history(), maker.index_times()
    for (patient, index), row in zip(
        index_times, features(history, index_times, length), strict=True
    ):
        expected = obvious.predictors(history, patient, index, *LENGTHS[length])
        sums = {name: pytest.approx(expected[name]) for name in ("sum", "mean", "stay_costs")}
        assert row == expected | sums


@settings(max_examples=60)
@given(randoms, st.sampled_from(["1 month", "30 days", "3 days"]))
def test_discharges_and_outcomes_agree_with_the_obvious_version(random, length):
    history = Histories(random).history()
    # Weights keep the three parts apart within one total.
    parts = [
        {"table": "stays", "unit_cost": 1},
        {"table": "stays", "aggregate": "bed_days", "unit_cost": 100},
        {"table": "contacts", "where": {"attended": True}, "unit_cost": 10_000},
    ]
    chosen = study(outcome={"label": "care", "horizon": length, "threshold": 1, "add": parts})
    expected = []
    for patient in PATIENTS:
        for index in obvious.discharges(history, patient):
            after = obvious.outcomes(history, patient, index, *LENGTHS[length])
            total = after["admissions"] + 100 * after["bed_days"] + 10_000 * after["attended"]
            expected.append([patient, index.astimezone(obvious.LONDON).isoformat()[:16], total])
    assert entrants(chosen, history)[["patient", "index", "amount"]].to_numpy().tolist() == expected


def another_future(maker, history, index):
    """The same history as known at the index, with all else removed, changed or added to."""
    changed = {}
    for table in TABLES:
        rows = []
        for row in history[table]:
            if obvious.recorded(row) > index and maker.random.random() < 0.5:
                continue
            if obvious.recorded(row) > index:
                row = maker.row(table) | {"recorded_at": index + timedelta(microseconds=1)}
            elif (
                "start" in row and row["start"] <= index and (not row["end"] or row["end"] > index)
            ):
                end = maker.random.choice(
                    [None, index + timedelta(microseconds=1), index + timedelta(9)]
                )
                row = row | {"end": end, "cost": 77.7, "funder": "another"}
            rows.append(row)
        extra = [maker.row(table) for _ in range(10)]
        changed[table] = as_stored(
            table, [row for row in extra if obvious.recorded(row) > index] + rows
        )
        maker.random.shuffle(changed[table])
    return history | changed


@settings(max_examples=100)
@given(randoms, lengths)
def test_nothing_after_the_index_or_recorded_after_it_changes_a_predictor(random, length):
    maker = Histories(random)
    history, index = maker.history(), maker.moment()
    index_times = [(patient, index) for patient in PATIENTS]
    before = features(history, index_times, length)
    assert features(another_future(maker, history, index), index_times, length) == before


@settings(max_examples=30)
@given(randoms, lengths)
def test_other_index_times_change_nothing_to_the_last_bit(random, length):
    maker = Histories(random)
    history, index_times = maker.history(), maker.index_times()
    together, one = features(history, index_times, length), random.randrange(len(index_times))
    assert features(history, [index_times[one]], length) == [together[one]]


@given(st.lists(st.tuples(st.integers(0, 69), st.integers(1, 70), st.integers(-9, 9)), max_size=30))
def test_the_maximum_over_ranges(rows):
    rows = [(first, min(first + length, 70), value) for first, length, value in rows]
    first, stop, values = np.array(rows, np.int64).reshape(-1, 3).T
    expected = [
        max((v for a, b, v in rows if a <= slot < b), default=-np.inf) for slot in range(70)
    ]
    assert ranges.maximum(first, stop, 70, values.astype(float)).tolist() == expected
