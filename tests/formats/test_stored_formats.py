"""A file of each released format, holding invented patients. Add to them; never change one."""

import gzip
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

from carecast_models.live import study_of
from carecast_models.saved import SavedModel
from carecast_models.study import load_study
from carecast_store import backups, deployments, frames, mentions, scores, status, users, worklist
from carecast_store.database import SQLITE_FILE
from carecast_store.records import TABLES
from carecast_workers.scoring import live_model
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.workers.clinic import ADMIN

HERE = Path(__file__).parent


def each(pattern):
    return pytest.mark.parametrize("path", sorted(HERE.glob(pattern)), ids=lambda path: path.name)


def assert_whole(service):
    with service.database.read() as connection:
        assert status.record_counts(connection) == dict.fromkeys(TABLES, 1) | {
            "patients": 2,
            "referrals": 2,
            "notes": 2,
        }
        first_lexicon = min(mentions.all_lexicons(connection), key=lambda lexicon: lexicon.id)
        records = frames.read_frames(
            connection, TABLES, patients=["007"], lexicon=first_lexicon, with_text=True
        )
        assert records["patients"]["employment"].tolist() == ["none"]
        assert set(records["notes"]["text"]) == {
            "Remains paranoid. Olanzapine 10mg nocte.",
            "Corrected: still paranoid.",
        }
        found = frames.read_mentions(
            connection, first_lexicon, records["notes"]["note_row"].tolist()
        )
        assert sorted(found["concept"]) == ["olanzapine", "paranoia", "paranoia"]
        (score,) = scores.patient_scores(connection, "007")
        assert score["risk"] == approx(expit(2))
        (alert,), _ = worklist.list_alerts(connection, ADMIN, worklist.Filter(("closed",)), 10, 0)
        assert len(worklist.history(connection, alert["id"])) == 2
        assert users.find(connection, "nurse").role == "clinician"
        (live,) = deployments.live(connection)
        assert live_model(connection, live).study.name == "high-cost"


@each("database-*.db.gz")
def test_a_released_database_opens(path, tmp_path):
    (tmp_path / SQLITE_FILE).write_bytes(gzip.decompress(path.read_bytes()))
    with Service(Settings(home=tmp_path)) as service:
        assert_whole(service)


@each("backup-*.zip")
def test_a_released_backup_restores(path, service):
    backups.restore(service.database, path)
    assert_whole(service)


@each("study-*.toml")
def test_a_released_study_file_opens(path):
    study = load_study(path)
    assert (study.name, str(study.horizon)) == ("high-cost", "12 months")
    assert {"referrals", "stays", "contacts", "notes"} <= set(study.tables)


@each("model-*.json")
def test_a_released_model_gives_the_same_risks(path):
    model = SavedModel.from_json(path.read_bytes())
    rows = pd.DataFrame({"attended_contacts": [0, 1], "text_mentions_of_paranoia": [0, 1]})
    assert model.text.risk(rows) == approx(expit([-2, 2]))
    assert study_of(model).name == "high-cost"
