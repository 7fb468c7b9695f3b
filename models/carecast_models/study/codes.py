"""Code patterns and named lists of them."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

# A list of patterns, or several under the names of groups.
CodeList = list[str] | dict[str, list[str]]

_ICD10 = re.compile(r"[A-Z](\d[0-9A-Z]*)?")


@cache
def builtin_code_lists() -> dict[str, CodeList]:
    source = files("carecast_models") / "studies" / "reference" / "code_lists.toml"
    return tomllib.loads(source.read_text("utf-8"))


def code_ranges(patterns: Iterable[str], lists: Mapping[str, CodeList]) -> list[tuple[str, str]]:
    """The first and last prefix of each pattern, such as `F31`, `F20-F29` or a list's name."""
    ranges = []
    for pattern in patterns:
        named = lists.get(pattern)
        if named is None:
            first, _, last = re.sub(r"[.*\s]", "", pattern.upper()).replace("–", "-").partition("-")
            if last.isdigit() and first[:1].isalpha():
                last = first[0] + last
            ranges.append((first, last or first))
        else:
            groups = named.values() if isinstance(named, dict) else [named]
            ranges += code_ranges([code for group in groups for code in group], {})
    return ranges


def is_icd10_range(first: str, last: str) -> bool:
    return bool(_ICD10.fullmatch(first) and _ICD10.fullmatch(last)) and first[: len(last)] <= last
