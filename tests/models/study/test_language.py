"""Study files: what is accepted, and how faults are reported."""

import json

import pytest

from carecast_models.errors import StudyError
from carecast_models.study import builtin_studies, check_study, load_study, parse_study
from carecast_models.study.loading import starter_text
from tests.models.features.making import ZONE, study, when
from tests.support import ROOT

STUDIES = builtin_studies()


@pytest.mark.parametrize("name", STUDIES)
def test_a_builtin_study_survives_json_takes_text_and_can_be_deployed(name):
    chosen = STUDIES[name]
    assert chosen.name == name
    assert check_study(json.loads(json.dumps(chosen.settings()))) == chosen
    assert "notes" in chosen.tables and chosen.deployable
    assert "ethnicity" not in [each.column for each in chosen.predictors.values()]


def test_every_fault_is_reported_at_once():
    with pytest.raises(StudyError) as raised:
        parse_study("""
            format_version = 2
            name = "x"
            look_back = "a while"
            cohort = { entry = "refferal" }
            outcome.label = "x"
            outcome.horizon = "1 month"
            outcome.add = [{ table = "stays", agregate = "sum" }]
            predictors.days = { table = "contacts", aggregate = "bed_days" }
        """)
    assert [line.split(":")[0].strip() for line in str(raised.value).splitlines()[1:]] == [
        "format_version", "cohort.entry", "outcome.add.1.agregate", "look_back", "predictors.days",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('include = ["notes"]', "no group 'notes'. The groups: demographics"),
        (
            'predictors.x = { table = "diagnoses", where.code = "psychosis" }',
            "'psychosis' is not an ICD-10",
        ),
        (
            'predictors.x = { table = "diagnoses", where.code = "F29-F20" }',
            "'F29-F20' is not an ICD-10",
        ),
        ('predictors.x = { table = "stays", aggregate = "sum" }', "sum needs a column"),
        ('predictors.x = { table = "deaths" }', "deaths can only be an outcome"),
        ('predictors.x = { table = "stays", split = "patient_id" }', "identify patients"),
        ('describe.x = { table = "mentions", column = "note_text" }', "identify patients"),
        ('predictors.outcome = { table = "stays" }', "kept for a column"),
        ('strata.by = "ward"', "strata.by: 'ward'"),
        ('variants.v.outcome.horizon = "soon"', "variants.v: outcome.horizon"),
        ('variants.v.based_on = "v"', "must name an earlier variant"),
        ('cohort = { entry = "date", dates = ["02-29"] }', "that every year has"),
        ('outcome = { label = "x", further_days = true }', "needs a threshold or a quantile"),
        ('model = "/etc/hostname"', "model: Input should be a valid dictionary"),
    ],
)
def test_a_fault_is_named(toml, message):
    with pytest.raises(StudyError, match=message):
        study(toml)


def test_a_variant_changes_only_what_it_names():
    base = study("""
        predictors.missed = { table = "contacts", where = { attended = true, kind = "gp" } }
        predictors.stays = { table = "stays" }
        outcome = { label = "x", horizon = "1 year", quantile = 0.9, add = [{ table = "stays" }] }
        [variants.fixed]
        outcome.threshold = 5
        predictors = { stays = false, missed.where = { attended = false } }
    """)
    variant = base.variant("fixed")
    assert (variant.outcome.threshold, variant.outcome.quantile, variant.horizon) == (
        5,
        None,
        base.horizon,
    )
    assert variant.settings()["predictors"] == {
        "missed": {"table": "contacts", "where": {"attended": {"one_of": ["false"]}}}
    }


def test_a_horizon_steps_through_the_calendar():
    horizon = STUDIES["high-cost"].horizon
    assert str(horizon) == "12 months"
    assert horizon.after(when("2024-02-29T09:00"), ZONE) == when("2025-02-28T09:00")


@pytest.mark.parametrize(
    ("counted", "deployable"),
    [
        ('table = "diagnoses", where.code = "X60-X84"', False),
        ('table = "diagnoses", where.code = "x61.0"', False),
        ('table = "diagnoses", where.code = "harm"', False),
        ('table = "diagnoses", where = { code = "E953", system = "icd9" }', False),
        ('table = "diagnoses", where = { code = 248062006, system = "snomed" }', False),
        ('table = "stays", having = { table = "diagnoses", where.code = "Z91.5" }', False),
        ('table = "mentions", where.concept = "self_harm"', False),
        ('table = "mentions", where.concept = "suic*"', False),
        ('table = "deaths", where.cause = "Suicide"', False),
        ('table = "observations", where.name = "honos_2"', False),
        ('table = "observations", where.name = "honos_12"', True),
        ('table = "diagnoses", where.code = "A00-Z99"', True),
        ('table = "diagnoses", where.code = ["F20", "X40", "Z91.1"]', True),
        ('table = "stays", where.reason.none_of = "self-harm"', True),
    ],
)
def test_a_study_of_suicide_or_self_harm_cannot_be_deployed(counted, deployable):
    chosen = study(f"""
        code_lists.harm = ["T39", "X78"]
        outcome = {{ label = "an event", horizon = "1 year", add = [{{ {counted} }}] }}
    """)
    assert chosen.deployable == deployable


def test_the_label_alone_can_bar_deployment():
    assert not study().changed({"outcome": {"label": "Repeat self-harm"}}).deployable


def test_the_starter_is_a_study_with_or_without_its_commented_settings():
    text = starter_text("2024 my trial")
    assert parse_study(text).name == "my-trial"
    settings = [
        line[2:]
        if line.startswith(("# [", "# ")) and ("=" in line.split("`")[0][:24] or line[2] == "[")
        else line
        for line in text.splitlines()
    ]
    assert list(parse_study("\n".join(settings)).variants) == ["three-months"]


def test_the_studies_in_the_docs_are_valid():
    examples = list((ROOT / "docs" / "examples").glob("*.study.toml"))
    assert {load_study(path).name for path in examples} == {"synthea-cost", "mimic-iv-readmission"}


def test_a_missing_or_broken_file_is_named(tmp_path):
    with pytest.raises(StudyError, match=r"neither a file nor a built-in study .*high-cost"):
        load_study("high_cost")
    for text in ("name = ", "name = " + "[" * 5000):
        (tmp_path / "bad.toml").write_text(text)
        with pytest.raises(StudyError, match="not valid TOML"):
            load_study(tmp_path / "bad.toml")
