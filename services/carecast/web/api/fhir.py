"""Scores as FHIR R4 RiskAssessment resources."""

import re
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import HTTPException, Query, Request
from fastapi.responses import JSONResponse

from carecast.web.cookies import public_url
from carecast.web.errors import FHIR_JSON
from carecast.web.guard import OPEN, allow, guarded_router
from carecast.web.parameters import Id, TheService, Who
from carecast.web.patient_access import NoSuchPatientError
from carecast.web.patient_scores import Score, read_scores
from carecast_store import caseloads
from carecast_store.schema.base import now

Resource = dict[str, Any]
_FHIR_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}


class FhirResponse(JSONResponse):
    media_type = FHIR_JSON


router = guarded_router(
    prefix="/fhir",
    tags=["FHIR"],
    dependencies=allow("clinician"),
    default_response_class=FhirResponse,
)


@router.get("/metadata", dependencies=OPEN)
async def capabilities() -> Resource:
    assessments = {
        "type": "RiskAssessment",
        "interaction": [{"code": "read"}, {"code": "search-type"}],
        "searchParam": [{"name": name, "type": "reference"} for name in ("patient", "subject")],
    }
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": now().date().isoformat(),
        "kind": "instance",
        "software": {"name": "carecast", "version": version("carecast")},
        "implementation": {"description": "Risk scores, for a clinician's bearer token"},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [{"mode": "server", "resource": [assessments]}],
    }


@router.get("/RiskAssessment")
def search_risk_assessments(
    request: Request,
    service: TheService,
    who: Who,
    patient: Annotated[str | None, Query(description="An id, or `Patient/` and an id.")] = None,
    subject: Annotated[str | None, Query(description="The same as `patient`.")] = None,
) -> Resource:
    """A Bundle of one patient's current scores. It is empty for a patient who is not yours."""
    patient_id = (patient or subject or "").removeprefix("Patient/")
    if not patient_id:
        raise HTTPException(400, "search for one patient, with ?patient=ID")
    try:
        scores = read_scores(service, who, patient_id, "FHIR").scores
    except NoSuchPatientError:
        scores = []
    entries = [
        {
            "fullUrl": f"{public_url(request)}/fhir/RiskAssessment/{score.id}",
            "resource": _assessment(patient_id, score),
            "search": {"mode": "match"},
        }
        for score in scores
    ]
    # FHIR has a server say which parameters it used, since it passes over any others.
    used = f"{public_url(request)}/fhir/RiskAssessment?{urlencode({'patient': patient_id})}"
    bundle = {
        "resourceType": "Bundle",
        "type": "searchset",
        "total": len(entries),
        "link": [{"relation": "self", "url": used}],
    }
    # FHIR forbids an empty list.
    return bundle | {"entry": entries} if entries else bundle


@router.get("/RiskAssessment/{score_id}")
def read_risk_assessment(score_id: Id, service: TheService, who: Who) -> Resource:
    """One current score. A score that is redone gets a new id."""
    with service.database.read() as connection:
        patient_id = caseloads.patient_of_score(connection, score_id)
    if patient_id is not None:
        with suppress(NoSuchPatientError):
            for score in read_scores(service, who, patient_id, "FHIR").scores:
                if score.id == score_id:
                    return _assessment(patient_id, score)
    raise HTTPException(404, "there is no such current score, or its patient is not one of yours")


def _assessment(patient_id: str, score: Score) -> Resource:
    subject: Resource = {"type": "Patient", "identifier": {"value": patient_id}}
    if _FHIR_ID.fullmatch(patient_id):
        subject["reference"] = f"Patient/{patient_id}"
    prediction: Resource = {
        "outcome": {"text": score.outcome},
        # R4 defines this as a percentage.
        "probabilityDecimal": round(100 * score.risk, 2),
        "rationale": " ".join([score.in_words(), *score.reasons()]),
    }
    if score.usual_rate:
        prediction["relativeRisk"] = round(score.risk / score.usual_rate, 2)
    meta: Resource = {"lastUpdated": score.scored_at.isoformat()}
    if score.synthetic:
        meta["security"] = [_TEST_DATA]
    return {
        "resourceType": "RiskAssessment",
        "id": str(score.id),
        "meta": meta,
        "status": "final",
        "method": {"text": f"carecast {score.study}, {score.model} model {score.deployment_id}"},
        "code": {"text": score.title},
        "subject": subject,
        "occurrenceDateTime": score.as_of.isoformat(),
        "prediction": [prediction],
        "note": [{"text": caution} for caution in score.cautions()],
    }
