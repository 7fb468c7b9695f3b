"""Why a score is what it is: the largest contributions, and the mentions behind text ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from carecast_models.features import ranges
from carecast_models.features.measuring import events
from carecast_models.features.predictors import Column, Naming, rows_behind
from carecast_models.features.view import View

CONTRIBUTIONS = 10
# However small, this many of the text contributions that raise the risk are among them.
TEXT_CONTRIBUTIONS = 3
EVIDENCE = 5


def plain_rows(columns: Mapping[str, np.ndarray], size: int) -> list[dict[str, Any]]:
    """A dict for each row, fit for JSON: missing values are None."""
    plain = np.empty((len(columns), size), object)
    for row, values in zip(plain, columns.values(), strict=True):
        row[:] = values
        row[values != values] = None
    return [dict(zip(columns, row, strict=True)) for row in plain.T.tolist()]


def _evidence(view: View, column: Column) -> dict[int, list[dict[str, int]]]:
    """By slot: the latest mentions that a column counts, a copied passage once."""
    seen, mentions = rows_behind(view, column), view.records.mentions
    # Of a passage's mentions within one note, the first is shown, however they were listed.
    notes = ranges.starts_group(mentions.note[seen.rows]).cumsum()
    start, end = (mentions.integers(name, seen.rows) for name in ("start", "end"))
    seen = events(seen.take(np.lexsort((end, start, notes)))).slot_by_slot()
    places = np.array([mentions.integers(name, seen.rows) for name in ("note_row", "start", "end")])
    order = np.lexsort((*places[::-1], -mentions.time[seen.rows], seen.first))
    slots = seen.first[order]
    order = order[np.arange(len(order)) - np.searchsorted(slots, slots) < EVIDENCE]
    found: dict[int, list[dict[str, int]]] = {}
    for slot, (note_row, start, end) in zip(
        seen.first[order].tolist(), places.T[order].tolist(), strict=True
    ):
        found.setdefault(slot, []).append({"note_row": note_row, "start": start, "end": end})
    return found


def explain(
    view: View,
    columns: Mapping[str, Column],
    variables: list[str],
    contributions: np.ndarray,
    inputs: list[dict[str, Any]],
) -> list[list[dict[str, Any]]]:
    """For each index time, its largest contributions in order of size."""
    is_text = np.array(
        [name not in columns or columns[name].predictor.is_text for name in variables], bool
    )
    priority = np.abs(contributions)
    raising = np.where(is_text, np.maximum(contributions, 0), 0)
    best_text = np.argsort(np.argsort(-raising, axis=1, kind="stable"), axis=1) < TEXT_CONTRIBUTIONS
    priority[best_text & (raising > 0)] = np.inf
    largest = np.argsort(-priority, axis=1, kind="stable")[:, :CONTRIBUTIONS]

    naming, labels, evidence = Naming(view.records, view.study), {}, {}
    for place in np.unique(largest).tolist():
        column = columns.get(variables[place])
        labels[place] = naming.label(column) if column else variables[place].capitalize()
        if column and column.predictor.table == "mentions":
            evidence[place] = _evidence(view, column)
    return [
        [
            {
                "variable": variables[place],
                "label": labels[place],
                "value": inputs[slot].get(variables[place]),
                "contribution": amount,
                "is_text": bool(is_text[place]),
                "evidence": evidence.get(place, {}).get(slot, []),
            }
            for place, amount in sorted(
                zip(places, contributions[slot, places].tolist(), strict=True),
                key=lambda pair: -abs(pair[1]),
            )
            if amount
        ]
        for slot, places in enumerate(largest.tolist())
    ]
