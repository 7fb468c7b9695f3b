"""A study: the whole of a study file, checked."""

import math
from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from carecast_models.clock import Duration
from carecast_models.errors import StudyError
from carecast_models.method import Method, Settings, Validation
from carecast_models.study.codes import (
    CodeList,
    builtin_code_lists,
    code_ranges,
    is_icd10_range,
)
from carecast_models.study.groups import predictor_group
from carecast_models.study.measures import Days, Measure, Name, Points, Predictor, Rows
from carecast_models.study.sections import (
    Cohort,
    Data,
    Index,
    Lists,
    Outcome,
    Periods,
    Strata,
    merged,
)
from carecast_models.study.self_harm import is_self_harm


class Study(Settings):
    format_version: Literal[1] = 1
    name: Name
    title: str
    description: str = ""
    limits: list[str] = Field(default=[])

    cohort: Cohort
    index: Index = Index()
    outcome: Outcome

    look_back: Days = Duration(months=12)
    predictors: dict[Name, Predictor] = Field(min_length=1)
    words: bool = False
    code_lists: dict[Name, CodeList] = Field(default={}, validate_default=True)
    comparators: dict[Name, list[Points]] = Field(default={})

    data: Data = Data()
    periods: Periods = Periods()
    method: Method = Field(default_factory=lambda: Method.model_validate({}))
    validation: Validation = Field(default_factory=lambda: Validation.model_validate({}))

    strata: Strata | None = None
    lists: Lists | None = None
    # Tabulated against the outcome, and not given to the models.
    describe: dict[Name, Predictor] = Field(default={})
    variants: dict[Name, dict[str, Any]] = Field(default={})
    # In a variant: test the main run's model on this cohort, and fit nothing.
    same_model: bool = False
    # A model to test in place of fitting one. In a file: a path, or `published:NAME`.
    model: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_groups(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {"title": given.get("name", "")} | given
        groups, own = given.pop("include", []), given.get("predictors", {})
        if not isinstance(groups, list) or not isinstance(own, dict):
            raise ValueError("include is a list of groups, and predictors is a table of predictors")
        included = {name: spec for group in groups for name, spec in predictor_group(group).items()}
        predictors = {name: spec for name, spec in (included | own).items() if spec is not False}
        return given | {"predictors": predictors}

    @field_validator("code_lists")
    @classmethod
    def _add_builtin_lists(cls, given: dict[str, CodeList]) -> dict[str, CodeList]:
        return builtin_code_lists() | given

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        faults = [*self._code_faults(), *self._stay_faults(), *self._variant_faults()]
        whole = [name for name, each in (self.predictors | self.describe).items() if not each.split]
        for section, by in (
            ("strata", self.strata and self.strata.by),
            ("validation", self.validation.by),
        ):
            if by and by not in whole:
                faults.append(
                    f"{section}.by: {by!r} is not an unsplit entry of predictors or describe"
                )
        if self.periods.validate_ and self.validation.scheme != "period":
            faults.append('periods.validate: needs the validation scheme "period"')
        faults += [
            f"describe.{name}: is a predictor too"
            for name in self.describe.keys() & self.predictors
        ]
        faults += [
            f"predictors.{name}: that name is kept for a column of features.csv"
            for name in self.predictors.keys() & {"patient_id", "index_time", "period", "outcome"}
        ]
        if faults:
            raise ValueError("\n  ".join(faults))
        return self

    def _code_faults(self) -> Iterator[str]:
        for rows in self.rows():
            code = rows.where.get("code")
            if rows.table == "diagnoses" and code and "system" not in rows.where:
                for pattern in (code.one_of or []) + (code.none_of or []):
                    if not all(is_icd10_range(*r) for r in code_ranges([pattern], self.code_lists)):
                        yield (
                            f"where.code: {pattern!r} is not an ICD-10 code, a range of them or a "
                            "list of them. For other codes, name their system in the same where"
                        )

    def _stay_faults(self) -> Iterator[str]:
        outcome = self.outcome
        needs_stay = {
            "further_days": outcome.further_days,
            "horizon_from": outcome.horizon_from == "discharge",
            "leave_out_deaths": outcome.leave_out_deaths == "in_hospital",
        }
        for setting, used in needs_stay.items():
            if used and self.cohort.table != "stays":
                yield f"outcome.{setting}: needs an admission or discharge as the cohort's entry"

    def _variant_faults(self) -> Iterator[str]:
        for name in self.variants:
            try:
                self.variant(name)
            except ValidationError as error:
                yield from (f"variants.{name}: {fault}" for fault in list_faults(error))

    def measures(self) -> list[Measure]:
        measures: list[Measure] = [*self.predictors.values(), *self.describe.values()]
        measures += [*self.cohort.require, *self.outcome.add]
        return measures + [part for parts in self.comparators.values() for part in parts]

    def rows(self) -> list[Rows]:
        """Every selection of rows that the study makes."""
        return [part for measure in self.measures() for part in measure.parts]

    def settings(self) -> dict[str, Any]:
        """As JSON, with every group and code list written out. This is what a model keeps."""
        given = self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_none=True)
        return given | {"format_version": self.format_version, "code_lists": self.code_lists}

    def changed(self, changes: dict[str, Any]) -> "Study":
        return Study.model_validate(merged(self.settings(), changes))

    def variant(self, name: str) -> "Study":
        if name not in self.variants:
            known = ", ".join(self.variants) or "none"
            raise StudyError(f"{self.name} has no variant {name!r}. Its variants: {known}.")
        changes = dict(self.variants[name])
        if parent := changes.pop("based_on", None):
            if parent not in list(self.variants)[: list(self.variants).index(name)]:
                raise StudyError(f"variants.{name}.based_on: must name an earlier variant")
            base = self.variant(parent).settings()
        else:
            base = self.settings()
        base |= {"name": f"{self.name}-{name}"[:80], "title": f"{self.title}: {name}"}
        # What a variant gives replaces its alternative.
        if isinstance(outcome := changes.get("outcome"), dict):
            for given, other in (("threshold", "quantile"), ("quantile", "threshold")):
                if given in outcome:
                    base["outcome"].pop(other, None)
            if "label" in outcome:
                base["outcome"].pop("description", None)
        if isinstance(method := changes.get("method"), dict) and "name" in method:
            base.pop("method", None)
        return Study.model_validate(merged(base, changes | {"variants": False}))

    @property
    def tables(self) -> list[str]:
        """The record tables that the study and its variants read."""
        names = {"patients", self.cohort.table, *(rows.source for rows in self.rows())}
        names.update(["notes"] * self.words)
        return sorted(names.union(*(self.variant(name).tables for name in self.variants)))

    @property
    def entry_tables(self) -> set[str]:
        """The tables that decide who is scored, with "mentions" if they do."""
        criteria: list[Measure] = [*self.cohort.require]
        if self.strata and self.strata.only:
            criteria.append((self.predictors | self.describe)[self.strata.by])
        return {"patients", self.cohort.table, *_tables_behind(criteria)}

    @property
    def cohort_tables(self) -> set[str]:
        """Those that decide who is in the research cohort, or in a variant's."""
        measures: list[Measure] = [*self.outcome.add]
        if self.validation.by:
            measures.append((self.predictors | self.describe)[self.validation.by])
        # For a calendar date, the data begin with the earliest event of any kind.
        names = self.entry_tables | _tables_behind(measures)
        names.update(self.tables if self.cohort.entry == "date" else ())
        return names.union(*(self.variant(name).cohort_tables for name in self.variants))

    @property
    def uses_words(self) -> bool:
        return self.words or any(self.variant(name).words for name in self.variants)

    @property
    def deployable(self) -> bool:
        """False if the outcome is suicide or self-harm: NICE NG225 advises against such scores."""
        return not is_self_harm(self.outcome, self.code_lists)

    @property
    def outcome_label(self) -> str:
        return self.outcome.label

    @property
    def horizon(self) -> Duration | None:
        """How far the outcome looks ahead. None only until a length threshold has been learnt."""
        if self.outcome.further_days and self.outcome.threshold is not None:
            return Duration(days=math.ceil(self.outcome.threshold))
        return self.outcome.horizon


def _tables_behind(measures: list[Measure]) -> set[str]:
    return {name for each in measures for rows in each.parts for name in (rows.table, rows.source)}


def list_faults(error: ValidationError) -> list[str]:
    faults = []
    for fault in error.errors():
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            message = "there is no such setting"
        elif fault["type"] == "literal_error":
            message += f", not {fault['input']!r}"
        faults.append(f"{place}: {message}" if place else message)
    return faults
