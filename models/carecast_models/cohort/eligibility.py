"""The criteria for entry, applied in order, with the reason for each exclusion."""

from dataclasses import dataclass, field

import numpy as np

from carecast_models.clock import ALWAYS, NEVER, add_to_days, day_number, year_of
from carecast_models.cohort.entry import entry_rows, has_earlier, read_at_index
from carecast_models.features import ranges
from carecast_models.features.columns import ages, birth_days, in_range, meeting
from carecast_models.features.measuring import measure_all
from carecast_models.features.predictors import categories_of
from carecast_models.features.seen import Moments
from carecast_models.features.tables import Records
from carecast_models.features.view import View
from carecast_models.study import Study
from carecast_models.study.measures import Condition, Range

IN = -1


@dataclass
class Candidates:
    """Entry events, each either in or out for the first of `reasons` that applied to it."""

    moments: Moments
    reason: np.ndarray
    reasons: list[str] = field(default_factory=list)

    @property
    def included(self) -> np.ndarray:
        return self.reason == IN

    def leave_out(self, failing: np.ndarray, reason: str) -> None:
        self.reason[failing & self.included] = len(self.reasons)
        self.reasons.append(reason)

    def take(self, chosen: np.ndarray) -> "Candidates":
        return Candidates(self.moments.take(chosen), self.reason[chosen], list(self.reasons))


def _in_words(limits: Range | Condition) -> str:
    if limits.at_most is None:
        return f"{limits.at_least:g} or over"
    if limits.at_least is None:
        return f"{limits.at_most:g} or under"
    return f"{limits.at_least:g} to {limits.at_most:g}"


def _condition_in_words(column: str, condition: Condition) -> str:
    parts = []
    if condition.one_of is not None:
        parts.append(" or ".join(condition.one_of))
    if condition.none_of is not None:
        parts.append(f"other than {' or '.join(condition.none_of)}")
    if condition.at_least is not None or condition.at_most is not None:
        parts.append(_in_words(condition))
    if condition.missing is not None:
        parts.append("missing" if condition.missing else "recorded")
    return f"{column} is {' and '.join(parts)}"


def screen(study: Study, records: Records, moments: Moments) -> Candidates:
    """Apply the study's criteria. Opt-outs and follow-up, which only research heeds, come later."""
    candidates = Candidates(moments, np.full(moments.size, IN, np.int16))
    _screen_event(candidates, View(records, study, moments))
    # Most events are often of another kind, and need no further work.
    of_the_kind = candidates.included
    rest = candidates.take(of_the_kind)
    _screen_patient(rest, View(records, study, rest.moments))
    candidates.reason[of_the_kind], candidates.reasons = rest.reason, rest.reasons
    return candidates


def _screen_patient(candidates: Candidates, view: View) -> None:
    study, records, moments = view.study, view.records, view.moments
    cohort, entry_day = study.cohort, records.clock.day(moments.entered)
    if cohort.washout and study.data.start:
        clear_from = add_to_days(np.array([day_number(study.data.start)]), cohort.washout)
        candidates.leave_out(entry_day < clear_from, f"Within the wash-out of {cohort.washout}")
    candidates.leave_out(records.death[moments.patient] <= moments.time, "Died by the index time")
    if cohort.entry == "date":
        candidates.leave_out(_not_in_population(view), "Not born or not registered on the date")
    if cohort.age.at_least is not None or cohort.age.at_most is not None:
        age = ages(view, entry_day)
        candidates.leave_out(np.isnan(age), "No date of birth")
        candidates.leave_out(~in_range(age, cohort.age), f"Not aged {_in_words(cohort.age)}")
    for requirement in cohort.require:
        amount = measure_all(view, requirement).numbers()
        by_default = requirement.at_least is None and requirement.at_most is None
        met = amount >= 1 if by_default else in_range(amount, requirement)
        candidates.leave_out(~met, requirement.otherwise)
    if cohort.keep == "first_each_year":
        later = _repeats(candidates, moments.patient.astype(np.int64) << 16 | year_of(entry_day))
        candidates.leave_out(later, f"Not the year's first such {cohort.entry}")
    if (strata := study.strata) and strata.only and strata.levels:
        outside = ~np.isin(categories_of(view, strata.by), strata.levels)
        candidates.leave_out(outside, f"The {strata.by} is not {' or '.join(strata.levels)}")


def _screen_event(candidates: Candidates, view: View) -> None:
    cohort, moments = view.study.cohort, view.moments
    noun = "patient" if cohort.entry == "date" else cohort.entry
    if read_at_index(view.study):
        unrecorded = view.records[cohort.table].known_from[moments.row] > moments.time
        candidates.leave_out(unrecorded, f"The {noun} was not yet on record at the index time")
    rows = matching = entry_rows(view)
    for column, condition in cohort.where.items():
        matching = meeting(view, matching, cohort.table, {column: condition})
        wanted = _condition_in_words(column, condition)
        candidates.leave_out(matching.count() == 0, f"Not the kind of {noun} studied ({wanted})")
    if cohort.keep == "first_on_file":
        later = has_earlier(view) | _repeats(candidates, moments.patient)
        candidates.leave_out(later, f"Not the first such {noun} on file")
    if cohort.in_hospital:
        left = rows.maximum(rows.derived["discharge"]) < moments.time
        candidates.leave_out(left, "Discharged before the index time")
    if cohort.min_nights:
        last_day = np.minimum(rows.maximum(rows.derived["discharge_day"]), view.day)
        short = last_day < view.clock.day(moments.began) + cohort.min_nights
        nights = f"{cohort.min_nights} night{'s' * (cohort.min_nights > 1)}"
        candidates.leave_out(short, f"In hospital for less than {nights}")


def _repeats(candidates: Candidates, groups: np.ndarray) -> np.ndarray:
    """Those still in who are not the first of their group."""
    included = np.flatnonzero(candidates.included)
    later = np.zeros(candidates.moments.size, bool)
    later[included] = ~ranges.starts_group(groups[included])
    return later


def _not_in_population(view: View) -> np.ndarray:
    patients, moments = view.records["patients"], view.moments
    rows = patients.version_at(moments.patient, moments.time)
    born, has_birth_date = birth_days(view)
    joined = patients.times("registered_from", ALWAYS)[rows]
    left = patients.times("registered_to", NEVER)[rows]
    return (
        (has_birth_date & (born > view.day))
        | (view.clock.day(joined) > view.day)
        | (left < moments.time)
    )
