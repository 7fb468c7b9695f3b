"""The same records in the shape of the Mental Health Services Data Set, version 6."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from carecast_demo.files import plain_files
from carecast_demo.population import LOCALITIES
from carecast_demo.psychiatry import SERVICES
from carecast_demo.reference import reference

# MHSDS has no place for these, so they keep carecast's names.
_FURTHER_PATIENT_COLUMNS = (
    "imd_quintile",
    "practice",
    "registered_from",
    "registered_to",
    "opt_out",
    "synthetic",
)


def mhsds_files(records: Mapping[str, pa.Table]) -> dict[str, pa.Table]:
    """Mental-health care as MHSDS tables; notes, drugs and physical care as plain files."""
    referred, others = {}, {name: records[name] for name in ("medications", "notes")}
    for name in ("stays", "contacts", "diagnoses", "observations"):
        under_referral = records[name]["referral_id"].is_valid()
        referred[name] = records[name].filter(under_referral)
        others[name] = records[name].filter(pc.invert(under_referral))
    diagnoses = referred["diagnoses"]
    return {
        "MHS001MPI": _patients(records["patients"]),
        "MHS101Referral": _referrals(records["referrals"]),
        "MHS201CareContact": _contacts(referred["contacts"]),
        "MHS401MHActPeriod": _legal_status(records["legal_status"]),
        "MHS501HospProvSpell": _spells(referred["stays"]),
        "MHS502WardStay": _ward_stays(referred["stays"]),
        "MHS604PrimDiag": _diagnoses(diagnoses.filter(pc.field("primary")), "PrimDiag"),
        "MHS605SecDiag": _diagnoses(diagnoses.filter(~pc.field("primary")), "SecDiag"),
        "MHS606CodedScoreAssessmentRefer": _scores(referred["observations"]),
        **plain_files(others),
    }


def mhsds_teams() -> dict[str, pa.Table]:
    """The one table that does not grow with the patients."""
    teams = {
        f"{locality} {name}": reference("mhsds")["service"][service]
        for locality in LOCALITIES
        for service, name in SERVICES.items()
    }
    table = pa.table({"CareProfTeamLocalID": list(teams), "ServTeamTypeMH": list(teams.values())})
    return {"MHS902ServiceTeamDetails": table}


def _patients(rows: pa.Table) -> pa.Table:
    return pa.table(
        {
            "LocalPatientId": rows["patient_id"],
            "PersonBirthDate": rows["birth_date"],
            "Gender": _coded(rows, "sex"),
            "EthnicCategory": _coded(rows, "ethnicity"),
            "MaritalStatus": _coded(rows, "marital_status"),
            "PersDeathDate": rows["death_date"],
            **{name: rows[name] for name in _FURTHER_PATIENT_COLUMNS},
        }
    )


def _referrals(rows: pa.Table) -> pa.Table:
    return pa.table(
        {
            "ServiceRequestId": rows["referral_id"],
            "LocalPatientId": rows["patient_id"],
            **_date_and_time("ReferralRequestReceived{}", rows["start"]),
            "SourceOfReferralMH": _coded(rows, "source"),
            "CareProfTeamLocalID": rows["team"],
            **_date_and_time("ReferRejection{}", pc.if_else(rows["accepted"], None, rows["end"])),
            **_date_and_time("ServDisch{}", rows["end"]),
            "recorded_at": rows["recorded_at"],
        }
    )


def _contacts(rows: pa.Table) -> pa.Table:
    return pa.table(
        {
            "CareContactId": rows["contact_id"],
            "ServiceRequestId": rows["referral_id"],
            "CareProfTeamLocalID": rows["team"],
            **_date_and_time("CareCont{}", rows["time"]),
            "AttendStatus": pc.if_else(rows["attended"], "5", "3"),
            "cost": rows["cost"],
            "recorded_at": rows["recorded_at"],
        }
    )


def _legal_status(rows: pa.Table) -> pa.Table:
    code = _coded(rows, "section")
    day = pc.strftime(rows["start"], "%Y%m%d")
    return pa.table(
        {
            "MHActLegalStatusClassPeriodId": pc.binary_join_element_wise(
                rows["patient_id"], day, code, "-"
            ),
            "LocalPatientId": rows["patient_id"],
            "LegalStatusCode": code,
            **_date_and_time("Start{}MHActLegalStatusClass", rows["start"]),
            **_date_and_time("End{}MHActLegalStatusClass", rows["end"]),
            "recorded_at": rows["recorded_at"],
        }
    )


def _spells(rows: pa.Table) -> pa.Table:
    return pa.table(
        {
            "HospProvSpellID": rows["stay_id"],
            "ServiceRequestId": rows["referral_id"],
            **_date_and_time("Start{}HospProvSpell", rows["start"]),
            "MethAdmMHHospProvSpell": _coded(rows, "method"),
            **_date_and_time("Disch{}HospProvSpell", rows["end"]),
            "site": rows["site"],
            "cost": rows["cost"],
            "recorded_at": rows["recorded_at"],
        }
    )


def _ward_stays(rows: pa.Table) -> pa.Table:
    return pa.table(
        {
            "WardStayId": rows["stay_id"],
            "HospProvSpellID": rows["stay_id"],
            **_date_and_time("Start{}WardStay", rows["start"]),
            **_date_and_time("End{}WardStay", rows["end"]),
            "MHAdmittedPatientClass": _coded(rows, "ward"),
            "recorded_at": rows["recorded_at"],
        }
    )


def _diagnoses(rows: pa.Table, code_column: str) -> pa.Table:
    return pa.table(
        {
            "ServiceRequestId": rows["referral_id"],
            "DiagSchemeInUse": pa.repeat("02", len(rows)),
            code_column: pc.replace_substring(rows["code"], ".", ""),
            "CodedDiagTimestamp": rows["time"],
            "recorded_at": rows["recorded_at"],
        }
    )


def _scores(rows: pa.Table) -> pa.Table:
    return pa.table(
        {
            "ServiceRequestId": rows["referral_id"],
            "CodedAssToolType": _coded(rows, "name"),
            "PersScore": rows["value"],
            "AssToolCompTimestamp": rows["time"],
            "recorded_at": rows["recorded_at"],
        }
    )


def _date_and_time(name: str, times: pa.ChunkedArray) -> dict[str, pa.ChunkedArray]:
    return {
        name.format("Date"): times.cast(pa.date32()),
        name.format("Time"): times.cast(pa.time32("s")),
    }


def _coded(rows: pa.Table, column: str) -> pa.ChunkedArray:
    codes = reference("mhsds")[column]
    return pc.take(pa.array(codes.values()), pc.index_in(rows[column], pa.array(codes.keys())))
