"""Catch a mistyped column, concept or value in a study, which would otherwise match nothing."""

from collections.abc import Iterator
from difflib import get_close_matches

from carecast_models.errors import StudyError
from carecast_models.features.columns import derived_columns, is_one_of
from carecast_models.features.tables import Records
from carecast_models.features.values import Values, each_level
from carecast_models.study import Study
from carecast_models.study.measures import Rows

_OF_THE_LEXICON = ("concept", "kind", "group")


def check_names(study: Study, records: Records) -> None:
    """Refuse a column that a loaded table lacks, and a concept that the lexicon does."""
    if faults := [*_unknown_columns(study, records), *_unknown_concepts(study, records)]:
        raise StudyError("\n".join(faults))


def unmatched_values(study: Study, records: Records) -> list[str]:
    """A warning of values that no row has. The trust may have none, or call them otherwise."""
    unmatched = [
        f"{table}.{column} {value!r}"
        for table, column, value in _listed_values(study)
        if table != "mentions"
        and column in records[table].column_names
        and (table, column) != ("diagnoses", "code")
        and (held := records[table].column(column)).levels is not None
        and _matches_nothing(held, value)
    ]
    warning = (
        "The study names values that none of its records has, so check how your data spell "
        f"them: {', '.join(unmatched)}."
    )
    return [warning] if unmatched else []


def _selections(study: Study) -> list[Rows]:
    return [*study.rows(), Rows(table=study.cohort.table, where=study.cohort.where)]


def _listed_values(study: Study) -> list[tuple[str, str, str]]:
    listed = (
        (rows.table, column, value)
        for rows in _selections(study)
        for column, condition in rows.where.items()
        for value in (*(condition.one_of or ()), *(condition.none_of or ()))
    )
    return list(dict.fromkeys(listed))


def _matches_nothing(held: Values, value: str) -> bool:
    return not is_one_of(each_level(held), [value]).any()


def _unknown_columns(study: Study, records: Records) -> Iterator[str]:
    named = [(rows.table, column) for rows in _selections(study) for column in rows.columns]
    named += [("patients", study.lists.by)] if study.lists and study.lists.by else []
    for table, column in dict.fromkeys(named):
        if table == "index" or len(records[table]):
            known = records[table].column_names + derived_columns(study, table)
            if column not in known:
                yield f"{table} has no column {column!r}. It has {', '.join(known)}."


def _unknown_concepts(study: Study, records: Records) -> Iterator[str]:
    concepts = records.mentions.concepts
    for table, column, value in _listed_values(study):
        if table == "mentions" and column in _OF_THE_LEXICON and len(concepts):
            known = concepts.column(column).categories()
            if _matches_nothing(known, value):
                near = " or ".join(get_close_matches(value, known.names))
                hint = f" Did you mean {near}?" if near else ""
                yield f"The lexicon has no {column} {value!r}.{hint}"
