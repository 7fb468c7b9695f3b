"""Mapping files, and the standards that are built on them."""

from collections import Counter

import pandas as pd
import pytest

from carecast_store.errors import InputError
from tests.support import ROOT, shared

TRUST = """
[files]
stays = "Admissions"
[columns]
patient_id = ["ClientID", "Client No"]
[codes.ward]
W1 = "acute"
[stays.columns]
stay_id = "SpellNo"
start = { column = "AdmDate", time = "AdmTime" }
end = "DischDate"
"""
ADMISSIONS = "SpellNo,client no,AdmDate,AdmTime,DischDate,Ward,Bay\n1,007,2/1/2024,9:30,,w1,B\n"


def test_a_mapping_renames_files_columns_and_codes(read):
    found = read({"admissions_2024.csv": ADMISSIONS, "patients.csv": "ClientID\n007"}, TRUST)
    (stay,) = found.tables["stays"]
    assert (stay["stay_id"], stay["patient_id"], stay["ward"], stay["bay"]) == (
        "1",
        "007",
        "acute",
        "B",
    )
    assert found.times("stays", "start") == ["2024-01-02 09:30:00"]
    assert found.column("patients", "patient_id") == ["007"]


def test_a_serial_date_joins_a_four_digit_time(read):
    found = read({"admissions.csv": ADMISSIONS.replace("2/1/2024,9:30", "45293,0930")}, TRUST)
    assert found.times("stays", "start") == ["2024-01-02 09:30:00"]


def test_a_mapped_column_that_is_not_there_is_refused_even_if_optional(read):
    found = read({"admissions.csv": ADMISSIONS.replace("DischDate", "DischargeDate")}, TRUST)
    assert found.counts == {}
    assert "column DischDate: is missing; the nearest column found is DischargeDate" in found.causes


def test_a_bad_mapping_has_all_its_faults_reported(read):
    with pytest.raises(InputError) as error:
        read({"stays.csv": ""}, "[stay]\n[notes]\nfiles = 1\n[contacts.columns]\ntime = {}")
    for fault in (
        "nearest is stays",
        "notes.files: no such setting",
        "contacts.columns.time: needs",
    ):
        assert fault in str(error.value)


MHSDS = {
    "MHS001MPI.csv": "LocalPatientId,NHSNumber,Postcode,Gender,GenderIDCode,EthnicCategory\n"
    "a,9990000018,N1 1AA,1,2,M\nb,9990000026,N1 1AB,1,Z,99",
    "MHS101Referral.csv": "ServiceRequestId,LocalPatientId,ReferralRequestReceivedDate\n"
    "r1,a,2023-01-05\nr2,b,2023-01-06",
    "MHS102ServiceTypeReferredTo.csv": "ServiceRequestId,CareProfTeamLocalId,ServTeamTypeRefToMH,"
    "ReferRejectionDate\nr1,t1,A06,\nr1,t2,A02,2023-01-07\nr2,t3,D01,2023-01-08",
    "MHS201CareContact.csv": "CareContactId,ServiceRequestId,CareContDate,CareContTime,"
    "AttendOrDNACode\nc1,r1,2023-02-01,10:00:00,5\nc2,r2,2023-02-02,,3\nc3,r9,2023-02-03,,5",
    "MHS202CareActivity.csv": "CareActId,CareContactId\nx1,c1",
    "MHS401MHActPeriod.csv": "LocalPatientId,LegalStatusCode,StartDateMHActLegalStatusClass\n"
    "a,2,2023-03-01\na,09,2023-03-05\nb,99,2023-03-01",
    "MHS501HospProvSpell.csv": "HospProvSpellID,ServiceRequestId,StartDateHospProvSpell,"
    "DischDateHospProvSpell,MethAdmMHHospProvSpell,UniqMonthID\n"
    "h1,r1,2023-03-01,2023-04-10,2A,1477\nh1,r1,2023-03-01,,2A,1476",
    "MHS502WardStay.csv": "WardStayId,HospProvSpellID,StartDateWardStay,HospitalBedTypeMH\n"
    "w1,h1,02/03/2023,10\nw2,h1,01/04/2023,12",
    "MHS604PrimDiag.csv": "ServiceRequestId,DiagSchemeInUse,PrimDiag,CodedDiagTimestamp\n"
    "r1,02,F20.0,2023-03-02T10:00:00+00:00\nr2,6,35489007,2023-03-02T10:00:00+00:00",
    "MHS607CodedScoreAssessmentAct.csv": "CareActId,CodedAssToolType,PersScore\n"
    "x1,979691000000108,3\nx1,979701000000108,9",
    "MHS005PatInd.csv": "LocalPatientId\na",
}


def test_mhsds_version_5(read):
    found = read(MHSDS, format="mhsds")
    assert found.column("patients", "sex") == ["female", "male"]
    assert found.column("patients", "ethnicity") == ["black", None]
    assert "999000" not in str(found.tables) and "N1 1A" not in str(found.tables)
    assert found.column("referrals", "service") == ["community", "addictions"]
    assert found.column("referrals", "accepted") == [True, False]
    assert found.column("contacts", "patient_id") == ["a", "b"]
    assert found.column("contacts", "attended") == [True, False]
    assert found.column("legal_status", "section") == ["2", "37/41"]
    assert [(s["ward"], s["method"], s["end"].day) for s in found.tables["stays"]] == [
        ("acute", "emergency", 10)
    ]
    assert found.column("diagnoses", "code") == ["F200", "35489007"]
    assert found.column("diagnoses", "system") == [None, "snomed"]
    assert [(o["patient_id"], o["name"], o["value"]) for o in found.tables["observations"]] == [
        ("a", "honos_6", 3)
    ]
    assert found.times("observations", "time") == ["2023-02-01 10:00:00"]
    assert found.places == [(4, "ServiceRequestId")]
    assert [file[:6] for file, _ in found.skipped] == ["MHS005", "MHS401", "MHS501", "MHS607"]


def test_a_mapping_overrides_the_names_of_a_standard(read):
    files = {
        name.replace("MHS101Referral", "refs"): text.replace("LocalPatientId", "Client")
        for name, text in MHSDS.items()
    }
    mapping = '[files]\nMHS101Referral = "refs"\n[columns]\nLocalPatientId = "Client"'
    assert read(files, mapping, format="mhsds").tables == read(MHSDS, format="mhsds").tables


def test_a_table_without_the_one_that_names_its_patients_is_refused_once(read):
    found = read({"MHS201CareContact.csv": MHSDS["MHS201CareContact.csv"]}, format="mhsds")
    assert len(found.refusals) == 1
    assert "MHS101Referral" in found.causes


def test_a_standards_file_read_without_its_format_says_which(read):
    assert "--format mhsds" in read({"MHS001MPI.csv": MHSDS["MHS001MPI.csv"]}).causes
    assert "--format fhir" in read({"x.json": '{"resourceType": "Bundle"}'}).causes


def test_omop_notes_and_conditions_with_no_vocabulary(read):
    found = read(
        {
            "PERSON.csv": "person_id,gender_concept_id,year_of_birth,person_source_value\n"
            "1,8532,1980,NHS1",
            "NOTE.csv": "note_id,person_id,note_date,note_datetime,note_text\n"
            "5,1,2024-01-02,, Low mood ",
            "NOTE_NLP.csv": "note_nlp_id\n1",
            "CONDITION_OCCURRENCE.csv": "person_id,condition_concept_id,condition_start_date,"
            "condition_source_value\n1,435783,2024-01-02,F20.0\n1,440383,2024-01-02,",
        },
        format="omop",
    )
    assert found.refusals == []
    assert found.times("patients", "birth_date") == ["1980-07-01 22:59:59.999999"]
    assert "NHS1" not in str(found.tables)
    assert found.column("notes", "text") == [" Low mood "]
    assert [(d["code"], d["system"]) for d in found.tables["diagnoses"]] == [
        ("F200", None),
        ("440383", "other"),
    ]


def rows(folder, name):
    return pd.read_csv(folder / f"{name}.csv.gz", low_memory=False)


@pytest.mark.parametrize("sample", ["omop_gibleed", "omop_synthea27nj"])
def test_omop_samples_agree_with_their_files(read, sample):
    folder = shared(f"data/{sample}")
    found, visits = read(folder, format="omop"), rows(folder, "visit_occurrence")
    assert found.refusals == []
    assert Counter(found.counts) == Counter(
        patients=len(rows(folder, "person")),
        stays=(visits.visit_concept_id == 9201).sum(),
        contacts=(visits.visit_concept_id != 9201).sum(),
        diagnoses=len(rows(folder, "condition_occurrence")),
        medications=len(rows(folder, "drug_exposure")),
    )
    assert sum(map(bool, found.column("patients", "death_date"))) == len(rows(folder, "death"))


def test_the_synthea_sample_agrees_with_its_files_and_leaves_names_behind(read):
    folder = shared("data/synthea_csv")
    found = read(folder, format="synthea")
    assert found.refusals == []
    assert found.counts == {
        "patients": 111,
        "stays": 49,
        "contacts": 7535,
        "diagnoses": 4428,
        "medications": 6124,
    }
    costs = found.column("stays", "cost") + found.column("contacts", "cost")
    assert sum(costs) == pytest.approx(rows(folder, "encounters").TOTAL_CLAIM_COST.sum())
    first = rows(folder, "patients").iloc[0]
    assert not any(
        first[name] in str(found.tables["patients"]) for name in ("SSN", "LAST", "ADDRESS")
    )


def test_the_example_mapping_takes_the_mimic_demo(read):
    found = read(shared("data/mimic_iv_demo"), ROOT / "docs/examples/mimic-iv.mapping.toml")
    assert found.refusals == []
    assert found.counts == {"patients": 100, "stays": 275, "contacts": 236, "diagnoses": 4506}


def test_codes_take_wildcards_after_exact_matches(read):
    rows = "".join(f"{n},p,2024-01-02,{n}\n" for n in ("Eden PICU", "Old PICU", "Nelson"))
    mapping = 'codes.ward = { "*picu" = "picu", "Old PICU" = "acute" }'
    found = read({"stays.csv": f"stay_id,patient_id,start,ward\n{rows}"}, mapping)
    assert found.column("stays", "ward") == ["picu", "acute", "nelson"]


def test_a_file_of_deletions_needs_none_of_the_other_mapped_columns(read):
    mapping = 'columns.deleted = "Gone"\nnotes.columns = { note_id = "No", text = "Body" }'
    found = read({"notes.csv": "No,Gone\n1,Y\n2,N"}, mapping)
    assert found.column("notes", "note_id") == ["1"]
    assert found.places == [(3, "patient_id")]


@pytest.mark.parametrize(
    "setting",
    [
        'columns.start = { column = "start", time = "Typo" }',
        'columns.ward = { value = "picu", where = { Typo = "Y" } }',
        'unless = { Typo = "Y" }',
        'latest = { of = "stay_id", by = "Typo" }',
    ],
)
def test_a_misspelt_column_in_a_mapping_is_not_passed_over(read, setting):
    found = read({"stays.csv": "stay_id,patient_id,start\n1,p,2024-01-02"}, f"stays.{setting}")
    assert found.places == [(None, "Typo")]
