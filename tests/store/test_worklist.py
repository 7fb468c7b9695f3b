from datetime import timedelta

import pytest

from carecast_store import alerting, caseloads, deployments, scores, users, versions, worklist
from carecast_store.errors import InputError
from carecast_store.principals import Principal
from carecast_store.schema.base import now
from carecast_store.worklist import Filter
from tests.store.rows import arrow_rows, day

NORTH, ADMIN = Principal("nia", "clinician", ("North",)), Principal("ada", "admin")
# In the order of their alerts' ids.
PATIENTS = {"a%": ("North", 0.5), "ab": ("North", 0.7), "c": ("South", 0.6), "d": (None, 0.4)}


def refer(connection, patient, team, **more):
    row = {"referral_id": patient, "patient_id": patient, "start": day(1), "team": team, **more}
    versions.store_rows(connection, "referrals", arrow_rows("referrals", [row]), 1)


@pytest.fixture
def connection(service):
    described = dict.fromkeys(("title", "outcome_label", "deployed_by", "model"), "")
    settings = {"uses_text": False, "cutoff": 0.1, "structured_cutoff": 0.1, "synthetic": False}
    standings, latest, time = {}, [], now()
    with service.database.write() as connection:
        live = deployments.put_live(connection, "s", **described, **settings)
        for name, (team, risk) in PATIENTS.items():
            refer(connection, name, team)
            standings[name] = scores.Standing(name, None, None, team, None, False)
            fields = live.id, time, "structured", risk, risk, None, True, None, {}, []
            latest.append(scores.Score(name, "first", *fields))
        ids = scores.put_scores(connection, "s", PATIENTS, latest, time)
        alerting.reconcile(
            connection, "s", standings, latest, ids, recent_from=time, channels={}, time=time
        )
        yield connection


def listed(connection, who=ADMIN, **wanted):
    return [row["patient_id"] for row in worklist.list_alerts(connection, who, Filter(**wanted))[0]]


def test_alerts_are_ranked_filtered_and_searched(connection):
    assert listed(connection) == ["ab", "c", "a%", "d"]
    assert listed(connection, NORTH) == listed(connection, team="North") == ["ab", "a%"]
    assert listed(connection, NORTH, team="South") == []
    assert listed(connection, search="A%") == ["a%"]
    assert listed(connection, Principal("ray", "researcher", ("North",))) == []
    tally = worklist.tally(connection, NORTH)
    assert tally == [{"state": "open", "team": "North", "study": "s", "count": 2}]


def test_the_unassigned_team_opens_only_patients_with_an_unassigned_alert(connection):
    refer(connection, "no alert", None)
    duty = Principal("dee", "clinician", ("unassigned",))

    assert listed(connection, duty) == ["d"]
    everyone = [*PATIENTS, "no alert"]
    assert [name for name in everyone if caseloads.may_see(connection, duty, name)] == ["d"]


def test_the_records_decide_even_before_the_alert_is_rerouted(connection):
    refer(connection, "ab", "North", end=day(2))
    assert listed(connection, NORTH) == ["a%"]


def test_a_lapsed_snooze_counts_as_open(connection, monkeypatch):
    until = now() + timedelta(days=2)
    worklist.snooze(connection, NORTH, 1, until)
    assert listed(connection, NORTH, states=("open",)) == ["ab"]
    assert worklist.get_alert(connection, NORTH, 1)["snoozed_until"] == until

    monkeypatch.setattr(worklist, "now", lambda: until)

    assert listed(connection, NORTH, states=("open",)) == ["ab", "a%"]
    assert listed(connection, NORTH, states=("snoozed",)) == []
    alert = worklist.get_alert(connection, NORTH, 1)
    assert (alert["state"], alert["snoozed_until"]) == ("open", None)


def test_an_alert_is_assigned_only_to_someone_who_can_see_it(connection):
    for name, team in (("nia", "North"), ("sam", "South"), ("old", "North")):
        users.add(connection, name, "clinician", [team], by="ada")
    users.set_disabled(connection, "old", True, by="ada")

    assert worklist.assignees(connection, 1) == ["nia"]
    registered = arrow_rows("patients", [{"patient_id": "d", "practice": "Elm"}])
    versions.store_rows(connection, "patients", registered, 1)
    for name, team in (("gus", "Elm"), ("dee", "unassigned")):
        users.add(connection, name, "clinician", [team], by="ada")
    assert worklist.assignees(connection, 4) == ["dee", "gus"]
    for name in ("sam", "old"):
        with pytest.raises(InputError, match="on their worklist"):
            worklist.assign(connection, NORTH, 1, name)
    worklist.assign(connection, NORTH, 1, "nia")
    assert listed(connection, assignee="nia") == ["a%"]
    worklist.assign(connection, NORTH, 1, None)
    assert listed(connection, assignee="nia") == []
