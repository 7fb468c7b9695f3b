"""Columns that a study can name, stored or derived, and the conditions on them."""

from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from carecast_models.clock import DAY, HOUR, NEVER, month_of, whole_years
from carecast_models.features.diagnoses import PREFIX_COLUMNS, derived_from_code, has_code
from carecast_models.features.seen import Seen
from carecast_models.features.values import Values, from_names
from carecast_models.features.view import View
from carecast_models.study import Study
from carecast_models.study.measures import Condition, Range

WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
SEASONS = ["winter", "spring", "summer", "autumn"]
_DERIVED = {
    "index": ["hour", "weekday", "season"],
    "mentions": ["concept", "kind", "group"],
    "patients": ["age"],
    "referrals": ["entry", "open", "nights"],
    "stays": ["entry", "open", "nights", "transfer"],
    "legal_status": ["open", "nights"],
    "contacts": ["entry"],
    "diagnoses": ["entry", *PREFIX_COLUMNS],
}
_FLAGS = {"true": "1", "false": "0"}
_SPELLINGS = {"true": ("true", "yes", "y", "1"), "false": ("false", "no", "n", "0")}


def _grouped_lists(study: Study) -> list[str]:
    return [name for name, codes in study.code_lists.items() if isinstance(codes, dict)]


def derived_columns(study: Study, table: str) -> list[str]:
    """The columns that a study can name beyond those that are stored."""
    return _DERIVED.get(table, []) + _grouped_lists(study) * (table == "diagnoses")


def always_known(view: View, has_value: np.ndarray) -> np.ndarray:
    """The row of `patients` that gives a birth date or sex, even if it was recorded later."""
    return view.records["patients"].version_at(view.moments.patient, view.moments.time, has_value)


def birth_days(view: View) -> tuple[np.ndarray, np.ndarray]:
    """The day on which each slot's patient was born, and whether there is one."""
    born = view.records["patients"].times("birth_date", NEVER)
    rows = always_known(view, born < NEVER)
    return view.clock.day(np.append(born, 0)[rows]), rows >= 0


def ages(view: View, days: np.ndarray) -> np.ndarray:
    born, known = birth_days(view)
    return np.where(known, whole_years(born, days), np.nan)


def _of_patients(view: View, seen: Seen, name: str) -> Values:
    slots = seen.first % view.moments.size
    if name == "age":
        return Values(ages(view, view.day)[slots])
    column = seen.table.column(name)
    rows = always_known(view, column.present)[slots] if name == "sex" else seen.rows
    return column.take_or_missing(rows)


def _of_index(view: View, seen: Seen, name: str) -> Values:
    day, time_of_day = np.divmod(view.clock.wall(view.moments.time), DAY)
    columns = {
        "hour": Values((time_of_day // HOUR).astype(float)),
        "weekday": from_names((day + 3) % 7, WEEKDAYS),
        "season": from_names((month_of(day) + 1) % 12 // 3, SEASONS),
    }
    return columns[name].take(seen.first % view.moments.size)


def _nights(view: View, seen: Seen) -> np.ndarray:
    """The length so far of a referral, a section or a stay's whole spell."""
    table = seen.table
    last = seen.derived.get("discharge_day", table.end_day[seen.rows])
    last = np.minimum(last, view.until_day[seen.first % view.moments.size])
    return last - table.start_day[seen.derived.get("admission", seen.rows)]


def column_values(view: View, seen: Seen, table: str, name: str) -> Values:
    """One value for each row of `seen`."""
    if not len(seen.rows):
        return Values(np.zeros(0))
    if table == "index":
        return _of_index(view, seen, name)
    if table == "patients":
        return _of_patients(view, seen, name)
    if name in ("open", "entry", "transfer") and name in seen.derived:
        return Values(seen.derived[name].astype(float))
    if name == "nights" and seen.table.is_span:
        return Values(_nights(view, seen).astype(float))
    if table == "diagnoses" and name in (*PREFIX_COLUMNS, *_grouped_lists(view.study)):
        return derived_from_code(seen.table, name, view.study.code_lists).take(seen.rows)
    # Every stay of a spell came in by the method of the first.
    rows = seen.derived.get("admission", seen.rows) if name == "method" else seen.rows
    values, hidden = seen.table.column(name).take(rows), view.hidden(seen, name)
    return values if hidden is None else values.hiding(hidden)


def in_range(numbers: np.ndarray, limits: Range | Condition) -> np.ndarray:
    """A missing number lies in no range."""
    low = -np.inf if limits.at_least is None else limits.at_least
    high = np.inf if limits.at_most is None else limits.at_most
    return (numbers >= low) & (numbers <= high)


def _folded(value: str) -> str:
    """As loading spells a ward or service, so that a study may spell it as the source file does."""
    return "_".join(value.casefold().split())


def is_one_of(values: Values, wanted: list[str]) -> np.ndarray:
    if values.levels is None:
        numbers = [_FLAGS.get(each.lower(), each) for each in wanted]
        return np.isin(values.data, pd.to_numeric(np.array(numbers, object), errors="coerce"))
    wanted = [_folded(each) for each in wanted]
    exact = {spelling for each in wanted for spelling in _SPELLINGS.get(each, (each,))}
    patterns = [each for each in wanted if "*" in each]
    names = map(_folded, values.names)
    found = [name in exact or any(fnmatchcase(name, each) for each in patterns) for name in names]
    return np.array([*found, False])[values.data]


def meeting(view: View, seen: Seen, table: str, where: dict[str, Condition]) -> Seen:
    """The rows that meet every condition."""
    for name, condition in where.items():
        if not len(seen.rows):
            break
        if name == "entry":
            seen = view.marking_entry(seen)
        values = column_values(view, seen, table, name)
        met = np.ones(len(seen.rows), bool)
        for listed, wanted in ((condition.one_of, True), (condition.none_of, False)):
            if listed is not None and (table, name) == ("diagnoses", "code"):
                lists, any_system = view.study.code_lists, "system" in where
                met &= has_code(seen.table, listed, lists, any_system)[seen.rows] == wanted
            elif listed is not None:
                met &= is_one_of(values, listed) == wanted
        if condition.at_least is not None or condition.at_most is not None:
            met &= in_range(values.numbers(), condition)
        if condition.missing is not None:
            met &= values.present != condition.missing
        seen = seen.take(met)
    return seen
