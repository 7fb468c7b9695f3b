"""Can the default method be trusted? Simulated cohorts, and the public tables if they are here."""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cohorts import simulate
from benchmarks.measure import Figure
from carecast_models.evaluation.calibration import calibration_line
from carecast_models.evaluation.discrimination import auc, compare_aucs
from carecast_models.fitting.procedure import develop
from carecast_models.fitting.sample import Sample
from carecast_models.method import Method

DATA = Path(__file__).parents[2] / "shared" / "data"
_NEISS = {"date": "index_date", "text": "text_masked", "drop": ["text", "hospital"]}
# How each table is split, and the untuned baseline's AUCs without and with text.
TABLES: dict[str, tuple[dict[str, Any], list[float]]] = {
    "ktas": ({"site": "site", "validate_on": "regional", "text": "text"}, [0.773, 0.803]),
    "meps": ({"date": "index_date", "validate_from": "2022-12-31", "drop": "panel"}, [0.862]),
    "neiss": (_NEISS | {"validate_from": "2020-01-01"}, [0.878, 0.896]),
    "neiss_cspine": (_NEISS | {"validate_from": "2018-01-01"}, [0.719, 0.790]),
    "diabetes130": ({"date": "id", "id": "id", "validate_from": 205666123}, [0.649]),
    "vaers": ({"date": "index_date", "validate_from": "2006", "text": "text"}, [0.692, 0.947]),
}
# Rows and event rates of Colling et al.'s three cohorts; the first also stands for a small trust.
_SHAPES = [(808, 0.25), (1650, 0.15), (4494, 0.1)]


def run(quick: bool) -> list[Figure]:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return [
            *_noise(15 if quick else 100),
            *_signal(9 if quick else 60),
            *(_public_tables(2 if quick else len(TABLES)) if DATA.exists() else ()),
        ]


def _later(seed: int, text_signal: float, *methods: str) -> tuple[np.ndarray, list[dict]]:
    """A cohort's later outcomes, and the risks that each method's models give those rows."""
    rows, rate = _SHAPES[seed % len(_SHAPES)]
    dataset = simulate(seed, rows, text_signal=text_signal, rate=rate)
    sample = Sample.of(dataset)
    earlier, later = sample.take(dataset.in_development), sample.take(~dataset.in_development)
    fits = [develop(earlier, Method.model_validate({"name": name}), 0) for name in methods]
    return later.outcome, [
        {name: fit.model.risk_of(later.inputs) for name, fit in own.items()} for own in fits
    ]


def _noise(cohorts: int) -> list[Figure]:
    gains = []
    for seed in range(cohorts):
        outcome, (risks,) = _later(seed, 0, "penalised")
        gains.append(compare_aucs(outcome, risks["text"], risks["structured"]))
    helps = sum(gain.interval[0] > 0 for gain in gains)
    lost = -float(np.mean([gain.value for gain in gains]))
    detail = f"{cohorts} simulated cohorts with 60 columns of pure-noise text"
    return [
        Figure("Noise text said to help", 100 * helps / cohorts, "%", 5, detail, True),
        Figure("AUC lost to noise text", lost, "AUC", 0.005, detail, True),
    ]


def _signal(cohorts: int) -> list[Figure]:
    measured = []
    for seed in range(cohorts):
        outcome, methods = _later(seed, 1, "penalised", "paper")
        risks = [own["text"] for own in methods]
        measured.append(
            [auc(outcome, risk).value for risk in risks]
            + [calibration_line(outcome, risk, None)[1].value for risk in risks]
        )
    ours, paper, slope, paper_slope = np.mean(measured, axis=0)
    detail = f"means of {cohorts} simulated cohorts with informative text"
    return [
        Figure(
            "Later AUC over the paper's method",
            ours - paper,
            "AUC",
            0,
            f"{ours:.3f} against {paper:.3f}, {detail}",
        ),
        Figure(
            "Calibration slope's distance from 1",
            abs(slope - 1),
            "",
            0.1,
            f"{slope:.2f}, and {paper_slope:.2f} by the paper's method, {detail}",
            True,
        ),
    ]


def _public_tables(count: int) -> list[Figure]:
    from carecast import compare

    figures = []
    for name, (split, baselines) in list(TABLES.items())[:count]:
        models = compare(DATA / name / "table.csv.gz", "outcome", **split).results["models"]
        for model, baseline in zip(("structured", "text"), baselines, strict=False):
            ours = models[model]["validation"]["auc"]
            least = -0.03 if name == "ktas" else -0.005
            detail = f"{ours:.3f} against {baseline:.3f}"
            figures.append(Figure(f"{name}, {model} model", ours - baseline, "AUC", least, detail))
    if count == len(TABLES):
        mean = float(np.mean([figure.value for figure in figures]))
        detail = f"over the untuned baseline, in {len(figures)} comparisons"
        figures.append(Figure("Mean gain on the public tables", mean, "AUC", 0, detail))
    return figures
