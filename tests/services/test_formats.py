"""The synthetic trust gives one result, however its files were saved."""

import json
from datetime import date

import openpyxl
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import pytest

from carecast_demo.trust import write_trust
from tests.support import carecast

TRUST = {"patients": 1000, "seed": 3, "today": date(2025, 6, 30)}


def typed_tables(folder):
    """With dates as dates and numbers as numbers, as a database would export them."""
    for path in folder.glob("*.csv"):
        yield (
            path.stem,
            pyarrow.csv.read_csv(
                path, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True)
            ),
        )


def as_xlsx(plain, folder):
    book = openpyxl.Workbook(write_only=True)
    for name, table in typed_tables(plain):
        sheet = book.create_sheet(name)
        sheet.append(table.column_names)
        for row in table.to_pylist():
            sheet.append(list(row.values()))
    book.save(folder / "export.xlsx")
    return []


def as_parquet(plain, folder):
    for name, table in typed_tables(plain):
        pyarrow.parquet.write_table(table, folder / f"{name}.parquet")
    return []


def as_mhsds(plain, folder):
    write_trust(folder, format="mhsds", **TRUST)
    return ["--format", "mhsds"]


def high_cost(folder, options, work):
    env = {"CARECAST_HOME": work / "home"}
    carecast("load", folder, *options, env=env)
    carecast("study", "run", "high-cost", "--out", work / "run", env=env)
    results = json.loads((work / "run/results.json").read_text())
    tables = [pd.read_csv(work / f"run/{name}.csv") for name in ("features", "predictions")]
    return {key: results[key] for key in ("cohort", "models", "text_gain")}, *tables


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    work = tmp_path_factory.mktemp("plain")
    write_trust(work / "files", **TRUST)
    return work / "files", high_cost(work / "files", [], work)


@pytest.mark.parametrize("save", [as_xlsx, as_parquet, as_mhsds])
def test_high_cost_results_are_those_of_the_plain_files(plain, save, tmp_path):
    files, (results, features, predictions) = plain
    (folder := tmp_path / "files").mkdir()
    found = high_cost(folder, save(files, folder), tmp_path)
    assert results["cohort"]["development"]["events"] > 0
    pd.testing.assert_frame_equal(found[1], features)
    pd.testing.assert_frame_equal(found[2], predictions)
    assert found[0] == results
