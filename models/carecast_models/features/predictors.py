"""Predictor columns. Research and live scoring both get theirs here."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from carecast_models.clock import Duration
from carecast_models.errors import StudyError
from carecast_models.features.columns import column_values
from carecast_models.features.measuring import aggregate, by_level, select, window_of
from carecast_models.features.seen import Seen
from carecast_models.features.tables import Records
from carecast_models.features.values import Values, from_names
from carecast_models.features.view import View
from carecast_models.fitting.inputs import MISSING
from carecast_models.study import Study
from carecast_models.study.measures import Predictor

# Levels are aggregated together, up to this many slots at a time.
_SLOTS = 1 << 21
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\s*\n\s*")


@dataclass(frozen=True)
class Column:
    """A predictor, or one level of a predictor that is split."""

    name: str
    source: str
    predictor: Predictor
    level: str | None = None


def list_columns(predictors: Mapping[str, Predictor]) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for source, predictor in predictors.items():
        for level in predictor.levels or [] if predictor.split else [None]:
            name = source if level is None else f"{source}_{level.replace(' ', '_')}"
            if name in columns:
                raise StudyError(f"Two predictors would both be called {name!r}. Rename one.")
            columns[name] = Column(name, source, predictor, level)
    return columns


def _split_rows(view: View, predictor: Predictor) -> tuple[Seen, Values]:
    assert predictor.split
    seen = select(view, predictor)
    seen = view.marking_entry(seen) if predictor.split == "entry" else seen
    return seen, column_values(view, seen, predictor.table, predictor.split).categories()


def _level_places(values: Values, levels: list[str]) -> np.ndarray:
    places = {level: place for place, level in enumerate(levels)}
    return np.array([*(places.get(name, -1) for name in values.names), -1], np.int32)[values.data]


def learn(view: View, predictor: Predictor) -> Predictor:
    """Settle, from development rows, what a predictor leaves open: its levels and its type."""
    learnt: dict[str, object] = {}
    if predictor.split and predictor.levels is None:
        seen, values = _split_rows(view, predictor)
        pairs = values.data.astype(np.int64) << 32 | view.moments.patient[seen.first]
        patients = np.bincount(pd.unique(pairs[values.present]) >> 32)
        names = values.names
        learnt["levels"] = [names[i] for i in np.flatnonzero(patients >= predictor.min_patients)]
    if predictor.type is None and predictor.aggregate in ("latest", "earliest"):
        values = aggregate(view, select(view, predictor), predictor)
        numeric = not np.isnan(values.numbers()[values.present]).any()
        named = isinstance(predictor.otherwise, str) and not predictor.bands
        learnt["type"] = "number" if numeric and not named else "category"
    return predictor.model_copy(update=learnt)


def band_names(edges: list[float]) -> list[str]:
    """Each band runs from its edge up to the next; the last is open."""
    whole = all(edge.is_integer() for edge in edges)

    def between(low: float, high: float) -> str:
        if not whole:
            return f"{low:g} to under {high:g}"
        return f"{low:g}" if high - low == 1 else f"{low:g} to {high - 1:g}"

    return [
        f"under {edges[0]:g}",
        *(between(*pair) for pair in pairwise(edges)),
        f"{edges[-1]:g} or more",
    ]


def _finish(values: Values, predictor: Predictor) -> np.ndarray:
    """Numbers, or objects for a category."""
    otherwise = predictor.otherwise
    if predictor.type != "category" or predictor.bands:
        numbers = values.numbers()
        if isinstance(otherwise, float):
            numbers = np.where(np.isnan(numbers), otherwise, numbers)
        if predictor.cap is not None:
            numbers = np.minimum(numbers, predictor.cap)
        if not predictor.bands:
            return numbers.astype(np.int32) if numbers.dtype.kind == "i" else numbers
        bands = np.where(np.isnan(numbers), -1, np.searchsorted(predictor.bands, numbers, "right"))
        values = from_names(bands, band_names(predictor.bands))
    texts = values.texts()
    if otherwise is not None:
        texts[~values.present] = otherwise if isinstance(otherwise, str) else f"{otherwise:g}"
    return texts


def _compute(view: View, predictor: Predictor, levels: list[str]) -> Iterator[np.ndarray]:
    if not predictor.split:
        yield _finish(aggregate(view, select(view, predictor), predictor), predictor)
        return
    seen, values = _split_rows(view, predictor)
    places = _level_places(values, levels)
    step = max(1, _SLOTS // max(seen.size, 1))
    for start in range(0, len(levels), step):
        count = min(step, len(levels) - start)
        block = aggregate(view, by_level(seen, places - start, count), predictor)
        yield from _finish(block, predictor).reshape(count, seen.size)


def compute_columns(view: View, columns: Collection[Column]) -> dict[str, np.ndarray]:
    """Each column's value at each of the view's index times."""
    sources: dict[str, list[Column]] = {}
    for column in columns:
        sources.setdefault(column.source, []).append(column)

    def shared_rows(group: list[Column]) -> tuple[str, str, str]:
        predictor = group[0].predictor
        return predictor.table, str(window_of(view, predictor)), str(predictor.where)

    computed: dict[str, np.ndarray] = {}
    # The view keeps its latest rows, so predictors that share them go together.
    for group in sorted(sources.values(), key=shared_rows):
        levels = [column.level for column in group if column.level is not None]
        results = _compute(view, group[0].predictor, levels)
        computed.update(zip((column.name for column in group), results, strict=True))
    return {column.name: computed[column.name] for column in columns}


def categories_of(view: View, name: str) -> np.ndarray:
    """As text, the column of `predictors` or `describe` by which rows are set apart."""
    study = view.study
    predictor = (study.predictors | study.describe)[name].model_copy(update={"type": "category"})
    texts = next(_compute(view, predictor, []))
    return np.where(pd.isna(texts), MISSING, texts)


def rows_behind(view: View, column: Column) -> Seen:
    if column.level is None:
        return select(view, column.predictor)
    seen, values = _split_rows(view, column.predictor)
    return seen.take(_level_places(values, [column.level]) == 0)


def documents(view: View) -> pd.Series:
    """The notes in each look-back as one text, with a sentence that is copied forward once."""
    seen = view.window("notes", view.study.look_back)
    seen = seen.take(seen.table.in_order(seen.rows)).slot_by_slot()
    by_slot = seen.rows[np.argsort(seen.first, kind="stable")]
    texts = seen.table.frame["text"].array if len(by_slot) else None
    joined = []
    for rows in np.split(by_slot, seen.count().cumsum())[:-1]:
        notes = "\n".join(texts.take(rows)) if texts is not None else ""
        joined.append("\n".join(dict.fromkeys(_SENTENCE_END.split(notes))))
    return pd.Series(joined, dtype="str")


class Naming:
    """Plain labels and text domains for columns."""

    def __init__(self, records: Records, study: Study) -> None:
        mentions = records.mentions
        self._concepts = {name: mentions.of_concepts(name) for name in ("label", "group", "kind")}
        self._look_back = study.look_back

    def label(self, column: Column) -> str:
        predictor, level = column.predictor, column.level
        label = predictor.label or column.source.replace("_", " ").capitalize()
        if level is not None:
            shown = self._concepts["label"].get(level) if predictor.split == "concept" else None
            shown = shown or level.replace("_", " ")
            if shown[1:2].islower() and not label.startswith("{}"):
                shown = shown[0].lower() + shown[1:]
            label = label.replace("{}", shown) if "{}" in label else f"{label}: {shown}"
        window = self._look_back if predictor.window is None else predictor.window
        timeless = predictor.table in ("patients", "index") or {"entry", "open"} & {
            name for name, condition in predictor.where.items() if condition.one_of == ["true"]
        }
        if type(window) is Duration and window and not timeless and predictor.skip is None:
            return f"{label} (past {window})"
        return label

    def domain(self, column: Column) -> str | None:
        predictor, level = column.predictor, column.level
        if predictor.domain or level is None or predictor.table != "mentions":
            return predictor.domain
        if predictor.split == "concept":
            return self._concepts["group"].get(level) or self._concepts["kind"].get(level)
        return level
