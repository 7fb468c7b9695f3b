import io
import threading
from pathlib import Path

import sqlalchemy as sa

from carecast_store import audit, batches, frames, runs, status
from carecast_store.batches import Upload
from carecast_store.schema import metadata
from carecast_store.schema.work import jobs
from carecast_workers import embedded, loading, scoring
from carecast_workers.erasing import erase_patient
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.workers.clinic import active_alerts, ago, deploy, patient, scores_of, send, submit

GONE = "Zq7gone"


def everything(service):
    with service.database.read() as connection:
        return repr([connection.execute(table.select()).all() for table in metadata.sorted_tables])


def test_nothing_of_the_patient_is_left_and_nobody_else_is_touched(service, tmp_path):
    deploy(service)
    send(service, patient(GONE, f"Paranoid about {GONE}."), patient("kept"))
    table = f"patient_id,risk\n{GONE},0.7\nkept,0.2\n".encode()
    (tmp_path / "run" / "strata").mkdir(parents=True)
    (tmp_path / "run" / "strata" / "features.csv").write_bytes(table)
    with service.database.write() as connection:
        audit.record_patients(connection, "someone", "patient.view", [GONE], "page")
        run_id = runs.add_run(connection, "high-cost", {}, "someone")
        runs.put_files(connection, run_id, {"predictions.csv": table})
        for folder in ("run", "moved"):
            runs.remember_folder(connection, tmp_path / folder)
    waiting = patient(GONE)["notes"][0] | {"note_id": f"{GONE}-2"}
    submit(service, {"notes": [waiting]}, patient("new"))

    erased = erase_patient(service, GONE, "admin")
    assert (erased.records, erased.files, erased.unreachable) == (4, 2, [tmp_path / "moved"])
    assert GONE not in everything(service)
    for file in Path(service.settings.home).glob("*"):
        assert GONE.encode() not in file.read_bytes()
    embedded.finish_jobs(service)
    assert GONE not in everything(service)
    assert {alert["patient_id"] for alert in active_alerts(service)} == {"kept", "new"}
    with service.database.read() as connection:
        remaining = runs.get_file(connection, run_id, "predictions.csv")
        counts = status.counts(connection)
    assert (counts["patients"], counts["notes"], counts["mentions"]) == (2, 2, 2)
    assert remaining == b"patient_id,risk\nkept,0.2\n"
    assert (tmp_path / "run" / "strata" / "features.csv").read_bytes() == remaining


def test_a_score_in_the_making_does_not_bring_the_patient_back(service, monkeypatch):
    deploy(service)
    assess = scoring._assess

    def erased_meanwhile(*arguments):
        monkeypatch.setattr(scoring, "_assess", assess)
        erase_patient(service, GONE, "admin")
        return assess(*arguments)

    monkeypatch.setattr(scoring, "_assess", erased_meanwhile)
    send(service, patient(GONE), patient("kept"))
    assert GONE not in everything(service)
    assert scores_of(service, "kept")


def test_a_misfiled_note_goes_with_the_patient_whose_it_is(service):
    note = {"time": ago(9), "text": "Calm."}
    send(
        service,
        {
            "notes": [
                note | {"note_id": "theirs", "patient_id": "other", "recorded_at": ago(8)},
                note | {"note_id": "theirs", "patient_id": GONE, "recorded_at": ago(7)},
                note | {"note_id": "not theirs", "patient_id": GONE, "recorded_at": ago(8)},
                note | {"note_id": "not theirs", "patient_id": "other", "recorded_at": ago(7)},
            ]
        },
    )
    erase_patient(service, GONE, "admin")
    with service.database.read() as connection:
        left = connection.execute(sa.text("SELECT note_id, patient_id FROM notes")).all()
        assert left == [("not theirs", "other")]
        assert frames.all_patients(connection) == ["other"]
        assert status.record_counts(connection)["notes"] == 1


def test_an_upload_that_cannot_be_loaded_is_discarded(service):
    batch_id = submit(service, patient(GONE))
    with service.database.write() as connection:
        connection.execute(jobs.update().values(state="dead"))
    assert erase_patient(service, GONE, "admin").discarded_batches == [batch_id]
    assert GONE not in everything(service)
    with service.database.read() as connection:
        assert batches.get_batch(connection, batch_id)["state"] == "failed"


def test_files_named_for_the_patient_are_no_longer_named(service):
    names = ["P12_Smith.txt", "p12 letter.pdf", "P123_Jones.txt"]
    batch_id = loading.submit(service, [Upload(n, io.BytesIO(b"Calm.")) for n in names], "feed")
    embedded.finish_jobs(service)
    with service.database.write() as connection:
        batches.record_skipped(connection, batch_id, {"P12/scan.png": "why", "README": "why"})
    assert "Smith" in everything(service)

    erase_patient(service, "P12\r", "admin")

    left = everything(service)
    assert not any(gone in left for gone in ("Smith", "p12 letter", "scan.png"))
    assert "P123_Jones.txt" in left and "README" in left


def test_sqlites_log_is_purged_once_a_long_reader_has_finished(tmp_path):
    with Service(Settings(home=tmp_path)) as service:
        send(service, patient(GONE))
        erasing = threading.Thread(target=erase_patient, args=(service, GONE, "admin"))
        with service.database.read() as reader:
            status.counts(reader)
            erasing.start()
            erasing.join(1)
            # Other writers are not held up meanwhile.
            send(service, patient("kept"))
            assert erasing.is_alive()
        erasing.join()
        assert not any(GONE.encode() in file.read_bytes() for file in tmp_path.glob("*"))
