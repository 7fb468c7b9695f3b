"""What each role may have of a run. Rows and true small counts are for admins alone."""

import threading
from functools import lru_cache
from typing import Any

import orjson

from carecast.report import answer, report_files
from carecast.report.disclosure import is_small
from carecast.report.run import PERIODS, Run
from carecast_store import audit, runs
from carecast_store.principals import Principal
from carecast_store.spreadsheet import safe_csv
from carecast_workers.service import Service

_RESULTS = "results.json"
# What is not named here is left out, so that a new part of results.json cannot leak by default.
_ABOUT = ("unit", "periods", "data_end", "synthetic", "placeholder_costs", "lexicon_version")
_MEASURES = (
    "auc",
    "auc_ci",
    "mcfadden_r2",
    "aic",
    "brier",
    "calibration_slope",
    "calibration_slope_ci",
    "observed_expected",
)
_GAINS = {
    "development": ("mcfadden_r2", "aic"),
    "validation": ("validation_auc", "validation_auc_ci", "validation_mcfadden_r2", "delong_p"),
}
# Matplotlib's settings are the process's own.
_DRAWING = threading.Lock()


def results_for(service: Service, who: Principal, run_id: int) -> dict[str, Any] | None:
    """None until the run is done."""
    content = file_for(service, who, run_id, _RESULTS)
    return None if content is None else orjson.loads(content)


def names_for(service: Service, who: Principal, run_id: int) -> list[str]:
    """The run's files, but for the tables and plots that go with each report."""
    with service.database.read() as connection:
        stored = runs.file_names(connection, run_id)
    reports = [f"{folder}report.html" for folder in _folders(stored)]
    return sorted(reports + [name for name in stored if who.is_admin or name.endswith(_RESULTS)])


def file_for(service: Service, who: Principal, run_id: int, name: str) -> bytes | None:
    """None if there is no such file. PermissionError if it is not for this role."""
    with service.database.read() as connection:
        stored = runs.file_names(connection, run_id)
        folder = max(filter(name.startswith, _folders(stored)), key=len, default="")
        if name in stored and name != folder + _RESULTS and not who.is_admin:
            raise PermissionError
        content = runs.get_file(connection, run_id, name if name in stored else folder + _RESULTS)
    if content is None:
        return None
    if name not in stored:
        with _DRAWING:
            return _report(content, bool(folder)).get(name.removeprefix(folder))
    if name.endswith(".csv"):
        with service.database.write() as connection:
            audit.record(connection, who.name, "run.download", f"run {run_id}: {name}")
        return safe_csv(content)
    if who.is_admin:
        return content
    return orjson.dumps(_disclosed(Run(orjson.loads(content), bool(folder))))


def disclosed_headline(headline: dict[str, Any]) -> dict[str, Any]:
    """A run's line in a list, as its report would show it."""
    run = Run(headline)
    measurable = run.is_measurable("validation")
    aucs = {model: auc if measurable else None for model, auc in headline["auc"].items()}
    return {**headline, "cohort": _cohort(run), "auc": aucs}


def _folders(stored: list[str]) -> list[str]:
    return [name.removesuffix(_RESULTS) for name in stored if name.endswith(_RESULTS)]


@lru_cache(maxsize=32)
def _report(results: bytes, is_part: bool) -> dict[str, bytes]:
    return report_files(orjson.loads(results), is_part=is_part)


def _disclosed(run: Run) -> dict[str, Any]:
    """The main results, in the shape of results.json, with null for what the report hides."""

    def shown(period: str, measures: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
        return {name: measures.get(name) if run.is_measurable(period) else None for name in names}

    def model(fit: dict[str, Any]) -> dict[str, Any]:
        periods = {period: shown(period, fit[period], _MEASURES) for period in PERIODS}
        return {"variables": fit.get("variables"), **periods}

    gain = {"verdict": run.gain.get("verdict")}
    for period, names in _GAINS.items():
        gain |= shown(period, run.gain, names)
    return {
        "study": {name: run.get("study", name) for name in ("name", "title", "description")},
        **{name: run.get(name) for name in _ABOUT},
        "method": {"name": run.get("method", "name")},
        "cohort": _cohort(run),
        "models": {name: fit and model(fit) for name, fit in run.results["models"].items()},
        "text_gain": gain if run.gain else None,
        "warnings": answer.warnings(run),
    }


def _cohort(run: Run) -> dict[str, dict[str, int | None]]:
    def counts(period: str) -> dict[str, int | None]:
        rows, events = run.size(period)["n"], run.size(period)["events"]
        return {
            "n": None if is_small(rows) else run.shown(rows),
            "events": run.shown(events) if run.is_measurable(period) else None,
        }

    return {period: counts(period) for period in PERIODS}
