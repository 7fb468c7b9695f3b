from datetime import date

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from carecast_demo.timeline import Timeline, latest_row

EVENTS = st.lists(st.tuples(st.integers(0, 3), st.integers(-30_000, 3_000)), unique=True)


@given(EVENTS, EVENTS)
def test_latest_row_agrees_with_a_scan(events, questions):
    rows = pd.DataFrame(events, columns=["patient", "time"], dtype=int)
    asked = np.array(questions + events, dtype=int).reshape(-1, 2)
    expected = [
        max(
            ((t, row) for row, (p, t) in enumerate(events) if p == patient and t <= at),
            default=(0, -1),
        )[1]
        for patient, at in asked
    ]
    assert latest_row(rows, "time", asked[:, 0], asked[:, 1]).tolist() == expected


@given(st.dates(date(1990, 1, 1), date(2100, 1, 1)))
def test_the_timeline_starts_on_a_monday_and_ends_as_today_begins(today):
    timeline = Timeline(today)
    assert timeline.first_day.weekday() == 0
    assert timeline.clock_times(pd.Series([float(timeline.days)]))[0] == np.datetime64(today)
    assert 0 <= timeline.weeks * 7 - timeline.days < 7
