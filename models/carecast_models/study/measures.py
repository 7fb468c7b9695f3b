"""The measure: a table, a filter, a window and an aggregate. Studies are built from these."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    field_validator,
    model_validator,
)

from carecast_models.clock import Duration
from carecast_models.method import Settings

TableName = Literal[
    "patients",
    "referrals",
    "stays",
    "contacts",
    "diagnoses",
    "medications",
    "observations",
    "legal_status",
    "notes",
    "mentions",
    "deaths",
    "index",
]
Aggregate = Literal[
    "count",
    "any",
    "distinct",
    "sum",
    "mean",
    "min",
    "max",
    "latest",
    "earliest",
    "days_since",
    "change",
    "bed_days",
    "cost",
    "charlson",
]
NEED_A_COLUMN = ("distinct", "sum", "mean", "min", "max", "latest", "earliest")
_ONLY_FOR = {
    "bed_days": ("stays",),
    "cost": ("stays", "contacts"),
    "charlson": ("diagnoses",),
}
# The record table that must be loaded for each table that is derived from another.
_SOURCES = {"mentions": "notes", "deaths": "patients", "index": "patients"}
_PRIVATE = {"patient_id", "referral_id", "stay_id", "contact_id", "note_id", "id", "text", "row"}
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,79}")


def _check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError("a name starts with a letter, and has only letters, digits, _ and -")
    return name


def _parse_days(text: object) -> Duration:
    duration = Duration.parse(text)
    if duration.hours:
        raise ValueError("windows open at the start of a day, so give days, weeks, months or years")
    return duration


class BeforeEntry(Duration):
    """A window that opens this long before the entry event began, not before the index."""

    def __str__(self) -> str:
        return f"{super().__str__()} before entry"


def _parse_reach(text: object) -> Duration:
    length, anchored, _ = str(text).partition(" before entry")
    return BeforeEntry(**vars(_parse_days(length))) if anchored else _parse_days(text)


def _parse_window(text: object) -> Duration | str:
    return "all" if text == "all" else _parse_reach(text)


Name = Annotated[str, AfterValidator(_check_name)]
Length = Annotated[Duration, PlainValidator(Duration.parse), PlainSerializer(str)]
Days = Annotated[Duration, PlainValidator(_parse_days), PlainSerializer(str)]
Reach = Annotated[Duration, PlainValidator(_parse_reach), PlainSerializer(str)]
Window = Annotated[Duration | str, PlainValidator(_parse_window), PlainSerializer(str)]
Finite = Annotated[float, Field(allow_inf_nan=False)]


class Condition(Settings):
    """What a column must hold. A bare value or list is short for `one_of`."""

    one_of: list[str] | None = None
    none_of: list[str] | None = None
    at_least: Finite | None = None
    at_most: Finite | None = None
    missing: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        return given if isinstance(given, dict) else {"one_of": given}

    @field_validator("one_of", "none_of", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        if given is None:
            return None
        values = given if isinstance(given, list) else [given]
        return [str(value).lower() if isinstance(value, bool) else value for value in values]


class Range(Settings):
    """Both ends are included."""

    at_least: Finite | None = None
    at_most: Finite | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most")
        return self


class Rows(Settings):
    table: TableName
    where: dict[str, Condition] = Field(default={})

    @property
    def source(self) -> str:
        return _SOURCES.get(self.table, self.table)

    @property
    def columns(self) -> list[str]:
        """Every column that is named."""
        named = (getattr(self, setting, None) for setting in ("column", "split"))
        return [*self.where, *filter(None, named)]


class Measure(Rows):
    aggregate: Aggregate = "count"
    column: str | None = None
    window: Window | None = None
    # Leave out what lies within this much of the index.
    skip: Reach | None = None
    # Keep only the stays, referrals or sections in which such a row falls.
    having: Rows | None = None

    @model_validator(mode="before")
    @classmethod
    def _default_to_latest(cls, given: Any) -> Any:
        if isinstance(given, dict) and "column" in given:
            return {"aggregate": "latest"} | given
        return given

    @model_validator(mode="after")
    def _check_aggregate(self) -> Self:
        if self.aggregate in NEED_A_COLUMN and not self.column:
            raise ValueError(f"the aggregate {self.aggregate} needs a column")
        if self.aggregate not in NEED_A_COLUMN and self.column:
            raise ValueError(f"the aggregate {self.aggregate} takes no column")
        tables = _ONLY_FOR.get(self.aggregate, (self.table,))
        if self.table not in tables:
            raise ValueError(f"the aggregate {self.aggregate} is for {' or '.join(tables)}")
        if self.table in ("patients", "index") and self.aggregate in ("days_since", "change"):
            raise ValueError(f"{self.table} has no times for {self.aggregate} to compare")
        if self.aggregate == "change" and (self.skip or type(self.window) is not Duration):
            raise ValueError('change needs a window of its own, such as "30 days", and no skip')
        if self.aggregate in ("bed_days", "cost") and self.skip:
            raise ValueError(f"the aggregate {self.aggregate} takes no skip")
        if self.having and self.table not in ("stays", "referrals", "legal_status"):
            raise ValueError("having is for stays, referrals or legal_status")
        if self.having and self.having.table in ("patients", "index"):
            raise ValueError("having needs a table of events")
        return self

    @property
    def parts(self) -> list[Rows]:
        return [self, self.having] if self.having else [self]


class Predictor(Measure):
    label: str | None = None
    domain: str | None = None
    # One column for each value of `split`: those in `levels`, or else those that
    # `min_patients` development patients have.
    split: str | None = None
    levels: list[str] | None = None
    min_patients: int = Field(default=10, ge=1)
    # Learnt from the development rows unless given.
    type: Literal["number", "category"] | None = None
    otherwise: Finite | str | None = None
    cap: Finite | None = None
    bands: list[Finite] | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        if self.levels is not None and not self.split:
            raise ValueError("levels needs split")
        if self.bands and self.bands != sorted(set(self.bands)):
            raise ValueError("bands must rise")
        if self.table == "deaths":
            raise ValueError("deaths can only be an outcome")
        shown = {self.split, self.column if self.aggregate != "distinct" else None}
        if private := [name for name in shown if name and name.removeprefix("note_") in _PRIVATE]:
            raise ValueError(f"the values of {private[0]} identify patients, and cannot be shown")
        return self

    @property
    def is_text(self) -> bool:
        return any(part.source == "notes" for part in self.parts)


class Requirement(Measure, Range):
    """Met when the measure lies in the range: by default, when it is at least 1."""

    # Said of those who fail it, in the cohort flow and in place of a score.
    otherwise: str


class Amount(Measure):
    """One part of an outcome."""

    unit_cost: Finite | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _check_outcome(self) -> Self:
        if self.window is not None or self.skip is not None:
            raise ValueError("an outcome's window is its horizon, so it takes no window or skip")
        if self.table in ("patients", "index"):
            raise ValueError('an outcome needs a table of events; for death, use table = "deaths"')
        if self.aggregate in ("days_since", "change"):
            raise ValueError(f"{self.aggregate} looks back, so it cannot be an outcome")
        return self


class Points(Measure):
    """One part of an existing score: the points of the highest step that the measure reaches."""

    points: dict[Finite, Finite] | None = Field(default=None, min_length=1)
