"""Loading beside pandas' `read_csv` and `to_sql`, and the memory that a large notes file takes."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.measure import Figure, command_cost, timed
from carecast_demo.trust import write_trust
from carecast_store.reading import ReadOptions
from carecast_store.records import RECORDED_AT, TABLES
from carecast_workers.loading import load_files
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.servers import Postgres
from tests.support import CARECAST


def run(quick: bool) -> list[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = write_trust(folder, 2_000 if quick else 10_000, seed=11)
        return [_beside_pandas(folder, rows), _large_notes(folder, 0.02 if quick else 2)]


def _beside_pandas(folder: Path, rows: dict[str, int]) -> Figure:
    paths = [folder / f"{name}.csv" for name in rows if name != "notes"]
    with Postgres(durable=True) as postgres:

        def seconds(load: Callable[[Service], object]) -> float:
            with Service(Settings(database_url=postgres.new_database())) as service:
                return timed(lambda: load(service), time.perf_counter)

        ours = seconds(lambda service: load_files(service, paths, ReadOptions()))
        theirs = seconds(lambda service: [_to_sql(service, path) for path in paths])
    count = sum(rows[path.stem] for path in paths)
    detail = f"{count:,} rows into the same PostgreSQL tables: {ours:.1f} s, pandas {theirs:.1f} s"
    return Figure("Structured rows against pandas", theirs / ours, "x", 2, detail)


def _to_sql(service: Service, path: Path) -> None:
    """The least that fills the same table: no check, time zone or further column."""
    table = TABLES[path.stem]
    columns = {column.name: column.type for column in (*table.columns, RECORDED_AT)}
    text = [name for name, kind in columns.items() if kind == "text"]
    frame = pd.read_csv(path, usecols=columns.__contains__, dtype=dict.fromkeys(text, str))
    frame["row_key"], frame["arrival"] = frame[table.key[0]], 1
    for name in table.key[1:]:
        frame["row_key"] += "\x1f" + frame[name]
    for name in frame.columns.intersection(list(columns)):
        if columns[name] == "time":
            times = pd.to_datetime(frame[name], format="ISO8601", utc=True).dt.as_unit("us")
            frame[name] = times.astype("int64").astype("Int64").where(times.notna())
        elif columns[name] == "flag":
            frame[name] = frame[name].astype("boolean")
    with service.database.write() as connection:
        frame.to_sql(table.name, connection, if_exists="append", index=False, chunksize=20_000)


def _large_notes(folder: Path, gigabytes: float) -> Figure:
    """Scanned letters' worth of text, with few concepts: it is memory that is being measured."""
    path, filler = folder / "notes_large.csv", "The appointment letter was sent by post. " * 100
    with path.open("w") as file:
        file.write("note_id,patient_id,time,text\n")
        for number in range(int(gigabytes * 1e9 / len(filler))):
            file.write(f"n{number},p{number // 10},2024-01-01,Low mood. {filler}\n")
    size = path.stat().st_size / 1e9
    cost = command_cost(CARECAST, "load", path, env={"CARECAST_HOME": folder / "home"})
    detail = f"{size:.2f} GB loaded and read in {cost.seconds:.0f} s; the largest process's peak"
    return Figure("Memory for a large notes file", cost.peak_gigabytes, "GB", 1, detail, True)
