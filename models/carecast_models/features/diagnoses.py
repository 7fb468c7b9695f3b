"""Matching and grouping diagnosis codes, and the Charlson index."""

from bisect import bisect_left
from collections.abc import Mapping

import numpy as np

from carecast_models.features.seen import Seen
from carecast_models.features.tables import Table
from carecast_models.features.values import Values, from_names
from carecast_models.study.codes import CodeList, builtin_code_lists, code_ranges

PREFIX_COLUMNS = {"code_1": 1, "code_2": 2, "code_3": 3}

# Charlson's original weights, where they are not 1.
_WEIGHTS = {
    "hemiplegia": 2,
    "renal_disease": 2,
    "complicated_diabetes": 2,
    "cancer": 2,
    "severe_liver_disease": 3,
    "metastatic_cancer": 6,
    "aids": 6,
}
# A severe form counts in place of the milder one.
_MILDER = {
    "complicated_diabetes": "diabetes",
    "severe_liver_disease": "mild_liver_disease",
    "metastatic_cancer": "cancer",
}


def _within(codes: list[str], prefixes: list[tuple[str, str]]) -> np.ndarray:
    """Which of the sorted `codes` lie in any range, with a last False for a missing code."""
    found = np.zeros(len(codes) + 1, bool)
    for first, last in prefixes:
        found[bisect_left(codes, first) : bisect_left(codes, last + "\uffff")] = True
    return found


def _icd10(table: Table) -> Values:
    return table.column("code").categories().hiding(table.column("system").present)


def has_code(
    table: Table, patterns: list[str], lists: Mapping[str, CodeList], any_system: bool
) -> np.ndarray:
    """ICD-10 rows alone match, unless the study names a system. SNOMED CT codes match whole."""
    codes = table.column("code").categories() if any_system else _icd10(table)
    names, prefixes = codes.names, code_ranges(patterns, lists)
    found = _within(names, prefixes)[codes.data]
    if any_system:
        whole = np.append(np.isin(names, [first for first, _ in prefixes]), False)[codes.data]
        return np.where(table.column("system").texts() == "snomed", whole, found)
    return found


def derived_from_code(table: Table, column: str, lists: Mapping[str, CodeList]) -> Values:
    """The first characters of each ICD-10 code, or the first group of a list that holds it."""
    codes = _icd10(table)
    names = codes.names
    if column in PREFIX_COLUMNS:
        return from_names(codes.data, [name[: PREFIX_COLUMNS[column]] for name in names])
    groups = lists[column]
    assert isinstance(groups, dict)
    group_of = np.full(len(names) + 1, -1)
    for place, patterns in reversed(list(enumerate(groups.values()))):
        group_of[_within(names, code_ranges(patterns, {}))] = place
    return from_names(group_of[codes.data], list(groups))


def charlson(seen: Seen) -> np.ndarray:
    groups = derived_from_code(seen.table, "charlson", builtin_code_lists()).take(seen.rows)
    names = groups.names
    has = {
        names[group]: seen.take(groups.data == group).count() > 0
        for group in np.unique(groups.data[groups.present])
    }
    for severe, milder in _MILDER.items():
        if severe in has and milder in has:
            has[milder] &= ~has[severe]
    weighted = (_WEIGHTS.get(name, 1) * present for name, present in has.items())
    return sum(weighted, np.zeros(seen.size, np.int64))
