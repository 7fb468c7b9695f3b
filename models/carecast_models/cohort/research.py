"""The research cohort: those who meet the criteria in the two periods, and their outcomes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from carecast_models.clock import DAY, NEVER, Duration, year_of
from carecast_models.cohort.eligibility import Candidates, screen
from carecast_models.cohort.entry import calendar_entries, entry_events, index_times, on_dates
from carecast_models.cohort.outcome import deaths_left_out, end_of_data, follow, horizon_ends
from carecast_models.cohort.periods import (
    Years,
    choose_years,
    gap_opens,
    too_few_years,
    years_in_words,
)
from carecast_models.errors import StudyError
from carecast_models.features.predictors import categories_of
from carecast_models.features.seen import Moments
from carecast_models.features.tables import KEYS, Records
from carecast_models.features.view import View
from carecast_models.fitting.splitting import held_out
from carecast_models.study import Study

_PLURALS = {"date": "Patients"}


@dataclass(frozen=True)
class ResearchCohort:
    moments: Moments
    in_development: np.ndarray
    threshold: float
    years: Years
    data_start: int
    data_end: int
    flow: list[dict[str, Any]]


def start_of_data(study: Study, records: Records) -> int:
    """The study's setting, or the earliest entry event; for a calendar date, the earliest event."""
    if study.data.start:
        return records.clock.end_of_date(study.data.start)
    names = KEYS.keys() - {"patients"} if study.cohort.entry == "date" else [study.cohort.table]
    return min(int(records[name].time.min(initial=NEVER)) for name in names)


def entry_years(records: Records, moments: Moments) -> np.ndarray:
    return year_of(records.clock.day(moments.entered))


def _eligible(study: Study, records: Records, moments: Moments) -> Candidates:
    candidates = screen(study, records, moments)
    opted_out = records.current(records["patients"].column("opt_out").data, 0) == 1
    candidates.leave_out(opted_out[moments.patient], "Opted out of research")
    return candidates


def _flow(candidates: Candidates, first_step: str) -> list[dict[str, Any]]:
    """The count at each step. An empty cohort is refused, naming the step that emptied it."""
    remaining = candidates.moments.size
    if not remaining:
        raise StudyError(
            f"The cohort is empty: there are no {first_step[0].lower()}{first_step[1:]}."
        )
    steps: list[dict[str, Any]] = [{"step": first_step, "remaining": remaining}]
    counts = np.bincount(candidates.reason + 1, minlength=len(candidates.reasons) + 1)[1:]
    for reason, excluded in zip(candidates.reasons, counts.tolist(), strict=True):
        remaining -= excluded
        if not remaining:
            raise StudyError(
                f"The cohort is empty. {first_step}: {steps[0]['remaining']:,}. "
                f'The last {excluded:,} were left out at the step "{reason}".'
            )
        steps.append({"step": reason, "excluded": excluded, "remaining": remaining})
    return steps


class _Builder:
    def __init__(self, study: Study, records: Records, now: int, seed: int) -> None:
        self.study, self.records, self.seed = study, records, seed
        self.clock = records.clock
        self.data_end = end_of_data(study, records, now)
        self.data_start = start_of_data(study, records)
        self.entrants = _PLURALS.get(study.cohort.entry, f"{study.cohort.entry.capitalize()}s")

    def build(self) -> ResearchCohort:
        study, records = self.study, self.records
        candidates, years = self._by_date() if study.cohort.entry == "date" else self._by_event()
        entry_year = entry_years(records, candidates.moments)
        if not np.isin(entry_year, years.both).all():
            candidates = candidates.take(np.isin(entry_year, years.both))
        moments = candidates.moments
        developing = np.isin(entry_years(records, moments), years.develop)
        if study.periods.gap and years.validate:
            opens = gap_opens(years.validate, study.periods.gap)
            entry_day = self.clock.day(moments.entered)
            close = developing & (entry_day >= opens) & (year_of(entry_day) < min(years.validate))
            candidates.leave_out(close, f"In the gap of {study.periods.gap} before validation")

        provisional = self._threshold(candidates, developing) if study.outcome.further_days else 0
        ends = horizon_ends(study, records, moments, provisional)
        candidates.leave_out(ends > self.data_end, "Follow-up runs past the end of the data")
        if study.outcome.leave_out_deaths != "none":
            where = (
                "in hospital"
                if study.outcome.leave_out_deaths == "in_hospital"
                else "during follow-up"
            )
            candidates.leave_out(deaths_left_out(study, records, moments, ends), f"Died {where}")

        flow = _flow(candidates, f"{self.entrants} in {years_in_words(years.both)}")
        for name, chosen, own in (
            ("development", developing, years.develop),
            ("validation", ~developing, years.validate),
        ):
            if own:
                _flow(
                    candidates.take(chosen),
                    f"{self.entrants} in the {name} period ({years_in_words(own)})",
                )
        threshold = (
            provisional if study.outcome.further_days else self._threshold(candidates, developing)
        )
        kept = candidates.included
        in_development = developing[kept] & ~self._held_out(moments.take(kept))
        return ResearchCohort(
            moments.take(kept),
            in_development,
            threshold,
            years,
            self.data_start,
            self.data_end,
            flow,
        )

    def _held_out(self, moments: Moments) -> np.ndarray:
        """Rows that a split by patient or site keeps from everything that is learnt."""
        validation = self.study.validation
        if validation.scheme == "patients":
            return held_out(np.asarray(self.records.ids(moments.patient)), validation, self.seed)
        if validation.scheme == "site":
            sites = categories_of(View(self.records, self.study, moments), str(validation.by))
            return np.isin(sites, validation.validate_on)
        return np.zeros(moments.size, bool)

    def _threshold(self, candidates: Candidates, developing: np.ndarray) -> float:
        outcome, kept = self.study.outcome, candidates.included
        if outcome.quantile is None:
            return outcome.fixed_threshold
        moments = candidates.moments.take(kept)
        moments = moments.take(developing[kept] & ~self._held_out(moments))
        if not moments.size:
            return 0
        amounts = follow(self.study, self.records, moments, self.data_end).amounts
        threshold = round(float(np.quantile(amounts, outcome.quantile)), 8)
        if threshold <= amounts.min():
            raise StudyError(
                f"Too few events to set a threshold: the {outcome.quantile:g} quantile of the "
                f"{len(amounts):,} development outcomes is {threshold:g}, which everyone reaches. "
                "Check that the outcome's tables are loaded, or give a fixed outcome.threshold."
            )
        return threshold

    def _by_date(self) -> tuple[Candidates, Years]:
        study, clock = self.study, self.clock
        complete = []
        for year in range(
            clock.date(min(self.data_start, self.data_end)).year, clock.date(self.data_end).year + 1
        ):
            index = index_times(study, clock, calendar_entries(study, clock, [year]))
            if (
                index[0] >= self.data_start
                and clock.shift(index, study.horizon or Duration())[-1] <= self.data_end
            ):
                complete.append(year)
        years = choose_years(study, complete)
        if years is None:
            raise too_few_years(study, complete, clock.date(self.data_end))
        moments = on_dates(study, self.records, calendar_entries(study, clock, years.both))
        return _eligible(study, self.records, moments), years

    def _by_event(self) -> tuple[Candidates, Years]:
        study, records = self.study, self.records
        candidates = _eligible(study, records, entry_events(study, records))
        _flow(candidates, f"{self.entrants} on file")
        entry_year, kept = entry_years(records, candidates.moments), candidates.included
        ended = self.clock.date(self.data_end + DAY).year
        complete = [year for year in np.unique(entry_year[kept]).tolist() if year < ended]
        # Follow-up may depend on the threshold, and that on the years: so try the latest first.
        while years := choose_years(study, complete):
            latest = max(years.validate or years.develop) + study.periods.back
            if study.periods.validate_ if years.validate else study.periods.develop:
                return candidates, years
            horizon = study.outcome.horizon
            if horizon is None:
                days = self._threshold(candidates, np.isin(entry_year, years.develop))
                horizon = Duration(days=math.ceil(days))
            index = candidates.moments.time[kept & (entry_year == latest)]
            if self.clock.shift(index, horizon).max() <= self.data_end:
                return candidates, years
            complete = [year for year in complete if year < latest]
        raise too_few_years(study, complete, self.clock.date(self.data_end))


def build_cohort(study: Study, records: Records, now: int, seed: int) -> ResearchCohort:
    return _Builder(study, records, now, seed).build()
