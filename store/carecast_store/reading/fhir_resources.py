"""The rows that each kind of FHIR R4 resource gives. Names and addresses are never read."""

import base64
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from carecast_store.reading.batches import Unreadable
from carecast_store.reading.decoding import utf8_blocks
from carecast_store.reading.mapping import national_codes
from carecast_store.records import TABLES

Resource = dict[str, Any]
Row = tuple[str, dict[str, Any]]

_WITHDRAWN = "entered-in-error"
_STAYS = ("IMP", "ACUTE", "NONAC")
_KINDS = {"EMER": "emergency", "HH": "community", "FLD": "community"}
_METHODS = {"EM": "emergency", "UR": "emergency", "EL": "elective", "R": "elective"}
_MARITAL = {"S": "single", "U": "single", "M": "married", "T": "married", "D": "divorced"}
_MARITAL |= {"A": "divorced", "W": "widowed", "L": "separated", "I": "separated", "P": "married"}
_MARITAL |= {"22": "married", "32": "divorced", "42": "widowed"}
_NOT_GIVEN = ("draft", "cancelled", "not-done", "not-taken")
# The tables in which a resource's id is the row's key.
_KEYED = {
    "Patient": ["patients"],
    "EpisodeOfCare": ["referrals"],
    "Encounter": ["stays", "contacts"],
    "DocumentReference": ["notes"],
}
_TEXT_TYPES = ("text/", "application/rtf", "application/xhtml")


@dataclass
class References:
    """What a bundle's addresses stand for, and the names of drugs by id."""

    addresses: dict[str, tuple[str, str]]
    medications: dict[str, str | None]

    @staticmethod
    def id_of(address: str) -> str:
        return re.split(r"[/:]", address.partition("/_history/")[0])[-1]

    def resolve(self, reference: Resource | None, kind: str) -> str | None:
        """The id referred to, unless it is that of another kind of resource."""
        address = (reference or {}).get("reference")
        if not address or "?" in address:
            return None
        if address in self.addresses:
            found, name = self.addresses[address]
            return name if found == kind else None
        of_kind = address.startswith("urn:") or f"/{kind}/" in f"/{address}"
        return self.id_of(address) if of_kind else None

    def patient(self, resource: Resource) -> str | None:
        return self.resolve(resource.get("subject"), "Patient")


def _at(value: Any, *path: str) -> Any:
    """Follow a path, taking the first of any list on the way."""
    for key in path:
        if isinstance(value, list):
            value = value[0] if value else None
        if value is None:
            return None
        value = value.get(key)
    return value


def _label(concept: Any) -> str | None:
    return (
        _at(concept, "text") or _at(concept, "coding", "display") or _at(concept, "coding", "code")
    )


def _date(text: str | None) -> str | None:
    """A date known only to the year or month is taken at its middle."""
    return text and text + {4: "-07-01", 7: "-15"}.get(len(text), "")


def _codes(concept: Any) -> list[str]:
    """A concept's codings are equivalent, and come in no order."""
    return [coding["code"] for coding in _at(concept, "coding") or [] if "code" in coding]


def _translated(concept: Any, codes: dict[str, str]) -> str | None:
    return next((codes[code] for code in _codes(concept) if code in codes), None)


def _extension(element: Resource, name: str) -> Resource:
    return next((one for one in element.get("extension", []) if one["url"].endswith(name)), {})


def _ethnicity(patient: Resource) -> str | None:
    if codes := _codes(_extension(patient, "EthnicCategory").get("valueCodeableConcept")):
        # A second character subdivides a national category.
        groups = national_codes("patients", "ethnicity")
        return groups.get(codes[0], groups.get(codes[0][:1], codes[0]))
    return _at(_extension(patient, "us-core-race"), "extension", "valueCoding", "display")


def _death(patient: Resource) -> str | None:
    """With no date, the patient had died by the time that the record was last changed."""
    if patient.get("deceasedBoolean") is not True:
        return _date(patient.get("deceasedDateTime"))
    if changed := _at(patient, "meta", "lastUpdated"):
        return changed
    raise Unreadable("has no date; send deceasedDateTime", column="deceasedBoolean")


def _admission_method(encounter: Resource) -> str | None:
    national = national_codes("stays", "method")
    for element in (encounter.get("hospitalization", {}), encounter):
        concept = _extension(element, "AdmissionMethod").get("valueCodeableConcept")
        if method := _translated(concept, national):
            return method
    return _translated(encounter.get("priority"), _METHODS)


def _patient(patient: Resource, references: References) -> Iterator[Row]:
    yield (
        "patients",
        {
            "patient_id": patient.get("id"),
            "birth_date": patient.get("birthDate"),
            "sex": patient.get("gender"),
            "ethnicity": _ethnicity(patient),
            "marital_status": _translated(patient.get("maritalStatus"), _MARITAL),
            "death_date": _death(patient),
            "synthetic": "synthetichealth" in str(_at(patient, "identifier", "system")) or None,
        },
    )


def _encounter(encounter: Resource, references: References) -> Iterator[Row]:
    status, code = encounter.get("status"), _at(encounter, "class", "code")
    if status == "planned":
        return
    start = _at(encounter, "period", "start")
    # A cancelled admission may have been sent before as begun.
    void = status == _WITHDRAWN or (status == "cancelled" and (code in _STAYS or not start))
    row = {"patient_id": references.patient(encounter), "deleted": void}
    if code in _STAYS:
        yield (
            "stays",
            row
            | {
                "stay_id": encounter.get("id"),
                "start": start,
                "end": _at(encounter, "period", "end"),
                "method": _admission_method(encounter),
                "site": _at(encounter, "serviceProvider", "display"),
            },
        )
    else:
        yield (
            "contacts",
            row
            | {
                "contact_id": encounter.get("id"),
                "time": start,
                "kind": _KINDS.get(code, "outpatient"),
                "attended": status != "cancelled",
            },
        )


def _episode(episode: Resource, references: References) -> Iterator[Row]:
    yield (
        "referrals",
        {
            "referral_id": episode.get("id"),
            "patient_id": references.resolve(episode.get("patient"), "Patient"),
            "start": _at(episode, "period", "start"),
            "end": _at(episode, "period", "end"),
            "team": _at(episode, "team", "display"),
            "service": _label(episode.get("type")),
            "accepted": episode.get("status") != "cancelled",
            "deleted": episode.get("status") == _WITHDRAWN,
        },
    )


def _system(coding: Resource) -> str:
    address = coding.get("system", "").lower()
    known = {"icd-10": "icd10", "icd10": "icd10", "icd-9": "icd9", "snomed": "snomed"}
    return next((name for mark, name in known.items() if mark in address), "other")


def _condition(condition: Resource, references: References) -> Iterator[Row]:
    codings = _at(condition, "code", "coding") or [{}]
    coding = min(codings, key=lambda one: ["icd10", "snomed", "icd9", "other"].index(_system(one)))
    onset = condition.get("onsetDateTime") or _at(condition, "onsetPeriod", "start")
    yield (
        "diagnoses",
        {
            "patient_id": references.patient(condition),
            # Onset can be years before anyone knew, so the day of recording comes first.
            "time": _date(condition.get("recordedDate") or onset),
            "code": coding.get("code"),
            "system": _system(coding),
            "deleted": bool(
                {_WITHDRAWN, "refuted"} & {*_codes(condition.get("verificationStatus"))}
            ),
        },
    )


def medication_name(medication: Resource) -> str | None:
    return _label(medication.get("code"))


def _effective(resource: Resource) -> str | None:
    exact = resource.get("effectiveDateTime") or resource.get("effectiveInstant")
    return _date(exact or _at(resource, "effectivePeriod", "start"))


def _medication(order: Resource, references: References) -> Iterator[Row]:
    mooted = order.get("intent") in ("proposal", "option")
    if mooted or order.get("status") in _NOT_GIVEN or order.get("doNotPerform"):
        return
    reference = order.get("medicationReference") or {}
    contained = {f"#{inner.get('id')}": inner for inner in order.get("contained", [])}
    yield (
        "medications",
        {
            "patient_id": references.patient(order),
            "time": _date(order.get("authoredOn") or order.get("dateAsserted"))
            or _effective(order),
            "name": _label(order.get("medicationCodeableConcept"))
            or medication_name(contained.get(reference.get("reference", ""), {}))
            or references.medications.get(references.resolve(reference, "Medication") or "")
            or reference.get("display"),
            "deleted": order.get("status") == _WITHDRAWN,
        },
    )


def _observation(observation: Resource, references: References) -> Iterator[Row]:
    honos = national_codes("observations", "name")
    for part in (observation, *observation.get("component", [])):
        value = _at(part, "valueQuantity", "value") or part.get("valueInteger")
        if value is not None:
            name = _translated(part.get("code"), honos) or _label(part.get("code"))
            yield (
                "observations",
                {
                    "patient_id": references.patient(observation),
                    "time": _effective(observation) or observation.get("issued"),
                    "recorded_at": observation.get("issued"),
                    "name": name and name[:200],
                    "value": value,
                    "deleted": observation.get("status") == _WITHDRAWN,
                },
            )


def _attached_text(document: Resource) -> str:
    attachments = [content["attachment"] for content in document.get("content", [])]
    for kind in ("text/plain", _TEXT_TYPES):
        for attachment in attachments:
            media_type = attachment.get("contentType", "text/").lower()
            if attachment.get("data") and media_type.startswith(kind):
                try:
                    data = base64.b64decode("".join(attachment["data"].split()), validate=True)
                except ValueError:
                    raise Unreadable("is not valid base64", column="attachment.data") from None
                return b"".join(utf8_blocks(io.BytesIO(data))).decode()
    raise Unreadable(
        "holds no text, HTML or RTF inline; links are not followed, and PDFs are not read",
        column="content.attachment",
    )


def removal(kind: str, name: str | None) -> Iterator[Row]:
    """The rows that take away a resource which is known by its id alone."""
    if kind in CONVERTERS and kind not in _KEYED:
        raise Unreadable(
            f"deletes one {kind} by its id, which is not kept; send it whole, as {_WITHDRAWN}"
        )
    for table in _KEYED.get(kind, []):
        yield table, {TABLES[table].key[0]: name, "deleted": True}


def _document(document: Resource, references: References) -> Iterator[Row]:
    if _WITHDRAWN in (document.get("status"), document.get("docStatus")):
        yield from removal("DocumentReference", document.get("id"))
        return
    made = document.get("date") or _at(document, "content", "attachment", "creation")
    yield (
        "notes",
        {
            "note_id": document.get("id"),
            "patient_id": references.patient(document),
            "time": _at(document, "context", "period", "start") or made,
            "recorded_at": made,
            "text": _attached_text(document),
            "kind": _label(document.get("type")),
        },
    )


CONVERTERS: dict[str, Callable[[Resource, References], Iterator[Row]]] = {
    "Patient": _patient,
    "Encounter": _encounter,
    "EpisodeOfCare": _episode,
    "Condition": _condition,
    "MedicationRequest": _medication,
    "MedicationStatement": _medication,
    "MedicationAdministration": _medication,
    "Observation": _observation,
    "DocumentReference": _document,
}
