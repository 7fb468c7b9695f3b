"""A stray quote or a ragged row never moves text between patients."""

import csv
import io
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carecast_store.reading import limits, read_notes

HEADER = "note_id,patient_id,time,text\n"


def notes(*texts):
    return HEADER + "".join(f"n{n},p{n},2024-01-0{n},{text}\n" for n, text in enumerate(texts, 1))


def test_an_unclosed_quote_costs_only_its_own_row(read):
    found = read({"notes.csv": notes('"he said', "fine", '"low, flat"', "well")})
    assert found.column("notes", "text") == ["fine", "low, flat", "well"]
    assert found.places == [(2, None)]
    assert "stray quote" in found.causes


def test_two_stray_quotes_do_not_make_one_note_of_three(read):
    found = read({"notes.csv": notes('"he said', "fine", 'height 5"', "well")})
    assert found.column("notes", "text") == ["well"]
    assert found.places == [(2, None), (3, None), (4, None)]


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_rows_are_told_from_lines_of_a_note_in_any_order_of_columns(read, order):
    def file(*texts):
        rows = [HEADER.strip().split(",")]
        rows += [[f"n{n}", f"p{n}", "2024-01-02", text] for n, text in enumerate(texts)]
        return {"notes.csv": "".join(",".join(row[at] for at in order) + "\n" for row in rows)}

    note = "Seen 01/02/2024, calm\n\nsertraline,50mg,12/03/2020,started\n120,80,70,36\nplan"
    assert read(file(f'"{note}"', "fine")).column("notes", "text") == [note, "fine"]
    found = read(file('"he said', 'height 5"', "well"))
    assert found.column("notes", "text") == ["well"]
    assert found.places == [(2, None), (3, None)]


@pytest.mark.parametrize(
    ("first", "second"), [("1,11,2024-01-01", "2,12,never"), ("n1,p1,2024-01-01", "n2,p2")]
)
def test_a_swallowed_row_is_noticed_though_it_is_faulty_too(read, first, second):
    found = read({"notes.csv": f'{HEADER}{first},"open\n{second},height 5"\n'})
    assert found.counts == {"notes": 0}
    assert found.places == [(2, None), (3, None)]


def test_a_line_of_figures_in_a_note_is_no_row(read):
    found = read({"notes.csv": f'{HEADER}101,55,2024-01-01,"Obs\n120,80,70,36"\n'})
    assert found.counts == {"notes": 1}


def test_titles_and_row_numbers_are_not_data(read):
    clean = read({"patients.csv": "patient_id\n7\n8"}).tables
    assert read({"patients.csv": "Patient list\n\npatient_id\n7\n8"}).tables == clean
    assert read({"patients.csv": ",patient_id\n0,7\n4,8"}).tables == clean


def test_a_quote_inside_unquoted_text_is_text(read):
    assert read({"notes.csv": notes("5'10\" tall")}).column("notes", "text") == ["5'10\" tall"]


def test_a_tab_export_that_quotes_nothing_may_open_a_note_with_a_quotation(read):
    found = read({"notes.tsv": notes('"Fine" she said', "well").replace(",", "\t")})
    assert found.column("notes", "text") == ['"Fine" she said', "well"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_refusals_give_physical_lines(read, ending):
    body = notes('"one\ntwo\nthree"', "too,many") + "\nn7,p7\nn8,p8,never,x\nn9,p9,2024-01-01,ok"
    found = read({"notes.csv": f"Notes for March\n\n{body}".replace("\n", ending)})
    assert found.column("notes", "note_id") == ["n1", "n9"]
    assert found.places == [(7, None), (9, None), (10, "time")]
    assert "has 5 fields where the header has 4" in found.causes


def test_a_spilt_cell_is_refused_when_the_header_ends_in_a_separator(read):
    found = read({"notes.csv": HEADER[:-1] + ",\nn1,p1,2024-01-01,a,\nn2,p2,2024-01-01,b,c\n"})
    assert found.column("notes", "text") == ["a"]
    assert found.places == [(3, None)]


def test_lines_stay_exact_across_batches(read, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 100)
    rows = [f'n{n},p{n},{"never" if n % 7 == 0 else "2024-01-01"},"a\r\nb"\r\n' for n in range(50)]
    found = read({"notes.csv": HEADER + "".join(rows)})
    assert found.places == [(2 + 2 * n, "time") for n in range(0, 50, 7)]
    assert found.column("notes", "text") == ["a\r\nb"] * 42


TEXTS = st.text('ab ,;|\t"\n\r£é', min_size=1, max_size=12).filter(str.strip)


@given(
    texts=st.lists(TEXTS, min_size=1, max_size=8),
    order=st.permutations(range(4)),
    delimiter=st.sampled_from(",;|\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Notes, by team\n\n"]),
    footer=st.sampled_from(["", "\n(8 rows affected)\n"]),
)
def test_any_table_in_any_dialect_reads_back(
    read, texts, order, delimiter, ending, quoting, encoding, title, footer
):
    rows = [["Note ID", "PATIENT_ID", "Time", "text"]]
    rows += [[f"n{n}", f"00{n}", "31/01/2024 09:30", text] for n, text in enumerate(texts)]
    lines = []
    for row in rows:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row[at] for at in order)
        lines.append(line.getvalue()[:-2] + ending)
    found = read({"notes.csv": (title + "".join(lines) + footer).encode(encoding)})
    assert found.refusals == []
    assert found.column("notes", "text") == texts
    assert found.column("notes", "patient_id") == [f"00{n}" for n in range(len(texts))]
    assert set(found.times("notes", "time")) == {"2024-01-31 09:30:00"}


@given(
    st.lists(
        st.tuples(*[st.sampled_from(["", "", '"', '""', ",", '",'])] * 2), min_size=2, max_size=8
    ),
    st.permutations(range(4)),
)
def test_no_damage_gives_a_patient_anothers_words_or_loses_a_row_silently(read, damage, order):
    rows = [HEADER.strip().split(",")]
    rows += [
        [f"n{n}", f"p{n}", "2024-01-02", f"{a}about p{n}{b}"] for n, (a, b) in enumerate(damage)
    ]
    found = read({"notes.csv": "".join(",".join(row[at] for at in order) + "\n" for row in rows)})
    for row in found.tables.get("notes", []):
        assert row["text"].strip('",') == f"about {row['patient_id']}"
    loaded = [int(name[1:]) + 2 for name in found.column("notes", "note_id")]
    lines = sorted(loaded + [refusal.line for refusal in found.refusals])
    assert lines == list(range(2, len(damage) + 2))


@pytest.mark.parametrize("row", ["1002,78", "1002,2024-01-02", "78,2024-01-02"])
def test_a_swallowed_row_of_numbers_is_noticed_though_it_lacks_a_field(read, row):
    found = read({"notes.csv": f'{HEADER}1001,77,2024-01-01,"open\n{row},height 5"\n'})
    assert found.counts == {"notes": 0}
    assert found.places == [(2, None), (3, None)]


@pytest.mark.parametrize("order", list(permutations(range(4))))
@pytest.mark.parametrize("delimiter", ",|")
def test_no_part_of_a_note_with_an_unquoted_line_break_loads_as_if_whole(read, order, delimiter):
    for broken in (
        "Seen on ward\nDenies low mood",
        "Seen\n\nlow, flat, tired, tearful\nplan",
        "Seen, calm\nslept, ate",
        "low, flat, tired, tearful\nslept, ate, washed, walked",
        '"Fine" he said\n"No" he said',
        "Dose\n10",
    ):
        rows = [HEADER.strip().split(",")]
        rows += [[f"10{n}", f"7{n}", "2024-01-02", t] for n, t in enumerate(["a", broken, "b"])]
        text = "".join(delimiter.join(row[at] for at in order) + "\n" for row in rows)
        found = read({"notes.csv": text})
        assert found.column("notes", "text") == ["a", "b"], broken
        lines = [at for at, line in enumerate(broken.split("\n"), 3) if line]
        assert [refusal.line for refusal in found.refusals] == lines, broken


def test_a_note_cut_at_the_end_of_a_batch_is_refused_too(read, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 10)
    text = notes("Seen on the ward\nand calm", "well", "fine").replace("text", "Body")
    found = read({"notes.csv": text}, mapping='columns.text = "Body"')
    assert found.column("notes", "text") == ["well", "fine"]
    assert found.places == [(2, None), (3, None)]


@pytest.mark.parametrize(
    "text", [notes('"whole"') + "junk\n", notes("whole") + "n2,p2\n", notes("whole") + "n2\n"]
)
def test_a_faulty_line_that_is_no_part_of_a_note_costs_no_other(read, text):
    found = read({"notes.csv": text})
    assert found.column("notes", "text") == ["whole"]
    assert found.places == [(3, None)]


@pytest.mark.parametrize("ids", [("a", "indented"), ("1", "5000"), ("note a", "note b")])
def test_a_note_that_begins_with_a_space_is_no_part_of_the_one_before(tmp_path, ids):
    (path := tmp_path / "notes.csv").write_text("note_id,text\n{},Low\n{}, Calm\n".format(*ids))
    assert [list(notes["text"]) for notes in read_notes(path)] == [["Low", " Calm"]]
