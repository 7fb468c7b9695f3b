"""Flat tables, notes on their own, and CSV for spreadsheets."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from carecast_store.errors import InputError
from carecast_store.reading import read_notes, read_table
from carecast_store.spreadsheet import csv_bytes, safe_cell
from tests.support import shared


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


def test_types_are_inferred_and_headers_kept(saved):
    frame = read_table(
        saved(
            "Cohort, March 2024\n\nID;Code;Seen On;Index Date;Cost (£);Lab;Age\n"
            "1;007;3/4/2024;45446;£1.234,50;None;40\n2;12;25 Dec 2024 10:00;45447;NULL;High;NA\n"
            "\n(2 rows affected)\n"
        ),
        text_columns=["id"],
    )
    assert frame.iloc[0].to_dict() == {
        "ID": "1",
        "Code": "007",
        "Seen On": pd.Timestamp("2024-04-03"),
        "Index Date": pd.Timestamp("2024-06-03"),
        "Cost (£)": 1234.5,
        "Lab": "None",
        "Age": 40,
    }
    assert frame.iloc[1].isna().tolist() == [False] * 4 + [True, False, True]


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        ("x,1,2024-01-01,extra", "line 22: has 4 fields"),
        ("x,about 5,2024-01-01", "line 22, column age: is not a number"),
        ("x,1,2024-02-30", "line 22, column seen: is not a real date"),
        ("x,1,12/25/2024", "line 22, column seen: has month-first dates"),
        ("Total,190,", "line 22: is a row of totals"),
    ],
)
def test_a_bad_row_is_an_error_that_names_it(saved, last, fault):
    rows = "".join(f"x,{age},2024-01-01\n" for age in range(20))
    with pytest.raises(InputError, match=fault):
        read_table(saved(f"id,age,seen\n{rows}{last}"))


def test_the_raw_ktas_file_gives_the_numbers_of_the_clean_one():
    raw, clean = (read_table(shared(f"data/ktas/{name}.csv.gz")) for name in ("raw", "table"))
    assert len(raw) == 1267
    for theirs, ours in {"SBP": "sbp", "BT": "temperature", "Saturation": "spo2"}.items():
        pd.testing.assert_series_equal(raw[theirs], clean[ours], check_names=False)
    assert raw["KTAS duration_min"][1] == 3.95


def test_notes_are_all_given_before_a_refusal_is_raised(saved):
    path = saved('Note ID,Text\n01,"open\n02,height 5"\n03,"BP\n120/80, calm"\n04,\n')
    frames = read_notes(path)
    assert next(frames).to_numpy().tolist() == [["03", "BP\n120/80, calm"], ["04", ""]]
    with pytest.raises(InputError, match=r"line 2: .*\n.*line 3: "):
        next(frames)


def test_a_folder_of_notes_needs_no_patients_but_a_lone_txt_file_is_a_table(saved):
    path = saved("note_id\ttext\nn1\tLow mood\n", "one.txt")
    assert next(read_notes(path)).note_id.tolist() == ["n1"]
    saved("Slept well, ate well\n", "one.txt")
    assert next(read_notes(path.parent)).to_numpy().tolist() == [["one", "Slept well, ate well\n"]]


def test_formulas_are_defused_and_numbers_untouched():
    frame = pd.DataFrame({"=name": ["=1+1", " @x", "-3 days", "-0.5"], "n": [-1e-05, -2, 3, None]})
    assert csv_bytes(frame).decode().split("\r\n")[:5] == [
        "'=name,n",
        "'=1+1,-1e-05",
        "' @x,-2.0",
        "'-3 days,3.0",
        "-0.5,",
    ]


@given(st.lists(st.text('a1=+-@ ,"\t\r\n\u00a0', max_size=4), min_size=1, max_size=4))
def test_the_quick_check_misses_no_cell(cells):
    written = csv_bytes(pd.DataFrame({"a": cells, "b": cells}), header=False).decode()
    assert list(csv.reader(io.StringIO(written, newline=""))) == [[safe_cell(c)] * 2 for c in cells]
