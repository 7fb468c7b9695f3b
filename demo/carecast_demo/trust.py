"""Write a synthetic trust as ordinary input files."""

from collections import Counter
from collections.abc import Callable
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

from carecast_demo import DEFAULT_PATIENTS
from carecast_demo.files import as_records, plain_files
from carecast_demo.mhsds import mhsds_files, mhsds_teams
from carecast_demo.simulation import simulate
from carecast_demo.timeline import Timeline

# Patients are simulated this many at a time, which bounds memory.
BLOCK = 5_000
_FORMATS = {"csv": plain_files, "mhsds": mhsds_files}
_YEARS = range(1900, 2201)


class TrustError(ValueError):
    """The trust cannot be written as asked. The message is meant for the user."""


def write_trust(
    folder: Path | str,
    patients: int = DEFAULT_PATIENTS,
    seed: int = 0,
    text_signal: float = 1.0,
    today: date | None = None,
    format: str = "csv",
    progress: Callable[[int], None] | None = None,
) -> dict[str, int]:
    """Write six years of care, and return the number of rows in each file, by its stem.

    `progress` is told how many patients are done so far. The files appear only once all are
    complete, and replace none but those of an earlier synthetic trust.
    """
    timeline = Timeline(today or date.today())
    _check_options(patients, seed, text_signal, timeline.today, format)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    counts: Counter[str] = Counter()
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        for block, first in enumerate(range(0, patients, BLOCK)):
            size = min(BLOCK, patients - first)
            tables = simulate(np.random.default_rng([seed, block]), size, timeline, text_signal)
            files = _FORMATS[format](as_records(tables, timeline, block + 1, first))
            if block == 0:
                files |= mhsds_teams() if format == "mhsds" else {}
                _protect_other_data(folder, files)
            for name, rows in files.items():
                with Path(scratch, f"{name}.csv").open("ab") as file:
                    options = csv.WriteOptions(include_header=block == 0, quoting_header="none")
                    csv.write_csv(rows, file, options)
                counts[name] += len(rows)
            if progress:
                progress(first + size)
        for file_path in Path(scratch).iterdir():
            file_path.replace(folder / file_path.name)
    return dict(counts)


def _check_options(patients: int, seed: int, text_signal: float, today: date, format: str) -> None:
    if patients < 1:
        raise TrustError(f"patients must be at least 1, not {patients}")
    if seed < 0:
        raise TrustError(f"the seed must be 0 or more, not {seed}")
    if not 0 <= text_signal <= 10:
        raise TrustError(f"the text signal must be from 0 to 10, not {text_signal}")
    if today.year not in _YEARS:
        raise TrustError(f"today must be in the years {_YEARS[0]} to {_YEARS[-1]}, not {today}")
    if format not in _FORMATS:
        raise TrustError(f"the format must be {' or '.join(_FORMATS)}, not {format!r}")


def _protect_other_data(folder: Path, files: dict[str, pa.Table]) -> None:
    """Refuse to replace a file unless it has the same header and a synthetic patient."""
    for name, rows in files.items():
        path = folder / f"{name}.csv"
        if not path.exists():
            continue
        header = ",".join(rows.column_names).encode() + b"\n"
        with path.open("rb") as file:
            first, second = file.readline(len(header)), file.readline(200)
        has_patients = {"patient_id", "LocalPatientId"} & set(rows.column_names)
        if first != header or (second and has_patients and b'"SYN' not in second):
            raise TrustError(
                f"{path} is not from a synthetic trust and would be replaced: choose another folder"
            )
