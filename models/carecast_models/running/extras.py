"""Beside the models: ranked lists, and tables that describe who had the outcome."""

from typing import Any

import numpy as np
import pandas as pd

from carecast_models.features.columns import SEASONS, WEEKDAYS
from carecast_models.fitting.inputs import MISSING, Levels, read_levels
from carecast_models.fitting.terms import MIN_PATIENTS, OTHER
from carecast_models.running.preparing import Prepared
from carecast_models.study.sections import Lists

_CALENDAR_ORDER = {name: place for place, name in enumerate(WEEKDAYS + SEASONS)}


def ranked_list(prepared: Prepared, risks: np.ndarray, lists: Lists) -> pd.DataFrame:
    """Each patient's latest index time in the latest year, highest risk first."""
    ranked = prepared.dataset.rows[["patient_id", "index_time"]].assign(risk=risks)
    if lists.by:
        ranked[lists.by] = prepared.described[lists.by].to_numpy()
    year = prepared.entry_year
    ranked = ranked[year == year.max()].drop_duplicates("patient_id", keep="last")
    ranked = ranked.sort_values(["risk", "patient_id"], ascending=[False, True])
    ranked["rank"] = np.arange(1, len(ranked) + 1)
    for share in lists.top:
        ranked[f"top_{100 * share:g}_percent"] = (
            ranked["rank"] <= round(share * len(ranked))
        ).astype(int)
    if lists.by:
        ranked[f"rank_in_{lists.by}"] = ranked.groupby(lists.by, dropna=False).cumcount() + 1
        ranked = ranked.sort_values([lists.by, "rank"])
    return ranked


def common_levels(column: pd.Series, patients: np.ndarray) -> Levels:
    """A column's values, with those that few patients have pooled, since a run may be shared."""
    codes, names = read_levels(column)
    pairs = pd.DataFrame({"level": codes, "patient": patients}).drop_duplicates()
    common = np.bincount(pairs["level"], minlength=len(names)) >= MIN_PATIENTS
    return read_levels(pd.Series(np.where(common, names, OTHER)[codes]))


def _natural_order(level: str) -> tuple[float, str]:
    if level in (MISSING, OTHER):
        return np.inf, level
    if level.startswith("under "):
        return -np.inf, level
    try:
        return float(level.split()[0]), level
    except ValueError:
        return _CALENDAR_ORDER.get(level, 0), level


def profile_tables(prepared: Prepared) -> list[dict[str, Any]]:
    """For each column of `describe`: rows with and without the outcome, by its values."""
    dataset, study, tables = prepared.dataset, prepared.study, []
    elsewhere = {
        study.lists and study.lists.by,
        study.strata and study.strata.by,
        study.validation.by,
    }
    for name in prepared.described.columns.difference(list(elsewhere - {None}), sort=False):
        label = dataset.about["labels"][name]
        codes, levels = common_levels(prepared.described[name], dataset.patients)
        totals = np.bincount(codes, minlength=len(levels))
        events = np.bincount(codes, dataset.outcome, len(levels)).astype(int)
        rows = [
            {"level": level, "events": int(had), "others": int(total - had), "rate": had / total}
            for level, total, had in zip(levels, totals, events, strict=True)
            if total
        ]
        tables.append(
            {
                "name": f"profile_{name}",
                "title": f"Outcome by {label[0].lower()}{label[1:]}",
                "note": f"The outcome is {study.outcome_label}. Both periods together.",
                "section": "cohort",
                "columns": [
                    {"key": "level", "label": label, "kind": "text"},
                    {"key": "events", "label": "With the outcome", "kind": "count"},
                    {"key": "others", "label": "Without", "kind": "count"},
                    {
                        "key": "rate",
                        "label": "Share with the outcome",
                        "kind": "percent",
                        "of": "events",
                    },
                ],
                "rows": sorted(rows, key=lambda row: _natural_order(row["level"])),
                "plot": {"x": "level", "y": ["events"]},
            }
        )
    return tables
