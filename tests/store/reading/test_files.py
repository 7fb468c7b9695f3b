"""File types, folders, limits and damage."""

import gzip
import io
import json
import random
import zipfile
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest

from carecast_store.reading import ReadOptions, Source, limits, read_records
from carecast_store.reading.file_types import stated_rows

CLEAN = (
    "stay_id,patient_id,start,end,site,cost\n"
    "1,007,2024-06-03 18:00,2024-06-05,Zoë’s £,1234.5\n"
    "2,008,2024-06-04 00:00,,North,\n"
    "3,009,2024-06-04 09:00,2024-06-06,North,12\n"
)
NAMES = CLEAN.split("\n")[0].split(",")
ROWS = [
    [1, "007", datetime(2024, 6, 3, 18), date(2024, 6, 5), "Zoë’s £", 1234.5],
    [2, "008", datetime(2024, 6, 4), None, "North", None],
    [3, "009", datetime(2024, 6, 4, 9), date(2024, 6, 6), "North", 12],
]
OBJECTS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
NOTES = "note_id,patient_id,time,text\n"


def workbook(sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def zipped(files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return saved.getvalue()


SAVED = {
    "stays.csv.gz": gzip.compress(CLEAN.encode()),
    "Stays_2024-06.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "stays/part-1.csv": CLEAN.replace(",", ";").replace(".5", ",5").encode("cp1252"),
    "trust stays.csv": CLEAN.replace(",", ", ").replace("North", '"North"').encode(),
    "stays.rpt": (
        CLEAN.replace(",,", ",NULL,").replace("cost\n", "cost\n--,---,--,--,--,--\n")
        + "\n(3 rows affected)\n\nCompletion time: 2024-06-07T10:00:00.1+01:00\n"
    ).encode(),
    "stays.json": json.dumps(OBJECTS, default=str, indent=1).encode(),
    "batch.json": json.dumps({"stays": OBJECTS}, default=str).encode(),
    "stays.jsonl": "\r\n".join(json.dumps(row, default=str) for row in OBJECTS).encode(),
    "stays.xlsx": workbook({"Sheet1": [[], ["Admissions"], [], NAMES, *ROWS]}),
    "export.xlsx": workbook({"About": [["Made in June"]], "Stays": [NAMES, *ROWS]}),
    "stays.parquet": pd.DataFrame(OBJECTS).astype({"stay_id": float}).to_parquet(),
    "export.zip": zipped({"data/stays.csv": CLEAN, "__MACOSX/._stays.csv": "x"}),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_gives_the_result_of_the_clean_file(read, name):
    found = read({name: SAVED[name]})
    assert found.refusals == []
    assert found.counts == {"stays": 3}
    assert found.tables == read({"stays.csv": CLEAN}).tables


@pytest.mark.parametrize("name", SAVED)
def test_damage_is_refused_and_never_raises(read, name):
    chance, refused = random.Random(name), 0
    for _ in range(25):
        content = bytearray(SAVED[name])
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(content))
            content[at : at + chance.choice([0, 1, 1, 9])] = [chance.choice(b'"\n\r,[{\0\xff9')]
        found = read({name: bytes(content)})
        refused += bool(found.refusals)
        assert "Zoë" not in found.causes
    assert refused


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_encoding_is_found_after_megabytes_of_ascii(read, encoding):
    rows = f"n1,p1,2024-01-01,{'a' * 1_500_000}\nn2,p2,2024-01-01,café £5\n"
    assert (
        read({"notes.csv": (NOTES + rows).encode(encoding)}).column("notes", "text")[1] == "café £5"
    )


@pytest.mark.parametrize(
    ("texts", "line"),
    [
        (["café".encode(), b"\xa35"], 3),
        ([b"\xa35", "didn’t".encode()], 2),
        ([b"\xa35", b"a" * 1_500_000, b"b" * 1_500_000, "café".encode()], 5),
    ],
)
def test_a_bad_byte_does_not_garble_the_rest_of_a_utf8_file(read, texts, line):
    rows = b"".join(b"n%d,p1,2024-01-01,%b\n" % row for row in enumerate(texts))
    found = read({"notes.csv": NOTES.encode() + rows})
    assert found.counts == {}
    assert found.places == [(line, None)]
    assert "another encoding" in found.causes


def test_windows_text_that_is_partly_valid_utf8_by_chance_is_read(read):
    text = "“CAFÉ” “café…” ZOË’s 2×½"
    found = read({"notes.csv": f"{NOTES}n1,p1,2024-01-01,{text}".encode("cp1252")})
    assert found.column("notes", "text") == [text]


def test_the_rows_of_parquet_and_workbooks_are_counted_unread():
    def count(content):
        return stated_rows(io.BytesIO(content))

    assert count(SAVED["stays.parquet"]) == count(SAVED["export.xlsx"]) == len(ROWS)
    assert {count(other) for other in (b"a,b\n1,2", b"PAR1 cut", SAVED["export.zip"])} == {None}


def test_files_held_end_to_end_in_one_are_read_as_if_apart(read):
    held, sources = io.BytesIO(), []
    for name in ("stays.csv.gz", "stays.xlsx", "stays.parquet", "export.zip"):
        sources.append(Source.stretch(name, held, held.tell(), held.write(SAVED[name])))
    chunks = list(read_records([*sources, Source.stretch("cut.zip", held, 0, 9)], ReadOptions()))
    rows = [row for chunk in chunks if chunk.table for row in chunk.rows.to_pylist()]
    assert rows == read({"stays.csv": CLEAN}).tables["stays"] * 4
    assert [refusal.file for chunk in chunks for refusal in chunk.refusals] == ["cut.zip"]


def test_a_workbooks_refusal_names_the_sheet_and_its_row(read):
    found = read(
        {
            "all.xlsx": workbook(
                {"patients": [[], [], [None, "patient_id", "sex"], [None, 1, "?x?y"]]}
            )
        }
    )
    assert found.causes.startswith("all.xlsx[patients], line 4, column sex")


def test_json_refusals_give_the_line_or_the_place_in_a_one_line_list(read):
    rows = [{"patient_id": 1}, 5, {"sex": "F"}]
    assert read({"patients.json": json.dumps(rows, indent=1)}).places == [
        (5, None),
        (6, "patient_id"),
    ]
    assert read({"patients.json": json.dumps(rows)}).places == [(2, None), (3, "patient_id")]
    found = read({"patients.jsonl": '{"patient_id": 1}\n\n{"patient_id": \n{"patient_id": 1.10}'})
    assert found.places == [(3, None)]
    assert found.column("patients", "patient_id") == ["1", "1.10"]


def test_a_folders_files_are_loaded_refused_or_said_to_be_skipped(read):
    found = read(
        {
            "README.txt": "About",
            "query.sql": "select",
            ".DS_Store": "",
            "budget.csv": "a,b\n1,2",
            "patients_10.csv": "patient_id\nlater",
            "patients_9.csv": "patient_id\nearlier",
        }
    )
    assert found.column("patients", "patient_id") == ["earlier", "later"]
    assert [file for file, _ in found.skipped] == ["README.txt", "query.sql"]
    assert found.causes.startswith("budget.csv: is not named for a table")


def test_the_table_option_names_a_file(read):
    assert read({"export.csv": CLEAN}, table="stays").counts == {"stays": 3}


def test_notes_in_files_are_placed_by_their_names_or_by_a_list(read):
    found = read(
        {
            "p_1_2024-03-01.txt": "First, with a comma\n",
            "p2/2024-03-02T0930_letter.txt": "café".encode("cp1252"),
            "a.txt": "Listed",
            "b.txt": "Nobody's",
            "notes.csv": "note_id,patient_id,time\na,p3,2024-03-03\nc,p4,2024-03-04",
        }
    )
    assert {row["patient_id"]: row["text"] for row in found.tables["notes"]} == {
        "p_1": "First, with a comma\n",
        "p2": "café",
        "p3": "Listed",
    }
    assert "2024-03-02 09:30:00" in found.times("notes", "time")
    assert [(refusal.file, refusal.line) for refusal in found.refusals] == [
        ("b.txt", None),
        ("notes.csv", 3),
    ]


@pytest.mark.parametrize(
    "name", ["p1/note2_2024-03-01.txt", "letters/2024-03-01.txt", "stays_2024-03-01.txt"]
)
def test_a_note_file_is_never_given_to_a_guessed_patient(read, name):
    found = read({name: "Low mood"})
    assert found.counts == {}
    assert len(found.refusals) == 1


def test_a_workbook_with_no_table_is_refused(read):
    assert "no sheet" in read({"patients.xlsx": workbook({"Sheet1": [["client"], [1]]})}).causes


def test_a_json_value_of_the_wrong_shape_is_refused(read):
    note = {"note_id": 1, "patient_id": 1, "time": "2024-01-01", "text": "[sic]", "tags": ["a"]}
    found = read({"batch.json": json.dumps({"notes": [note | {"text": ["a"]}, note], "stays": 5})})
    assert found.column("notes", "tags") == ['["a"]']
    assert found.places == [(1, "text"), (1, None)]


def test_a_missing_column_names_the_nearest_but_never_a_patients_cell(read):
    assert (
        "nearest column found is pat_id" in read({"patients.csv": "sex,ward,pat_id\nF,a,1"}).causes
    )
    assert "Jones" not in read({"patients.csv": "9991234567,Jones\n9991234568,Jones"}).causes


@pytest.mark.parametrize("size", [limits.TEXT_CHARACTERS + 1, 25 * limits.MB])
@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("notes.csv", NOTES, "n,p,2024-01-01,{}\n"),
        (
            "notes.jsonl",
            "\n",
            '{{"note_id":"n","patient_id":"p","time":"2024-01-01","text":"{}"}}\n',
        ),
    ],
)
def test_an_overlong_note_costs_only_its_row(read, size, name, header, row):
    found = read({name: header + row.format("a" * size) + row.format("é" * limits.TEXT_CHARACTERS)})
    assert found.counts == {"notes": 1}
    assert [line for line, _ in found.places] == [2]
    assert "limit" in found.causes


def far_flung_cell():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("notes.csv.gz", lambda: gzip.compress(NOTES.encode() + b"\n" * 2**22), "unpacks"),
        ("notes.zip", lambda: zipped({"notes.csv": "\n" * 2**22}), "unpacks"),
        ("notes.zip", lambda: zipped({"notes.zip": zipped({"notes.csv": NOTES})}), "inside a zip"),
        ("notes.csv.gz", lambda: gzip.compress(NOTES.encode())[:-9], "cut short"),
        ("notes.csv", lambda: NOTES[:-1] + ",c" * limits.COLUMNS, "columns"),
        ("notes.json", lambda: "[" * 100_000, "nested"),
        ("notes.jsonl", lambda: '{"a":' * 102 + "1" + "}" * 102, "nested"),
        ("notes.xlsx", far_flung_cell, "cells"),
        ("notes.xls", lambda: b"\xd0\xcf\x11\xe0", "save it as xlsx"),
        ("notes.csv", lambda: "", "is empty"),
    ],
)
def test_a_file_past_a_limit_is_refused_whole(read, monkeypatch, name, make, cause):
    monkeypatch.setattr(limits, "UNPACKED_ALLOWANCE", limits.MB)
    found = read({name: make()})
    assert not any(found.counts.values())
    assert len(found.refusals) == 1
    assert cause in found.causes


def test_a_path_that_is_not_there_is_refused(read, tmp_path):
    assert read(tmp_path / "notes.csv").causes.startswith("notes.csv: cannot be read")
