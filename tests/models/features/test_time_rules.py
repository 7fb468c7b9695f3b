"""Each rule on time, worked by hand."""

import pytest

from carecast_models.errors import StudyError
from tests.models.features.making import predict

INDEX = "2023-06-15T12:00"


def test_the_window_runs_from_the_start_of_its_first_day_to_the_index():
    contacts = """
        contact_id,patient_id,time
        1,too_early,2023-05-15
        2,first_instant,2023-05-16T00:00
        3,at_index,2023-06-15T12:00
        4,just_after,2023-06-15T12:00:00.000001
        5,date_of_index,2023-06-15
    """
    counts = predict('{ table = "contacts", window = "30 days" }', INDEX, {"contacts": contacts})
    assert counts == {
        "too_early": 0,
        "first_instant": 1,
        "at_index": 1,
        "just_after": 0,
        "date_of_index": 0,
    }


def test_a_month_before_the_end_of_march_is_the_end_of_february():
    contacts = "contact_id,patient_id,time\n1,out,2023-02-27\n2,in,2023-02-28T00:00"
    counts = predict(
        '{ table = "contacts", window = "1 month" }', "2023-03-31T00:30", {"contacts": contacts}
    )
    assert counts == {"out": 0, "in": 1}


def test_the_latest_version_recorded_by_the_index_is_seen_whatever_the_order():
    observations = """
        patient_id,time,name,value,recorded_at
        p,2023-06-01,honos_1,4,2023-06-15T12:01
        p,2023-06-01,honos_1,3,2023-06-15T12:00
        p,2023-06-01,honos_1,2,
        late,2023-06-01,honos_1,4,2023-06-15
    """
    seen = predict(
        '{ table = "observations", column = "value" }', INDEX, {"observations": observations}
    )
    assert seen == {"p": 3, "late": None}


def test_a_note_moved_to_another_patient_moves_when_that_was_recorded():
    notes = """
        note_id,patient_id,time,text,recorded_at
        1,wrong,2023-06-01,paranoia,
        1,right,2023-06-01,paranoia,2023-06-20
    """
    assert predict('{ table = "mentions" }', INDEX, {"notes": notes}) == {"wrong": 1, "right": 0}
    assert predict('{ table = "mentions" }', "2023-06-21", {"notes": notes}) == {
        "wrong": 0,
        "right": 1,
    }


PATIENTS = """
    patient_id,birth_date,sex,marital_status,recorded_at
    late,2005-06-15,female,single,2024-01-01
    changed,2005-06-16,male,single,
    changed,1950-01-01,female,married,2024-01-01
    filled,,,single,
    filled,2000-02-29,male,married,2024-01-01
"""


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("age", {"late": 18, "changed": 17, "filled": 23}),
        ("sex", {"late": "female", "changed": "male", "filled": "male"}),
        ("marital_status", {"late": None, "changed": "single", "filled": "single"}),
    ],
)
def test_birth_date_and_sex_alone_are_always_known(column, expected):
    assert (
        predict(f'{{ table = "patients", column = "{column}" }}', INDEX, {"patients": PATIENTS})
        == expected
    )


STAYS = """
    stay_id,patient_id,start,end,ward,cost,insurer
    1,open,2023-06-10T09:00,2023-06-15T12:01,picu,900,state
    2,closed,2023-06-10T09:00,2023-06-15T12:00,picu,900,state
"""


@pytest.mark.parametrize(
    ("predictor", "while_open", "once_closed"),
    [
        ('aggregate = "sum", column = "cost"', 0, 900),
        ('aggregate = "cost"', 0, 900),
        ('column = "insurer"', None, "state"),
        ('where = { insurer = "state" }', 0, 1),
        ('column = "ward"', "picu", "picu"),
        ('column = "nights"', 5, 5),
        ('column = "open"', 1, 0),
    ],
)
def test_an_open_stay_hides_its_end_cost_and_further_columns(predictor, while_open, once_closed):
    seen = predict(f'{{ table = "stays", {predictor} }}', INDEX, {"stays": STAYS})
    assert seen == {"open": while_open, "closed": once_closed}


def test_a_column_can_be_declared_known_at_the_start():
    declared = {"known_at_start": {"stays": ["insurer"]}}
    seen = predict(
        '{ table = "stays", column = "insurer" }', INDEX, {"stays": STAYS}, data=declared
    )
    assert seen == {"open": "state", "closed": "state"}


def test_an_end_cannot_be_read_as_a_column():
    with pytest.raises(StudyError, match="is a time"):
        predict('{ table = "stays", column = "end" }', INDEX, {"stays": STAYS})


def test_bed_days_are_midnights_and_a_transfer_is_no_new_admission():
    stays = """
        stay_id,patient_id,start,end
        1,throughout,2020-01-01,
        2,day_case,2023-06-01T08:00,2023-06-01T20:00
        3,two_hours,2023-06-01T23:00,2023-06-02T01:00
        4,overlap,2023-06-01,2023-06-05
        5,overlap,2023-06-03,2023-06-07
        6,transfer,2023-06-01,2023-06-03T09:00
        7,transfer,2023-06-03T22:00,2023-06-04
        8,next_day,2023-06-01,2023-06-03T23:00
        9,next_day,2023-06-04T00:30,2023-06-05
    """
    days = predict(
        '{ table = "stays", aggregate = "bed_days", window = "30 days" }', INDEX, {"stays": stays}
    )
    assert days == {
        "throughout": 30,
        "day_case": 0,
        "two_hours": 1,
        "overlap": 6,
        "transfer": 2 + 1,
        "next_day": 2 + 1,
    }
    spells = predict('{ table = "stays", window = "30 days" }', INDEX, {"stays": stays})
    assert spells == dict.fromkeys(days, 1) | {"next_day": 2}


NOTES = """
    note_id,patient_id,time,text
    1,copied,2023-06-01,paranoia about neighbours
    2,copied,2023-06-10,paranoia about neighbours. Slept well
    3,fresh,2023-06-01,paranoia about neighbours
    4,fresh,2023-06-10,paranoia about the post
    5,well,2023-06-10,Slept well
    6,no_notes,2023-07-01,paranoia
"""


@pytest.mark.parametrize(
    ("predictor", "expected"),
    [
        ('table = "mentions"', [1, 2, 0, 0]),
        ('table = "mentions", aggregate = "days_since"', [14, 5, None, None]),
        ('table = "mentions", aggregate = "change", window = "7 days"', [0 - 1, 1 - 1, 0, 0]),
        ('table = "notes", aggregate = "any"', [1, 1, 1, 0]),
    ],
)
def test_copied_text_counts_once_and_no_notes_is_not_no_symptoms(predictor, expected):
    seen = predict(f"{{ {predictor} }}", INDEX, {"notes": NOTES})
    assert [seen[patient] for patient in ("copied", "fresh", "well", "no_notes")] == expected


DIAGNOSES = """
    patient_id,time,code,system
    icd10,2023-01-01,E112,
    icd10,2023-01-01,E119,
    icd10,2023-01-01,C509,
    icd10,2023-01-01,C780,
    icd10,2023-01-01,I500,
    icd9,2023-01-01,E112,icd9
    snomed,2023-01-01,44054006,snomed
"""


@pytest.mark.parametrize(
    ("predictor", "expected"),
    [
        ('where = { code = "e11.2" }', [1, 0, 0]),
        ('where = { code = ["C00-97", "I5"] }', [3, 0, 0]),
        ('where = { code = "E11", system = "icd9" }', [0, 1, 0]),
        ('where = { code = 44054006, system = "snomed" }', [0, 0, 1]),
        ('where = { code = "4405", system = "snomed" }', [0, 0, 0]),
        ('aggregate = "distinct", column = "long_term_conditions"', [3, 0, 0]),
        ('aggregate = "charlson"', [2 + 6 + 1, 0, 0]),
    ],
)
def test_codes_match_by_prefix_within_their_system(predictor, expected):
    seen = predict(f'{{ table = "diagnoses", {predictor} }}', INDEX, {"diagnoses": DIAGNOSES})
    assert list(seen.values()) == expected


@pytest.mark.parametrize(
    ("predictor", "expected"),
    [
        ('column = "minutes"', 45),
        ('column = "minutes", aggregate = "sum"', 30 + 45),
        ('column = "minutes", cap = 40', 40),
        ('column = "minutes", bands = [0, 30, 60]', "30 to 59"),
        ('column = "minutes", type = "category"', "45"),
        ("where = { minutes = { at_least = 31 } }", 1),
        ("where = { minutes = { missing = true } }", 1),
        ('where = { team = "north*" }', 2),
        ('where = { team = { none_of = "North CMHT" } }', 2),
        ('where = { team = "north_crisis" }', 1),
        ("where = { urgent = true }", 1),
        ('where = { team = "West" }, column = "team", otherwise = "none"', "none"),
    ],
)
def test_further_columns_can_be_filtered_on_and_aggregated(predictor, expected):
    contacts = """
        contact_id,patient_id,time,team,minutes,urgent
        1,p,2023-06-01,North CMHT,30,Yes
        2,p,2023-06-02,North Crisis,45,No
        3,p,2023-06-03,,,
    """
    assert predict(f'{{ table = "contacts", {predictor} }}', INDEX, {"contacts": contacts}) == {
        "p": expected
    }
