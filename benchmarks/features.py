"""Building predictors, beside timeseriesflattener: same events, same answers, one core each."""

import contextlib
import io
import os
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

from benchmarks.measure import Figure, timed

DAY = 86_400_000_000
FIRST_DAY, DAYS = 18_000, 1_500
SIGNALS = ("a", "b", "c", "d")
WINDOWS = (90, 365)
AGGREGATES = ("count", "sum", "mean", "min", "max")
PREDICTORS = [(s, w, a) for s in SIGNALS for w in WINDOWS for a in AGGREGATES]
# Index times for each patient (whose events rise in step), and whether ids come as text, as
# they do from the store. With ids already numbered, the peer is at its best.
HISTORIES = {
    "sparse histories": (1, True),
    "dense histories": (10, True),
    "sparse histories with numbered ids": (1, False),
}


class Size(NamedTuple):
    index_times: int
    events: int
    per_patient: int
    text_ids: bool

    @property
    def patients(self) -> int:
        return self.index_times // self.per_patient


Work = Callable[[], list[np.ndarray]]


def patient_ids(size: Size) -> list[str]:
    return [f"P{patient:07}" for patient in range(size.patients)]


def index_times(size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Midnights, where both tools mean the same by a window."""
    gaps = np.random.default_rng(0).integers(
        1, DAYS // size.per_patient, (size.patients, size.per_patient)
    )
    patients = np.repeat(np.arange(size.patients, dtype=np.int32), size.per_patient)
    return patients, (FIRST_DAY + gaps.cumsum(axis=1).ravel()) * DAY


def events(size: Size, signal: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Patients, times and values, in no order."""
    random, count = np.random.default_rng(ord(signal)), size.events // len(SIGNALS)
    times = random.integers(FIRST_DAY * DAY, (FIRST_DAY + DAYS) * DAY, count)
    return random.integers(0, size.patients, count), times, random.gamma(2, 10, count).round(2)


def carecast(size: Size) -> Work:
    import pandas as pd

    from carecast_models.features.predictors import compute_columns, list_columns
    from carecast_models.features.seen import Moments
    from carecast_models.features.tables import Records
    from carecast_models.features.view import View
    from carecast_models.study import check_study

    kind = "str" if size.text_ids else "category"
    ids, signals = pd.array(patient_ids(size), dtype=kind), pd.array(SIGNALS, dtype=kind)

    def observations(signal: str) -> pd.DataFrame:
        patients, times, values = events(size, signal)
        names = signals.take(np.full(len(times), SIGNALS.index(signal)))
        stamps = pd.DatetimeIndex(times.view("M8[us]"), tz="UTC")
        columns = {"patient_id": ids.take(patients), "time": stamps, "name": names, "value": values}
        return pd.DataFrame(columns, copy=False)

    frames = {
        "patients": pd.DataFrame({"patient_id": ids}),
        "observations": pd.concat(map(observations, SIGNALS), ignore_index=True),
    }
    predictors = {
        f"{signal}_{aggregate}_{days}": {
            "table": "observations",
            "where": {"name": signal},
            "window": f"{days} days",
            "aggregate": aggregate,
            **({} if aggregate == "count" else {"column": "value"}),
        }
        for signal, days, aggregate in PREDICTORS
    }
    study = check_study(
        {
            "name": "benchmark",
            "cohort": {"entry": "contact"},
            "outcome": {"label": "a stay", "horizon": "1 day", "add": [{"table": "stays"}]},
            "predictors": predictors,
        }
    )
    patients, times = index_times(size)

    def work() -> list[np.ndarray]:
        view = View(Records(frames, "UTC"), study, Moments(patients, times, times, times, patients))
        return list(compute_columns(view, list_columns(study.predictors).values()).values())

    return work


def flattener(size: Size) -> Work:
    """Its events are split by signal beforehand, untimed."""
    os.environ["POLARS_MAX_THREADS"] = "1"
    import polars as pl
    from timeseriesflattener import Flattener, PredictionTimeFrame, PredictorSpec, ValueFrame
    from timeseriesflattener.aggregators import strings_to_aggregators

    ids = pl.Series(patient_ids(size) if size.text_ids else np.arange(size.patients, dtype="i4"))

    def frame(
        patients: np.ndarray, times: np.ndarray, column: str, **more: np.ndarray
    ) -> pl.DataFrame:
        return pl.DataFrame({"entity_id": ids[patients], column: times.view("M8[us]"), **more})

    wanted = frame(*index_times(size), "pred_timestamp")
    by_signal = {}
    for signal in SIGNALS:
        patients, times, values = events(size, signal)
        by_signal[signal] = frame(patients, times, "timestamp", **{f"signal_{signal}": values})

    def work() -> list[np.ndarray]:
        specs = [
            PredictorSpec(
                ValueFrame(values),
                [timedelta(days) for days in WINDOWS],
                strings_to_aggregators(AGGREGATES, "timestamp"),
                fallback=np.nan,
            )
            for values in by_signal.values()
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            table = Flattener(PredictionTimeFrame(wanted)).aggregate_timeseries(specs).df
        table = table.sort("entity_id", "pred_timestamp")
        names = (f"pred_signal_{s}_within_0_to_{w}_days_{a}_fallback_nan" for s, w, a in PREDICTORS)
        return [table[name].to_numpy() for name in names]

    return work


def measure(side: Callable[[Size], Work], size: Size) -> tuple[float, float, np.ndarray]:
    """CPU seconds, the process's peak memory in MB with its input, and the predictors."""
    work, columns = side(size), []
    seconds = timed(lambda: columns.extend(work()))
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, np.array(columns)


def in_own_process(side: Callable[[Size], Work], size: Size) -> tuple[float, float, np.ndarray]:
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        return pool.submit(measure, side, size).result()


def run(quick: bool) -> list[Figure]:
    figures = []
    for history, shape in list(HISTORIES.items())[: 1 if quick else None]:
        size = Size(100_000, 5_000_000, *shape)
        seconds, memory, ours = in_own_process(carecast, size)
        peer_seconds, peer_memory, theirs = in_own_process(flattener, size)
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)
        about = (
            f"{size.index_times:,} index times × {size.events:,} events × {len(PREDICTORS)} "
            f"predictors, {size.patients:,} patients"
        )
        figures += [
            Figure(
                f"Features, {history}: speed against timeseriesflattener",
                peer_seconds / seconds,
                "×",
                3,
                f"{about}: {seconds:.2f} CPU s against {peer_seconds:.2f}",
            ),
            Figure(
                f"Features, {history}: memory against timeseriesflattener",
                memory / peer_memory,
                "×",
                1,
                f"{about}: peak {memory:,.0f} MB against {peer_memory:,.0f}",
                lower_is_better=True,
            ),
        ]
    return figures
