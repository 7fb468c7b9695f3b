"""Let someone see a patient, and write it down first."""

from collections.abc import Iterable

from fastapi import HTTPException

from carecast_store import audit, caseloads
from carecast_store.principals import Principal
from carecast_workers.service import Service


class NoSuchPatientError(HTTPException):
    def __init__(self) -> None:
        super().__init__(404, "there is no such patient, or they are not one of yours")


def open_patient(service: Service, who: Principal, patient_id: str, shown: str) -> None:
    """Call before showing anything of a patient. `shown` says what, and holds nothing of theirs.

    Another team's patient is refused just as an unknown one is.
    """
    with service.database.write() as connection:
        if caseloads.may_see(connection, who, patient_id):
            audit.record_patients(connection, who.name, "patient.view", [patient_id], shown)
            return
        # An unknown id is not kept: it may be that of a patient who was erased.
        asked_for = patient_id if caseloads.is_known(connection, patient_id) else None
        audit.record_patients(connection, who.name, "patient.refused", [asked_for], shown)
    raise NoSuchPatientError


def record_listing(
    service: Service, who: Principal, patient_ids: Iterable[str], shown: str
) -> None:
    """Call before showing a list of patients that was drawn from the caseload of `who`."""
    if listed := list(patient_ids):
        with service.database.write() as connection:
            audit.record_patients(connection, who.name, "patient.list", listed, shown)
