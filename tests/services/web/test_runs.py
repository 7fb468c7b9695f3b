import pytest

from carecast_models.study.groups import shipped_files
from carecast_workers.embedded import finish_jobs
from tests.services.web.clinic import STUDY, Site, days_ago, patient, scores_path, together

RUN = "/api/v1/runs/1"


def test_a_researcher_gets_the_main_results_as_an_admin_does(clinic):
    whole = clinic.client("admin").get(RUN).json()["results"]
    client = clinic.client("researcher")

    shown = client.get(RUN).json()["results"]

    assert shown["cohort"]["validation"]["events"] == whole["cohort"]["validation"]["events"] > 50
    for results in (shown, client.get(f"{RUN}/files/results.json").json()):
        assert results["text_gain"]["verdict"] == "helps"
        assert results["text_gain"].items() <= whole["text_gain"].items()
        measures = results["models"]["text"]["validation"]
        assert measures["auc"] == whole["models"]["text"]["validation"]["auc"]
        assert "flow" in whole and "flow" not in results


def test_a_researcher_gets_the_report_but_no_rows(sqlite_clinic):
    researcher, admin = sqlite_clinic.client("researcher"), sqlite_clinic.client("admin")

    report = researcher.get(f"{RUN}/files/report.html")

    assert "The notes helped." in report.text and "past-" not in report.text
    assert "script-src" not in report.headers["Content-Security-Policy"]
    assert researcher.get(RUN).json()["files"] == ["report.html", "results.json"]
    assert researcher.get(f"{RUN}/files/tables/../features.csv").status_code == 403
    assert researcher.get(f"{RUN}/files/tables%2F..%2Ffeatures.csv").status_code == 404
    for name in ("features.csv", "predictions.csv", "model.json"):
        assert researcher.get(f"{RUN}/files/{name}").status_code == 403
        assert admin.get(f"{RUN}/files/{name}").status_code == 200
    downloads = [entry["detail"] for entry in sqlite_clinic.audit(action="run.download")]
    assert downloads == ["run 1: features.csv", "run 1: predictions.csv"]


def test_small_counts_and_what_would_give_them_away_are_hidden(sqlite_clinic):
    few = [patient(f"few-{n}", start="2023-02-20", contacts=n % 4) for n in range(12)]
    stays = [{"patient_id": f"few-{n}", "stay_id": f"s{n}", "start": "2023-03-20"} for n in (1, 2)]
    later = {"patient_id": "past-1", "stay_id": "later", "start": days_ago(30)}
    sqlite_clinic.load(together(*few, {"stays": [*stays, later]}))

    run = sqlite_clinic.run(validate=2023)

    assert run["results"]["cohort"]["validation"] == {"n": 12, "events": None}
    assert set(run["results"]["models"]["text"]["validation"].values()) == {None}
    assert run["results"]["text_gain"]["validation_auc"] is None
    listed = sqlite_clinic.client("researcher").get("/api/v1/runs").json()["runs"][0]["headline"]
    assert listed["cohort"] == run["results"]["cohort"]
    assert set(listed["auc"].values()) == {None}
    whole = sqlite_clinic.client("admin").get(f"/api/v1/runs/{run['id']}").json()
    assert whole["results"]["cohort"]["validation"]["events"] == 2


def test_a_built_in_study_is_named_and_a_failure_is_explained(site):
    client = site.client("researcher")
    names = [study["name"] for study in client.get("/api/v1/studies").json()["studies"]]

    started = client.post("/api/v1/runs", json={"study": "high-cost"})
    finish_jobs(site.service)

    assert "high-cost" in names
    assert (started.status_code, started.json()["state"]) == (202, "queued")
    run = client.get(RUN).json()
    assert run["state"] == "failed" and "referrals" in run["error"]


def test_a_run_never_reads_a_path_on_the_server(site, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    named = {"study": str(tmp_path / "study.toml")}
    assert site.client("researcher").post("/api/v1/runs", json=named).status_code == 422


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"study": "high-cost", "toml": STUDY},
        {"study": "high-cost", "variant": "none such"},
        {"study": "high-cost", "method": "magic"},
        {"toml": "not = [toml"},
        {"toml": STUDY.replace("Admission after", r"\u0000")},
        {"toml": "a = " + "[" * 5000},
        {"toml": STUDY.replace("3 months", "a while")},
    ],
)
def test_a_bad_request_queues_nothing(site, body):
    client = site.client("researcher")
    assert client.post("/api/v1/runs", json=body).status_code == 422
    assert client.get("/api/v1/runs").json() == {"runs": []}


def test_only_so_many_runs_may_wait(site):
    client = Site(site.service, max_waiting_runs=2).client("researcher")
    answers = [client.post("/api/v1/runs", json={"toml": STUDY}) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [202, 202, 429]


def test_a_failed_model_needs_a_reason_and_can_be_rolled_back(sqlite_clinic):
    sqlite_clinic.service.settings.deploy_min_auc = 0.99
    admin, deployments = sqlite_clinic.client("admin", name="it"), "/api/v1/deployments"

    refused = admin.post(deployments, json={"run_id": 1})
    forced = admin.post(deployments, json={"run_id": 1, "reason": "A pilot"}).json()

    assert refused.status_code == 422 and "failed validation" in refused.json()["detail"]
    assert (forced["reason"], forced["deployed_by"]) == ("A pilot", "token:it")
    assert admin.post(f"{deployments}/admission/rollback").json()["live"]["id"] == 1
    assert admin.post(f"{deployments}/admission/rollback").json() == {"live": None}
    assert admin.get(scores_path("north-high")).json()["scores"] == []
    assert admin.get("/api/v1/alerts").json()["total"] == 0
    actions = [entry["action"] for entry in sqlite_clinic.audit(actor="token:it")]
    assert actions[:3] == ["model.deploy", "model.rollback", "model.rollback"]
    assert admin.post(deployments, json={"run_id": 2}).status_code == 404


@pytest.mark.parametrize(
    "addition",
    [
        'who = { table = "patients", split = "surname", min_patients = 1 }',
        'who = { table = "patients", column = "nhs_number" }',
        'who = { table = "contacts", where = { patient_id = "past-1" } }',
        'who = { table = "mentions", column = "note_author" }',
        '[variants.sly.describe]\nwho = { table = "patients", column = "birth_date" }',
    ],
)
def test_a_researchers_study_names_no_identifier(site, addition):
    body = {"toml": STUDY + addition}
    assert site.client("researcher").post("/api/v1/runs", json=body).status_code == 403
    assert site.client("admin").post("/api/v1/runs", json=body).status_code == 202


def test_a_researcher_may_use_the_built_in_studies_and_cleared_columns(site):
    client = Site(site.service, research_columns="stays.bay, patients.job").client("researcher")
    texts = [STUDY + 'job = { table = "patients", column = "job" }', *shipped_files().values()]
    for text in texts:
        assert client.post("/api/v1/runs", json={"toml": text}).status_code == 202
