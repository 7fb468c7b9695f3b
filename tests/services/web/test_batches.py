import csv
import gzip
import io
import json
import zipfile

import pandas as pd
import pytest

from carecast_store import ledger
from carecast_workers.embedded import finish_jobs
from tests.services.web.clinic import Site, patient

BATCHES = "/api/v1/batches"
JSON = {"Content-Type": "application/json"}


def patients_csv(count):
    return ("patient_id\n" + "".join(f"p{number}\n" for number in range(count))).encode()


def patients_frame(count):
    return pd.read_csv(io.BytesIO(patients_csv(count)))


def patients_workbook(count):
    saved = io.BytesIO()
    patients_frame(count).to_excel(saved, index=False)
    return saved.getvalue()


def zipped(name, content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def followed(site, client, sent):
    assert sent.status_code == 202, sent.text
    finish_jobs(site.service)
    return client.get(sent.headers["Location"]).json()


def test_files_are_queued_then_loaded_and_refused_rows_can_be_downloaded(service):
    site = Site(service)
    client = site.client("submitter")
    contacts = b"contact_id,patient_id,time\nc1,p1,2024-01-20\nc2,p1,soon\n"
    files = [("patients.csv.gz", gzip.compress(patients_csv(3))), ("=contacts.csv", contacts)]

    sent = client.post(BATCHES, files=[("files", file) for file in files])
    batch = followed(site, client, sent)

    assert (sent.json()["state"], batch["state"]) == ("queued", "done")
    assert (batch["rows"], batch["refused"]) == ({"patients": 3, "contacts": 1}, 1)
    assert batch["jobs_done"] == batch["jobs"] > 0
    download = client.get(f"{sent.headers['Location']}/refusals.csv")
    (row,) = csv.DictReader(io.StringIO(download.text))
    assert (row["file"], row["line"], row["column"]) == ("'=contacts.csv", "3", "time")
    assert row["cause"] == batch["refusals"][0]["cause"]


@pytest.mark.parametrize("where", ["params", "data"])
def test_the_table_may_be_named_in_the_query_or_the_form(site, where):
    client = site.client("submitter")
    files = {"files": ("export.csv", patients_csv(2))}
    sent = client.post(BATCHES, files=files, **{where: {"table": "patients"}})
    assert followed(site, client, sent)["rows"] == {"patients": 2}


def test_a_batch_with_nothing_usable_fails_and_says_why(site):
    client = site.client("submitter")
    batch = followed(site, client, client.post(BATCHES, files={"files": ("notes.csv", b"")}))
    assert (batch["state"], batch["refusals"][0]["file"]) == ("failed", "notes.csv")


def test_an_idempotency_key_gives_the_same_batch_but_only_for_the_same_content(service):
    site, key = Site(service), {"Idempotency-Key": "monday"}
    client = site.client("submitter")

    first, again = (client.post(BATCHES, json=patient("p"), headers=key) for _ in range(2))
    changed = client.post(BATCHES, json=patient("q"), headers=key)
    anothers = site.client("submitter").post(BATCHES, json=patient("p"), headers=key)

    assert first.json()["id"] == again.json()["id"] != anothers.json()["id"]
    assert changed.status_code == 409


def test_a_submitter_reads_only_their_own_batches(site):
    mine, theirs = site.client("submitter", name="feed"), site.client("submitter")
    address = mine.post(BATCHES, json=patient("p")).headers["Location"]

    assert theirs.get(address).status_code == 404
    assert theirs.get(f"{address}/refusals.csv").status_code == 404
    assert theirs.get(BATCHES).json() == {"batches": []}
    for reader in (site.client("submitter", name="feed"), site.client("admin")):
        assert reader.get(address).status_code == 200
        assert len(reader.get(BATCHES).json()["batches"]) == 1


@pytest.mark.parametrize(
    "request_parts, status",
    [
        ({"content": b'{"notes": [{"text": "SECRET"', "headers": JSON}, 400),
        ({"content": b"", "headers": JSON}, 400),
        ({"content": b'{"notes": ["SECRET \xff"]}', "headers": JSON}, 400),
        ({"content": b"[" * 100_000, "headers": JSON}, 400),
        ({"content": b'{"notes": [' + b'"SECRET",' * 200_000, "headers": JSON}, 422),
        ({"json": ["SECRET"]}, 422),
        ({"json": {}}, 422),
        ({"json": {"SECRET": []}}, 422),
        ({"json": {"notes": "SECRET"}}, 422),
        ({"content": b"SECRET", "headers": {"Content-Type": "text/csv"}}, 415),
        ({"content": b"SECRET", "headers": {"Content-Type": "multipart/form-data"}}, 400),
        ({"files": {"SECRET": ("notes.csv", b"SECRET")}}, 422),
        ({"files": {"files": (None, b"SECRET")}}, 422),
        ({"files": {"files": ("..", b"SECRET")}}, 422),
        ({"files": {"files": ("a.csv", b"x")}, "params": {"table": "SECRET"}}, 422),
        ({"files": {"files": ("a.csv", b"x")}, "data": {"format": "SECRET"}}, 422),
    ],
    ids=lambda value: None if isinstance(value, dict) else str(value),
)
def test_what_is_plainly_not_a_batch_is_refused_without_being_echoed(site, request_parts, status):
    client = site.client("submitter")

    answer = client.post(BATCHES, **request_parts)

    assert answer.status_code == status
    assert answer.json()["detail"] and "SECRET" not in answer.text
    assert client.get(BATCHES).json() == {"batches": []}


@pytest.mark.parametrize(
    "name, pack",
    [
        ("patients.csv", patients_csv),
        ("patients.csv.gz", lambda rows: gzip.compress(patients_csv(rows))),
        ("export.zip", lambda rows: zipped("patients.csv", patients_csv(rows))),
        ("export.zip", lambda rows: zipped("patients.csv.gz", gzip.compress(patients_csv(rows)))),
        ("patients.parquet", lambda rows: patients_frame(rows).to_parquet()),
        ("export.zip", lambda rows: zipped("patients.parquet", patients_frame(rows).to_parquet())),
        ("patients.xlsx", patients_workbook),
        ("all.json", lambda rows: json.dumps({"patients": [{"patient_id": "p"}] * rows})),
    ],
)
def test_the_row_limit(site, name, pack):
    client = Site(site.service, max_batch_rows=50).client("submitter")

    at, past = (client.post(BATCHES, files={"files": (name, pack(rows))}) for rows in (50, 51))

    assert followed(site, client, at)["rows"] == {"patients": 50}
    assert past.status_code == 413 and "50 rows" in past.json()["detail"]


def test_a_file_that_unpacks_far_past_the_limit_is_refused(site):
    client = Site(site.service, max_batch_megabytes=0.25).client("submitter")
    packed = gzip.compress(b"x" * 3 * 2**20)
    assert client.post(BATCHES, files={"files": ("notes.csv.gz", packed)}).status_code == 413


def test_a_damaged_archive_does_not_sink_the_other_files(site):
    client = site.client("submitter")
    files = [
        ("notes.csv.gz", gzip.compress(patients_csv(500))[:-40]),
        ("more.zip", b"PK\x03\x04 and no more"),
        ("patients.csv", patients_csv(2)),
    ]

    batch = followed(site, client, client.post(BATCHES, files=[("files", f) for f in files]))

    assert batch["rows"] == {"patients": 2}
    assert {refusal["file"] for refusal in batch["refusals"]} == {"notes.csv.gz", "more.zip"}


def test_a_dead_job_is_listed_and_can_be_retried(site, monkeypatch):
    admin = site.client("admin")
    sent = admin.post(BATCHES, json=patient("p"))
    monkeypatch.setattr(ledger, "MAX_FAILURES", 1)
    with site.service.database.write() as connection:
        ledger.fail(connection, ledger.claim(connection, "test", 1, 60), "the disk was full")

    (job,) = admin.get("/api/v1/jobs/dead").json()["jobs"]

    assert (job["batch_id"], job["error"]) == (sent.json()["id"], "the disk was full")
    assert followed(site, admin, sent)["state"] == "failed"
    retries = [admin.post(f"/api/v1/jobs/{job['id']}/retry").status_code for _ in range(2)]
    assert retries == [202, 404]
    assert followed(site, admin, sent)["state"] == "done"
    assert admin.get("/api/v1/status").json()["notes"] == 1
