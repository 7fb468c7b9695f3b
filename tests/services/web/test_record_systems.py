"""FHIR and CDS Hooks."""

from importlib import import_module

import pytest
from fhir.resources.R4B import get_fhir_model_class

from tests.services.web.clinic import AWKWARD_ID, days_ago, scores_path

SEARCH = "/fhir/RiskAssessment"


def checked(answer):
    """fhirclient has R4's own structure; fhir.resources, at R4B, checks the values' forms too."""
    assert answer.headers["Content-Type"] == "application/fhir+json"
    resource, kind = answer.json(), answer.json()["resourceType"]
    getattr(import_module(f"fhirclient.models.{kind.lower()}"), kind)(resource, strict=True)
    get_fhir_model_class(kind).model_validate(resource)
    return resource


def cards(client, patient_id):
    context = {"patientId": patient_id, "userId": "Practitioner/7"}
    call = {"hook": "patient-view", "hookInstance": "d1577c69", "context": context, "prefetch": {}}
    (service,) = client.get("/cds-services").json()["services"]
    return client.post(f"/cds-services/{service['id']}", json=call).json()["cards"]


@pytest.mark.parametrize("patient_id", ["north-high", AWKWARD_ID])
def test_a_score_is_a_valid_risk_assessment(sqlite_clinic, patient_id):
    client = sqlite_clinic.client("clinician", "North")
    (score,) = client.get(scores_path(patient_id)).json()["scores"]

    (entry,) = checked(client.get(SEARCH, params={"subject": f"Patient/{patient_id}"}))["entry"]

    assessment = checked(client.get(entry["fullUrl"]))
    assert assessment == entry["resource"]
    assert assessment["subject"]["identifier"]["value"] == patient_id
    assert ("reference" in assessment["subject"]) == (patient_id == "north-high")
    assert assessment["occurrenceDateTime"].startswith(days_ago(7))
    percent = assessment["prediction"][0]["probabilityDecimal"]
    assert percent == pytest.approx(100 * score["risk"], abs=0.005)


def test_fhir_keeps_the_access_rules(sqlite_clinic):
    theirs = sqlite_clinic.client("admin").get(scores_path("south-high")).json()["scores"][0]
    client = sqlite_clinic.client("clinician", "North")

    searches = [checked(client.get(SEARCH, params={"patient": p})) for p in ("south-high", "none")]
    reads = [client.get(f"{SEARCH}/{score_id}") for score_id in (theirs["id"], 99999)]

    links = [search.pop("link")[0] for search in searches]
    assert links[1]["relation"] == "self" and links[1]["url"].endswith(f"{SEARCH}?patient=none")
    assert searches[0] == searches[1] and searches[0]["total"] == 0
    assert reads[0].status_code == 404 and checked(reads[0]) == checked(reads[1])


def test_the_capability_statement_and_errors_are_valid_fhir(site):
    assert checked(site.visitor().get("/fhir/metadata"))["fhirVersion"] == "4.0.1"
    assert checked(site.visitor().get(SEARCH))["issue"][0]["code"] == "login"
    assert checked(site.client("admin").get(SEARCH))["issue"][0]["code"] == "invalid"


def test_a_card_warns_until_its_alert_is_dealt_with(sqlite_clinic):
    client = sqlite_clinic.client("clinician", "North")

    (card,) = cards(client, AWKWARD_ID)

    assert card["indicator"] == "warning" and len(card["summary"]) < 140
    assert "an admission in the next 3 months" in card["summary"]
    assert "Raised by" in card["detail"] and "no reason to withhold care" in card["detail"]
    assert client.get(card["links"][0]["url"]).status_code == 200
    assert sqlite_clinic.audit(patient_id=AWKWARD_ID)[0]["detail"] == "card for Practitioner/7"
    (alert,) = client.get("/api/v1/alerts", params={"patient_id": AWKWARD_ID}).json()["alerts"]
    client.post(f"/api/v1/alerts/{alert['id']}/acknowledge")
    assert cards(client, AWKWARD_ID)[0]["indicator"] == "info"


def test_there_is_no_card_without_a_score_or_access_or_for_the_dead(sqlite_clinic):
    died = {"patient_id": "north-high", "birth_date": "1980-02-20", "death_date": days_ago(1)}
    sqlite_clinic.load({"patients": [died]})
    client = sqlite_clinic.client("clinician", "North")

    for patient_id in ("north-child", "south-high", "no-one", "north-high"):
        assert cards(client, patient_id) == []
    assert len(cards(client, "north-low")) == 1
