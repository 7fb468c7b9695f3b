"""Each role's journey in Chromium, against one real server, with axe-core at every page."""

import csv
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from carecast_store import backups, summaries
from carecast_workers.embedded import finish_jobs
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.servers import Api
from tests.services.web.clinic import (
    NOTE,
    PASSWORD,
    STUDY,
    Site,
    days_ago,
    patient,
    together,
)
from tests.support import program

RULES = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 320, "height": 640}
PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


def last_year():
    """Enough finished follow-up for Monitoring to draw everything."""
    people = []
    for at in range(40):
        name, text = f"year-{at}", NOTE if at % 2 else "Settled."
        rows = patient(name, team="Old", start=days_ago(200), text=text, ethnicity="asian")
        if at % 4 == 1 or at == 0:
            rows["stays"] = [{"patient_id": name, "stay_id": name, "start": days_ago(170)}]
        people.append(rows)
    latest = {"patient_id": "past-1", "stay_id": "latest", "start": days_ago(1)}
    return together(
        *people, *(patient(f"old-{at}", team="Old") for at in range(30)), {"stays": [latest]}
    )


@pytest.fixture(scope="module")
def server(clinic_backup, tmp_path_factory):
    home = tmp_path_factory.mktemp("browser")
    with Service(Settings(home=home)) as service:
        backups.restore(service.database, clinic_backup)
        site = Site(service)
        site.load(together(last_year(), patient("north-misread", contacts=0, synthetic="true")))
        site.add_user("clinician", "clinician", "North", password=PASSWORD)
        site.add_user("colleague", "clinician", "North")
        for role in ("submitter", "researcher", "admin"):
            site.add_user(role, role, password=PASSWORD)
        with service.database.write() as connection:
            summaries.request_refresh(connection)
        finish_jobs(service)
    with Api(home / "log", {"CARECAST_HOME": home}) as api:
        yield api
    assert "Traceback" not in api.log.read_text()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser, server):
    """It fails on a script's error, a breach of the content policy, or a call to another host."""
    faults = []
    with browser.new_context(base_url=server.url, viewport=DESKTOP) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        yield page
    assert faults == []


def sign_in(page, name, address="/"):
    page.goto(address)
    page.get_by_label("User name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def unfold(page, summary):
    page.locator("summary", has_text=summary).first.click()


def says(page, words):
    expect(page.locator("main")).to_contain_text(words)


def check(page, words):
    """The page says this; and, all unfolded, it is accessible and fits the narrowest phone."""
    says(page, words)
    page.wait_for_load_state()
    folded = page.evaluate_handle("[...document.querySelectorAll('details:not([open])')]")
    folded.evaluate("all => all.forEach(each => each.open = true)")
    found = Axe().run(page, options={"runOnly": RULES, "resultTypes": ["violations"]})
    assert found.violations_count == 0, found.generate_report()
    assert {"color-contrast", "target-size"} <= {rule["id"] for rule in found.response["passes"]}
    page.set_viewport_size(PHONE)
    page.wait_for_function(
        "() => document.documentElement.scrollWidth <= innerWidth", timeout=10_000
    )
    page.set_viewport_size(DESKTOP)
    folded.evaluate("all => all.forEach(each => each.open = false)")


def downloaded(page, name):
    with page.expect_download() as download:
        follow(page, name)
    return download.value.path().read_text("utf-8-sig")


def test_a_clinician_works_an_alert_from_a_link_to_its_close(page):
    page.goto("/worklist")
    press(page, "Sign in")
    check(page, "The name or the password is wrong")
    sign_in(page, "clinician", "/worklist")
    check(page, "north-high")
    expect(page.locator("main")).not_to_contain_text("south-high")
    page.get_by_label("Patient ID").fill("high")
    press(page, "Filter")
    expect(page.locator("tbody tr")).to_have_count(1)
    follow(page, "north-high")
    check(page, "similar patients")

    address = page.url
    press(page, "Sign out")
    sign_in(page, "clinician", address)
    press(page, "Acknowledge")
    unfold(page, "Assign")
    page.get_by_label("Assign to").select_option("colleague")
    press(page, "Assign alert")
    says(page, "Assigned to colleague")
    unfold(page, "Snooze")
    press(page, "Snooze alert")
    says(page, "Back on")
    unfold(page, "Close")
    page.get_by_label("Care plan reviewed").check()
    press(page, "Close alert")
    history = ["Closed", "Snoozed", "Assigned", "Acknowledged", "Raised"]
    expect(page.locator(".cc-history strong")).to_have_text(history)
    follow(page, "Worklist")
    follow(page, "Closed")
    says(page, "north-high")


def test_a_clinician_marks_a_mention_wrong_and_sees_the_score_redone(page):
    sign_in(page, "clinician")
    follow(page, "Patients")
    check(page, "Find a patient")
    page.get_by_label("Patient ID").fill("north-misread")
    press(page, "Open")
    before = page.locator(".cc-headline").first.inner_text()
    follow(page, "Note of")
    expect(page.locator("mark:target")).to_have_text("paranoid")
    check(page, "about the neighbours")
    follow(page, "Back to the patient")
    press(page, "Mark wrong")
    says(page, "before that it was")
    expect(page.locator(".cc-headline").first).not_to_have_text(before)
    follow(page, "See or undo marks")
    check(page, "north-misread")
    assert '"not_present":["paranoia"]' in downloaded(page, "Download as labelled notes")
    press(page, "Undo mark")
    says(page, "Nothing has been marked")
    page.goto("/notes?patient=north-misread")
    check(page, "Seen at home")

    follow(page, "Try a note")
    page.get_by_label("Text of the note").fill("Denies paranoia. Low mood.")
    press(page, "Find mentions")
    check(page, "Denied or absent")
    page.goto("/admin")
    check(page, "You cannot do that")


def test_a_manager_plans_by_keyboard(page):
    sign_in(page, "clinician", "/teams?step=0")
    check(page, "Flagging the top 1%")
    page.reload()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to main content")).to_be_focused()
    for key in ("Enter", "Tab", "Tab", "End"):
        page.keyboard.press(key)
    says(page, "Flagging the top 50%")
    page.keyboard.press("ArrowLeft")
    says(page, "Reviews at the top 40%")
    expect(page.get_by_label("Share of patients")).to_have_attribute(
        "aria-valuetext", "the top 40%"
    )
    rows = list(csv.DictReader(downloaded(page, "CSV for North").splitlines()))
    risks = [float(row["risk"]) for row in rows]
    assert rows[0]["patient_id"] == "north-high" and risks == sorted(risks, reverse=True)
    follow(page, "Monitoring")
    check(page, "Observed over expected")
    expect(page.locator(".cc-chart")).to_have_count(5)
    press(page, "Refresh now")
    says(page, "Worked out on")


def test_an_alert_can_be_acknowledged_by_keyboard_with_no_script_on_a_phone(browser, server):
    with browser.new_context(
        base_url=server.url, java_script_enabled=False, viewport=PHONE
    ) as context:
        page = context.new_page()
        sign_in(page, "admin", "/worklist?search=south")
        button = page.get_by_role("button", name="Acknowledge")
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator("button:focus", has_text="Acknowledge").count():
                break
        expect(button).to_be_focused()
        page.keyboard.press("Enter")
        says(page, "Alert acknowledged")
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="south-high")).to_be_focused()


def test_a_printed_patient_keeps_the_cautions_and_loses_the_controls(page):
    sign_in(page, "admin", "/patients/nobodys")
    page.emulate_media(media="print")
    for words in (
        "Synthetic data",
        "no reason to withhold care",
        "about the neighbours",
        "Printed",
    ):
        expect(page.get_by_text(words).first).to_be_visible()
    expect(page.locator("button:visible, nav:visible")).to_have_count(0)


def test_a_submitter_uploads_mends_and_uploads_again(page):
    def upload(birth_date):
        rows = f"patient_id,birth_date\nnew-1,1990-01-31\nnew-2,{birth_date}\n".encode()
        page.get_by_label("Files").set_input_files(
            {"name": "patients.csv", "mimeType": "text/csv", "buffer": rows}
        )
        press(page, "Upload")
        expect(page.locator(".cc-facts")).to_contain_text("Done")

    sign_in(page, "submitter")
    press(page, "Upload")
    check(page, "Choose at least one file")
    upload("31/02/1990")
    check(page, "write it as")
    assert "patients.csv,3,birth_date" in downloaded(page, "Download every refusal")
    follow(page, "upload it again")
    upload("28/02/1990")
    expect(page.locator(".cc-stats dd")).to_have_text(["2", "0", re.compile("of")])
    follow(page, "Back to batches")
    check(page, "Your batches")


def test_a_researcher_runs_a_study_and_compares_it(page):
    sign_in(page, "researcher")
    unfold(page, "your own study file")
    page.get_by_label("Your own study file").fill(STUDY)
    page.get_by_label("Method").select_option("penalised")
    press(page, "Start run")
    check(page, "The notes helped")
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")
    follow(page, "Back to studies")
    check(page, "Run 2")
    for run in (1, 2):
        page.get_by_label(f"Compare run {run}").check()
    press(page, "Compare two runs")
    check(page, "side by side")
    follow(page, "Admission after a referral")
    follow(page, "Read the full report")
    expect(page.locator("body")).to_contain_text("The notes helped")


def test_an_admin_deploys_grants_access_and_reads_the_audit_trail(page, server):
    sign_in(page, "admin", "/studies/runs/1")
    check(page, "would go live")
    page.get_by_label("That share").fill("12")
    press(page, "Deploy this model")
    says(page, "the top 12%")
    unfold(page, "Roll back")
    press(page, "Roll back this model")
    check(page, "the top 10%")

    follow(page, "Admin")
    check(page, "No dead jobs")
    follow(page, "Tokens")
    page.get_by_label("Name", exact=True).fill("nightly")
    press(page, "Make token")
    check(page, "Copy this token now")
    bearer = {"Authorization": f"Bearer {page.locator('.cc-secret').inner_text()}"}
    assert page.request.get("/api/v1/me", headers=bearer).json()["role"] == "submitter"
    press(page, "Revoke nightly")
    says(page, "Token revoked")
    assert page.request.get("/api/v1/me", headers=bearer).status == 401

    follow(page, "Users")
    check(page, "Add a user")
    page.get_by_label("User name").fill("sam")
    page.get_by_label("South").check()
    press(page, "Add user")
    press(page, "Make a one-time link")
    check(page, "signs sam in once")
    link = page.locator(".cc-secret").inner_text()
    page.goto("/admin/teams")
    check(page, "sam")
    page.goto(link)
    follow(page, "south-high")
    press(page, "Sign out")

    sign_in(page, "admin", "/admin/audit")
    page.get_by_label("User or token").fill("sam")
    page.get_by_label("Action").fill("patient.view")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    check(page, "south-high")
    page.goto("/admin/users")
    follow(page, "sam")
    press(page, "Disable user")
    says(page, "Disabled")
