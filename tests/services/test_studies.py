"""Studies through the command line: on the synthetic trust, Synthea and the MIMIC-IV demo."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from carecast.cli.main import app
from carecast_models.study import builtin_studies
from tests.support import ROOT, carecast, shared

EXAMPLES = ROOT / "docs" / "examples"


def command(*arguments, env):
    """In this process, since the libraries take longer to import than these studies to run."""
    done = CliRunner().invoke(app, [*map(str, arguments)], env=env, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def trust(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trust")
    env = {"CARECAST_HOME": str(folder / "home")}
    command("synth", folder / "files", "--patients", 2000, "--today", "2026-01-15", env=env)
    command("load", folder / "files", env=env)
    return env


def results(folder):
    return json.loads((folder / "results.json").read_text())


PARTICULAR = {
    "ed-return": ["tables/profile_hour.csv", "variants/earlier-visits/report.html"],
    "emergency-admission": ["lists/ranked.csv"],
    "older-admission": ["lists/ranked.csv", "variants/aged-65-to-74/report.html"],
    "post-discharge": ["variants/admission-30-days/model.json"],
}


@pytest.mark.parametrize("name", [*builtin_studies(), "published:emergency-admission"])
def test_a_builtin_study_runs_with_no_options_and_is_deployed(trust, tmp_path, name):
    command("study", "run", name, "--out", tmp_path, env=trust)
    found = results(tmp_path)
    assert found["synthetic"]
    # So few older people give forward selection nothing to choose.
    assert found["models"]["structured"]["validation"]["auc"] > 0.55 or name == "older-admission"
    assert (found["text_gain"] is None) == name.startswith("published:")
    assert found["flow"][-1]["remaining"] == len(pd.read_csv(tmp_path / "features.csv"))
    for path in ("report.html", *PARTICULAR.get(name, ())):
        assert (tmp_path / path).exists()

    command("deploy", tmp_path, "--reason", "A small trust has few events.", env=trust)
    before = json.loads(command("status", "--json", env=trust))["scores"]
    command("score", env=trust)
    assert json.loads(command("status", "--json", env=trust))["scores"] > before


def test_the_starter_runs_and_is_never_overwritten(trust, tmp_path):
    path = tmp_path / "mine.toml"
    carecast("study", "new", path)
    assert "File exists" in carecast("study", "new", path, check=False).stderr
    assert carecast("study", "show", path).stdout == path.read_text()
    command("study", "run", path, "--out", tmp_path / "run", env=trust)
    assert results(tmp_path / "run")["study"]["name"] == "mine"


def test_studies_are_listed_and_shown():
    listed = [line.split()[0] for line in carecast("study", "list").stdout.splitlines()]
    assert listed == list(builtin_studies())
    assert "imd_quintile" in carecast("study", "show", "demographics").stdout


def test_synthea_builds_its_cohort_and_has_too_few_events(tmp_path):
    env, study = {"CARECAST_HOME": str(tmp_path / "home")}, EXAMPLES / "synthea-cost.study.toml"
    command("load", shared("data/synthea_csv"), "--format", "synthea", env=env)
    done = carecast("study", "run", study, "--out", tmp_path / "run", env=env, check=False)
    assert done.returncode == 1
    assert "Too few events" in done.stderr

    # With a commoner outcome the run ends, and its costs can be checked against the export.
    commoner = tmp_path / "commoner.toml"
    commoner.write_text(study.read_text().replace("quantile = 0.9", "threshold = 2000"))
    command("study", "run", commoner, "--out", tmp_path / "run", env=env)
    rows = pd.read_csv(tmp_path / "run" / "features.csv")
    claims = pd.read_csv(shared("data/synthea_csv/encounters.csv.gz"), parse_dates=["START"])
    claims = rows.merge(claims, left_on="patient_id", right_on="PATIENT")
    index = pd.to_datetime(claims["index_time"], utc=True)
    within = (claims["START"] > index) & (claims["START"] <= index + pd.DateOffset(years=1))
    costs = (
        claims["TOTAL_CLAIM_COST"]
        .where(within)
        .groupby([claims["patient_id"], claims["period"]])
        .sum()
    )
    outcomes = rows.set_index(["patient_id", "period"])["outcome"]
    assert (costs >= 2000).astype(int).to_dict() == outcomes.to_dict()


def test_readmission_on_the_mimic_iv_demo(tmp_path):
    env, data = {"CARECAST_HOME": str(tmp_path / "home")}, shared("data/mimic_iv_demo")
    command("load", data, "--mapping", EXAMPLES / "mimic-iv.mapping.toml", env=env)
    study = EXAMPLES / "mimic-iv-readmission.study.toml"
    command("study", "run", study, "--out", tmp_path / "run", env=env)
    rows = pd.read_csv(tmp_path / "run" / "features.csv")
    assert rows.groupby("patient_id")["period"].nunique().max() == 1

    stays = pd.read_csv(data / "admissions.csv.gz", parse_dates=["admittime", "dischtime"])
    stays = stays.sort_values("admittime")
    following = stays.groupby("subject_id")["admittime"].shift(-1)
    transferred = following.dt.normalize() <= stays["dischtime"].dt.normalize()
    readmitted = ~transferred & (following <= stays["dischtime"] + pd.Timedelta(days=30))
    assert results(tmp_path / "run")["flow"][0]["remaining"] == (~transferred).sum()
    assert rows["outcome"].sum() == readmitted.sum()
