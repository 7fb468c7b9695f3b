"""The one spelling of flags, codes and categories."""

import re
from collections.abc import Callable

from carecast_store.reading.names import snake, squash

FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "-1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)
UNKNOWN_SEX = {
    *("u", "x", "z", "0", "00", "99", "nk", "ns", "unk", "unknown", "notknown", "notstated"),
    *("notrecorded", "notgiven", "declined", "refused", "prefernottosay", "missing"),
    *("undisclosed", "notdisclosed", "unknowninvalid", "none", "na", ""),
}
_SEXES = {
    **dict.fromkeys(("female", "f", "woman", "w", "2", "transwoman", "transfemale"), "female"),
    **dict.fromkeys(("male", "m", "man", "1", "transman", "transmale"), "male"),
    **dict.fromkeys(("other", "o", "i", "3", "4", "9", "nonbinary", "nb", "intersex"), "other"),
    **dict.fromkeys(("indeterminate", "notspecified", "unspecified", "transgender"), "other"),
}
_SYSTEMS = {"icd10": None, "icd9": "icd9", "snomed": "snomed", "sct": "snomed"}
_ICD10_WITH_LABEL = re.compile(r"([A-Z]\d\d(?:[. ]?\d[0-9A-Z]{0,3}|\.?X\w{0,3})?)(?:\W.*)?", re.S)
_SECTION = re.compile(
    r"(?:mha)?(?:section|sect|sec|s)?\.?0*(\d{1,3}[a-z]?)(?:\.0)?"
    r"(?:[(.](\d)\)?|[/&+-](?:s\.?)?(\d\d))?(?:mha)?"
)


def sex(text: str) -> str | None:
    return _SEXES.get(squash(text.removesuffix(".0")))


def system(text: str) -> str | None:
    name = squash(text)
    return next((ours for start, ours in _SYSTEMS.items() if name.startswith(start)), snake(text))


def icd10(text: str) -> str:
    """`f20.0`, `F200` and `F20.0 Paranoid schizophrenia` are all `F200`."""
    found = _ICD10_WITH_LABEL.fullmatch(text.upper())
    return re.sub(r"[.\s]", "", found[1] if found else text.upper())


def section(text: str) -> str:
    name = squash(text)
    if name in ("informal", "inf", "voluntary", "notdetained"):
        return "informal"
    if name.startswith(("cto", "communitytreatment")):
        return "cto"
    found = _SECTION.fullmatch("".join(text.lower().split()))
    if not found:
        return snake(text)
    if found[1] == "17a":
        return "cto"
    return found[1] + (f"({found[2]})" if found[2] else f"/{found[3]}" if found[3] else "")


def category(text: str) -> str | None:
    return snake(text) or None


def observation(text: str) -> str | None:
    return re.sub(r"^honos_?(?:item_?)?0?(\d\d?)$", r"honos_\1", snake(text)) or None


_CATEGORIES = ("service", "source", "ward", "method", "kind", "setting", "marital_status")


def spelling(table: str, column: str) -> Callable[[str], str | None] | None:
    """How a text column's values are spelt, if not as written."""
    if column in (*_CATEGORIES, "arrival_mode", "disposal"):
        return category
    if (table, column) == ("observations", "name"):
        return observation
    return {"sex": sex, "system": system, "section": section}.get(column)
