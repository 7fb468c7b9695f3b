"""Renames people, where a note's usual words for patient and relative would mislead."""

import re

from carecast_nlp import rules

_COUNTERPARTS: dict[str, str] = {
    informant: "|".join(counterparts.split())
    for informants, counterparts in rules.load("words")["people"]["counterparts"].items()
    for informant in informants.split()
}
_RELATIVE = "|".join(_COUNTERPARTS)
_OPENING = 70
_INFORMANT = re.compile(
    rf"\b(?:({_RELATIVE}) (?:rang|phoned|called|telephoned|emailed)"
    rf"|(?:call|t/c|email|spoke|session) (?:from|to|with) (?:pt'?s |patient's )?({_RELATIVE}))\b"
)
_CONTACT = re.compile("rang|phoned|call|t/c|email|spoke|session")
_TITLED = re.compile(r"m(?<!\wm)(rs?)\.? ([a-z]+)")


def rename(plain: str) -> str:
    """The same note, no longer or shorter."""
    if "mrs" in plain:
        plain = _mark_spouse(plain)
    if _CONTACT.search(plain, 0, _OPENING) and (found := _INFORMANT.search(plain, 0, _OPENING)):
        plain = plain[: found.end()] + _mark_patient(plain[found.end() :], found[1] or found[2])
    return plain


def _mark_spouse(plain: str) -> str:
    """In a letter about Mr Lee, read "Mrs Lee" as a relative; and the other way about."""
    patient = _TITLED.search(plain)

    def marked(name: re.Match[str]) -> str:
        is_spouse = patient and name[2] == patient[2] and name[1] != patient[1]
        return "wife".ljust(len(name[0])) if is_spouse else name[0]

    return _TITLED.sub(marked, plain)


def _mark_patient(plain: str, informant: str) -> str:
    """After "Father rang", read "his son" as the patient."""
    counterpart = rf"\b(?:his|her) (?:{_COUNTERPARTS[informant]})\b"
    return re.sub(counterpart, lambda words: "patient".ljust(len(words[0])), plain)
