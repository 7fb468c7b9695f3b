from datetime import date

from carecast_store import audit
from tests.services.web.clinic import AWKWARD_ID, NOTE, days_ago, patient, scores_path


def test_a_score_carries_its_date_model_and_the_words_behind_it(clinic):
    answer = clinic.client("clinician", "North").get(scores_path("north-high")).json()

    (score,) = answer["scores"]
    assert (score["study"], score["model"], score["flagged"]) == ("admission", "text", True)
    assert score["as_of"].startswith(days_ago(7))
    assert score["risk"] == score["risk_text"] > score["usual_rate"]
    assert score["inputs"]["contacts"] == 9
    (from_text,) = [factor for factor in score["contributions"] if factor["is_text"]]
    (place,) = from_text["evidence"]
    assert (place["note_id"], NOTE[place["start"] : place["end"]]) == ("n-north-high", "paranoid")
    assert (answer["reason"], answer["unscored"]) == (None, [])


def test_an_id_may_hold_slashes_spaces_and_any_letter(clinic):
    answer = clinic.client("clinician", "North").get(scores_path(AWKWARD_ID)).json()
    assert (answer["patient_id"], len(answer["scores"])) == (AWKWARD_ID, 1)


def test_a_patient_with_no_score_is_told_why(sqlite_clinic):
    client = sqlite_clinic.client("clinician", "North")

    child, early = (client.get(scores_path(f"north-{who}")).json() for who in ("child", "early"))

    assert child["scores"] == early["scores"] == []
    assert "18" in child["reason"]
    assert "not yet" in early["reason"]
    assert date.fromisoformat(early["unscored"][0]["next_check"][:10]) > date.today()


def test_with_no_model_the_answer_says_so(site):
    site.load(patient("p"))
    assert site.client("admin").get(scores_path("p")).json()["reason"] == "No model is deployed."


def test_a_late_note_redoes_the_score_and_history_keeps_the_old_one(sqlite_clinic):
    sqlite_clinic.load({"notes": patient("north-low")["notes"]})

    client = sqlite_clinic.client("clinician", "North")
    new, old = client.get(scores_path("north-low"), params={"history": True}).json()["scores"]

    assert (new["is_current"], old["is_current"]) == (True, False)
    assert new["risk"] > old["risk"]


def test_another_teams_patient_looks_the_same_as_an_unknown_one(clinic):
    client = clinic.client("clinician", "North")

    theirs, unknown = client.get(scores_path("south-high")), client.get(scores_path("no-one"))

    assert theirs.status_code == unknown.status_code == 404
    assert theirs.content == unknown.content


def test_every_view_and_refusal_is_in_the_audit_trail(clinic):
    north = clinic.client("clinician", "North", name="north")
    south = clinic.client("clinician", "South", name="south")
    north.get(scores_path("north-high"))
    alert = north.get("/api/v1/alerts").json()["alerts"][0]
    north.get(f"/api/v1/alerts/{alert['id']}")
    north.get("/fhir/RiskAssessment", params={"patient": "north-high"})
    south.get(scores_path("north-high"))

    trail = clinic.audit(patient_id="north-high")

    assert [(entry["actor"], entry["action"], entry["detail"]) for entry in trail] == [
        ("token:north", "patient.view", "scores"),
        ("token:north", "patient.list", "alerts"),
        ("token:north", "patient.view", "alert"),
        ("token:north", "patient.view", "FHIR"),
        ("token:south", "patient.refused", "scores"),
    ]
    assert clinic.audit(patient_id="north-high")[-1]["action"] == "audit.search"


def test_asking_for_an_unknown_id_does_not_put_it_in_the_store(site):
    site.client("admin").get(scores_path("erased"))
    site.audit(patient_id="erased")

    with site.service.database.read() as connection:
        assert audit.search(connection, action="patient.refused")
        assert audit.search(connection, patient_id="erased") == []
