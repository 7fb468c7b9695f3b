"""`carecast.extract`, `carecast extract` and `carecast check-extraction`."""

import csv
import io
import json

import pandas as pd
import pytest
from selectolax.lexbor import LexborHTMLParser
from typer.testing import CliRunner

import carecast
from carecast.cli.main import app
from carecast_nlp import parallel
from carecast_nlp.errors import ExtractionError
from carecast_nlp.lexicon import MAX_NOTE_CHARACTERS, Term, lexicon_version
from carecast_store.errors import InputError
from tests import support

NOTES = {"007": "No nightmares. Olanzapine 10mg nocte.", "=cmd": "Overdose in 2015. Fell."}
FIELDS = "note_id concept kind start end text present modifiers dose unit frequency lexicon_version"


@pytest.fixture
def notes(tmp_path):
    path = tmp_path / "notes.csv"
    pd.DataFrame({"note_id": list(NOTES), "text": list(NOTES.values())}).to_csv(path, index=False)
    return path


@pytest.fixture
def lexicon(tmp_path):
    path = tmp_path / "lexicon.csv"
    path.write_text("concept,kind,term\nfall,event,fell\n")
    return path


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_list_gives_a_row_for_each_mention():
    frame = carecast.extract([NOTES["007"], None, "", "Tearful"])
    assert list(frame) == FIELDS.split()
    assert frame["note_id"].tolist() == [0, 0, 3]
    assert frame["present"].tolist() == [False, True, True]
    assert frame["modifiers"].tolist() == [["negated"], [], []]
    assert frame.loc[1, ["dose", "unit", "frequency"]].tolist() == [10, "mg", "nocte"]


@pytest.mark.parametrize(
    "texts",
    [
        {"a": "Tearful"},
        pd.Series({"a": "Tearful"}),
        pd.DataFrame({"note_id": ["a"], "text": "Tearful"}),
    ],
)
def test_keys_become_note_ids(texts):
    assert carecast.extract(texts)["note_id"].tolist() == ["a"]


def test_one_string_is_one_note_and_no_notes_give_the_same_columns():
    one, none = carecast.extract("Tearful"), carecast.extract([])
    assert len(one) == 1
    assert none.empty
    assert none.dtypes.drop("note_id").equals(one.dtypes.drop("note_id"))


def test_half_an_emoji_inside_a_mention_is_no_obstacle():
    assert carecast.extract("low \ud83d mood")["text"].tolist() == ["low \ufffd mood"]


def test_a_lexicon_may_be_a_file_a_frame_or_rows(lexicon):
    rows = [("fall", "event", "fell")]
    for given in (lexicon, str(lexicon), pd.read_csv(lexicon), rows):
        frame = carecast.extract("She never fell", lexicon=given)
        assert frame[["concept", "present"]].values.tolist() == [["fall", False]]
        assert frame["lexicon_version"][0] == lexicon_version([Term(*rows[0])])


@pytest.mark.parametrize(
    ("texts", "jobs", "cause"),
    [
        ([b"x"], 1, "type bytes"),
        (pd.DataFrame({"a": []}), 1, "named text"),
        (["x"], 0, "at least 1"),
    ],
)
def test_bad_arguments_are_explained(texts, jobs, cause):
    with pytest.raises(ExtractionError, match=cause):
        carecast.extract(texts, jobs=jobs)


def test_the_command_writes_json_lines_and_nothing_else(notes, lexicon, tmp_path):
    home = tmp_path / "home"
    done = support.carecast("extract", notes, "--lexicon", lexicon, env={"CARECAST_HOME": home})
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [list(row) for row in rows] == [FIELDS.split()] * 4
    assert [(row["note_id"], row["concept"], row["modifiers"]) for row in rows] == [
        ("007", "nightmares", ["negated"]),
        ("007", "olanzapine", []),
        ("=cmd", "self_harm", ["historical"]),
        ("=cmd", "fall", []),
    ]
    assert done.stderr == ""
    assert not home.exists()


def test_two_jobs_write_what_one_does(tmp_path):
    path = tmp_path / "notes.jsonl"
    rows = [{"note_id": str(n), "text": f"Sertraline {n}mg"} for n in range(1, 4500)]
    path.write_text("\n".join(map(json.dumps, rows)))
    one, two = (run("extract", path, "--jobs", jobs).stdout for jobs in (1, 2))
    assert one == two
    assert [json.loads(line)["dose"] for line in two.splitlines()] == list(range(1, 4500))


def test_csv_starts_no_formula(notes):
    rows = list(csv.DictReader(io.StringIO(run("extract", notes, "--to", "csv").stdout)))
    assert [(row["note_id"], row["modifiers"]) for row in rows] == [
        ("007", "negated"),
        ("007", ""),
        ("'=cmd", "historical"),
    ]


def test_parquet_is_chosen_by_the_files_name_and_kept_private(notes, tmp_path):
    out = tmp_path / "mentions.parquet"
    run("extract", notes, "--out", out)
    frame = pd.read_parquet(out)
    assert list(frame) == FIELDS.split()
    assert frame["dose"].dropna().tolist() == [10]
    assert out.stat().st_mode & 0o077 == 0


def test_omop_note_nlp(notes):
    rows = list(csv.DictReader(io.StringIO(run("extract", notes, "--to", "omop").stdout)))
    shown = ["note_nlp_id", "lexical_variant", "offset", "term_exists", "term_temporal"]
    assert [[row[name] for name in shown] for row in rows] == [
        ["1", "nightmares", "3", "N", "present"],
        ["2", "Olanzapine", "15", "Y", "present"],
        ["3", "Overdose", "0", "Y", "past"],
    ]
    assert rows[1]["term_modifiers"].startswith("concept=olanzapine;kind=medication;dose=10;")


def test_omop_rows_are_numbered_across_batches_and_line_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "_BATCH_NOTES", 1)
    ids = ['a"\nb', "c", "d"]
    path = tmp_path / "notes.jsonl"
    path.write_text("\n".join(json.dumps({"note_id": each, "text": "Tearful"}) for each in ids))
    rows = csv.DictReader(io.StringIO(run("extract", path, "--to", "omop").stdout))
    assert [(int(row["note_nlp_id"]), row["note_id"]) for row in rows] == list(enumerate(ids, 1))


def test_out_cannot_overwrite_notes_in_the_input_folder(notes):
    before = notes.read_bytes()
    assert "would overwrite" in run("extract", notes.parent, "--out", notes).stderr
    assert notes.read_bytes() == before


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet", "omop", "html"])
def test_notes_with_no_mentions_are_no_error(tmp_path, form):
    (tmp_path / "notes.csv").write_text("note_id,text\n1,Rang the bell\n")
    assert run("extract", tmp_path / "notes.csv", "--to", form).exit_code == 0


def test_the_page_marks_mentions_and_keeps_text_as_text():
    from carecast.extraction_output.page import write_html

    out = io.BytesIO()
    write_html([("<i>", "<script>x</script> No voices, tearful at times")], [], 1, out)
    page = LexborHTMLParser(out.getvalue().decode())
    assert not page.css("script, i")
    assert "<script>x</script>" in page.css_first("article p").text()
    marks = [(mark.text(), mark.attributes["class"]) for mark in page.css("article mark")]
    assert marks == [("voices", "absent"), ("tearful", "present")]


def test_a_note_past_the_limit_is_refused_and_the_rest_are_written(tmp_path):
    path = tmp_path / "notes.csv"
    path.write_text(f"note_id,text\nbig7,{'secret ' * (MAX_NOTE_CHARACTERS // 6)}\nok,Tearful\n")
    done = support.carecast("extract", path, check=False)
    assert done.returncode == 1
    assert json.loads(done.stdout)["note_id"] == "ok"
    assert "2,000,000" in done.stderr
    assert "big7" in done.stderr
    assert "secret" not in done.stderr


def test_no_file_is_lost_to_a_slip(notes, tmp_path):
    before = notes.read_bytes()
    assert run("extract", notes, "--out", notes).exit_code == 2
    with pytest.raises(InputError):
        run("extract", tmp_path / "missing.csv", "--out", notes)
    assert notes.read_bytes() == before


def labelled(tmp_path, *rows):
    path = tmp_path / "labelled.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_check_extraction_counts_and_shows_errors(tmp_path):
    path = labelled(
        tmp_path,
        {
            "id": "a",
            "text": "Tearful.\x1b Anxious. No guilt. Irritable. Lithium 400mg",
            "present": ["tearfulness", "guilt", "lithium"],
            "ignore": ["irritability"],
            "doses": [{"drug": "lithium", "dose": 400, "unit": "mg"}],
        },
        {"id": "b", "text": "Tearful", "present": ["tearfulness", "apathy"]},
    )
    result = json.loads(run("check-extraction", path, "--json").stdout)
    assert result["overall"] == pytest.approx(
        {"right": 3, "wrong": 1, "missed": 2, "precision": 3 / 4, "recall": 3 / 5, "f1": 6 / 9}
    )
    assert result["doses"]["recall"] == 1
    text = run("check-extraction", path).stdout
    assert "No [[guilt]]. Irritable" in text
    assert "b  apathy  missed: no term found" in text
    assert "\x1b" not in text
    assert text.splitlines()[-2].split() == [
        "overall",
        "(micro)",
        "0.750",
        "0.600",
        "0.667",
        "3",
        "1",
        "2",
    ]
    only = json.loads(run("check-extraction", path, "--json", "--labelled-only").stdout)
    assert only["overall"]["wrong"] == 0


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"id": "a", "text": "x"}, "no `present`"),
        ({"id": "a", "present": []}, "no `text`"),
        ({"id": "a", "text": "x", "present": "guilt"}, "JSON list"),
        ({"id": "a", "text": "x", "present": [], "doses": [{"drug": "y"}]}, "numeric `dose`"),
    ],
)
def test_a_bad_labelled_file_is_explained(tmp_path, row, cause):
    with pytest.raises(ExtractionError, match=cause):
        run("check-extraction", labelled(tmp_path, row))
