"""Who enters each built-in study, when, and with what outcome, on records worked by hand."""

from carecast_models.study import load_study
from tests.models.features.making import entrants


def adults(*tables, **others):
    ids = {line.split(",")[1] for table in tables for line in table.strip().splitlines()[1:]}
    return [{"patient_id": each, "birth_date": "1980-01-01"} | others.get(each, {}) for each in ids]


def psychosis(patients):
    return [
        {"patient_id": row["patient_id"], "time": "2021-12-01", "code": "F200"} for row in patients
    ]


def listed(table, *columns):
    return table[["patient", *columns]].to_numpy().tolist()


def test_high_cost_takes_the_first_accepted_referral_as_known_at_day_90():
    referrals = """
        referral_id,patient_id,start,end,service,accepted,recorded_at
        1,a_clock_change,2022-01-10T09:00,,community,,
        2,b_rejected_first,2022-01-01,,community,false,
        3,b_rejected_first,2022-02-01,,community,,
        4,c_addictions_first,2022-01-01,2022-01-05,addictions,,
        5,c_addictions_first,2022-02-01,,community,,
        6,d_closed,2022-01-01,2022-04-01,community,,
        7,e_closure_not_yet_known,2022-01-01,,community,,
        7,e_closure_not_yet_known,2022-01-01,2022-03-01,addictions,,2022-05-01
        8,f_unrecorded,2022-01-01,,community,,2022-05-01
        9,f_unrecorded,2022-03-01,,community,,
        10,g_child,2022-01-01,,community,,
        11,h_dead,2022-01-01,,community,,
        12,i_dies_later,2022-01-01,,community,,
    """
    patients = adults(
        referrals,
        g_child={"birth_date": "2004-01-02"},
        h_dead={"death_date": "2022-04-01"},
        i_dies_later={"death_date": "2022-04-02"},
    )
    found = entrants(load_study("high-cost"), {"patients": patients, "referrals": referrals})
    assert listed(found, "index", "reason") == [
        ["a_clock_change", "2022-04-10T09:00", "in"],
        [
            "b_rejected_first",
            "2022-04-01T23:59",
            "Not the kind of referral studied (accepted is true)",
        ],
        ["b_rejected_first", "2022-05-02T23:59", "in"],
        ["c_addictions_first", "2022-04-01T23:59", "First presented to addictions services"],
        ["c_addictions_first", "2022-05-02T23:59", "Not the first such referral on file"],
        ["d_closed", "2022-04-01T23:59", "No referral open at the index time"],
        ["e_closure_not_yet_known", "2022-04-01T23:59", "in"],
        [
            "f_unrecorded",
            "2022-04-01T23:59",
            "The referral was not yet on record at the index time",
        ],
        ["f_unrecorded", "2022-05-30T23:59", "Not the first such referral on file"],
        ["g_child", "2022-04-01T23:59", "Not aged 18 or over"],
        ["h_dead", "2022-04-01T23:59", "Died by the index time"],
        ["i_dies_later", "2022-04-01T23:59", "in"],
    ]


COSTED = {
    "patients": [{"patient_id": "p", "birth_date": "1980-01-01"}],
    "referrals": "referral_id,patient_id,start\n1,p,2022-01-01",
    "stays": """
        stay_id,patient_id,start,end,ward,cost
        1,p,2022-03-30,2022-04-04,acute,500
        2,p,2022-08-01,2022-08-09,general,9000
        3,p,2023-03-30,2023-04-03,acute,40
    """,
    "contacts": """
        contact_id,patient_id,time,attended,cost,recorded_at
        at_index,p,2022-04-01,,1000,
        next_day,p,2022-04-02T00:00,,1,
        corrected,p,2022-06-01,true,1000,
        corrected,p,2022-06-01,false,1000,2024-01-01
        at_horizon,p,2023-04-01,,2,2024-01-01
        beyond,p,2023-04-02T00:00,,1000,
    """,
}


def test_cost_is_bed_days_and_attended_contacts_after_the_index_up_to_the_horizon():
    assert entrants(load_study("high-cost"), COSTED)["amount"].tolist() == [(3 + 2) * 475 + 2 * 165]


def test_a_stays_own_cost_is_shared_between_its_nights():
    study = load_study("high-cost")
    parts = [
        {"table": part["table"], "where": part["where"], "aggregate": "cost"}
        for part in study.settings()["outcome"]["add"]
    ]
    found = entrants(study.changed({"outcome": {"add": parts}}), COSTED)
    assert found["amount"].tolist() == [500 * 3 / 5 + 40 * 2 / 4 + 1 + 2]


def test_long_stay_enters_on_day_7_of_the_years_first_long_admission():
    stays = """
        stay_id,patient_id,start,end,ward
        1,a,2022-01-01,2022-01-05,acute
        2,a,2022-02-01,2022-02-03T10:00,triage
        3,a,2022-02-03T18:00,2022-03-01,rehabilitation
        4,a,2022-06-01,2022-07-01,acute
        5,b_exactly_7,2022-01-01,2022-01-08,picu
        6,c_general,2022-01-01,2022-03-01,general
        7,d_open,2022-01-01,,acute
        8,e_undiagnosed,2022-01-01,,acute
    """
    patients = adults(stays)
    tables = {
        "patients": patients,
        "stays": stays,
        "diagnoses": [row for row in psychosis(patients) if row["patient_id"] != "e_undiagnosed"],
        "legal_status": "patient_id,start,end,section\na,2022-02-01,2022-02-06,2\na,2022-02-06,,3",
    }
    found = entrants(load_study("long-stay"), tables, data_end="2022-04-08")
    assert listed(found[found["reason"] == "in"], "index", "amount", "legal_status") == [
        ["a", "2022-02-08T23:59", 21, "3"],
        ["b_exactly_7", "2022-01-08T23:59", 0, "informal"],
        ["d_open", "2022-01-08T23:59", 90, "informal"],
    ]
    assert listed(found[found["reason"] != "in"], "reason") == [
        ["a", "Discharged before the index time"],
        ["a", "Not the year's first such admission"],
        ["c_general", "Not the kind of admission studied (ward is acute or picu or triage)"],
        ["e_undiagnosed", "No diagnosis of F20-29 or F31 in the past year"],
    ]


def test_a_transfer_is_neither_a_discharge_nor_a_readmission():
    stays = """
        stay_id,patient_id,start,end,ward,recorded_at
        1,a_transfer,2022-01-01,2022-01-10T09:00,acute,
        2,a_transfer,2022-01-10T21:00,2022-01-20T12:00,picu,
        3,b_day_90,2022-01-01,2022-01-10T12:00,acute,
        4,b_day_90,2022-04-10T12:00,,acute,
        5,c_too_late,2022-01-01,2022-01-10T12:00,acute,
        6,c_too_late,2022-04-10T12:01,,acute,
        7,d_closed_late,2022-01-01,,acute,
        7,d_closed_late,2022-01-01,2022-01-10T12:00,acute,2022-01-12
    """
    patients = adults(stays)
    tables = {"patients": patients, "stays": stays, "diagnoses": psychosis(patients)}
    assert listed(
        entrants(load_study("readmission"), tables), "index", "reason", "amount", "length_of_stay"
    ) == [
        ["a_transfer", "2022-01-20T12:00", "in", 0, 9 + 10],
        ["b_day_90", "2022-01-10T12:00", "in", 1, 9],
        ["c_too_late", "2022-01-10T12:00", "in", 0, 9],
        ["d_closed_late", "2022-01-10T12:00", "in", 0, 9],
    ]


def test_ed_return_counts_further_visits_and_describes_this_one():
    contacts = """
        contact_id,patient_id,time,kind,triage
        1,p,2022-01-01T10:00,emergency,2
        2,p,2022-01-01T22:00,emergency,5
        3,p,2022-06-01T10:00,gp,
        4,p,2023-01-01T10:00,emergency,3
        5,p,2023-01-01T10:01,emergency,
    """
    diagnoses = "patient_id,time,code,contact_id\np,2022-01-01T10:00,R074,1"
    tables = {"patients": adults(contacts), "contacts": contacts, "diagnoses": diagnoses}
    found = entrants(load_study("ed-return").variant("earlier-visits"), tables).fillna("none")
    assert listed(
        found[found["reason"] == "in"], "amount", "earlier_visits", "triage", "diagnosis_group"
    ) == [
        ["p", 2, 0, "2", "R"],
        ["p", 2, 1, "5", "none"],
        ["p", 1, 2, "3", "none"],
        ["p", 0, 3, "none", "none"],
    ]


def test_post_discharge_looks_from_8_on_the_day_and_counts_from_the_discharge():
    stays = """
        stay_id,patient_id,start,end,method
        1,a_emergency,2022-01-01,2022-01-10T15:00,emergency
        2,a_emergency,2022-02-09T15:00,,emergency
        3,b_elective,2022-01-01,2022-01-10T15:00,emergency
        4,b_elective,2022-01-20,,elective
        5,c_sensitive,2022-01-01,2022-01-10T15:00,emergency
        6,c_sensitive,2022-02-09T10:00,2022-02-20T10:00,elective
        7,d_severe,2022-01-01,2022-01-10T15:00,emergency
        8,d_severe,2022-01-20T10:00,,elective
        9,e_dies,2022-01-01,2022-01-10T15:00,emergency
        10,f_day_case,2022-01-10T06:00,2022-01-10T15:00,emergency
    """
    tables = {
        "patients": adults(stays, e_dies={"death_date": "2022-01-30"}),
        "stays": stays,
        "diagnoses": "patient_id,time,code,primary\nc_sensitive,2022-02-20,J441,true",
        "observations": "patient_id,time,name,value\nd_severe,2022-01-20T09:00,laps2,60",
    }
    study = load_study("post-discharge")
    found = entrants(study, tables)
    first = found[found["index"] == "2022-01-10T08:00"]
    assert listed(first, "reason", "amount", "length_of_stay") == [
        ["a_emergency", "in", 1, 9],
        ["b_elective", "in", 0, 9],
        ["c_sensitive", "in", 1, 9],
        ["d_severe", "in", 1, 9],
        ["e_dies", "in", 1, 9],
        ["f_day_case", "In hospital for less than 1 night", 0, 0],
    ]
    # 30 days before the second admission reaches back to the first discharge.
    assert listed(
        found[found["index"] == "2022-02-20T08:00"],
        "stays_in_the_week_before",
        "stays_8_to_30_days_before",
    ) == [["c_sensitive", 0, 1]]

    at_admission = entrants(study.variant("admission-30-days"), tables)
    assert at_admission[at_admission["index"] == "2022-01-01T23:59"]["amount"].tolist() == [
        1,
        0,
        1,
        1,
        1,
    ]
