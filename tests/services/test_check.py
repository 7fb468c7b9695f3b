import json
from datetime import date, timedelta

import pytest

from carecast_store.checking import check_files
from carecast_store.reading import ReadOptions
from tests.support import carecast

FILES = {
    "README.md": "About",
    "patients.csv": "patient_id,birth_date,death_date\n"
    "9990000018,1980-01-01,2021-06-01\n9990000026,2021-03-01,\n9990000035,1890-01-01,",
    "diagnoses.csv": "patient_id,time,code\n9990000018,2021-01-05,F20.0\n"
    "9990000018,2021-01-05,F03X\n9990000018,2021-01-05,X60.0\n9990000018,2021-01-05,F20.7\n"
    "9990000018,2021-01-05,Mrs Jones\n9990000026,2021-02-01,F32\n9990000042,2021-05-01,F32\n"
    "9990000018,2021-08-01,F32\n9990000018,31/02/2021,F32",
    "contacts.csv": "contact_id,patient_id,time\n"
    f"c1,9990000018,2021-01-01\nc1,9990000026,{date.today() + timedelta(days=9)}",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def test_check_finds_each_planted_fault(folder):
    done = carecast("check", folder, "--json", check=False)
    report = json.loads(done.stdout)
    assert done.returncode == 1
    diagnoses = report["tables"]["diagnoses"]
    assert [diagnoses[key] for key in ("rows", "first", "last")] == [8, "2021-01-05", "2021-08-01"]
    assert diagnoses["empty_months"] == ["2021-03", "2021-04", "2021-06", "2021-07"]
    assert [(group["column"], group["lines"]) for group in report["refused"]] == [("time", [10])]
    assert [skip["file"] for skip in report["skipped"]] == ["README.md"]
    assert sorted((d["table"], d["line"], d["kind"], d["rows"]) for d in report["doubts"]) == [
        ("contacts", 3, "impossible date", 1),
        ("contacts", 3, "shared id", 1),
        ("diagnoses", 5, "unknown code", 2),
        ("diagnoses", 7, "impossible date", 1),
        ("diagnoses", 8, "unknown patient", 1),
        ("diagnoses", 9, "impossible date", 1),
        ("patients", 4, "NHS number", 1),
        ("patients", 4, "impossible date", 1),
    ]
    assert report["nhs_numbers"] == {"ids": 4, "failing": 1}
    assert report["studies"]["high-cost"]["obstacle"] == "needs referrals"


def test_check_names_no_patient_and_stores_nothing(folder, tmp_path):
    done = carecast("check", folder, env={"CARECAST_HOME": tmp_path / "home"}, check=False)
    assert "F207" in done.stdout
    assert "2021-06 to 2021-07, 2021-03 to 2021-04" in done.stdout
    assert "99900000" not in done.stdout + done.stderr
    assert "JONES" not in done.stdout.upper()
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(("months", "supported"), [(12, False), (48, True)])
def test_a_study_needs_years_of_data_and_a_thin_month_is_noticed(tmp_path, months, supported):
    days = [date(2018 + month // 12, month % 12 + 1, 9) for month in range(months)]
    days = [day for day in days for _ in range(2 if day == date(2018, 7, 9) else 30)]
    rows = "".join(f"{number},p,{day}\n" for number, day in enumerate(days))
    (tmp_path / "patients.csv").write_text("patient_id\np")
    (tmp_path / "referrals.csv").write_text(f"referral_id,patient_id,start\n{rows}")
    (tmp_path / "contacts.csv").write_text(f"contact_id,patient_id,time\n{rows}")
    report = json.loads(carecast("check", tmp_path, "--json").stdout)
    assert report["tables"]["contacts"]["thin_months"] == ["2018-07"]
    assert (report["studies"]["high-cost"]["obstacle"] is None) == supported
    assert "notes" in report["studies"]["high-cost"]["without"]


def test_check_notices_lost_zeros_raw_codes_and_telling_columns(tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id,ethnicity,Surname,ND Opt Out\n007,A,Jones,Y")
    (tmp_path / "stays.csv").write_text(
        "stay_id,patient_id,start,Ward Name,IsDeleted\n1,7,2024-01-02,Eden,1\n2,8,2024-01-02,Eden,"
    )
    doubts = check_files([tmp_path], ReadOptions()).as_json()["doubts"]
    assert sorted((d["finding"][:14], d["line"], d["rows"]) for d in doubts) == [
        ("ethnicity is a", 2, 1),
        ("isdeleted woul", 2, 1),
        ("nd_opt_out wou", 2, 1),
        ("surname may id", 2, 1),
        ("the id differs", 2, 1),
        ("the patient is", 3, 1),
    ]
