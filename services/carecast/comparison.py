"""`carecast.compare`: does the text of a flat table add to its structured columns?"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, ValidationError

from carecast.result import Result
from carecast.table_text import concept_counts
from carecast_models.analysis import analyse
from carecast_models.dataset import Dataset
from carecast_models.errors import StudyError
from carecast_models.fitting.terms import CONCEPT
from carecast_models.flat import Layout, dataset_from_table
from carecast_models.method import Method, Validation
from carecast_models.published import load_model
from carecast_nlp.lexicon import concepts, lexicon_version
from carecast_store.errors import InputError
from carecast_store.reading import ReadOptions, read_table
from carecast_store.reading.names import squash
from carecast_store.reading.times import parse_times

Names = str | Sequence[str]
_DEFAULTS = ReadOptions()


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    method: Method
    validation: Validation


def compare(
    frame: pd.DataFrame | str | Path,
    outcome: str,
    *,
    date: str | None = None,
    validate_from: Any = None,
    site: str | None = None,
    validate_on: Any = None,
    id: str | None = None,
    patient: str | None = None,
    text: Names = (),
    text_prefix: Names = (),
    drop: Names = (),
    factor: Names = (),
    method: str | Mapping[str, Any] | Method | None = None,
    validation: str | Mapping[str, Any] | Validation | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    options: ReadOptions = _DEFAULTS,
) -> Result:
    """Fit a structured model and a text model to a table or a file, and compare them.

    Validation is on the rows whose `date` is `validate_from` or later, on those whose `site` is
    `validate_on`, or by a `validation` scheme: `patients`, `kfold` or `repeated`. `text` names
    columns of free text, and `text_prefix` columns already derived from text. Every other column
    is a structured predictor, unless it is in `drop`. `method` is a name or a table of settings.
    With `out`, the run's folder is written there.
    """
    settings = _settings(method, validation)
    if (settings.validation.scheme == "period") != bool(date or site):
        raise StudyError(
            "Say how to validate, in one way: --date with --validate-from, --site with "
            "--validate-on, or --validation patients, kfold or repeated."
        )
    if seed < 0:
        raise StudyError("The seed must be 0 or more.")
    synthetic = _is_synthetic(frame)
    if not isinstance(frame, pd.DataFrame):
        as_written = {
            id or "id",
            patient or "patient_id",
            *_names(site),
            *_names(text),
            *_names(drop),
        }
        frame = read_table(frame, options, as_written - {outcome})
    table = frame.rename(columns=str)
    table.attrs = {}
    # Ids are often kept in the index, where they would go unseen.
    if indexed := [name for name in frame.index.names if name and str(name) not in table]:
        table = table.reset_index(indexed).rename(columns=str)
    headers = {squash(name): name for name in table} | {name: name for name in table}

    def header(name: Any) -> Any:
        """The column meant, whatever the case and spacing of its name."""
        return name and headers.get(str(name), headers.get(squash(str(name)), name))

    date = header(date)
    layout = Layout(
        header(outcome),
        id=header(id),
        patient=header(patient),
        date=date,
        validate_from=validate_from,
        site=header(site),
        validate_on=_names(validate_on),
        text=list(map(header, _names(text))),
        text_prefix=_names(text_prefix),
        drop=list(map(header, _names(drop))),
        factors=list(map(header, _names(factor))),
    ).checked(list(table.columns))
    # What else the index holds names rows; it does not describe them.
    layout = replace(layout, drop=[*layout.drop, *map(str, indexed)])
    if date:
        table[date], start = _in_time(table[date], validate_from, options)
        layout = replace(layout, validate_from=start)
    dataset = _with_concepts(dataset_from_table(table, layout))
    dataset.about["synthetic"] = synthetic
    analysis = analyse(dataset, settings.method, settings.validation, seed)
    analysis.model.text_sources = list(layout.text)
    result = Result(analysis.files())
    if out is not None:
        result.save(out)
    return result


def read_settings(path: Path) -> dict[str, dict[str, Any]]:
    """The `[method]` and `[validation]` tables of a TOML file, such as a study file."""
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error if isinstance(error, tomllib.TOMLDecodeError) else "it is not UTF-8 text"
        raise InputError(f"Cannot read {path.name}: {cause}.") from None
    wanted = {name: tables.get(name, {}) for name in _Settings.model_fields}
    if not any(wanted.values()) or not all(isinstance(table, dict) for table in wanted.values()):
        raise InputError(f"{path.name} needs a [method] or a [validation] table.")
    return wanted


def _is_synthetic(frame: pd.DataFrame | str | Path) -> bool:
    """Whether these are the features of a run on synthetic data."""
    if isinstance(frame, pd.DataFrame):
        return bool(frame.attrs.get("synthetic"))
    try:
        return Path(frame).name == "features.csv" and load_model(Path(frame).parent).synthetic
    except StudyError:
        return False


def _settings(method: Any, validation: Any) -> _Settings:
    try:
        return _Settings.model_validate(
            {
                "method": {"name": method} if isinstance(method, str) else method or {},
                "validation": {"scheme": validation}
                if isinstance(validation, str)
                else validation or {},
            }
        )
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise StudyError("\n".join(faults)) from None


def _names(given: Any) -> list[str]:
    if given is None:
        return []
    return [str(name) for name in (given if pd.api.types.is_list_like(given) else [given])]


def _in_time(column: pd.Series, start: Any, options: ReadOptions) -> tuple[pd.Series, Any]:
    """The column and the start of validation as local times, if the column holds dates."""
    if column.dtype.kind in "iuf":
        return column, start
    times = _local_times(column, options)
    if times.count() <= column.count() / 2:
        return column, start
    unread = times.isna() & column.notna() & (column.astype("str").str.strip() != "")
    if unread.any():
        raise InputError(
            f"Row {unread.to_numpy().argmax() + 1:,} of {column.name!r} is not a date."
        )
    # A year or a month means its first day.
    for ending in ("", "-01", "-01-01"):
        first = _local_times(pd.Series([f"{start}{ending}"]), options)[0]
        if pd.notna(first):
            return times, first
    raise InputError(f"{column.name!r} holds dates, so validate from one, such as 2022-01-01.")


def _local_times(column: pd.Series, options: ReadOptions) -> pd.Series:
    if column.dtype.kind == "M":
        local = column.dt.tz_convert(options.timezone) if column.dt.tz else column
        return local.dt.tz_localize(None)
    cells = pa.array(column.astype("str").str.strip().to_numpy(object, na_value=None), pa.string())
    written = parse_times(cells, options.day_first, serials=False)
    times = pd.Series(written.wall.astype("datetime64[us]"), column.index, name=column.name)
    times = times.where(written.valid)
    local = times.dt.tz_localize("UTC").dt.tz_convert(options.timezone).dt.tz_localize(None)
    return local.where(written.absolute, times)


def _with_concepts(dataset: Dataset) -> Dataset:
    if dataset.documents is None:
        return dataset
    counts = concept_counts(dataset.documents)
    if taken := [name for name in counts if name in dataset.predictors]:
        raise StudyError(f"The table already has the column {taken[0]!r}; drop or rename it.")
    known = {CONCEPT + concept.concept: concept for concept in concepts()}
    return replace(
        dataset,
        predictors=dataset.predictors.join(counts),
        text_columns=[*dataset.text_columns, *counts],
        domains={name: known[name].group or known[name].kind for name in counts},
        about=dataset.about
        | {
            "lexicon_version": lexicon_version(),
            "labels": {name: f"{known[name].label} (in text)" for name in counts},
        },
    )
