"""Mapping files: which of a trust's files, columns and codes are which of ours."""

import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from carecast_store.errors import InputError
from carecast_store.reading.batches import Unreadable
from carecast_store.reading.decoding import utf8_blocks
from carecast_store.reading.names import nearest, squash
from carecast_store.reading.options import ReadOptions
from carecast_store.records import TABLES


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_listed)]
Conditions = dict[str, Texts]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Origin(_Strict):
    """One way to fill a column: from a column of the file, a year and its parts, or a constant."""

    column: Texts = []
    time: str | None = None
    midnight_is_date: bool = False
    value: Text | None = None
    year: str | None = None
    month: str | None = None
    day: str | None = None
    minus_years: str | None = None
    codes: dict[str, Text] = {}
    otherwise: Text | None = None
    where: Conditions = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"column": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_source(self) -> "Origin":
        if bool(self.column) + (self.value is not None) + (self.year is not None) != 1:
            raise ValueError("needs exactly one of column, value and year")
        return self

    @property
    def reads(self) -> list[str]:
        named = [*self.column, self.time, self.year, self.month, self.day, self.minus_years]
        return [name for name in (*named, *self.where) if name]


class Join(_Strict):
    """Another file whose columns become `name.column`, from one row of it for each key."""

    file: Texts
    on: str
    key: str | None = None
    name: str | None = None
    first_by: list[str] = []
    last_by: list[str] = []
    where: Conditions = {}

    @property
    def alias(self) -> str:
        return self.name or self.file[0]


class Latest(_Strict):
    """Of the rows that share `of`, only those with the greatest `by` are current."""

    of: str
    by: str


class Rule(_Strict):
    """How one kind of file fills one table."""

    file: Texts = []
    columns: dict[str, Annotated[list[Origin], BeforeValidator(_listed)]] = {}
    codes: dict[str, dict[str, Text]] = {}
    where: Conditions = {}
    unless: Conditions = {}
    join: Annotated[list[Join], BeforeValidator(_listed)] = []
    latest: Latest | None = None
    keep_other_columns: bool | None = None

    @property
    def reads(self) -> list[str]:
        """Every column that the rule names."""
        named = [name for ways in self.columns.values() for way in ways for name in way.reads]
        latest = [self.latest.of, self.latest.by] if self.latest else []
        return [*named, *self.where, *self.unless, *(join.on for join in self.join), *latest]


class Mapping(_Strict):
    files: dict[str, Texts] = {}
    columns: dict[str, Texts] = {}
    codes: dict[str, dict[str, Text]] = {}
    skip: list[str] = []
    keep_other_columns: bool = True
    tables: dict[str, Annotated[list[Rule], BeforeValidator(_listed)]] = Field(default={})


def _parse(text: str, label: str) -> Mapping:
    try:
        given = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{label} is not valid TOML: {error}") from None
    settings = [name for name in Mapping.model_fields if name != "tables"]
    problems = [
        f"{name}: no such table or setting; the nearest is {nearest(name, [*TABLES, *settings])}"
        for name in given
        if name not in TABLES and name not in settings
    ]
    tables = {name: rules for name, rules in given.items() if name in TABLES}
    try:
        mapping = Mapping(
            **{name: given[name] for name in settings if name in given}, tables=tables
        )
    except ValidationError as error:
        for fault in error.errors():
            place = ".".join(part for part in fault["loc"] if isinstance(part, str))
            cause = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
            problems.append(
                f"{place.removeprefix('tables.')}: {cause.removeprefix('Value error, ')}"
            )
    if problems:
        raise InputError("\n  ".join([f"{label} cannot be used:", *problems]))
    return mapping


@cache
def standard(name: str | None) -> Mapping:
    """The mapping that comes with a format. FHIR is not made of tables, and has none."""
    if name in (None, "fhir"):
        return Mapping()
    text = (files(__package__) / "formats" / f"{name}.toml").read_text("utf-8")
    return _parse(text, name)


def national_codes(table: str, column: str) -> dict[str, str]:
    """The NHS's codes for a column, and our word for each."""
    return standard("mhsds").tables[table][0].columns[column][0].codes


def _read(path: Path) -> Mapping:
    label = f"the mapping file {path.name}"
    try:
        with path.open("rb") as stream:
            text = b"".join(utf8_blocks(stream)).decode()
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror}") from None
    except Unreadable as fault:
        raise InputError(f"{label} {fault}") from None
    return _parse(text, label)


def _amended(rule: Rule, changes: Rule) -> Rule:
    update = {name: getattr(changes, name) for name in changes.model_fields_set - {"file"}}
    for name in ("columns", "codes"):
        update[name] = getattr(rule, name) | getattr(changes, name)
    return rule.model_copy(update=update | {"join": rule.join + changes.join})


def _overridden(base: Mapping, own: Mapping) -> Mapping:
    """A rule amends those of the standard for its table, or for its file if it names one."""
    tables = {table: list(rules) for table, rules in base.tables.items()}
    for table, own_rules in own.tables.items():
        rules = tables.setdefault(table, [])
        for changes in own_rules:
            named = set(map(squash, changes.file))
            hits = [
                index
                for index, rule in enumerate(base.tables.get(table, []))
                if not named or named & set(map(squash, rule.file))
            ]
            for index in hits:
                rules[index] = _amended(rules[index], changes)
            if not hits:
                rules.append(changes)
    keep = own if "keep_other_columns" in own.model_fields_set else base
    return own.model_copy(
        update={
            "tables": tables,
            "columns": base.columns | own.columns,
            "skip": base.skip + own.skip,
            "keep_other_columns": keep.keep_other_columns,
        }
    )


def load_mapping(options: ReadOptions) -> Mapping:
    own = _read(Path(options.mapping)) if options.mapping else Mapping()
    return _overridden(standard(options.format), own)
