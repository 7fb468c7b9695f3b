"""Monitoring: whether a live model is still right, and whether its data are still the same."""

import math
import statistics
from datetime import date
from typing import Annotated, Any

from fastapi import Form, Request, Response

from carecast.pages.addresses import go_to
from carecast.pages.charts import Chart, Series
from carecast.pages.overviews import overview
from carecast.pages.rendering import render
from carecast.report.disclosure import is_small
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import TheService
from carecast_store import summaries
from carecast_store.sql import Row

router = guarded_router(include_in_schema=False, dependencies=allow("clinician", "researcher"))
_UNKNOWN = (None, None)


@router.get("/monitoring")
def monitoring(request: Request, service: TheService, study: str = "") -> Response:
    shown = overview(service, study, "monitoring")
    if shown["summary"]:
        review = shown["summary"].content
        months = [_month(row) for row in review["months"]]
        charts = _outcome_charts(months, review["validation_auc"]) | _feed_charts(review["feed"])
        shown |= {"review": review, "months": months, "charts": charts}
    return render(request, "monitoring.html", **shown)


@router.post("/monitoring/refresh")
def refresh(service: TheService, back: Annotated[str, Form()] = "/monitoring") -> Response:
    with service.database.write() as connection:
        summaries.request_refresh(connection)
    service.wake()
    return go_to(back)


def _month(row: Row) -> Row:
    """Nothing is said of a month with only a handful of patients."""
    row = row | {"label": f"{date.fromisoformat(row['month'] + '-01'):%b %Y}"}
    if is_small(row["scored"]):
        row |= {"flag_rate": None, "flag_rate_ci": _UNKNOWN}
    return row


def _without_part_months(months: list[Row], count: str) -> list[Row]:
    """The first or last may hold only a few days, which would be drawn as a collapse."""
    least = statistics.median(row[count] for row in months) / 2 if months else 0
    return [row for at, row in enumerate(months) if 0 < at < len(months) - 1 or row[count] >= least]


def _outcome_charts(months: list[Row], validation_auc: float | None) -> dict[str, Chart]:
    def measured(label: str, rows: list[Row], key: str) -> Series:
        return Series(label, "main", [row[key] for row in rows], [row[f"{key}_ci"] for row in rows])

    matured = _without_part_months([r for r in months if not is_small(r["matured"])], "matured")
    scored = _without_part_months(months, "scored")
    labels = [row["label"] for row in matured]
    counts = [
        Series("Observed", "main", [row["observed"] for row in matured]),
        Series("Expected", "reference", [row["expected"] for row in matured]),
    ]
    aucs = [measured("AUC, with 95% interval", matured, "auc")]
    if validation_auc and any(aucs[0].values):
        aucs.append(Series("At validation", "reference", [validation_auc] * len(matured)))
    flagged = [measured("Flagged, with 95% interval", scored, "flag_rate")]
    ends = [end for row in matured for end in (row["auc"], *row["auc_ci"]) if end is not None]
    lowest = max(min(ends, default=1), 0)
    return {
        "cases": Chart(labels, counts),
        "auc": Chart(labels, aucs, floor=min(0.5, math.floor(5 * lowest) / 5), ceiling=1),
        "flagged": Chart([row["label"] for row in scored], flagged, is_share=True),
    }


def _feed_charts(feed: dict[str, Any]) -> dict[str, Chart]:
    weeks = feed["weeks"] if any(week["notes"] for week in feed["weeks"]) else []
    labels = [f"{date.fromisoformat(week['week']):%b %Y}" for week in weeks]
    density = [week["mentions"] / week["notes"] if week["notes"] else None for week in weeks]
    return {
        "notes": Chart(labels, [Series("Notes", "main", [week["notes"] for week in weeks])]),
        "mentions": Chart(labels, [Series("Mentions per note", "main", density)]),
    }
