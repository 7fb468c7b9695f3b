"""The published model: the paper's worked examples, and testing it on a store."""

import io
import json

import pandas as pd
import pytest

from carecast_models.errors import StudyError
from carecast_models.published import load_model
from carecast_models.running import run_study
from carecast_models.saved import SavedModel
from carecast_models.study import load_study
from tests.models.features.making import ZONE, frames
from tests.models.study.population import NOW, STUDY, records

COLUMNS = ["age", "sex", "imd_quintile", "long_term_conditions", "emergency_admissions"]


@pytest.mark.parametrize(
    ("patient", "risk"),
    [
        ((16, "female", 5, 0, 0), 0.001405),
        ((17, "male", 5, 0, 0), 0.001151),
        ((70, "female", 3, 2, 0), 0.005122),
        ((69, "female", 2, 1, 1), 0.080839),
        ((85, "male", 1, 3, 2), 0.243792),
        ((70, "female", 1, 4, 4), 0.476767),
        ((70, "female", 1, 9, 3), 0.476767),
    ],
)
def test_the_worked_examples(patient, risk):
    model = load_model("published:emergency-admission").structured
    assert model.risk(pd.DataFrame([patient], columns=COLUMNS))[0] == pytest.approx(risk, abs=5e-7)


def run(study, tables):
    return run_study(load_study(study), tables, timezone=ZONE, now=NOW)


def test_a_published_model_is_tested_on_a_store_and_not_refitted():
    files = run("published:emergency-admission", records() | frames(diagnoses=[]))
    published, saved = (
        load_model("published:emergency-admission"),
        SavedModel.from_json(files["model.json"]),
    )
    features, predictions = (
        pd.read_csv(io.BytesIO(files[name])) for name in ("features.csv", "predictions.csv")
    )
    assert predictions["risk_structured"].tolist() == pytest.approx(
        published.structured.risk(features)
    )
    assert saved.structured.intercept == -6.566 and saved.structured.thresholds
    assert json.loads(files["results.json"])["cohort"]["validation"]["events"] > 10


def test_a_model_that_lacks_a_table_says_so():
    with pytest.raises(StudyError, match=r"long_term_conditions.*diagnoses"):
        run("published:emergency-admission", records())


def test_a_users_own_model_is_tested_through_a_study_file(tmp_path):
    term = {"kind": "number", "name": "contacts", "coefficients": [0.5]}
    (tmp_path / "mine.json").write_text(
        json.dumps({"structured": {"intercept": -2, "terms": [term]}})
    )
    (tmp_path / "study.toml").write_text(f'name = "mine"\nmodel = "mine.json"\n{STUDY}')
    found = json.loads(run(tmp_path / "study.toml", records())["results.json"])
    assert found["models"]["structured"]["variables"] == ["contacts"]
    assert found["models"]["structured"]["validation"]["auc"] > 0.5
    with pytest.raises(StudyError, match="holds no study"):
        load_study(tmp_path / "mine.json")
