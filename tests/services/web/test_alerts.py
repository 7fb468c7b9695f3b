import pytest

from tests.services.web.clinic import AWKWARD_ID, days_ago, scores_path


def listed(client, **wanted):
    answer = client.get("/api/v1/alerts", params=wanted)
    assert answer.status_code == 200, answer.text
    return [alert["patient_id"] for alert in answer.json()["alerts"]]


def address_of_first(client):
    return f"/api/v1/alerts/{client.get('/api/v1/alerts').json()['alerts'][0]['id']}"


def test_each_caller_has_their_own_worklist_highest_risk_first(clinic):
    assert listed(clinic.client("clinician", "North")) == ["north-high", AWKWARD_ID]
    assert listed(clinic.client("clinician", "Elm Surgery")) == ["south-high"]
    assert listed(clinic.client("clinician", "unassigned")) == ["nobodys"]
    assert listed(clinic.client("clinician")) == []
    assert listed(clinic.client("admin")) == ["north-high", "south-high", AWKWARD_ID, "nobodys"]


def test_filters_and_paging(sqlite_clinic):
    admin = sqlite_clinic.client("admin")
    assert listed(admin, team="unassigned") == ["nobodys"]
    assert listed(admin, search="HIGH", study="admission") == ["north-high", "south-high"]
    assert listed(admin, state="closed") == []
    assert listed(admin, limit=1, offset=1) == ["south-high"]
    assert admin.get("/api/v1/alerts?limit=1").json()["total"] == 4


def test_an_alert_is_worked_through_and_its_history_kept(clinic):
    clinic.add_user("nia", "clinician", "North")
    client = clinic.client("clinician", "North", name="ward")
    alert = address_of_first(client)

    steps = [
        client.post(f"{alert}/acknowledge"),
        client.post(f"{alert}/assign", json={"assignee": "Nia"}),
        client.post(f"{alert}/snooze", json={"days": 7}),
        client.post(f"{alert}/close", json={"action": "Care plan reviewed"}),
    ]

    states = [step.json()["state"] for step in steps]
    assert states == ["acknowledged", "acknowledged", "snoozed", "closed"]
    assert listed(client) == [AWKWARD_ID]
    assert client.post(f"{alert}/acknowledge").status_code == 409
    history = client.post(f"{alert}/reopen").json()["history"]
    assert [(event["action"], event["actor"]) for event in history] == [
        ("raised", None),
        *((action, "token:ward") for action in ("acknowledged", "assigned", "snoozed")),
        ("closed", "token:ward"),
        ("reopened", "token:ward"),
    ]
    assert history[4]["detail"] == "Action: Care plan reviewed"


@pytest.mark.parametrize(
    "action, body",
    [
        ("close", {"reason": " "}),
        ("close", {"reason": "a\0b"}),
        ("snooze", {"days": 91}),
        ("assign", {"assignee": "nobody"}),
    ],
)
def test_a_bad_action_changes_nothing(sqlite_clinic, action, body):
    client = sqlite_clinic.client("clinician", "North")
    alert = address_of_first(client)
    before = client.get(alert).json()

    assert client.post(f"{alert}/{action}", json=body).status_code == 422
    assert client.get(alert).json() == before


def test_another_teams_alert_looks_the_same_as_an_unknown_one(sqlite_clinic):
    alert = address_of_first(sqlite_clinic.client("clinician", "South"))
    client = sqlite_clinic.client("clinician", "North")

    answers = [
        client.get(alert),
        client.post(f"{alert}/close", json={"reason": "None needed"}),
        client.get("/api/v1/alerts/9999"),
    ]

    assert {(answer.status_code, answer.text) for answer in answers} == {(404, answers[0].text)}


def test_a_transfer_moves_the_patient_and_the_alert(sqlite_clinic):
    theirs = {"patient_id": "north-high"}
    ended = {"referral_id": "r-north-high", "start": days_ago(14), "end": days_ago(1)}
    begun = {"referral_id": "onward", "start": days_ago(1), "team": "South"}
    sqlite_clinic.load({"referrals": [theirs | ended | {"team": "North"}, theirs | begun]})

    north, south = (sqlite_clinic.client("clinician", team) for team in ("North", "South"))

    assert "north-high" in set(listed(south)) - set(listed(north))
    assert north.get(scores_path("north-high")).status_code == 404
    assert south.get(scores_path("north-high")).status_code == 200


def test_a_closed_alert_is_not_reopened_once_the_patient_has_died(sqlite_clinic):
    client = sqlite_clinic.client("clinician", "North")
    alert = address_of_first(client)
    client.post(f"{alert}/close", json={"reason": "Already under review"})
    died = {"patient_id": "north-high", "birth_date": "1980-02-20", "death_date": days_ago(1)}
    sqlite_clinic.load({"patients": [died]})

    assert client.post(f"{alert}/reopen").status_code == 409
