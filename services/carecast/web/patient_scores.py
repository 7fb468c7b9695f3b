"""A patient's scores as the API gives them, whether as plain JSON, FHIR or a card."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from carecast.web.api.times import in_zone
from carecast.web.patient_access import open_patient
from carecast_store import deployments, scores
from carecast_store.principals import Principal
from carecast_workers.service import Service

_FACTORS_NAMED = 3
_ADVICE = "This score supports planning. A low score is no reason to withhold care."
_SYNTHETIC = "The model was fitted on synthetic data, and says nothing about real care."
_NO_MODEL = "No model is deployed."
_WAITING = "This patient's records are waiting to be scored."


class Evidence(BaseModel):
    note_id: str
    time: datetime
    start: int = Field(description="Character offsets into the note's text as it was sent.")
    end: int


class Contribution(BaseModel):
    variable: str
    label: str
    value: Any
    contribution: float = Field(description="Log-odds, against the development average.")
    is_text: bool
    evidence: list[Evidence]


class Score(BaseModel):
    id: int
    study: str
    title: str
    outcome: str
    episode: str
    risk: float = Field(description="From 0 to 1.")
    usual_rate: float | None
    flagged: bool
    as_of: datetime
    scored_at: datetime
    is_current: bool
    model: str = Field(description="`text` or `structured`.")
    deployment_id: int
    risk_structured: float
    risk_text: float | None
    synthetic: bool
    notice: str | None
    contributions: list[Contribution]
    inputs: dict[str, Any]

    def in_words(self) -> str:
        usual = f" (usual rate {_percent(self.usual_rate)})" if self.usual_rate else ""
        day = f"{self.as_of.day} {self.as_of:%B %Y}"
        return f"As of {day}, {_percent(self.risk)} risk{usual} of {self.outcome}."

    def reasons(self) -> list[str]:
        """The few factors that most raised the risk, and those that most lowered it."""
        sentences = []
        for verb, sign in (("Raised", 1), ("Lowered", -1)):
            labels = [each.label for each in self.contributions if sign * each.contribution > 0]
            if labels:
                sentences.append(f"{verb} by: {'; '.join(labels[:_FACTORS_NAMED])}.")
        return sentences

    def cautions(self) -> list[str]:
        return [text for text in (self.synthetic and _SYNTHETIC, self.notice, _ADVICE) if text]


class Unscored(BaseModel):
    study: str
    reason: str
    next_check: datetime | None


class PatientScores(BaseModel):
    patient_id: str
    died: bool
    scores: list[Score] = Field(description="Latest first.")
    unscored: list[Unscored] = Field(description="The live studies that give no score, and why.")
    reason: str | None = Field(description="Why there is no current score at all, if none.")


def read_scores(
    service: Service, who: Principal, patient_id: str, shown: str, *, history: bool = False
) -> PatientScores:
    open_patient(service, who, patient_id, shown)
    with service.database.read() as connection:
        rows = scores.patient_scores(connection, patient_id, history=history)
        standings = {row["study"]: row for row in scores.patient_standings(connection, patient_id)}
        models = {model.id: model for model in deployments.history(connection)}
    for row in rows:
        model = models[row["deployment_id"]]
        row |= {
            "title": model.title,
            "outcome": model.outcome_label,
            "usual_rate": model.base_rate,
            "synthetic": model.synthetic,
        }
    scored = {row["study"] for row in rows if row["is_current"]}
    live = {model.study for model in models.values() if model.state == "live"}
    unscored = [
        standings.get(study, {"study": study, "reason": _WAITING, "next_check": None})
        for study in sorted(live - scored)
    ]
    reasons = "; ".join(f"{each['study']}: {each['reason']}" for each in unscored)
    answer = {
        "patient_id": patient_id,
        "died": any(standing["died"] for standing in standings.values()),
        "scores": rows,
        "unscored": unscored,
        "reason": None if scored else reasons or _NO_MODEL,
    }
    return PatientScores(**in_zone(service, answer))


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"
