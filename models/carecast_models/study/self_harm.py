"""Whether an outcome is suicide or self-harm."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from carecast_models.study.codes import CodeList, code_ranges
from carecast_models.study.measures import Rows
from carecast_models.study.sections import Outcome

_WORDS = re.compile(r"suicid|self[\W_]*(harm|injur|poison|inflict)|overdose|\bdsh\b|honos_2\b")
_CONCEPTS = ("self_harm", "suicidal_ideation")
# ICD-10, then ICD-9, then SNOMED CT.
_CODES = [
    *("X60-X84", "Y10-Y34", "Y87.0", "Y87.2", "Z91.5", "R45.85", "T14.91"),
    *("E950-E959", "V62.84"),
    *("248062006", "82313006", "44301001", "6471006", "86849004"),
]


def _names_self_harm_codes(rows: Rows, lists: Mapping[str, CodeList]) -> bool:
    wanted = rows.where["code"].one_of or []
    for first, last in code_ranges(wanted, lists):
        for low, high in code_ranges(_CODES, {}):
            overlaps = first[: len(high)] <= high and low[: len(last)] <= last
            # A broad range, such as every code, holds self-harm without being about it.
            narrow = first[:3] == last[:3] == low[:3] or (low[0] in "XY" and first[:1] in "XY")
            if overlaps and narrow and (not low.isdigit() or first == low):
                return True
    return False


def _counts_self_harm(rows: Rows, lists: Mapping[str, CodeList]) -> bool:
    for column, condition in rows.where.items():
        values = [value.lower() for value in condition.one_of or []]
        if _WORDS.search(" ".join([column.lower(), *values])):
            return True
        if column == "concept" and any(fnmatchcase(c, v) for c in _CONCEPTS for v in values):
            return True
    return "code" in rows.where and _names_self_harm_codes(rows, lists)


def is_self_harm(outcome: Outcome, lists: Mapping[str, CodeList]) -> bool:
    """By its label, or by the codes, concepts, columns and values that it counts."""
    named = " ".join([outcome.label, *(part.column or "" for part in outcome.add)])
    counted = (rows for part in outcome.add for rows in part.parts)
    return bool(_WORDS.search(named.lower())) or any(_counts_self_harm(r, lists) for r in counted)
