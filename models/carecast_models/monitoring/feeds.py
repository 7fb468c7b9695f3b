"""Signs that a feed has stopped or a note template has changed, from counts alone."""

from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

ALL_MENTIONS = "all mentions"
_BASELINE_WEEKS, _FEWEST_BASELINE_WEEKS = 12, 4
# A change older than this has become the usual. A stopped feed never does.
_RECENT_WEEKS = 12
# Halved or doubled, and far outside the usual scatter: a holiday week is neither.
_FACTOR, _STANDARD_ERRORS = 2, 5


class _Change(NamedTuple):
    start: int
    usual: float
    recent: float


def feed_changes(
    notes: pd.Series,
    mentions: pd.DataFrame | None = None,
    *,
    today: date,
) -> list[dict[str, Any]]:
    """Changes that still hold in the latest complete week, the feed's own first.

    `notes` is a count indexed by date, and `mentions` a column of counts for each concept.
    Any date within a week will do, and a week that is absent had none.
    """
    volume = _by_week(notes.to_frame(), today).iloc[:, 0]
    if not volume.any():
        return []
    volume = volume.loc[volume.index[volume > 0][0] :]
    findings = _volume_changes(volume)
    if mentions is not None and len(mentions.columns):
        volume = volume[volume > 0]
        counts = _by_week(mentions, today).reindex(volume.index, fill_value=0)
        findings += _mention_changes(counts, volume)
    return findings


def _by_week(counts: pd.DataFrame, today: date) -> pd.DataFrame:
    """Every complete week, with no gaps."""
    weeks = pd.DatetimeIndex(counts.index).tz_localize(None).to_period("W")
    totals = counts.groupby(weeks).sum()
    last = pd.Period(today, "W") - 1
    first = totals.index.min() if len(totals) else last
    return totals.reindex(pd.period_range(first, last), fill_value=0).astype(float)


def _volume_changes(volume: pd.Series) -> list[dict[str, Any]]:
    counts = volume.to_numpy()
    silent_from = int(np.flatnonzero(counts)[-1]) + 1
    usual = counts[max(silent_from - _BASELINE_WEEKS, 0) : silent_from].mean()
    # At this many expected, a silence is beyond chance.
    if usual * (len(counts) - silent_from) >= 10:
        finding = _finding("stopped", "notes", _Change(silent_from, usual, 0), volume)
        finding["message"] = (
            f"No notes have arrived for any week since the one beginning {finding['since']}; "
            f"about {usual:,.0f} a week were usual. Check that the feed is running."
        )
        return [finding]
    change = _lasting_changes(counts[:, None], np.ones(len(counts))).get(0)
    if change is None:
        return []
    fell = change.recent < change.usual
    finding = _finding("fewer" if fell else "more", "notes", change, volume)
    finding["message"] = (
        f"Notes {'fell' if fell else 'rose'} from about {change.usual:,.0f} to "
        f"{change.recent:,.0f} a week, from {finding['since']}. Check whether "
        f"{'a team or system has stopped sending' if fell else 'a source was added or sent twice'}."
    )
    return [finding]


def _mention_changes(counts: pd.DataFrame, volume: pd.Series) -> list[dict[str, Any]]:
    series = [ALL_MENTIONS, *counts.columns]
    table = np.column_stack([counts.sum(axis=1), counts])
    findings = []
    for column, change in _lasting_changes(table, volume.to_numpy()).items():
        fell = change.recent < change.usual
        finding = _finding("fewer" if fell else "more", series[column], change, volume)
        subject = f"Mentions of {str(series[column]).replace('_', ' ')}" if column else "Mentions"
        finding["message"] = (
            f"{subject} {'fell' if fell else 'rose'} from {100 * change.usual:,.1f} to "
            f"{100 * change.recent:,.1f} per 100 notes, from {finding['since']}. "
            "Check whether a note template has changed."
        )
        findings.append(finding)
    return findings


def _finding(kind: str, series: str, change: _Change, volume: pd.Series) -> dict[str, Any]:
    return {
        "kind": kind,
        "series": series,
        "since": volume.index[change.start].start_time.date().isoformat(),
        "usual": float(change.usual),
        "recent": float(change.recent),
    }


def _lasting_changes(counts: np.ndarray, exposure: np.ndarray) -> dict[int, _Change]:
    """For each column whose rate per `exposure` has changed, the likeliest start of the change."""
    changes: dict[int, _Change] = {}
    strongest = np.full(counts.shape[1], float(_STANDARD_ERRORS))
    first = max(len(counts) - _RECENT_WEEKS, _FEWEST_BASELINE_WEEKS)
    for start in range(first, len(counts)):
        before = slice(max(start - _BASELINE_WEEKS, 0), start)
        sizes = exposure[before].sum(), exposure[start:].sum()
        usual, recent = counts[before].sum(axis=0) / sizes[0], counts[start:].sum(axis=0) / sizes[1]
        latest = counts[-1] / exposure[-1]
        # The square root of a Poisson count has variance 1/4; real counts scatter more.
        scatter = np.sqrt(counts[before]) - np.sqrt(np.outer(exposure[before], usual))
        variance = np.maximum((scatter**2).sum(axis=0) / (len(scatter) - 1), 0.25)
        error = np.sqrt(variance * (1 / sizes[0] + 1 / sizes[1]))
        strength = np.abs(np.sqrt(recent) - np.sqrt(usual)) / error
        large = (np.maximum(recent, latest) * _FACTOR <= usual) | (
            np.minimum(recent, latest) >= usual * _FACTOR
        )
        for column in np.flatnonzero(large & (strength > strongest)):
            strongest[column] = strength[column]
            changes[int(column)] = _Change(start, usual[column], recent[column])
    return dict(sorted(changes.items()))
