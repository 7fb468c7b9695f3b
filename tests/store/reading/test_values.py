"""Cells as people write them. Expected times are in UTC."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carecast_store.reading import limits


def stays(column, *cells, delimiter=","):
    rows = [
        {"stay_id": f"s{n}", "patient_id": "p", "start": "2020-01-01", column: cell}
        for n, cell in enumerate(cells)
    ]
    lines = [rows[0], *([f'"{cell}"' for cell in row.values()] for row in rows)]
    return {"stays.csv": "\n".join(map(delimiter.join, lines))}


@pytest.mark.parametrize(
    "text",
    [
        *("2024-06-03", "03/06/2024", "3/6/24", "03.06.2024", "3-Jun-24", "03JUN2024", "20240603"),
        *("3rd June 2024", "Monday, 3 June 2024", "June 3, 2024", "2024/06/03", "45446"),
        "2024-06-03 00:00:00.000",
    ],
)
def test_a_date_is_the_last_instant_of_its_day(read, text):
    assert read(stays("start", text)).times("stays", "start") == ["2024-06-03 22:59:59.999999"]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-06-03 18:00", "2024-06-03T17:00:00Z", "2024-06-03T12:00:00-05:00", "45446.75"),
        *("03/06/2024 18:00", "3 Jun 2024 6:00 PM", "Jun  3 2024  6:00PM", "03JUN2024:18:00:00"),
        *("2024-06-03 18:00:00.0000000 +01:00", "20240603180000", "3/6/2024 6pm", "3/6/2024 18.00"),
    ],
)
def test_a_time_is_local_unless_it_has_an_offset(read, text):
    found = read(stays("start", text, "2024-06-03", "2024-06-03 00:00"))
    assert found.times("stays", "start") == [
        "2024-06-03 17:00:00",
        "2024-06-03 22:59:59.999999",
        "2024-06-02 23:00:00",
    ]


@pytest.mark.parametrize(
    "text", ["31/02/2024", "2024-02-30", "2024", "2024-01-01 25:00", "soon", "0001-01-01", "14:05"]
)
def test_an_impossible_date_costs_its_row_and_is_not_quoted(read, text):
    found = read(stays("start", "2024-01-01", text))
    assert found.counts == {"stays": 1}
    assert found.places == [(3, "start")]


def test_clock_change_hours_take_the_offset_before_the_change(read):
    found = read(stays("start", "2024-03-31 01:30", "2024-10-27 01:30", "2024-10-27 02:30"))
    assert [time[11:16] for time in found.times("stays", "start")] == ["01:30", "00:30", "02:30"]


@given(
    st.lists(st.datetimes(datetime(1930, 1, 1), datetime(2200, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%d %b %Y %I:%M:%S %p"]),
    st.sampled_from(["Europe/London", "America/Santiago", "Asia/Kolkata"]),
)
def test_times_agree_with_the_standard_library(read, times, style, zone):
    found = read(stays("start", *(time.strftime(style) for time in times)), timezone=zone)
    local = [time.replace(microsecond=0, fold=0, tzinfo=ZoneInfo(zone)) for time in times]
    assert found.column("stays", "start") == [time.astimezone(UTC) for time in local]


def test_a_month_first_column_is_refused_whole_however_late_it_shows(read, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 100)
    files = stays("start", *["03/04/2024"] * 40, "03/25/2024")
    found = read(files)
    assert found.counts == {}
    assert found.places == [(42, "start")]
    assert "--month-first" in found.causes
    assert read(files, day_first=False).times("stays", "start")[0].startswith("2024-03-04")


def test_one_slip_in_a_day_first_column_costs_one_row(read):
    found = read(stays("start", *["25/03/2024"] * 40, "03/25/2024"))
    assert found.counts == {"stays": 40}
    assert found.places == [(42, "start")]


def test_ends(read):
    found = read(stays("end", "2019-12-31", "2020-01-01 10:00", "9999-12-31", "1900-01-01", "NULL"))
    assert found.places == [(2, "end")]
    assert found.times("stays", "end") == ["2020-01-01 23:59:59.999999", None, None, None]


def test_a_partial_date_of_birth_is_taken_at_its_middle(read):
    found = read({"patients.csv": "patient_id,birth_date\na,1980\nb,1980-02\nc,2/1980"})
    days = [time[:10] for time in found.times("patients", "birth_date")]
    assert days == ["1980-07-01", "1980-02-15", "1980-02-15"]


def test_a_two_digit_year_of_birth_is_in_the_past(read):
    found = read({"patients.csv": "patient_id,birth_date\na,1/2/55\nb,1/2/05"})
    assert [time.year for time in found.column("patients", "birth_date")] == [1955, 2005]


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (
            ["£1,234.50", "-£5", "(12.5)", "1 234", "NULL", "#N/A"],
            ",",
            [1234.5, -5, -12.5, 1234, None, None],
        ),
        (["1,234", "12"], ",", [1234, 12]),
        (["1,234", "5,5", "1.234"], ";", [1.234, 5.5, 1234]),
        (["1.234", "2"], ";", [1.234, 2]),
        (["£1,234"], ";", [1234]),
        (["1,234", "inf", "about 5", "7"], ";", [7]),
    ],
)
def test_numbers(read, cells, delimiter, expected):
    found = read(stays("cost", *cells, delimiter=delimiter))
    assert found.column("stays", "cost") == expected
    assert len(found.refusals) == len(cells) - len(expected)


def test_codes_have_one_spelling(read):
    found = read(
        {
            "diagnoses.csv": "patient_id,time,code,system,primary\n"
            "p,2024-01-01,f20.0,ICD-10,Y\np,2024-01-01,F32.1 Moderate,,false\n"
            "p,2024-01-01,295.30,ICD9CM,\np,2024-01-01,35489007,SNOMED CT,maybe",
            "legal_status.csv": "patient_id,start,section\n"
            + "\n".join(
                f"p,2024-01-01,{s}" for s in ("Section 2", "s5(2)", "S.37/41", "CTO", "03")
            ),
            "patients.csv": "patient_id,sex\n001,F\n002,Male\n003,Not known\n004,9\n005,yes",
            "observations.csv": "patient_id,time,name,value\np,2024-01-01,HoNOS 01,2",
        }
    )
    assert found.column("diagnoses", "code") == ["F200", "F321", "29530"]
    assert found.column("diagnoses", "system") == [None, None, "icd9"]
    assert found.column("diagnoses", "primary") == [True, False, None]
    assert found.column("legal_status", "section") == ["2", "5(2)", "37/41", "cto", "3"]
    assert found.column("patients", "sex") == ["female", "male", None, "other"]
    assert found.column("observations", "name") == ["honos_1"]
    assert found.places == [(5, "primary"), (6, "sex")]


def test_ids_that_cannot_be_trusted_or_indexed_are_refused(read):
    found = read(
        {
            "patients.csv": f'patient_id,sex\n="007",F\n9.99E+09,F\n'
            f"{'é' * 257},F\n{'é' * 256},F\na\0b,F\n,F"
        }
    )
    assert found.column("patients", "patient_id") == ["007", "é" * 256]
    assert [line for line, _ in found.places] == [3, 4, 6, 7]


def test_a_deleted_row_needs_only_its_key(read):
    found = read({"notes.csv": "note_id,deleted\nn1,Y\nn2,N\n,Y"})
    assert found.column("notes", "note_id") == ["n1"]
    assert found.places == [(3, "patient_id"), (4, "note_id")]


def test_repeated_columns_must_agree(read):
    found = read({"patients.csv": "patient_id,Care Team,PatientID\n1,North,1\n2,South,3"})
    assert found.column("patients", "care_team") == ["North"]
    assert found.places == [(3, "patient_id")]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (r"  mood <5 and >3 &amp; <b>low</b>\n", "  mood <5 and >3 &amp; <b>low</b>\n"),
        (r"a\u0000b\ud800c", "a\ufffdb\ufffdc"),
        (
            r"<p>No <b>voices</b></p><p>Low &amp;\n flat<script>x</script></p>",
            "No voices\nLow & flat",
        ),
        ("Denies voices<br>Low mood", "Denies voices\nLow mood"),
        (r"{\\rtf1\\ansi{\\fonttbl{\\f0 Arial;}}No {\\b voices}\\par \\'a35}", "No voices\n£5"),
    ],
)
def test_note_text(read, body, text):
    line = f'{{"note_id": 1, "patient_id": 2, "time": "2024-01-01", "text": "{body}"}}'
    assert read({"notes.jsonl": line}).column("notes", "text") == [text]
