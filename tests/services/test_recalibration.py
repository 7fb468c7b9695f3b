import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import carecast as library
from carecast_models.published import load_model
from tests.support import ROOT, carecast

COHORT = ROOT / "tests/models/data/cohort.csv"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    split = {"date": "index_date", "validate_from": "2022-01-01"}
    library.compare(COHORT, "outcome", **split, text_prefix="text_", method="plain", out=folder)
    return folder


def test_a_run_is_recalibrated_on_its_own_validation_rows(run, tmp_path):
    done = carecast(
        "recalibrate", run, run / "features.csv", "--outcome", "outcome", "--out", tmp_path
    )
    assert "Recalibration improved the risks." in done.stdout
    reference = json.loads(COHORT.with_name("expected.json").read_text())["c"]["full"]
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["models"]["text"]["slope"] == pytest.approx(reference["calibration"]["slope"])
    assert load_model(tmp_path).learnt_until > load_model(run).learnt_until
    assert (tmp_path / "plots/calibration_text.svg").exists()

    scored = pd.read_csv(io.StringIO(carecast("predict", tmp_path, run / "features.csv").stdout))
    later = scored[scored["period"] == "validation"]
    assert later["risk"].sum() == pytest.approx(later["outcome"].sum(), rel=1e-4)


def test_the_run_itself_is_never_overwritten(run):
    before = (run / "model.json").read_bytes()
    done = carecast("recalibrate", run, COHORT, "--outcome", "outcome", "--out", run, check=False)
    assert done.returncode != 0
    assert "Choose another --out" in done.stderr
    assert (run / "model.json").read_bytes() == before


def test_a_published_model_is_recalibrated_to_a_population_with_more_admissions(tmp_path):
    random, size = np.random.default_rng(0), 5000
    table = pd.DataFrame(
        {
            "age": random.integers(0, 95, size),
            "sex": random.choice(["female", "male"], size),
            "imd_quintile": random.integers(1, 6, size),
            "long_term_conditions": random.poisson(1, size),
            "emergency_admissions": random.poisson(0.4, size),
        }
    )
    risk = load_model("published:emergency-admission").structured.risk(table)
    admitted = random.random(size) < expit(logit(risk) + 1)
    table.assign(admitted=np.where(admitted, "yes", "no")).to_csv(tmp_path / "t.csv", index=False)
    options = ("--outcome", "admitted", "--intercept-only", "--out", tmp_path / "new")
    carecast("recalibrate", "published:emergency-admission", tmp_path / "t.csv", *options)
    assert load_model(tmp_path / "new").structured.intercept == pytest.approx(-6.566 + 1, abs=0.2)
