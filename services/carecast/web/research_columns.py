"""Keep identifiers out of a researcher's study: its report would name their values."""

from collections.abc import Collection, Iterator

from fastapi import HTTPException

from carecast_models.features.columns import derived_columns
from carecast_models.study import Study
from carecast_store.records import TABLES


def refuse_identifiers(study: Study, cleared: Collection[str]) -> None:
    """`cleared` names further columns, as `table.column`, that are known to identify nobody."""
    doubtful = {
        f"{table}.{column}"
        for each in (study, *map(study.variant, study.variants))
        for table, column in _named(each)
        if column not in (*_standard(table), *derived_columns(each, table))
    }
    if refused := sorted(doubtful - set(cleared)):
        raise HTTPException(
            403,
            f"a researcher's study may not name {', '.join(refused)}, which could identify a "
            "patient. An admin can run it, or clear a column in CARECAST_RESEARCH_COLUMNS",
        )


def _named(study: Study) -> Iterator[tuple[str, str]]:
    yield from ((study.cohort.table, column) for column in study.cohort.where)
    yield from ((rows.table, column) for rows in study.rows() for column in rows.columns)


def _standard(table: str) -> list[str]:
    if table == "mentions":
        return [f"note_{name}" for name in _standard("notes")]
    names = TABLES[table].names if table in TABLES else []
    return [
        name for name in names if not name.endswith("_id") and name not in ("text", "birth_date")
    ]
