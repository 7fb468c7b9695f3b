import base64
import gzip
import json
from collections import Counter

from tests.support import shared


def test_the_fhir_sample_agrees_with_its_bundles(read):
    folder = shared("data/synthea_fhir")
    bundles = [json.loads(gzip.decompress(path.read_bytes())) for path in folder.iterdir()]
    kinds = Counter(e["resource"]["resourceType"] for bundle in bundles for e in bundle["entry"])
    found = read(folder, format="fhir")
    counts = found.counts
    assert found.refusals == []
    assert (counts["patients"], counts["notes"]) == (9, 296)
    assert counts["stays"] + counts["contacts"] == kinds["Encounter"]
    assert counts["diagnoses"] == kinds["Condition"]
    assert counts["medications"] == kinds["MedicationRequest"] + kinds["MedicationAdministration"]
    assert set(found.column("notes", "patient_id")) == set(found.column("patients", "patient_id"))


def test_fhir_bulk_export(read):
    def document(name, subject="Patient/a", kind="text/html", **more):
        attachment = {"contentType": kind, "data": base64.b64encode(b"<p>Low</p>").decode()}
        return {
            "resourceType": "DocumentReference",
            "id": name,
            "subject": {"reference": subject},
            "date": "2024-01-02T10:00:00Z",
            "content": [{"attachment": attachment}],
        } | more

    files = {
        "1.ndjson": [
            document("d1", "https://example.org/fhir/Patient/a/_history/2"),
            document("d2", status="entered-in-error"),
            document("d3", "Group/a"),
            document("d4", kind="application/pdf"),
            document("d5", content=7),
        ],
        "2.ndjson": [
            {
                "resourceType": "MedicationRequest",
                "subject": {"reference": "Patient/a"},
                "authoredOn": "2024-01-02",
                "medicationReference": {"reference": "Medication/m"},
            }
        ],
        "3.ndjson": [{"resourceType": "Medication", "id": "m", "code": {"text": "Clozapine"}}],
        "4.ndjson": [{"resourceType": "Patient", "id": "a", "name": [{"family": "Jones"}]}],
    }
    found = read(
        {name: "\n".join(map(json.dumps, lines)) for name, lines in files.items()}, format="fhir"
    )
    assert [
        (n["note_id"], n["patient_id"], n["text"], n["deleted"]) for n in found.tables["notes"]
    ] == [
        ("d1", "a", "Low", False),
        ("d2", None, None, True),
    ]
    assert [line for line, _ in found.places] == [3, 4, 5]
    assert found.column("medications", "name") == ["Clozapine"]
    assert "Jones" not in str(found.tables)


def concept(*codes):
    return {"coding": [{"code": code} for code in codes]}


def resource(kind, name, **more):
    return {"resourceType": kind, "id": name, "subject": {"reference": "Patient/a"}} | more


def stay(name, **more):
    begun = {"class": {"code": "IMP"}, "period": {"start": "2024-01-02"}}
    return resource("Encounter", name, **begun | more)


def read_bundle(read, *entries, kind="collection"):
    entries = [entry if "request" in entry else {"resource": entry} for entry in entries]
    bundle = {"resourceType": "Bundle", "type": kind, "entry": entries}
    return read({"bundle.json": json.dumps(bundle)}, format="fhir")


def test_the_newest_version_in_a_history_is_read_last(read):
    closed = stay("s", period={"start": "2024-01-02", "end": "2024-01-09"})
    found = read_bundle(read, closed, stay("s"), kind="history")
    assert [end is None for end in found.column("stays", "end")] == [True, False]


def test_a_deletion_removes_its_row_or_is_refused(read):
    addresses = (
        "DocumentReference/d",
        "Encounter/e/_history/2",
        "Condition/c",
        "Patient?x=1",
        "Task/t",
    )
    found = read_bundle(read, *({"request": {"method": "DELETE", "url": url}} for url in addresses))
    for table, key, name in [("notes", "note_id", "d"), ("stays", "stay_id", "e")]:
        assert [(row[key], row["deleted"]) for row in found.tables[table]] == [(name, True)]
    assert sorted(line for line, _ in found.places) == [3, 4]


def test_what_was_cancelled_or_denied_does_not_count(read):
    order = {"authoredOn": "2024-01-02", "medicationCodeableConcept": {"text": "Lithium"}}
    found = read_bundle(
        read,
        stay("s", status="cancelled"),
        resource("MedicationRequest", "m1", status="cancelled", **order),
        resource("MedicationRequest", "m2", intent="proposal", **order),
        resource("MedicationRequest", "m3", modifierExtension=[{"url": "not-for"}], **order),
        resource(
            "Condition",
            "c",
            recordedDate="2024-01-02",
            code=concept("F20"),
            verificationStatus=concept("723511001", "refuted"),
        ),
    )
    assert found.counts == {"stays": 1, "diagnoses": 1}
    assert found.column("stays", "deleted") == found.column("diagnoses", "deleted") == [True]
    assert found.places == [(4, "modifierExtension")]


def test_a_patient_who_died_on_no_known_day_is_not_read_as_alive(read):
    dead = {"resourceType": "Patient", "id": "a", "deceasedBoolean": True}
    found = read_bundle(read, dead | {"meta": {"lastUpdated": "2024-01-02T10:00:00Z"}}, dead)
    assert found.times("patients", "death_date") == ["2024-01-02 10:00:00"]
    assert found.places == [(2, "deceasedBoolean")]


def test_a_result_is_known_from_when_it_was_issued(read):
    times = {"effectiveDateTime": "2024-01-02T09:00:00Z", "issued": "2024-01-05T09:00:00Z"}
    found = read_bundle(
        read, resource("Observation", "o", code=concept("x"), valueInteger=0, **times)
    )
    assert found.times("observations", "time") == ["2024-01-02 09:00:00"]
    assert found.times("observations", "recorded_at") == ["2024-01-05 09:00:00"]


def test_uk_core_extensions_give_ethnicity_and_the_method_of_admission(read):
    def extended(name, code):
        url = f"https://fhir.hl7.org.uk/StructureDefinition/Extension-UKCore-{name}"
        return {"extension": [{"url": url, "valueCodeableConcept": concept(code)}]}

    found = read_bundle(
        read,
        resource("Patient", "a", **extended("EthnicCategory", "CA")),
        stay("s1", hospitalization=extended("AdmissionMethod", "21")),
        stay("s2", priority=concept("local", "EL")),
    )
    assert found.column("patients", "ethnicity") == ["white"]
    assert found.column("stays", "method") == ["emergency", "elective"]
