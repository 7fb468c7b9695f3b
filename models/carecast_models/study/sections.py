"""The tables of a study file that say who enters, when, and what happens to them."""

from datetime import date, time
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from carecast_models.clock import Duration
from carecast_models.method import Settings
from carecast_models.study.measures import (
    Amount,
    Condition,
    Days,
    Finite,
    Length,
    Range,
    Requirement,
    TableName,
)

ENTRY_TABLES: dict[str, TableName] = {
    "referral": "referrals",
    "admission": "stays",
    "discharge": "stays",
    "contact": "contacts",
    "date": "patients",
}


def _check_yearly_date(text: str) -> str:
    try:
        return date.fromisoformat(f"2001-{text}").strftime("%m-%d")
    except ValueError:
        raise ValueError('needs a month and day that every year has, such as "12-01"') from None


Year = Annotated[int, Field(ge=1800, le=2999)]
Years = Annotated[
    list[Year],
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
    Field(min_length=1),
]


class Cohort(Settings):
    description: str = ""
    entry: Literal["referral", "admission", "discharge", "contact", "date"]
    where: dict[str, Condition] = Field(default={})
    # For entry = "date": the days of each year, as month-day.
    dates: list[Annotated[str, AfterValidator(_check_yearly_date)]] = Field(default=[])
    keep: Literal["every", "first_on_file", "first_each_year"] = "every"
    age: Range = Range()
    washout: Days | None = None
    min_nights: int = Field(default=0, ge=0)
    in_hospital: bool = False
    require: list[Requirement] = Field(default=[])

    @model_validator(mode="after")
    def _check_entry(self) -> Self:
        if (self.entry == "date") != bool(self.dates):
            raise ValueError('entry = "date" and dates go together')
        if self.entry == "date" and (self.keep != "every" or self.washout):
            raise ValueError('entry = "date" takes no keep or washout')
        if self.table != "stays" and (self.min_nights or self.in_hospital):
            raise ValueError("min_nights and in_hospital need an admission or discharge as entry")
        if any(requirement.table == "deaths" for requirement in self.require):
            raise ValueError("deaths can only be an outcome")
        return self

    @property
    def table(self) -> TableName:
        return ENTRY_TABLES[self.entry]


class Index(Settings):
    """The index time: the entry event, moved on by `after`, then set to the time of day `at`."""

    description: str = ""
    after: Length = Duration()
    at: time | None = None


class Outcome(Settings):
    """An event is a total, of `add` or of further days in hospital, at or above a threshold."""

    label: str
    description: str = ""
    add: list[Amount] = Field(default=[])
    horizon: Length | None = None
    horizon_from: Literal["index", "discharge"] = "index"
    further_days: bool = False
    threshold: Finite | None = None
    quantile: float | None = Field(default=None, gt=0, lt=1)
    currency: str = "£"
    leave_out_deaths: Literal["none", "in_hospital", "all"] = "none"

    @model_validator(mode="after")
    def _check_definition(self) -> Self:
        if self.further_days and (self.add or self.horizon or self.horizon_from != "index"):
            raise ValueError("further_days runs to discharge, so it takes no add or horizon")
        if not self.further_days and not (self.add and self.horizon):
            raise ValueError("needs a horizon and at least one add, or else further_days = true")
        if self.threshold is not None and self.quantile is not None:
            raise ValueError("give a threshold or a quantile, not both")
        if (self.is_cost or self.further_days) and self.threshold is None and not self.quantile:
            raise ValueError("needs a threshold or a quantile")
        return self

    @property
    def is_cost(self) -> bool:
        return any(part.unit_cost is not None or part.aggregate == "cost" for part in self.add)

    @property
    def fixed_threshold(self) -> float:
        return 1 if self.threshold is None else self.threshold

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(part.table for part in self.add)) or ["stays"]

    @property
    def sources(self) -> list[str]:
        """The record tables behind `tables`."""
        return [part.source for part in self.add] or ["stays"]


class Periods(Settings):
    """Years of the entry event. By default, the latest with full follow-up."""

    develop: Years | None = None
    validate_: Years | None = Field(default=None, alias="validate")
    # How many years the default development period holds.
    years: int = Field(default=1, ge=1, le=500)
    # Move both periods this many years earlier.
    back: int = Field(default=0, ge=0, le=100)
    gap: Days | None = None


class Data(Settings):
    start: date | None = None
    end: date | None = None
    # By table: columns that may be seen while a stay, referral or section is still open.
    known_at_start: dict[Literal["stays", "referrals", "legal_status"], list[str]] = Field(
        default={}
    )


class Strata(Settings):
    by: str
    levels: list[str] | None = None
    # A stratum with fewer development events, or non-events, is not modelled.
    min_events: int = Field(default=20, ge=1)
    # Admit nobody outside `levels`. A stratum's own model is saved with this set.
    only: bool = False


class Lists(Settings):
    """Patients ranked by risk, with the top shares marked."""

    top: list[Annotated[float, Field(gt=0, le=1)]] = Field(min_length=1)
    # A column of `patients`; each of its values gets a ranking of its own.
    by: str | None = None


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table.

    `false` removes a setting, and a `where` is replaced whole.
    """
    result = dict(base)
    for key, value in changes.items():
        if value is False:
            result.pop(key, None)
        elif key != "where" and isinstance(value, dict) and isinstance(base.get(key), dict):
            result[key] = merged(base[key], value)
        else:
            result[key] = value
    return result
