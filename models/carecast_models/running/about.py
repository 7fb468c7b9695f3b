"""What a run says about its cohort: periods, counts, and cautions."""

from functools import cache
from typing import Any

import numpy as np

from carecast_models.clock import Duration
from carecast_models.cohort.outcome import Followed, horizon_ends
from carecast_models.cohort.periods import years_in_words
from carecast_models.cohort.research import ResearchCohort
from carecast_models.features import ranges
from carecast_models.features.seen import spells_on_file
from carecast_models.features.tables import Records
from carecast_models.study import Study, load_study

_UNITS = {"admission": "stays", "discharge": "stays", "contact": "presentations"}
# Without a wash-out, someone who presents this soon after the data begin may have come before.
_NEAR_THE_START = Duration(months=12)


def _unit_costs(study: Study) -> set[tuple[str, float]]:
    return {(part.table, part.unit_cost) for part in study.outcome.add if part.unit_cost}


@cache
def _placeholder_costs() -> set[tuple[str, float]]:
    return _unit_costs(load_study("high-cost"))


def _threshold_in_words(study: Study, threshold: float) -> str:
    outcome = study.outcome
    amount = (
        f"{outcome.currency}{threshold:,.2f}".removesuffix(".00")
        if outcome.is_cost
        else f"{threshold:g}"
    )
    words = f"{amount}{' further days' * outcome.further_days} or more"
    return f"{words} (development quantile {outcome.quantile:g})" if outcome.quantile else words


def _summary(study: Study) -> dict[str, str]:
    tables = dict.fromkeys(each.source.replace("_", " ") for each in study.predictors.values())
    return {
        "name": study.name,
        "title": study.title,
        "description": study.description,
        "population": study.cohort.description,
        "index": study.index.description,
        "outcome": study.outcome.description or study.outcome_label,
        "predictors": (
            f"From {', '.join(tables)}, as known at the index time, looking back "
            f"{study.look_back} unless a predictor's label says otherwise."
        ),
    }


def describe_run(
    study: Study, records: Records, cohort: ResearchCohort, followed: Followed
) -> tuple[dict[str, Any], list[str]]:
    """The run's part of results.json, and its warnings."""
    moments, developing, clock = cohort.moments, cohort.in_development, records.clock
    ends = horizon_ends(study, records, moments, cohort.threshold)
    in_both = len(np.intersect1d(moments.patient[developing], moments.patient[~developing]))
    deaths = int((records.death[moments.patient] <= ends).sum())
    by_time = bool(cohort.years.validate)
    overlap = bool(by_time and ends[developing].max() > moments.time[~developing].min())
    placeholders = bool(_unit_costs(study) & _placeholder_costs())

    facts: list[dict[str, Any]] = [
        {"label": "Outcome threshold", "value": _threshold_in_words(study, cohort.threshold)},
        {"label": "Died during follow-up, and kept in", "value": deaths, "kind": "count"},
    ]
    if by_time:
        facts += [
            {"label": "Patients in both periods", "value": in_both, "kind": "count"},
            {
                "label": "Development outcomes run past the first validation index",
                "value": "yes; set periods.gap to prevent it" if overlap else "no",
            },
        ]
    about = {
        "study": _summary(study),
        "unit": _UNITS.get(study.cohort.entry, "patients"),
        "periods": {
            "development": years_in_words(cohort.years.develop),
            "validation": years_in_words(cohort.years.validate or cohort.years.develop),
        },
        "data_end": clock.date(cohort.data_end).isoformat(),
        "outcome_threshold": cohort.threshold,
        "deaths_in_follow_up": deaths,
        "patients_in_both_periods": in_both,
        "development_outcomes_overlap_validation": overlap,
        "placeholder_costs": placeholders,
        "deployable": study.deployable,
        "flow": cohort.flow,
        "facts": facts,
        "limits": study.limits,
    }
    return about, _cautions(study, records, cohort, followed, placeholders)


def _has_unclosed_stays(records: Records) -> bool:
    stays = spells_on_file(records["stays"])
    is_open = stays.derived["open"]
    after_an_open_one = ranges.reached_before(stays.first, is_open.astype(int)) > 0
    return bool((after_an_open_one & ~is_open).any())


def _cautions(
    study: Study, records: Records, cohort: ResearchCohort, followed: Followed, placeholders: bool
) -> list[str]:
    clock, moments, cautions = records.clock, cohort.moments, []
    if placeholders:
        cautions.append(
            "The unit costs are placeholders. Set your trust's own in the study file's outcome."
        )
    settled = clock.shift(np.array([cohort.data_start]), _NEAR_THE_START)[0]
    if (
        study.cohort.keep == "first_on_file"
        and study.cohort.washout is None
        and moments.entered.min() < settled
    ):
        cautions.append(
            f"Some presentations lie within {_NEAR_THE_START} of the start of the data, so they "
            "may not be the patient's first. Set a wash-out period (cohort.washout)."
        )
    opens = clock.shift(moments.time, study.look_back * -1).min()
    if study.cohort.keep != "first_on_file" and opens < cohort.data_start:
        cautions.append(
            "Some look-backs begin before the data do, so those predictors may see too little."
        )
    if "stays" in study.outcome.tables and _has_unclosed_stays(records):
        cautions.append(
            "Some stays have no end, though a later stay of the same patient has ended. They count "
            "as bed days, and later admissions count as transfers. Check for missing discharges."
        )
    if cohort.years.validate and min(cohort.years.validate) < max(cohort.years.develop):
        cautions.append("The validation period is not later than the development period.")
    if followed.rows_without_cost():
        cautions.append("Some rows that count towards the outcome have no cost, and add nothing.")
    if not study.deployable:
        cautions.append(
            "The outcome is suicide or self-harm. NICE NG225 advises against such risk scores, "
            "so this model is for research alone and cannot be deployed."
        )
    return cautions
