"""The monitor job, and the Teams and Monitoring pages that show its work."""

import csv
import io
import json

import pytest

from carecast_store import summaries
from carecast_workers import deploying, monitoring
from carecast_workers.embedded import finish_jobs
from tests.services.pages.reading import nodes, press, said, table, texts
from tests.services.web.clinic import Site
from tests.workers import clinic as ward
from tests.workers.clinic import CALM, PARANOID, ago, patient, send


def summary(service, kind):
    with service.database.read() as connection:
        return summaries.get(connection, 1, kind).content


def deploy(service, study=None, **changes):
    files = ward.files_for(service)
    model = json.loads(files["model.json"]) | changes
    model["study"] |= study or {}
    deploying.deploy(service, files | {"model.json": json.dumps(model).encode()}, "admin")
    finish_jobs(service)


def followed(name, count, cases, text="Remains paranoid.", presented=600, **details):
    """Patients whose year of follow-up is over, of whom `cases` had a costly stay."""
    stay = {"start": ago(presented - 120), "end": ago(presented - 140), "ward": "acute"}
    stays = [stay | {"patient_id": f"{name}{at}", "stay_id": f"{name}{at}"} for at in range(cases)]
    people = (patient(f"{name}{at}", text, presented, **details) for at in range(count))
    return ward.together(*people, {"stays": stays})


def latest_contact(days):
    return {"contacts": [{"patient_id": "other", "contact_id": f"c{days}", "time": ago(days)}]}


def test_teams_expect_the_sum_of_the_risks_that_still_look_ahead(service):
    north = [patient(f"n{at}", practice="Elm") for at in range(6)]
    south = [patient(f"s{at}", "Well.", team="South") for at in range(7)]
    left_out = patient("lapsed", presented=500), patient("dead", death_date=ago(2))
    send(service, *north, *south, patient("alone", team="Tiny"), *left_out)
    deploy(service)

    plan = summary(service, "teams")
    assert [(g["name"], g["patients"], g["flagged"], g["expected"]) for g in plan["team"]] == [
        ("North", 6, 6, pytest.approx(6 * PARANOID)),
        ("South", 7, 0, pytest.approx(7 * CALM)),
        ("Tiny", 1, 1, pytest.approx(PARANOID)),
    ]
    assert {group["name"]: group["patients"] for group in plan["practice"]} == {"Elm": 6, None: 8}
    for at, option in enumerate(plan["options"]):
        assert sum(group["reviews"][at] for group in plan["team"]) == option["reviews"]
    assert "alone" not in json.dumps([plan, summary(service, "monitoring")])

    def rows(*caller):
        page = Site(service).client(*caller).get("/teams")
        return [(row[0], row[1], row[4]) for row in table(page, "Expected cases by team")]

    assert rows("admin") == [("North", "6", "6"), ("South", "7", "0"), ("Tiny", "1", "1")]
    assert rows("clinician", "South") == [("South", "7", "0"), ("North", "5", "5")]
    assert rows("researcher") == [("North", "5", "5"), ("South", "5", "*")]


def test_a_ranked_list_holds_your_own_patients_and_starts_no_formula(service):
    ours = patient("=1+1", "Well.", practice="@Elm"), patient("high", synthetic="true")
    send(service, *ours, patient("far", team="South"), patient("lapsed", presented=500))
    deploy(service)
    client = Site(service).client("clinician", "North")

    def listed(query=""):
        text = client.get(f"/teams/list.csv{query}").content.decode("utf-8-sig")
        rows = csv.DictReader(io.StringIO(text))
        return [(row["rank"], row["patient_id"], row["practice"], row["data"]) for row in rows]

    assert listed() == [("1", "high", "", "synthetic"), ("2", "'=1+1", "'@Elm", "synthetic")]
    assert listed("?by=practice&name=") == [("1", "high", "", "synthetic")]
    assert listed("?by=team&name=South") == []


def test_monitoring_counts_no_development_row_opt_out_or_unfinished_follow_up(service, monkeypatch):
    monkeypatch.setattr(monitoring, "PATIENTS_PER_JOB", 25)
    send(
        service,
        followed("high", 20, 14, ethnicity="black"),
        followed("low", 30, 5, "Well.", ethnicity="white"),
        followed("learnt", 10, 10, presented=700),
        followed("out", 6, 6, opt_out=True),
        followed("early", 8, 8, presented=300, ethnicity="white"),
        latest_contact(1),
    )
    deploy(service, learnt_until=ago(560))

    review = summary(service, "monitoring")
    overall = review["overall"]
    assert [overall[key] for key in ("scored", "flagged", "matured", "observed")] == [
        58,
        28,
        50,
        19,
    ]
    assert overall["expected"] == pytest.approx(20 * PARANOID + 30 * CALM)
    assert overall["auc"] == pytest.approx((14 * 25 + (14 * 6 + 5 * 25) / 2) / (19 * 31))
    assert [(row["scored"], row["matured"]) for row in review["months"]] == [(50, 50), (8, 0)]
    page = Site(service).client("researcher").get("/monitoring")
    assert [row[:2] + row[4:5] for row in table(page, "Outcomes by ethnicity")] == [
        ["Black", "20", "15"],
        ["White", "40", "5"],
    ]
    assert "are left out" in said(page)


def test_a_month_that_has_hardly_begun_is_in_the_table_but_not_drawn(site):
    send(site.service, followed("a", 30, 10), followed("b", 5, 0, presented=470), latest_contact(1))
    deploy(site.service)
    page = site.client("researcher").get("/monitoring")
    assert [row[1] for row in table(page, "Outcomes by month")] == ["5", "30"]
    assert len(nodes(page, ".cc-chart")[0].css(".cc-series--main circle")) == 1


def test_outcomes_are_not_known_past_the_end_of_the_data(site):
    send(site.service, followed("a", 12, 6), latest_contact(200))
    deploy(site.service)
    assert summary(site.service, "monitoring")["overall"]["matured"] == 0

    send(site.service, latest_contact(1))
    client = site.client("researcher")
    for _ in range(2):
        client.post("/monitoring/refresh")
    assert "being worked out afresh" in said(client.get("/monitoring"))
    assert site.client("admin").get("/api/v1/status").json()["jobs_pending"] == 1
    finish_jobs(site.service)
    assert summary(site.service, "monitoring")["overall"]["matured"] == 12


def test_every_episode_counts_not_just_each_patients_last(site):
    again = [
        {"patient_id": f"a{at}", "referral_id": f"again{at}", "start": ago(800)} for at in range(6)
    ]
    send(site.service, followed("a", 6, 0), {"referrals": again}, latest_contact(1))
    deploy(site.service, {"cohort": {"entry": "referral", "keep": "every"}})
    assert summary(site.service, "monitoring")["overall"]["matured"] == 12


def steady_notes(weeks, text):
    days = [day for week in weeks for day in range(7 * week, 7 * week + 7)]
    note = {"patient_id": "other", "text": text}
    return {
        "notes": [note | {"note_id": f"{d}-{at}", "time": ago(d)} for d in days for at in range(3)]
    }


def test_it_says_when_to_recalibrate(site):
    cohort = followed("high", 130, 60), followed("low", 900, 45, "Well.")
    send(site.service, *cohort, latest_contact(1), steady_notes(range(20), "Low mood."))
    deploy(site.service)
    page = site.client("clinician").get("/monitoring")
    assert texts(page, ".cc-verdict h2") == ["Recalibrate the model."]
    assert "Risks are too high: 105 had the outcome, against 202 expected." in said(page)


@pytest.mark.parametrize(
    ("lately", "finding"),
    [(None, "No notes have arrived"), ("Mood: 2/10", "whether a note template has changed")],
)
def test_a_stopped_feed_or_a_new_template_is_seen(service, lately, finding):
    send(service, steady_notes(range(5, 25), "Low mood."))
    if lately:
        send(service, steady_notes(range(5), "See form."))
    deploy(service)
    page = Site(service).client("researcher").get("/monitoring")
    assert texts(page, ".cc-verdict h2") == ["Check the data feed before anything else."]
    assert finding in said(page)
    assert ["21", "21"] in [row[1:] for row in table(page, "Notes by week")]


def test_drift_in_a_predictor_is_seen(site):
    send(site.service, *(patient(f"p{at}") for at in range(40)))
    rare = {"missing": 0, "mean": 0.1, "sd": 0.3}
    deploy(site.service, distributions={"text_mentions_of_paranoia": rare})
    (row,) = table(site.client("researcher").get("/monitoring"), "Drift in predictors")
    assert row[1:] == ["Average", "0.1", "1", "+3.00", "Shifted"]


def test_a_live_model_with_nobody_to_score_has_empty_states(service):
    deploy(service)
    client = Site(service).client("admin")
    assert "Too few patients to plan for" in said(client.get("/teams"))
    assert "too early to judge" in said(client.get("/monitoring"))
    assert press(client, "/teams", "Refresh now").headers["Location"] == "/teams"
    assert client.get("/teams/list.csv").text.count("\n") == 1
    assert "no live model" in said(client.get("/teams?study=other"), 404)
