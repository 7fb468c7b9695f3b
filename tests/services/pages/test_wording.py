from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carecast.pages import wording
from carecast.pages.addresses import go_to, patient_link
from carecast.pages.charts import Chart, Series
from carecast.pages.excerpts import pieces, sentence_around

LONDON = ZoneInfo("Europe/London")


@pytest.mark.parametrize(
    ("risk", "usual", "expected"),
    [
        (0.41, 0.10, ["about 4 in 10", "about 1 in 10"]),
        (0.25, 0.10, ["about 25 in 100", "about 10 in 100"]),
        (0.41, 0.03, ["about 41 in 100", "about 3 in 100"]),
        (0.11, 0.09, ["about 11 in 100", "about 9 in 100"]),
        (0.002, 0.10, ["fewer than 1 in 100", "about 10 in 100"]),
        (0.99, 0.10, ["more than 9 in 10", "about 1 in 10"]),
    ],
)
def test_a_risk_and_the_usual_rate_are_out_of_the_same_number(risk, usual, expected):
    assert list(map(str, wording.frequencies(risk, usual))) == expected


def test_no_risk_is_certain():
    assert list(map(wording.risk_percent, (0, 0.004, 0.5, 0.999))) == ["<1%", "<1%", "50%", ">99%"]


def test_a_notes_lines_are_parted_only_where_nothing_else_parts_them():
    assert (
        wording.one_line("\nSeen.\r\nMSE\r\n\r\nCalm \nPlan:\nnone")
        == "Seen. MSE · Calm · Plan: none"
    )


def test_times_are_local_and_a_date_alone_has_no_hour():
    assert wording.moment(datetime(2025, 6, 30, 23, 30, tzinfo=UTC), LONDON) == "1 Jul 2025, 00:30"
    assert wording.moment(datetime(2025, 6, 30, 22, 59, 59, 999_999, UTC), LONDON) == "30 Jun 2025"


def test_age_turns_at_the_start_of_the_birthday():
    born = datetime(1980, 7, 1, 23, 59, 59, 999_999, LONDON)
    assert wording.age(born, datetime(2025, 6, 30, 22, 59, tzinfo=UTC), LONDON) == 44
    assert wording.age(born, datetime(2025, 6, 30, 23, 1, tzinfo=UTC), LONDON) == 45


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Seen today. He is [paranoid] at night. Plan: review.", "He is paranoid at night."),
        ("Seen today. [paranoid] again.\nPlan", "paranoid again."),
        ("MSE\r\n- [paranoid]\r\n- calm", "- paranoid"),
        ("Takes 2.5 mg b.d. and is [paranoid], e.g. at work", None),
        ("😀 is [paranoid]", None),
    ],
)
def test_the_sentence_around_a_mention(text, expected):
    start, plain = text.index("["), text.replace("[", "").replace("]", "")
    excerpt = sentence_around(plain, start, start + len("paranoid"))
    assert (excerpt.marked, "".join(excerpt)) == ("paranoid", expected or plain)


def test_a_sentence_that_runs_on_is_cut_between_words():
    text = "word " * 1000 + "paranoid" + " word" * 1000
    before, _, after = sentence_around(text, 5000, 5008)
    assert before.startswith("…word ") and after.endswith(" word…")
    assert len(before + after) < 400


@given(
    st.text(min_size=20, max_size=40), st.lists(st.tuples(st.integers(0, 14), st.integers(1, 6)))
)
def test_pieces_keep_the_text_and_mark_just_the_mentions(text, spans):
    found = pieces(text, [{"start": start, "end": start + size} for start, size in spans])
    assert "".join(piece.text for piece in found) == text
    marked = {p.start + at for p in found if p.mentions for at in range(len(p.text))}
    assert marked == {start + at for start, size in spans for at in range(size)}


@given(st.lists(st.none() | st.just(0) | st.floats(1e-4, 1e7), min_size=1, max_size=60))
def test_every_point_lies_on_its_chart(values):
    series = Series("", "main", values)
    chart = Chart([""] * len(values), [series])
    points = chart.points(series)
    assert len(points) == sum(value is not None for value in values)
    assert all(0 < point.x < 100 and -0.01 <= point.y <= 100 for point in points)
    assert 3 <= len(chart.grid) <= 7


def test_a_chart_places_values_by_its_grid_and_leaves_gaps():
    series = Series("", "main", [0.1, None, 0.4, 0.2])
    chart = Chart(list("abcd"), [series], is_share=True)
    assert chart.grid == [(100, "0%"), (75, "10%"), (50, "20%"), (25, "30%"), (0, "40%")]
    points = chart.points(series)
    assert [(p.y, bool(p.follows)) for p in points] == [(75, False), (0, False), (50, True)]


@pytest.mark.parametrize("address", ["//example.invalid/", "https://example.invalid", "/\\x", ""])
def test_a_form_cannot_send_anyone_to_another_site(address):
    assert go_to(address, done="saved").headers["Location"] == "/?done=saved"


def test_an_id_is_one_step_of_the_address():
    assert patient_link("a/b?c") == "/patients/a%2Fb%3Fc"
    assert patient_link("..") == "/patients?id=.."
