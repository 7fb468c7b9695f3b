"""Studies, batches, admin, the demo, and what every page has around it."""

import re
from pathlib import Path

import pytest

from carecast import pages
from carecast.pages import demo
from carecast_store import deployments, ledger, users
from carecast_store.schema.work import jobs
from carecast_workers.embedded import finish_jobs
from carecast_workers.lexicons import STRUCTURED_ONLY
from tests.services.pages.reading import nodes, press, said, table, texts
from tests.services.web.clinic import STUDY, Site, patient, sign_in

EMPTY = {
    "/worklist": "No model is live",
    "/marks": "Nothing has been marked",
    "/teams": "No model is live",
    "/monitoring": "No model is live",
    "/studies": "No runs yet",
    "/batches": "No batches yet",
    "/admin": "No dead jobs",
    "/admin/users": "No user found",
    "/admin/audit?actor=nobody&since=&until=": "No entry matches",
}


def test_an_empty_store_has_something_to_say_on_every_page(service):
    client = Site(service).client("admin")
    for path, words in EMPTY.items():
        assert words in said(client.get(path)), path


@pytest.mark.parametrize(
    "path",
    [
        *(
            "/nowhere",
            "/alerts/9",
            "/alerts/x",
            "/notes/9",
            "/notes",
            "/batches/9",
            "/teams?step=99",
        ),
        *("/studies/runs/9", "/studies/compare", "/studies/compare?run=99999999999999999999"),
        *("/admin/users/9", "/admin/audit?since=0001-01-01", "/worklist?offset=-1"),
    ],
)
def test_a_bad_address_gets_a_page_with_a_way_on(site, path):
    page = site.client("admin").get(path)
    assert page.status_code in (404, 422)
    assert nodes(page, "h1", page.status_code) and nodes(
        page, "main a, main form", page.status_code
    )


def test_each_role_lands_on_its_own_page_and_is_offered_only_what_it_may_open(site):
    homes = {"submitter": "/batches", "researcher": "/studies", "clinician": "/worklist"}
    for role, home in homes.items():
        client = site.client(role)
        assert client.get("/").headers["Location"] == home
        for item in nodes(client.get(home), '[aria-label="Menu"] a'):
            assert client.get(item.attributes["href"]).status_code == 200


def test_synthetic_data_are_named_as_soon_as_they_are_loaded(site):
    client = site.client("admin")
    site.load(patient("real"))
    assert not nodes(client.get("/admin"), ".cc-banner")
    site.load(patient("made-up", synthetic="true"))
    assert "Synthetic data" in texts(client.get("/admin"), ".cc-banner")[0]
    assert "Synthetic data" in texts(client.get("/nowhere"), ".cc-banner", 404)[0]


def test_admins_are_told_of_dead_jobs_and_of_a_model_that_lost_its_notes(sqlite_clinic):
    with sqlite_clinic.service.database.write() as connection:
        ledger.add(connection, "prune", [{}], ledger.Priority.BACKGROUND)
        connection.execute(jobs.update().values(state="dead", error="it broke"))
        deployments.set_notice(connection, 1, STRUCTURED_ONLY)
    admin = sqlite_clinic.client("admin")
    dead, fallback = texts(admin.get("/batches"), ".cc-banner--alarm p")
    assert "1 job has failed" in dead and STRUCTURED_ONLY in fallback
    assert not nodes(sqlite_clinic.client("submitter").get("/batches"), ".cc-banner--alarm")
    assert "it broke" in said(admin.get("/admin"))
    press(admin, "/admin", "Retry")
    assert "No dead jobs" in said(admin.get("/admin"))


def test_a_run_that_cannot_start_or_finish_says_why(site):
    client = site.client("researcher")
    refused = client.post("/studies/runs", data={"toml": "name = ", "develop": "2021"})
    assert "not valid TOML" in said(refused, 422) and texts(refused, "#toml", 422) == ["name ="]
    assert "Develop:" in said(
        client.post("/studies/runs", data={"study": "high-cost", "develop": "x"}), 422
    )
    assert client.post("/studies/runs", data={"study": __file__}).status_code == 422
    address = client.post("/studies/runs", data={"study": "high-cost"}).headers["Location"]
    assert "Waiting for a worker" in said(client.get(address))
    finish_jobs(site.service)
    assert "could not finish" in said(client.get(address))
    assert "Failed" in said(client.get("/studies"))


def test_a_run_without_notes_can_be_read_and_compared(sqlite_clinic):
    sqlite_clinic.run(re.sub("text_paranoia.*", "", STUDY))
    client = sqlite_clinic.client("researcher")
    assert "no notes to compare" in said(client.get("/studies/runs/2"))
    compared = client.get("/studies/compare?run=2&run=1")
    assert table(compared, "With notes")[0][2] == "–"
    _, first, second = table(compared, "Without notes")[0]
    assert first == second != "–"


def test_a_researcher_is_offered_no_rows_and_no_deployment(sqlite_clinic):
    page = said(sqlite_clinic.client("researcher").get("/studies/runs/1"))
    assert "predictions.csv" not in page and "Deploy" not in page and "past-" not in page
    assert "predictions.csv" in said(sqlite_clinic.client("admin").get("/studies/runs/1"))


def test_a_model_that_failed_validation_needs_a_reason(sqlite_clinic):
    sqlite_clinic.service.settings.deploy_min_auc = 0.99
    admin, address = sqlite_clinic.client("admin"), "/studies/runs/1/deploy"
    assert "failed validation" in said(admin.get("/studies/runs/1"))
    assert "give a reason" in said(admin.post(address, data={"percent": "7.5"}), 422)
    assert "a percentage above 0" in said(admin.post(address, data={"percent": "nan"}), 422)
    admin.post(address, data={"percent": "7.5%", "reason": "A pilot."})
    page = said(admin.get("/studies"))
    assert "the top 7.5%" in page and "A pilot." in page

    twice = [admin.post("/studies/roll-back", data={"deployment": 2}) for _ in range(2)]
    assert [answer.status_code for answer in twice] == [303, 409]
    assert "the top 10%" in said(admin.get("/studies"))


def test_a_batch_groups_its_refusals_and_is_its_senders_alone(site):
    client = site.client("submitter")
    assert "Choose at least one file" in said(client.post("/batches", data={"files": ""}), 422)
    rows = "patient_id,birth_date\n" + "".join(f"p{at},31/02/1990\n" for at in range(10)) + "q,\n"
    files = [("files", ("patients.csv", rows)), ("files", ("stays.csv", "patient_id\np1\n"))]
    address = client.post("/batches", files=files).headers["Location"]
    assert "waiting for a worker" in said(client.get(address))
    finish_jobs(site.service)
    dates, whole = table(client.get(address), "Refusals")
    assert dates[:2] == ["patients.csv", "Lines 2, 3, 4, 5, 6, 7, 8, 9 and 2 more"]
    assert "write it as" in dates[2] and whole[0] == "stays.csv" and "stay_id" in whole[2]
    assert site.client("submitter").get(address).status_code == 404


def test_saving_a_user_keeps_a_team_that_the_records_do_not_name(site):
    site.load(patient("a", team="North", practice="Elm"))
    site.add_user("ann", "clinician", "North", "Elm", "Future, Team", "unassigned")
    admin = site.client("admin")
    ticked = [
        box.attributes["value"]
        for box in nodes(admin.get("/admin/users/1"), "[name=ticked][checked]")
    ]
    admin.post(
        "/admin/users/1/role", data={"role": "clinician", "ticked": ticked, "other_teams": "X\r\nY"}
    )
    with site.service.database.read() as connection:
        teams = users.named(connection, "ann").teams
    assert teams == ["Elm", "Future, Team", "North", "X", "Y", "unassigned"]
    assert ["X", "Not in the records", "ann"] in table(admin.get("/admin/teams"), "Teams")
    assert "already a user" in said(admin.post("/admin/users", data={"name": "Ann"}), 422)
    assert "at least 12" in said(admin.post("/admin/users/1/password", data={"password": "x"}), 422)


def test_only_the_demo_offers_other_roles(site):
    path = demo.prepare(site.service)
    finish_jobs(site.service)
    assert not nodes(sign_in(site, "demo-admin").get("/admin"), ".cc-roles")

    browser = Site(site.service, demo=True).visitor()
    browser.get(path)
    token = nodes(browser.get("/worklist"), ".cc-roles [name=csrf_token]")[0].attributes["value"]
    browser.post("/demo/role", data={"role": "submitter", "csrf_token": token})
    assert len(table(browser.get("/batches/1"), "Refusals")) == 2


def test_assets_are_cached_and_name_no_other_host_and_no_nhs_font(site):
    visitor = site.visitor()
    for node in nodes(visitor.get("/sign-in"), "link, script"):
        served = visitor.get(node.attributes.get("href") or node.attributes["src"])
        assert served.status_code == 200 and "max-age" in served.headers["Cache-Control"]
    folder = Path(pages.__file__).parent
    for path in [*folder.rglob("*.css"), *folder.rglob("*.html")]:
        assert not re.search(
            r"https?://|Frutiger|\sstyle=\"", path.read_text().replace('style=""', "")
        ), path
