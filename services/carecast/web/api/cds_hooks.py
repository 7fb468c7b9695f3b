"""A CDS Hooks service: a card for each study's latest score, when a patient's record is opened."""

import re
import textwrap
from typing import Any, Literal
from urllib.parse import quote

from fastapi import Request
from pydantic import BaseModel, Field

from carecast.web.cookies import public_url
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Text, TheService, Who
from carecast.web.patient_access import NoSuchPatientError
from carecast.web.patient_scores import Score, read_scores
from carecast_store import worklist

router = guarded_router(prefix="/cds-services", tags=["CDS Hooks"], dependencies=allow("clinician"))
_SERVICE = "carecast-risk"
_SUMMARY_CHARACTERS = 139
_MARKDOWN_SIGN = re.compile(r"[\\`*_\[\]<>&~|#!]")


class Context(BaseModel):
    patient_id: Text = Field(alias="patientId")
    user_id: Text | None = Field(None, alias="userId")


class Call(BaseModel):
    hook: Literal["patient-view"]
    context: Context


@router.get("")
async def discover_services() -> dict[str, list[dict[str, str]]]:
    service = {
        "id": _SERVICE,
        "hook": "patient-view",
        "title": "carecast",
        "description": "The patient's latest risk scores, and what raised them.",
    }
    return {"services": [service]}


@router.post(f"/{_SERVICE}")
def patient_view(
    call: Call, request: Request, service: TheService, who: Who
) -> dict[str, list[dict[str, Any]]]:
    """No cards for a patient who has no score, has died, or is not one of yours."""
    patient_id, user_id = call.context.patient_id, call.context.user_id or ""
    # The record system holds one token for everyone; a user may also be a Patient, and is not kept.
    shown = f"card for {user_id}" if user_id.startswith("Practitioner") else "card"
    try:
        found = read_scores(service, who, patient_id, shown)
    except NoSuchPatientError:
        return {"cards": []}
    with service.database.read() as connection:
        still_open = worklist.Filter(("open",), patient_id=patient_id)
        alerted = {row["score_id"] for row in worklist.list_alerts(connection, who, still_open)[0]}
    latest = [] if found.died else {score.study: score for score in reversed(found.scores)}.values()
    link = f"{public_url(request)}/patients/{quote(patient_id, safe='')}"
    return {"cards": [_card(score, score.id in alerted, link) for score in latest]}


def _card(score: Score, alerted: bool, link: str) -> dict[str, Any]:
    summary = f"{'Synthetic: ' * score.synthetic}{score.in_words()}"
    paragraphs = [score.in_words(), *score.reasons(), *score.cautions()]
    return {
        "summary": textwrap.shorten(summary, _SUMMARY_CHARACTERS, placeholder="…"),
        # Only an alert that nobody has yet dealt with asks for attention.
        "indicator": "warning" if alerted else "info",
        "detail": "\n\n".join(_MARKDOWN_SIGN.sub(r"\\\g<0>", text) for text in paragraphs),
        "source": {"label": "carecast"},
        "links": [{"label": "See what is behind this score", "url": link, "type": "absolute"}],
    }
