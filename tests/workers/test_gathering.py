"""Reading only what a study needs gives what reading everything would."""

import json
from datetime import date

import pytest

from carecast_demo.trust import write_trust
from carecast_models.study import parse_study
from carecast_store import deployments, frames, scores, summaries
from carecast_store.reading import ReadOptions
from carecast_workers import deploying, embedded, loading, scoring, studies
from carecast_workers.gathering import gather
from carecast_workers.service import Service
from carecast_workers.settings import Settings

STUDY = """
name = "seen-again"
look_back = "30 days"
cohort = { entry = "referral", age = { at_least = 18 } }
index = { after = "30 days" }
method = { name = "plain" }
outcome = { label = "contacts", horizon = "6 months", quantile = 0.7, add = [{table = "contacts"}] }

[predictors]
age = { table = "patients", column = "age" }
diagnoses = { table = "diagnoses", window = "all" }
mood = { table = "observations", where = { name = "honos_7" }, column = "value" }
text_mentions = { table = "mentions" }
text_rise = { table = "mentions", aggregate = "change", window = "40 days" }
"""
VARIANTS = """
[variants.earlier]
same_model = true
periods = { back = 2 }
look_back = "6 months"

[variants.before-entry]
predictors.text_before = { table = "mentions", window = "1 year before entry", skip = "7 days" }

[variants.having]
predictors.text_stays = { table = "stays", window = "all", having = { table = "mentions" } }

[variants.yearly]
cohort = { entry = "date", dates = ["03-01"] }
"""
OF_MENTIONS = STUDY.replace('add = [{table = "contacts"}]', 'add = [{table = "mentions"}]')
MENTIONED = STUDY.replace(
    "18 } }", '18 }, require = [{ table = "mentions", otherwise = "Nothing noted" }] }'
)


def everything(connection, study, lexicon, deciding, reach_of, patients=None):
    tables = {*study.tables, "referrals"}
    records = frames.read_frames(connection, tables, patients=patients, lexicon=lexicon)
    note_rows = records["notes"]["note_row"].tolist()
    return records | {"mentions": frames.read_mentions(connection, lexicon, note_rows)}


@pytest.fixture(scope="module")
def trust(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gathering")
    write_trust(folder / "trust", 600, seed=3, today=date.today())
    with Service(Settings(home=folder / "home")) as service:
        loading.load_files(service, [folder / "trust"], ReadOptions())
        embedded.finish_jobs(service)
        yield service


def run(service, text, variant=None):
    choices = studies.Choices(variant=variant)
    return studies.run_now(service, parse_study(text), choices, "test")[1]


@pytest.mark.parametrize(
    ("text", "variant"),
    [
        (STUDY + VARIANTS.split("[variants.having]")[0], None),
        *((STUDY + VARIANTS, name) for name in ("having", "yearly")),
        (STUDY + VARIANTS.split("[variants.before-entry]")[0], "earlier"),
        (OF_MENTIONS, None),
        (MENTIONED, None),
    ],
    ids=["variants", "having", "yearly", "same model", "outcome", "requirement"],
)
def test_a_run_has_the_same_rows_and_predictors(trust, monkeypatch, text, variant):
    def tables():
        files = run(trust, text, variant)
        assert all(part["path"] for part in json.loads(files["results.json"])["parts"])
        return {name: content for name, content in files.items() if name.endswith(".csv")}

    gathered = tables()
    monkeypatch.setattr(studies, "gather", everything)
    assert gathered["features.csv"].count(b"\n") > 100
    assert gathered == tables()


def test_a_run_leaves_most_records_unread(trust, monkeypatch):
    sizes = []

    def counting(*arguments):
        both = gather(*arguments), everything(*arguments)
        sizes.extend(len(both[0][name]) / len(both[1][name]) for name in ("diagnoses", "mentions"))
        return both[0]

    monkeypatch.setattr(studies, "gather", counting)
    run(trust, STUDY)
    assert 0 < sizes[1] < sizes[0] < 0.8


@pytest.mark.parametrize("text", [STUDY, OF_MENTIONS], ids=["contacts", "mentions"])
def test_scores_and_monitoring_are_the_same(trust, monkeypatch, text):
    files = run(trust, text)
    results = json.loads(files["results.json"])
    results["text_gain"]["verdict"] = "helps"
    model = json.loads(files["model.json"]) | {"learnt_until": None}
    files = {"results.json": json.dumps(results).encode(), "model.json": json.dumps(model).encode()}

    def deployed():
        deploying.deploy(trust, files, "test", reason="A test.")
        embedded.finish_jobs(trust)
        with trust.database.read() as connection:
            (live,) = deployments.live(connection)
            found = [
                (score["episode"], score["inputs"], score["contributions"])
                for patient in frames.all_patients(connection)
                for score in scores.patient_scores(connection, patient)
            ]
            return found, summaries.get(connection, live.id, "monitoring").content["overall"]

    gathered = deployed()
    monkeypatch.setattr(scoring, "gather", everything)
    assert len(gathered[0]) > 300
    assert gathered == deployed()
