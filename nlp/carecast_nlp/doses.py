"""Doses, units and frequencies: beside a drug's name, and in what goes on to be said of it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from carecast_nlp import patterns, rules

REACH = 400  # characters after the name
_REACH_BEFORE = 45
_LEAD_WORDS = 5
_BY = (" by ", " by a further ", " by another ")
_LARGEST_STEP = 4  # a change by a greater factor is some other drug's

_DATA = rules.load("doses")
_WORTH: dict[str, float] = _DATA["numbers"]


def _either(name: str) -> str:
    """Any choice in the named list. Grouped by first letter, few are tried, and none at a gap."""
    groups: dict[str, list[str]] = {}
    for choice in sorted(patterns.split(_DATA[name]), key=len, reverse=True):
        first = choice[0] if choice[0].isalpha() and choice[1:2] not in ("?", "*") else ""
        groups.setdefault(first, []).append(choice.removeprefix(first))
    either = "|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in groups.items())
    return r"(?=[^\s,.])(?:" + either.replace(" ", r"[\s-]*+") + ")(?![a-z])"


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"\b{_either(name)}")


_NUMBER = r"(?:\d{1,2},\d{3}|\d,\d\d?(?=\s?mg)|\d{1,5}(?:\.\d{1,4})?|\.\d{1,3})(?!\d)"
_UNIT, _FORM, _TIMES = _either("units"), _either("forms"), _either("frequencies")
_FREQUENCY = rf"{_TIMES}(?:[\s,]{{1,3}}(?:and\s|\+\s)?{_TIMES}(?!\s*\d))*"
_AMOUNT = (
    rf"(?:(?P<count>[1-4])(?:\s?[x×]\s?|\s{_either('tablets')}\sof\s))?(?P<number>{_NUMBER})"
    rf"(?:\s?(?P<joint>[-–/+]|to|or)\s?(?P<others>{_NUMBER}(?:(?P=joint){_NUMBER}){{0,2}}))?"
)
# "25mg tablets, two at night", but not "300mg two weekly".
_TABLETS = (
    rf"[\s,:-]{{1,3}}(?:take\s)?(?=[234tfh])(?!{_TIMES})(?P<tablets>[234]|two|three|four|half)"
    rf"(?=(?:\sa)?\s(?:{_either('tablets')}|to\sbe\staken|{_TIMES}))(?:\sa(?=\stab))?"
)
_FORMS = rf"(?:[\s,(-]{{0,3}}{_FORM}){{0,4}}"
_DOSE = re.compile(
    rf"(?=[\d.])(?<![\d.]){_AMOUNT}"
    rf"(?:[\s|-]{{0,3}}(?P<unit>{_UNIT})(?!/(?:l|dl|kg)\b)(?P<strength>\s?/\s?\d*\s?ml\b)?"
    rf"|(?=\s?{_TIMES}|\sand\b|\s*(?:[,;)]|\.(?!\d)|$)))"
    rf"(?:{_FORMS}(?:{_TABLETS}{_FORMS})?[\s,(/)|-]{{0,4}}(?P<frequency>{_FREQUENCY}))?"
)
_DOSE_BEFORE = re.compile(
    rf"(?<![\d.]){_AMOUNT}\s?(?P<unit>{_UNIT})(?:\s(?P<frequency>{_FREQUENCY}))?"
    rf"(?:\s+(?:of|the|his|her|{_FORM})){{0,4}}\s+$"
)
_FREQUENCY_AFTER = re.compile(rf"(?:[\s,(]{{1,3}}{_FORM}){{0,3}}[\s,(:-]{{1,3}}({_FREQUENCY})")
_FREQUENCY_BEFORE = re.compile(rf"\b({_either('frequencies_before')})(?:\s{_FORM})?\s$")
_LINK_WORD = rf"{_either('before_dose')}|{_FORM}|{_TIMES}|\d[\d/]*+"
_LEADS_TO_DOSE = re.compile(rf"(?:[^a-z\d]++|{_LINK_WORD}){{0,24}}+")
_NAMES_NO_DRUG = re.compile(rf"(?:[^a-z\d]++|{_LINK_WORD}|{_either('about_dose')}|[a-z]\b)*+")
_SPLIT = re.compile(rf"(?:[\s,+&/;()]++|{_either('between_doses')}|{_FORM}){{0,8}}+")
_CHANGED = re.compile(rf"(?:^\W*(?:to|--?>|→|>)|\b{_either('changed_to')})\s*$")
_RESUMES = re.compile(rf"(?:\b{_either('resumes')}|[,;(])\s*$")
_OTHER_DRUG = re.compile(rf"\b(?!{_either('no_drugs')})[a-z]{{3,20}}?{_either('drug_endings')}")
_NAMES_ANOTHER = re.compile(rf"\s+(?:of\b|{_OTHER_DRUG.pattern})")
_CHANGE, _BEGUN, _LATER, _PAST = map(_word, ("changes", "begun", "later", "past"))
_NOT_THE_DOSE, _UNDONE, _AS_NEEDED = map(_word, ("not_the_dose", "undone", "as_needed"))
_HALVES_OF_DAY = _word("early_in_day"), _word("late_in_day")
_INTERVAL = re.compile(r"(?:[1-6]|12)[\s-]?(?:week|month)ly.*")
_FIRST_STEP = re.compile(r" for (?:\d+|a|one|two) (?:day|week|fortnight)")  # of a titration
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_CLAUSE_END = re.compile(r"[;(]|\b(?:but|so|and)\b")
_COUNT_BEFORE = re.compile(r"\b(two|three|four|half)(?: a| x)? $")
_DIGIT = re.compile(r"\d")
_WITH_UNIT = re.compile(r"\d\s?(?:m[gcil]|g\b)")
_GRAM = re.compile(r"gram(?:(?<= gram)|(?<=milligram)|(?<=microgram))")
_NUMBER_WORD = rf"(?:{'|'.join(_WORTH)})\b"
_SPELT = re.compile(
    rf"\b{_NUMBER_WORD}(?:[ -](?:and )?{_NUMBER_WORD}){{0,4}}(?: a)?(?= (?:milli|micro)?gram)"
)


class Dose(NamedTuple):
    dose: float | None
    unit: str | None
    frequency: str | None


NO_DOSE = Dose(None, None, None)


class Regimen(NamedTuple):
    """A drug's distinct doses, and where the last of them ends."""

    doses: list[Dose]
    end: int
    changed: bool = False  # it takes the place of any that came before
    begun: bool = False  # a later statement says that the drug has been started


def in_figures(plain: str) -> str:
    """The note with "two hundred milligrams" as "200 milligrams", padded to keep its offsets."""

    def figure(words: re.Match[str]) -> str:
        total = 0.0
        for worth in filter(None, map(_WORTH.get, re.split("[ -]", words[0]))):
            total = total * worth if total and worth >= 100 else total + worth
        return f"{total:g}".rjust(len(words[0]))[: len(words[0])]

    return _SPELT.sub(figure, plain) if _GRAM.search(plain) else plain


def read(text: str, plain: str, start: int, end: int, floor: int, ceiling: int) -> Regimen:
    """The regimen of the drug named at `start:end`.

    Nothing is read outside `floor:ceiling`, which belongs to other drugs.
    """
    floor = max(floor, start - _REACH_BEFORE)
    line_end = plain.find("\n", end, ceiling)
    line_end = ceiling if line_end < 0 else line_end
    digit = _DIGIT.search(plain, floor, start)
    before = digit and _DOSE_BEFORE.search(plain, max(floor, digit.start() - 1), start)
    regimen = None
    # In "5mg haloperidol and 2mg lorazepam" the second dose is not the first drug's.
    if _DIGIT.search(plain, end, line_end) and (
        not before or _CHANGED.search(plain[end:line_end].partition(" to ")[0] + " to")
    ):
        regimen = _beside(text, plain, floor, end, line_end)
    if not regimen or (before and not regimen.doses):
        regimen = Regimen(_doses(text, before) if before else [], end)
    if _WITH_UNIT.search(plain, regimen.end, ceiling):
        regimen = _followed_up(text, plain, regimen, ceiling)
    doses = regimen.doses or [NO_DOSE]
    if len(doses) > 1:
        doses = _distinct(doses)
    elif doses[0].frequency is None:
        times = _FREQUENCY_AFTER.match(plain, end, line_end) or _FREQUENCY_BEFORE.search(
            plain, max(floor, start - 16), start
        )
        if times:
            doses = [Dose(*doses[0][:2], text[times.start(1) : times.end(1)])]
    return regimen if doses is regimen.doses else Regimen(doses, *regimen[1:])


def outlasts(old: Dose, new: list[Dose], words: str = "") -> bool:
    """Whether a dose stands after a change that bears on one time of day, or on another use."""
    was, now = (old.frequency or "").lower(), f"{words} {new[0].frequency or ''}".lower()
    if bool(_AS_NEEDED.search(was)) != bool(_AS_NEEDED.search(now)):
        return bool(was and new[0].frequency)
    halves = [half for half in _HALVES_OF_DAY if half.search(now)]
    if len(new) > 1 or len(halves) != 1 or halves[0].search(was):
        return False
    return any(half.search(was) for half in _HALVES_OF_DAY) or _times_a_day(old) > 1


def _amounts(plain: str, start: int, end: int) -> Iterable[re.Match[str]]:
    """What may be doses. The pattern is slow to search with, so it starts by the first digit."""
    digit = _DIGIT.search(plain, start, end)
    return _DOSE.finditer(plain, max(start, digit.start() - 1), end) if digit else ()


def _beside(text: str, plain: str, floor: int, name_end: int, ceiling: int) -> Regimen:
    """The first dose in the name's own sentence that is its own, with those that go with it."""
    reached = name_end
    for match in _amounts(plain, name_end, ceiling):
        link = plain[reached : match.start()]
        if match["strength"] or (link.endswith(_BY) and plain.startswith(" to ", match.end())):
            reached = match.end()  # a liquid's strength, or a step; the dose may follow
            continue
        if not match["unit"] and not _stands_without_unit(link, match):
            continue
        if link != " " and not _leads_to_dose(link, match):
            break
        has_to = match["joint"] == "to" or link.endswith(" to ")
        is_change = has_to and _CHANGE.search(plain, floor, match.start())
        if is_change and match["joint"] == "to":  # "increase mirtazapine 15 to 30mg"
            match = _DOSE.match(plain, match.start("others"), ceiling) or match
        if not (doses := _doses(text, match)):
            continue
        regimen = _continued(text, plain, doses, match, "from" in link, ceiling)
        if is_change and link.endswith(" to ") and not _PAST.search(plain, floor, name_end):
            return regimen._replace(changed=True)
        return regimen
    return Regimen([], reached)


def _stands_without_unit(link: str, match: re.Match[str]) -> bool:
    number = _value(match["number"])
    if _INTERVAL.fullmatch(match[0]) or 1940 < number < 2100:
        return False  # "3 monthly", or a year
    is_blood_level = number < 2 and not number.is_integer()
    return bool(match["frequency"]) or (link in (" ", " to ") and not is_blood_level)


def _continued(
    text: str, plain: str, doses: list[Dose], first: re.Match[str], is_from: bool, ceiling: int
) -> Regimen:
    """Add the rest of a split regimen to its first dose, or follow an arrow to the new one."""
    reached, changed = first.end(), False
    for match in _amounts(plain, reached, ceiling):
        link = plain[reached : match.start()]
        if link[:1] == "." and plain[reached - 2] == ".":
            link = link[1:]  # the last stop of "a.m."
        if not (match["unit"] or match["frequency"]) or not (new := _doses(text, match, doses[-1])):
            break
        if _CHANGED.search(link):
            is_made = link == " to " and is_from
            if not is_made and _LATER.search(plain, reached, min(ceiling, match.end() + 30)):
                break  # a step that is yet to be taken
            if _is_limit(link, doses) or _OTHER_DRUG.search(link) or ". " in link:
                break
            doses, changed = [dose for dose in doses if outlasts(dose, new, link)] + new, True
        elif link.endswith("(") and (match["unit"] or "").startswith("ml"):
            doses[-1] = doses[-1]._replace(frequency=doses[-1].frequency or new[0].frequency)
        elif _SPLIT.fullmatch(link) and (match["frequency"] or _is_bare_split(link, match)):
            is_strength = not doses[0].frequency and link.lstrip().startswith(("tab", "cap"))
            doses = new if is_strength else doses + new
        else:
            break
        reached = match.end()
    if len(doses) > 1 and _is_total(doses[0], doses[1:]):
        doses = doses[1:]
    return Regimen(doses, reached, changed)


def _followed_up(text: str, plain: str, regimen: Regimen, ceiling: int) -> Regimen:
    """Take in later statements that name no drug: "Dose is 425mg", "Increased today to 100mg"."""
    for match in _amounts(plain, regimen.end, ceiling):
        if match.start() < regimen.end or not match["unit"] or match["strength"]:
            continue
        link = plain[regimen.end : match.start()]
        if _OTHER_DRUG.search(link) or _NAMES_ANOTHER.match(plain, match.end()):
            break
        if (regimen.doses and _FIRST_STEP.match(link)) or _is_next_drugs(match):
            break
        sentence = _SENTENCE_END.split(link)[-1]
        clause = _CLAUSE_END.split(sentence)[-1]
        if not _NAMES_NO_DRUG.fullmatch(" ".join(clause.split(",")[-1].split()[-_LEAD_WORDS:])):
            if not _RESUMES.search(clause):
                break  # the dose of a drug unknown to us, which later ones may be too
            continue
        rest = _SENTENCE_END.split(plain[match.start() : match.end() + 30])[0].split(",")[0]
        if (
            _UNDONE.search(f"{sentence} {rest}")
            or _PAST.search(f"{clause} {rest}")
            or _NOT_THE_DOSE.search(clause)
            or _is_limit(clause, regimen.doses)
            or not (new := _doses(text, match))
        ):
            continue
        is_change = bool(_CHANGED.search(f"and {clause}")) or (
            bool(_CHANGE.search(clause))
            and (clause.endswith(" to ") or (clause.endswith("from ") and " to " in rest))
        )
        found = _continued(text, plain, new, match, "from" in clause, ceiling)
        new = found.doses
        if not regimen.doses and new[0].unit and new[0].unit.lower()[:2] in ("mg", "mc", "mi"):
            regimen = Regimen(new, found.end, is_change, bool(_BEGUN.search(clause)))
        elif regimen.doses and (
            _is_total(regimen.doses[-1], new) or (is_change and _is_step(regimen.doses, new[0]))
        ):
            kept = [dose for dose in regimen.doses if outlasts(dose, new, clause)]
            regimen = Regimen(kept + new, found.end, True, regimen.begun)
    return regimen


def _is_next_drugs(match: re.Match[str]) -> bool:
    """Whether the dose stands just before the name at which the search for it ended."""
    before = _DOSE_BEFORE.match(match.string, match.start(), match.endpos)
    return bool(before and "\n" not in before[0] and match.endpos < len(match.string))


def _is_limit(link: str, doses: list[Dose]) -> bool:
    """The most that may be given: "1mg PRN, up to 4mg daily"."""
    return "up to" in link and any(_AS_NEEDED.search((d.frequency or "").lower()) for d in doses)


def _is_step(old: list[Dose], new: Dose) -> bool:
    return any(
        (dose.unit or "m")[0].lower() == (new.unit or "m")[0].lower()
        and 1 / _LARGEST_STEP <= (new.dose or 0) / (dose.dose or 1) <= _LARGEST_STEP
        for dose in old
    )


def _is_total(whole: Dose, parts: list[Dose]) -> bool:
    """Whether these are the parts of a day's total: "350mg daily (100mg mane, 250mg nocte)"."""
    return (
        _times_a_day(whole) == 1
        and not any(half.search((whole.frequency or "").lower()) for half in _HALVES_OF_DAY)
        and all(part.frequency for part in parts)
        and whole.dose == sum((part.dose or 0) * _times_a_day(part) for part in parts)
    )


def _times_a_day(dose: Dose) -> int:
    words = (dose.frequency or "").lower().replace(".", "").split()
    return int(_DATA["times_a_day"].get(words[0], 1)) if words else 1


def _is_bare_split(link: str, match: re.Match[str]) -> bool:
    """A second dose with no time of day: "100mg/150mg", or the next column of a table."""
    return link.strip() in ("/", "+") or (
        link.isspace()
        and not match.string[match.end() : match.endpos].strip()
        and match.string[match.endpos : match.endpos + 1] in ("", "\n")
    )


def _leads_to_dose(link: str, match: re.Match[str]) -> bool:
    """Whether a dose after these words is still this drug's, and not that of one unknown to us."""
    if _NOT_THE_DOSE.search(link) or ". " in link:
        return False
    if _LEADS_TO_DOSE.fullmatch(link):
        return True
    return (
        (match["unit"] or "")[:2] in ("mg", "mc", "mi")
        and bool(_RESUMES.search(link) or link.strip(" ").isalpha())  # "lorazepam challenge 1mg"
        and not _OTHER_DRUG.search(link)
        and not _NAMES_ANOTHER.match(match.string, match.end())
        and not _is_next_drugs(match)
    )


def _value(number: str) -> float:
    """A comma parts thousands, or else stands for the point."""
    if number in _WORTH:
        return _WORTH[number]
    return float(number.replace(",", "" if number[-4:-3] == "," else "."))


def _doses(text: str, match: re.Match[str], previous: Dose = NO_DOSE) -> list[Dose]:
    # A group that took no part gives an empty slice.
    unit = text[match.start("unit") : match.end("unit")] or None
    frequency = text[match.start("frequency") : match.end("frequency")] or None
    numbers = [match["number"]]
    if joint := match["joint"]:
        others = match["others"].split(joint)
        if joint in "/+" or len(others) > 1:
            if not unit:
                return []  # a date or a duration
            numbers += others
        elif joint == "to" and match.string.endswith("from ", 0, match.start()):
            numbers = others
    counted = _COUNT_BEFORE.search(match.string, max(0, match.start() - 8), match.start())
    tablets = match["count"] or (match.re is _DOSE and match["tablets"]) or (counted and counted[1])
    count = _value(tablets) if tablets else 1
    return [Dose(count * _value(number), unit or previous.unit, frequency) for number in numbers]


def _distinct(doses: list[Dose]) -> list[Dose]:
    """Join the times of equal doses: "5mg mane and 5mg nocte" is one dose."""
    merged: dict[tuple[float | None, str | None], dict[str, None]] = {}
    for dose, unit, frequency in doses:
        merged.setdefault((dose, unit), {}).update({frequency: None} if frequency else {})
    return [Dose(*amount, " and ".join(times) or None) for amount, times in merged.items()]
