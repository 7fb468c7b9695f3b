"""Doses, units and frequencies beside a drug's name."""

import re
from typing import NamedTuple

from carecast_nlp import patterns, rules

REACH = 170  # characters after the name


def _either(name: str) -> str:
    choices = sorted(patterns.split(rules.load("doses")[name]), key=len, reverse=True)
    return "(?:" + "|".join(choices).replace(" ", r"[\s-]*+") + ")(?![a-z])"


_NUMBER = r"(?:\d{1,2},\d{3}|\d{1,5}(?:\.\d{1,4})?|\.\d{1,3})(?!\d)"
_UNIT, _FORM, _TIMES = _either("units"), _either("forms"), _either("frequencies")
_FREQUENCY = rf"{_TIMES}(?:[\s,]{{1,3}}(?:and\s|\+\s)?{_TIMES}(?!\s*\d))*"
_AMOUNT = (
    rf"(?:(?P<count>[1-4])\s?[x×]\s?)?(?P<number>{_NUMBER})"
    rf"(?:\s?(?P<joint>[-–/+]|to|or)\s?(?P<second>{_NUMBER}))?"
)
_DOSE = re.compile(
    rf"(?=[\d.])(?<![\d.]){_AMOUNT}"
    rf"(?:[\s-]{{0,3}}(?P<unit>{_UNIT})(?!/(?:l|dl|kg)\b)(?P<strength>\s?/\s?\d*\s?ml\b)?"
    rf"|(?=\s?{_TIMES}|\s*(?:[,;)]|\.(?!\d)|$)))"
    rf"(?:(?:[\s,(]{{0,3}}{_FORM}){{0,4}}[\s,(/)-]{{0,4}}(?P<frequency>{_FREQUENCY}))?"
)
_DOSE_BEFORE = re.compile(
    rf"(?<![\d.]){_AMOUNT}\s?(?P<unit>{_UNIT})(?:\s(?P<frequency>{_FREQUENCY}))?"
    rf"(?:\s+(?:of|the|his|her|{_FORM})){{0,4}}\s+$"
)
_FREQUENCY_AFTER = re.compile(rf"(?:[\s,(]{{1,3}}{_FORM}){{0,3}}[\s,(:-]{{1,3}}({_FREQUENCY})")
_FREQUENCY_BEFORE = re.compile(rf"\b({_either('frequencies_before')})(?:\s{_FORM})?\s$")
_LEADS_TO_DOSE = re.compile(
    rf"(?:[^a-z\d]++|{_either('before_dose')}|{_FORM}|{_TIMES}|\d[\d/]*+){{0,24}}+"
)
_SPLIT = re.compile(rf"(?:[\s,+&/;()]++|{_either('between_doses')}|{_FORM}){{0,8}}+")
_CHANGED = re.compile(rf"(?:^\W*(?:to|--?>|→|>)|\b{_either('changed_to')})\s*$")
_LATER = re.compile(rf"\b{_either('later')}")
_NOT_THE_DOSE = re.compile(rf"\b{_either('not_the_dose')}")
_RESUMES = re.compile(rf"(?:\b{_either('resumes')}|[.,;(])\s*$")
_OTHER_DRUG = re.compile(rf"[a-z]{{3}}{_either('drug_endings')}")
_NAMES_ANOTHER = re.compile(rf"\s+(?:of\b|[a-z]{{3,20}}?{_either('drug_endings')})")
_INTERVAL = re.compile(r"(?:[1-6]|12)[\s-]?(?:week|month)ly.*")
_DIGIT = re.compile(r"\d")


class Dose(NamedTuple):
    dose: float | None
    unit: str | None
    frequency: str | None


NO_DOSE = Dose(None, None, None)


def read(
    text: str, plain: str, start: int, end: int, floor: int, ceiling: int
) -> tuple[list[Dose], int]:
    """Each distinct dose of the drug named at `start:end`, and where its regimen ends.

    Nothing is read outside `floor:ceiling`, which belongs to other drugs and sentences.
    """
    floor = max(floor, start - 45)
    before = _DIGIT.search(plain, floor, start) and _DOSE_BEFORE.search(plain, floor, start)
    doses: list[Dose] = []
    reached = end
    # In "5mg haloperidol and 2mg lorazepam" the second dose is not the first drug's.
    if not before or _CHANGED.search(plain[end:ceiling].partition(" to ")[0] + " to"):
        doses, reached = _regimen(text, plain, end, ceiling)
    if before and not doses:
        doses = _doses(text, before)
    doses = doses or [NO_DOSE]
    if doses[0].frequency is None and len(doses) == 1:
        times = _FREQUENCY_AFTER.match(plain, end, ceiling) or _FREQUENCY_BEFORE.search(
            plain, max(floor, start - 16), start
        )
        if times:
            return [doses[0]._replace(frequency=text[times.start(1) : times.end(1)])], reached
    return _distinct(doses), reached


def _regimen(text: str, plain: str, reached: int, ceiling: int) -> tuple[list[Dose], int]:
    doses: list[Dose] = []
    name_end = reached
    for match in _DOSE.finditer(plain, reached, ceiling):
        link = plain[reached : match.start()]
        if link[:1] == "." and plain[reached - 2] == ".":
            link = link[1:]  # the last stop of "a.m."
        if not doses and match["strength"]:
            reached = match.end()  # "50mg/5ml" is a liquid's strength; the dose may follow
            continue
        if not doses:
            if not (match["unit"] or match["frequency"] or link in (" ", " to ")):
                continue  # "day 9"
            if _INTERVAL.fullmatch(match[0]) and not match["unit"]:
                continue  # "3 monthly"
            if not (link == " " or _leads_to_dose(link, match)):
                break
            if not match["unit"] and 1940 < float(match["number"].replace(",", "")) < 2100:
                break  # a year
            doses = _doses(text, match)
        elif not (match["unit"] or match["frequency"]):
            break
        elif _CHANGED.search(link):
            is_made = link == " to " and "from" in plain[name_end:reached]
            if not is_made and _LATER.search(plain, reached, min(ceiling, match.end() + 30)):
                break  # a step that is yet to be taken
            doses = _doses(text, match, doses[-1])
        elif _SPLIT.fullmatch(link) and (match["frequency"] or _is_bare_split(link, match)):
            doses += _doses(text, match, doses[-1])
        else:
            break
        reached = match.end()
    return doses, reached


def _is_bare_split(link: str, match: re.Match[str]) -> bool:
    """A second dose with no time of day: "100mg/150mg", or the next column of a table."""
    return link.strip() in ("/", "+") or (
        link.isspace()
        and not match.string[match.end() : match.endpos].strip()
        and match.string[match.endpos : match.endpos + 1] in ("", "\n")
    )


def _leads_to_dose(link: str, match: re.Match[str]) -> bool:
    """Whether a dose after these words is still this drug's, and not that of one unknown to us."""
    if _NOT_THE_DOSE.search(link):
        return False
    if ". " not in link and _LEADS_TO_DOSE.fullmatch(link):
        return True
    if not match["unit"] or link.count(". ") > 1 or _OTHER_DRUG.search(link):
        return False
    named_after = _NAMES_ANOTHER.match(match.string, match.end())
    return (
        bool(_RESUMES.search(link)) and not named_after and match["unit"][:2] in ("mg", "mc", "mi")
    )


def _doses(text: str, match: re.Match[str], previous: Dose = NO_DOSE) -> list[Dose]:
    unit = match["unit"] and text[slice(*match.span("unit"))]
    frequency = match["frequency"] and text[slice(*match.span("frequency"))]
    numbers = [match["number"]]
    if match["joint"] in ("/", "+"):
        if not unit:
            return []  # a date or a duration
        numbers.append(match["second"])
    elif match["joint"] == "to" and match.string.endswith("from ", 0, match.start()):
        numbers = [match["second"]]
    count = int(match["count"] or 1)
    return [
        Dose(count * float(number.replace(",", "")), unit or previous.unit, frequency)
        for number in numbers
    ]


def _distinct(doses: list[Dose]) -> list[Dose]:
    """Join the times of equal doses: "5mg mane and 5mg nocte" is one dose."""
    if len(doses) == 1:
        return doses
    merged: dict[tuple[float | None, str | None], dict[str, None]] = {}
    for dose, unit, frequency in doses:
        merged.setdefault((dose, unit), {}).update({frequency: None} if frequency else {})
    return [Dose(*amount, " and ".join(times) or None) for amount, times in merged.items()]
