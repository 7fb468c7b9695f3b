"""The development and validation periods: years of the entry event."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from carecast_models.clock import Duration, add_to_days, day_date, day_number
from carecast_models.errors import StudyError
from carecast_models.study import Study


def years_in_words(years: list[int]) -> str:
    if len(years) > 2 and years == list(range(years[0], years[-1] + 1)):
        return f"{years[0]} to {years[-1]}"
    return " and ".join(map(str, years))


@dataclass(frozen=True)
class Years:
    """`validate` is empty when rows are held out by patient or site, not by time."""

    develop: list[int]
    validate: list[int]

    @property
    def both(self) -> list[int]:
        return sorted(self.develop + self.validate)


def gap_opens(validate: list[int], gap: Duration | None) -> int:
    """The first day that is too close to the validation period to develop on."""
    first = np.array([day_number(date(min(validate), 1, 1))])
    return int(add_to_days(first, (gap or Duration()) * -1)[0])


def choose_years(study: Study, complete: list[int]) -> Years | None:
    """The study's own years, with any it leaves open taken from the latest `complete` ones."""
    periods, by_time = study.periods, study.validation.scheme == "period"
    develop, validate = periods.develop, periods.validate_ if by_time else []
    if validate is None:
        later = [
            y
            for y in complete
            if not develop or day_date(gap_opens([y], periods.gap) - 1).year >= max(develop)
        ]
        validate = later[:1] if develop else later[-1:]
        if not validate:
            return None
    if develop is None:
        last = day_date(gap_opens(validate, periods.gap) - 1).year if validate else 9999
        develop = [year for year in complete if year <= last][-periods.years :]
        if not develop:
            return None
    if shared := set(develop) & set(validate):
        raise StudyError(f"{min(shared)} cannot be in both the development and validation periods.")
    return Years(
        *(sorted({year - periods.back for year in years}) for years in (develop, validate))
    )


def too_few_years(study: Study, complete: list[int], data_end: date) -> StudyError:
    found = f"Only {years_in_words(complete)} can be used" if complete else "No year can be used"
    needed = "a year to develop on and a later one to validate on"
    if study.validation.scheme != "period":
        needed = "a year to develop on"
    named = study.periods.develop or study.periods.validate_
    advice = "choose among those" if named else "name the years with --develop and --validate"
    return StudyError(
        f"The study needs {needed}, each with entrants and full follow-up. {found}: the data end "
        f"on {data_end}. Load more years, or {advice}."
    )
