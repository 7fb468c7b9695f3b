"""Read a patient's scores."""

from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import TheService, Who
from carecast.web.patient_scores import PatientScores, read_scores

router = guarded_router(tags=["scores"], dependencies=allow("clinician"))


@router.get("/api/v1/patients/{patient_id:text}/scores")
def patient_scores(
    patient_id: str, service: TheService, who: Who, history: bool = False
) -> PatientScores:
    """Current scores, and why a study gives none. `history` adds those that were since redone."""
    return read_scores(service, who, patient_id, "scores", history=history)
