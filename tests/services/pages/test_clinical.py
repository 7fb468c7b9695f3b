"""The worklist, patients, notes and marks, on a model whose scores can be worked out by hand."""

import json
from urllib.parse import quote

import pytest

from carecast_store import erasure
from carecast_workers import deploying, extracting
from carecast_workers.embedded import finish_jobs
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.services.pages.reading import nodes, press, said, table, texts
from tests.services.web.clinic import AWKWARD_ID, Site
from tests.support import carecast, eventually
from tests.workers import clinic as ward
from tests.workers.clinic import CALM, PARANOID, ago, patient, risk_of, send

MARKUP = '<img src=x onerror="alert(1)">'


def opened(site, *patients):
    send(site.service, *patients)
    ward.deploy(site.service)
    return site.client("clinician", "North")


def notes(name, *written, **fields):
    rows = [
        {
            "patient_id": name,
            "note_id": f"{name}-{at}",
            "time": ago(80 - at),
            "text": text,
            **fields,
        }
        for at, text in enumerate(written)
    ]
    return {"notes": rows}


def link_to(client, page, beginning):
    return nodes(client.get(page), f'main a[href^="{beginning}"]')[0].attributes["href"]


def test_a_patients_page_says_what_the_risk_is_and_why(service):
    stay = {"patient_id": "a", "stay_id": "s", "start": ago(60), "end": ago(50), "ward": "picu"}
    missed = {"patient_id": "a", "contact_id": "c", "time": ago(40), "attended": False}
    section = {"patient_id": "a", "start": ago(60), "section": "2"}
    care = {"stays": [stay], "contacts": [missed], "legal_status": [section]}
    text = "Seen at home. Remains paranoid about work. Not agitated."
    page = opened(Site(service), patient("a", text), care).get("/patients/a")

    assert texts(page, ".cc-headline") == ["About 7 in 10", "About 1 in 10"]
    assert texts(page, ".cc-stats dd")[1:] == [f"{PARANOID:.0%}", f"{CALM:.0%}"]
    assert texts(page, "blockquote") == ["Remains paranoid about work."]
    assert texts(page, "blockquote mark") == ["paranoid"]
    assert "no reason to withhold care" in said(page)
    assert [lane for lane in texts(page, ".cc-timeline > span") if lane] == [
        *("Referrals", "Hospital stays", "Mental Health Act", "Missed contacts"),
        "Positive symptoms",
    ]
    assert "PICU, from" in said(page) and "Section 2, from" in said(page)
    assert page.headers["Cache-Control"] == "no-store"


def test_factors_say_what_they_count(site):
    files = ward.files_for(site.service)
    model = json.loads(files["model.json"])
    added = {
        "recent": {"table": "contacts", "window": "30 days", "label": "Attended contacts"},
        "since": {"table": "stays", "aggregate": "days_since", "label": "Days since a stay"},
        "text_any": {"table": "mentions", "where": {"kind": "symptom"}, "label": "Symptoms"},
    }
    model["study"]["predictors"] |= added
    term = {"kind": "number", "coefficients": [1], "fill": 1}
    model["text"]["terms"] += [term | {"name": name} for name in added]
    contact = {"patient_id": "a", "contact_id": "c", "time": ago(20)}
    send(site.service, patient("a"), {"contacts": [contact]})
    deploying.deploy(site.service, files | {"model.json": json.dumps(model).encode()}, "admin")
    finish_jobs(site.service)

    page = site.client("admin").get("/patients/a")
    assert {
        *("Attended contacts: 1", "Attended contacts (past 30 days): 1"),
        *("Days since a stay: There was none", "Symptoms: 1"),
    } < set(texts(page, ".cc-factor h3"))
    # Not under the factor that names it.
    assert texts(page, ".cc-evidence li > span") == ["Read as: Paranoia"]
    assert "What is predicted: A cost of bed days" in said(page)


def test_a_patient_with_no_score_is_told_why(site):
    client = opened(site, patient("child", birth_date=ago(4000)), patient("new", presented=10))
    assert "No score" in texts(client.get("/patients/child"), "h2")
    assert "looked at again on" in said(client.get("/patients?id=+new+"))
    assert "no such patient" in said(client.get("/patients?id=nobody"), 404)


def test_an_old_score_says_that_it_is_out_of_date(site):
    client = opened(site, patient("old", presented=500), patient("recent"))
    assert "out of date" in said(client.get("/patients/old"))
    assert "out of date" not in said(client.get("/patients/recent"))


def test_the_worklist_is_ranked_filtered_and_paged(site):
    many = [patient(f"p{number:02}") for number in range(26)]
    worst = patient("worst"), notes("worst", "Now paranoid about his brother.")
    client = opened(site, *many, *worst, patient("calm", "Well."), patient("far", team="South"))

    def listed(query=""):
        return texts(client.get(f"/worklist{query}"), "tbody th a")

    everyone = listed() + listed("?offset=25")
    assert everyone == ["worst", *(f"p{number:02}" for number in range(26))]
    assert listed("?search=P2") == [f"p{number}" for number in range(20, 26)]
    assert listed("?team=South") == listed("?only=mine") == listed("?view=closed") == []
    back = press(client, "/worklist?search=worst", "Acknowledge").headers["Location"]
    assert back == "/worklist?search=worst&done=acknowledged"
    assert "worst" in listed() and "worst" not in listed("?only=new")


def test_closing_needs_an_action_or_a_reason_and_loses_nothing_typed(site):
    client = opened(site, patient("a"))
    refused = client.post("/alerts/1/close", data={"comment": "Rang her"})
    assert texts(refused, "#comment", 422) == ["Rang her"]
    assert (
        "say in the comment"
        in said(client.post("/alerts/1/close", data={"outcome": "reason:"}), 422).lower()
    )
    form = {"outcome": "action:Referred on", "comment": "To housing"}
    assert client.post("/alerts/1/close", data=form).status_code == 303
    assert "This alert is closed" in said(client.post("/alerts/1/acknowledge"), 409)
    late = client.post("/alerts/1/close", data=form | {"comment": "Rang him"})
    assert "not saved: Rang him" in said(late, 409)
    assert "Action: Referred on. To housing" in texts(client.get("/alerts/1"), ".cc-history li")[0]


def test_working_an_alert_keeps_the_filters_and_the_place_in_the_list(site):
    client = opened(site, patient("a"))
    listed = "/worklist?team=North"
    assert "/worklist?team=North&view=closed" in client.get(listed).text.replace("&amp;", "&")
    page = link_to(client, listed, "/alerts/")
    refused = press(client, page, "Close alert")
    assert nodes(refused, ".nhsuk-back-link", 422)[0].attributes["href"] == f"{listed}#alert-1"
    after = press(client, page, "Acknowledge").headers["Location"]
    assert link_to(client, after, "/worklist") == f"{listed}#alert-1"


def test_a_page_past_the_end_of_the_worklist_does_not_say_that_all_is_done(site):
    client = opened(site, patient("a"))
    assert (
        client.get("/worklist?team=North&offset=25").headers["Location"] == "/worklist?team=North"
    )


def test_a_form_sent_twice_is_in_the_history_once(site):
    client = opened(site, patient("a"))
    site.add_user("nia", "clinician", "North")
    for action, form in 2 * [("assign", {"assignee": "nia"}), ("snooze", {"days": 7})]:
        assert client.post(f"/alerts/1/{action}", data=form).status_code == 303
    history = texts(client.get("/alerts/1"), ".cc-history strong")
    assert history == ["Snoozed", "Assigned", "Raised"]


def test_another_teams_patient_is_on_no_page(service):
    site = Site(service)
    north = opened(site, patient("secret"), patient("secret2"))
    note = link_to(north, "/patients/secret", "/notes/").partition("#")[0]
    press(north, "/patients/secret", "Mark wrong")
    south = site.client("clinician", "South")
    for path in ("/patients/secret", "/alerts/1", "/notes?patient=secret", note):
        assert south.get(path).status_code == 404
    assert said(south.get(note), 404) == said(south.get("/notes/999"), 404)
    undo = {"start": 8, "end": 16, "wrong": False}
    assert south.post(f"{note}/marks", data=undo).status_code == 404
    assert south.post("/alerts/2/acknowledge").status_code == 404
    for path in ("/worklist", "/marks", "/marks/labelled.jsonl", "/teams/list.csv"):
        assert "secret" in north.get(path).text and "secret" not in south.get(path).text


def test_every_view_of_a_patient_is_audited(site):
    client = opened(site, patient("a"))
    note = link_to(client, "/alerts/1", "/notes/")
    press(client, note, "Mark wrong")
    for path in (
        "/worklist",
        "/notes?patient=a",
        "/marks",
        "/marks/labelled.jsonl",
        "/teams/list.csv",
    ):
        client.get(path)
    assert [entry["detail"] or entry["action"] for entry in site.audit(patient_id="a")] == [
        *("page", "note", "note", "mention.marked", "worklist", "list of notes"),
        *("marked mentions", "export of marked notes", "ranked list"),
    ]


def test_a_mark_redoes_the_score_and_reaches_copies_but_no_other_patient(service):
    copied = "Remains paranoid."
    client = opened(Site(service), patient("a", copied), notes("a", copied), patient("b", copied))

    waiting = press(client, "/patients/a", "Mark wrong").headers["Location"]
    assert "being redone" in said(client.get(waiting))
    finish_jobs(service)
    assert (risk_of(service, "a"), risk_of(service, "b")) == pytest.approx((CALM, PARANOID))
    page = said(client.get(waiting))
    assert "being redone" not in page and "before that it was 73%" in page and "Withdrawn" in page
    assert len(table(client.get("/marks"), "Marks")) == 2

    press(client, "/marks", "Undo mark")
    finish_jobs(service)
    assert risk_of(service, "a") == pytest.approx(PARANOID)
    assert "Nothing has been marked" in said(client.get("/marks"))


def test_only_a_mention_that_is_present_can_be_marked(site):
    client = opened(site, patient("a", "Not paranoid."))
    assert not nodes(client.get("/notes/1"), "main form")
    assert "no longer in the note" in said(
        client.post("/notes/1/marks", data={"start": 4, "end": 12}), 422
    )


def test_marks_export_as_labelled_notes_that_claim_only_what_was_marked(service, tmp_path):
    twice = "Remains paranoid. Later in the day she was paranoid about the nurses."
    client = opened(Site(service), patient("a", "Hearing voices. Low mood."), patient("b", twice))
    for name in "ab":
        press(client, link_to(client, f"/notes?patient={name}", "/notes/"), "Mark wrong")
    path = tmp_path / "marks.jsonl"
    path.write_bytes(client.get("/marks/labelled.jsonl").content)

    first, second = sorted(map(json.loads, path.read_text().splitlines()), key=lambda n: n["id"])
    assert first["not_present"] == ["auditory_hallucinations", "hallucinations"]
    assert second["not_present"] == [] and "paranoia" in second["ignore"]
    assert second["marked_wrong"] == [{"concept": "paranoia", "start": 8, "end": 16}]
    if service.settings.database_url is None:
        checked = json.loads(carecast("check-extraction", path, "--json").stdout)
        assert sorted(each["concept"] for each in checked["errors"]) == first["not_present"]


def test_an_erased_patients_marks_go_with_them(site):
    client = opened(site, patient("a"))
    press(client, "/patients/a", "Mark wrong")
    with site.service.database.write() as connection:
        erasure.erase(connection, "a")
    assert site.client("admin").get("/marks/labelled.jsonl").content == b""


def test_a_corrected_note_is_listed_once_and_its_old_version_says_so(service):
    versions = [
        notes("a", text, recorded_at=ago(days)) for text, days in [("Paranoid.", 79), ("Calm.", 1)]
    ]
    client = opened(Site(service), patient("a", "Seen."), *versions)
    assert [row[2] for row in table(client.get("/notes?patient=a"), "Notes")] == ["Calm.", "Seen."]
    # The score was made before the correction, so it cites what was known then.
    cited = link_to(client, "/patients/a", "/notes/")
    assert "has since been changed" in said(client.get(cited))


def test_markup_stays_text_wherever_it_came_from(site):
    text = f"{MARKUP} is paranoid {MARKUP}</textarea>"
    rows = patient(MARKUP, text, team=MARKUP, practice=MARKUP, sex="other")
    rows["notes"][0]["kind"] = MARKUP
    opened(site, rows, patient(AWKWARD_ID), patient("b", team=MARKUP))
    site.add_user(MARKUP, "clinician", MARKUP)
    admin = site.client("admin")
    admin.post("/alerts/1/close", data={"outcome": f"action:{MARKUP}", "comment": MARKUP})
    press(admin, f"/patients/{quote(MARKUP, safe='')}", "Mark wrong")
    uploaded = admin.post("/batches", files={"files": ("<img src=x>.csv", "a,b\n1,2\n")})
    paths = [
        *("/alerts/1", link_to(admin, "/alerts/1", "/notes/"), "/marks", "/worklist?view=closed"),
        *(f"/worklist?search={quote(MARKUP)}x", f"/notes?patient={quote(MARKUP)}", "/teams"),
        *("/admin/users", "/admin/users/1", "/admin/teams", "/admin/tokens", "/admin/audit"),
    ]
    pages = [*map(admin.get, paths), admin.post("/try", data={"text": text})]
    finish_jobs(site.service)
    for page in [*pages, admin.get(uploaded.headers["Location"])]:
        assert "<img src=x" in said(page), page.url
        assert not nodes(page, "img, [onerror]"), page.url
    assert AWKWARD_ID in said(admin.get(f"/patients/{quote(AWKWARD_ID, safe='')}"))


def test_a_server_with_no_jobs_of_its_own_builds_the_rules_as_it_starts(tmp_path, redis_server):
    extracting._extractor.cache_clear()
    settings = Settings(home=tmp_path / "home", redis_url=redis_server.url)
    with Service(settings) as service, Site(service).visitor():
        eventually(lambda: extracting._extractor.cache_info().currsize, 60)


def test_trying_a_note_stores_nothing(site, caplog):
    client = site.client("researcher")
    page = client.post(
        "/try", data={"text": "Zebedee denies paranoia.\r\nOn olanzapine 10 mg nocte."}
    )
    assert table(page, "Mentions") == [
        ["paranoia", "Paranoia Symptom", "Denied or absent"],
        ["olanzapine", "Olanzapine Medication, 10 mg nocte", "Present"],
    ]
    assert not any(b"Zebedee" in path.read_bytes() for path in site.service.settings.home.iterdir())
    assert "Zebedee" not in caplog.text
    assert "up to 50,000" in said(client.post("/try", data={"text": "x" * 50_001}), 422)
