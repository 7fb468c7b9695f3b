"""From a study and records to the dataset that an analysis takes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from carecast_models.cohort.outcome import follow
from carecast_models.cohort.research import ResearchCohort, build_cohort, entry_years, start_of_data
from carecast_models.dataset import DEVELOPMENT, VALIDATION, Dataset
from carecast_models.errors import StudyError
from carecast_models.features.measuring import measure_all
from carecast_models.features.predictors import (
    Naming,
    categories_of,
    compute_columns,
    documents,
    learn,
    list_columns,
)
from carecast_models.features.tables import Records
from carecast_models.features.view import View
from carecast_models.running.about import describe_run
from carecast_models.running.spelling import check_names, unmatched_values
from carecast_models.study import Study
from carecast_models.study.measures import Points, Predictor

_SUBGROUPS = {
    "ethnicity": Predictor(table="patients", column="ethnicity", type="category"),
    "sex": Predictor(table="patients", column="sex", type="category"),
    "age": Predictor(table="patients", column="age"),
    "deprivation": Predictor(table="patients", column="imd_quintile"),
}


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    # With all that was learnt written in, so that live scoring learns nothing.
    study: Study
    # The columns of `describe`, and the one that lists are grouped by.
    described: pd.DataFrame
    entry_year: np.ndarray


def _loaded(records: Records, *measures: Predictor | Points) -> bool:
    return all(rows.source in records for each in measures for rows in each.parts)


def _without_absent_tables(study: Study, records: Records) -> tuple[Study, list[str]]:
    """Drop what needs a table that was never loaded, and refuse what cannot do without it."""
    cohort = study.cohort
    needed = [cohort.table, *(rows.source for each in cohort.require for rows in each.parts)]
    if absent := [name for name in dict.fromkeys(needed) if name not in records]:
        raise StudyError(f"The cohort needs {' and '.join(absent)}, which have not been loaded.")
    kept = {name: each for name, each in study.predictors.items() if _loaded(records, each)}
    if not any(not each.is_text for each in kept.values()):
        raise StudyError("The study needs a structured predictor from a table that is loaded.")
    warnings = []
    for table in study.tables:
        lost = [
            name
            for name, each in study.predictors.items()
            if name not in kept and table in (rows.source for rows in each.parts)
        ]
        if table not in records and lost:
            warnings.append(
                f"No {table} were loaded, so these predictors are dropped: {', '.join(lost)}."
            )
        if table not in records and any(part.source == table for part in study.outcome.add):
            warnings.append(f"No {table} were loaded, so they add nothing to the outcome.")
    gone, method = study.predictors.keys() - kept.keys(), study.method
    steps: dict[str, object] = {
        step: [name for name in getattr(method, step) if name not in gone]
        for step in ("tree_on", "logs", "splines")
    }
    steps["interactions"] = [pair for pair in method.interactions if gone.isdisjoint(pair)]
    if study.model is not None and gone:
        missing = ", ".join(table for table in study.tables if table not in records)
        raise StudyError(f"The model needs {', '.join(sorted(gone))}, so load {missing} first.")
    changes = {
        "method": method.model_copy(update=steps) if gone else method,
        "predictors": kept,
        "describe": {name: each for name, each in study.describe.items() if _loaded(records, each)},
        "comparators": {
            n: parts for n, parts in study.comparators.items() if _loaded(records, *parts)
        },
        "words": study.words and "notes" in records,
    }
    return study.model_copy(update=changes), warnings


def _settle(study: Study, records: Records, cohort: ResearchCohort) -> Study:
    """Write in what is learnt from development rows: levels, types and the threshold."""
    view = View(records, study, cohort.moments.take(cohort.in_development))
    learnt = {
        section: {name: learn(view, each) for name, each in getattr(study, section).items()}
        for section in ("predictors", "describe")
    }
    return with_threshold(study, cohort.threshold).model_copy(update=learnt)


def _frame(view: View, predictors: dict[str, Predictor]) -> pd.DataFrame:
    columns = compute_columns(view, list_columns(predictors).values())
    return pd.DataFrame(columns, index=range(view.moments.size), copy=False)


def _existing_score(view: View, parts: list[Points]) -> np.ndarray:
    total = np.zeros(view.moments.size)
    for part in parts:
        values = np.nan_to_num(measure_all(view, part).numbers())
        if part.points:
            steps, points = zip(*sorted(part.points.items()), strict=True)
            values = np.array([0, *points])[np.searchsorted(steps, values, "right")]
        total += values
    return total


def fitted_to(study: Study, records: Records) -> tuple[Study, list[str]]:
    """The study as these records allow it, and warnings of what it has lost."""
    study, warnings = _without_absent_tables(study, records)
    check_names(study, records)
    if study.cohort.washout and not study.data.start and len(records[study.cohort.table]):
        start = records.clock.date(start_of_data(study, records))
        study = study.model_copy(update={"data": study.data.model_copy(update={"start": start})})
    return study, warnings


def with_threshold(study: Study, threshold: float | None) -> Study:
    outcome = study.outcome.model_copy(update={"threshold": threshold, "quantile": None})
    return study.model_copy(update={"outcome": outcome})


def prepare(study: Study, records: Records, now: int, seed: int = 0) -> Prepared:
    asked, (study, warnings) = study, fitted_to(study, records)
    cohort = build_cohort(study, records, now, seed)
    moments = cohort.moments
    followed = follow(study, records, moments, cohort.data_end)
    study = _settle(study, records, cohort)

    rows = pd.DataFrame(
        {
            "patient_id": records.ids(moments.patient),
            "index_time": records.clock.iso(moments.time),
            "period": np.where(cohort.in_development, DEVELOPMENT, VALIDATION),
            "outcome": (followed.amounts >= cohort.threshold).astype(int),
        }
    )
    follow_up = followed.times_to_event(cohort.threshold)
    about, cautions = describe_run(asked, records, cohort, followed)
    del followed

    view, naming = View(records, study, moments), Naming(records, study)
    columns = list_columns(study.predictors)
    of_text = [column for column in columns.values() if column.predictor.is_text]
    about["labels"] = {
        name: naming.label(column)
        for name, column in (columns | list_columns(study.describe)).items()
    }
    subgroups = _frame(view, _SUBGROUPS).dropna(axis="columns", how="all")
    if study.validation.by and study.validation.by not in columns:
        subgroups[study.validation.by] = categories_of(view, study.validation.by)
    scores = {name: _existing_score(view, parts) for name, parts in study.comparators.items()}
    described = dict(study.describe)
    if study.lists and study.lists.by:
        described[study.lists.by] = Predictor(
            table="patients", column=study.lists.by, type="category"
        )
    dataset = Dataset(
        rows=rows,
        patients=np.asarray(rows["patient_id"]),
        predictors=_frame(view, study.predictors),
        text_columns=[column.name for column in of_text],
        domains={column.name: domain for column in of_text if (domain := naming.domain(column))},
        documents=documents(view) if study.words else None,
        subgroups=subgroups,
        follow_up=follow_up,
        comparators=pd.DataFrame(scores) if scores else None,
        warnings=warnings + unmatched_values(study, records) + cautions,
        about=about,
        as_at_index=not study.data.known_at_start,
    )
    return Prepared(dataset, study, _frame(view, described), entry_years(records, moments))
