import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from selectolax.lexbor import LexborHTMLParser

from carecast.result import Result
from carecast_models.analysis import analyse
from carecast_models.dataset import Dataset
from carecast_models.method import Method, Validation
from carecast_store.errors import InputError

IDS = ["=HYPERLINK(1)", "007", "NA", "-12", *map(str, range(596))]


def run_files(text_columns):
    random = np.random.default_rng(0)
    predictors = pd.DataFrame(random.normal(size=(600, 2)), columns=["change", "paranoia"])
    rows = pd.DataFrame(
        {
            "id": IDS,
            "index_time": "2024-01-01",
            "period": np.repeat(["development", "validation"], 300),
            "outcome": random.binomial(1, expit(predictors["change"] + 2 * predictors["paranoia"])),
        }
    )
    dataset = Dataset(rows, np.arange(600), predictors, text_columns)
    return analyse(dataset, Method(name="plain"), Validation()).files()


@pytest.fixture(scope="module")
def files():
    return run_files(["paranoia"])


def test_its_parts_agree_with_each_other(files):
    result = Result(files)
    assert result.predictions["id"].tolist() == IDS
    assert result.model.text.risk(result.features) == pytest.approx(result.predictions["risk_text"])
    assert "The notes helped." in result.summary()
    assert f"{result.results['text_gain']['validation_auc']:+.3f}" in result.summary()


def test_a_notebook_shows_the_report(files):
    frame = LexborHTMLParser(Result(files)._repr_html_()).css_first("iframe")
    shown = LexborHTMLParser(frame.attributes["srcdoc"])
    assert shown.body.html == LexborHTMLParser(Result(files).files["report.html"]).body.html
    assert shown.css_first("base").attributes["href"] == "about:srcdoc"


def test_saving_disarms_formulas_and_nothing_else(files, tmp_path):
    Result(files).save(tmp_path)
    for name in ("features.csv", "predictions.csv"):
        expected = files[name].replace(b"=HYPERLINK", b"'=HYPERLINK")
        assert (tmp_path / name).read_bytes().splitlines() == expected.splitlines()


def test_each_stratum_gets_a_report(files, tmp_path):
    stratum = {f"strata/informal/{name}": content for name, content in files.items()}
    assert Result(files | stratum).save(tmp_path) == tmp_path / "report.html"
    for name in ("report.html", "tables/comparison.csv", "plots/roc.svg", "model.json"):
        assert (tmp_path / name).exists()
        assert (tmp_path / "strata/informal" / name).exists()


def test_saving_again_removes_the_earlier_runs_tables_but_not_the_users(files, tmp_path):
    Result(files).save(tmp_path)
    (tmp_path / "tables/mine.csv").write_text("kept")
    assert (tmp_path / "tables/text_gain.csv").exists()
    Result(run_files([])).save(tmp_path)
    assert not (tmp_path / "tables/text_gain.csv").exists()
    assert (tmp_path / "tables/mine.csv").read_text() == "kept"


def test_saving_again_leaves_no_variant_or_list_of_the_earlier_run(files, tmp_path):
    parts = {f"variants/old/{name}": content for name, content in files.items()}
    Result(files | parts | {"lists/ranked.csv": b"patient_id\n7\n"}).save(tmp_path)
    (tmp_path / "variants/old/mine.txt").write_text("kept")
    Result(files).save(tmp_path)
    left = [path for path in tmp_path.glob("[vl]*/**/*") if path.is_file()]
    assert left == [tmp_path / "variants/old/mine.txt"]


def test_a_folder_that_cannot_be_written_is_explained(files, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="Cannot write to"):
        Result(files).save(tmp_path / "taken")
