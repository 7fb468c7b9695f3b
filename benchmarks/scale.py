"""Each stage at 10,000 and 100,000 patients, on both databases.

For one size, stage by stage: python -m benchmarks.scale PATIENTS sqlite|postgresql [STUDY...]
"""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import psycopg

from benchmarks.measure import Cost, Figure, command_cost
from benchmarks.pages import response_times
from carecast_models.study import builtin_studies
from tests.servers import Postgres
from tests.support import CARECAST

Env = Mapping[str, object]


def run(quick: bool) -> list[Figure]:
    return list(_figures(3_000 if quick else 10_000))


def _figures(size: int) -> Iterator[Figure]:
    for database in ("sqlite", "postgresql"):
        (small, few), (large, many) = (_measure(n, database) for n in (size, 10 * size))
        for stage, cost in large.items():
            name, before = f"{stage} on {database}", small[stage].seconds
            detail = f"{size:,} patients {before:.1f} s, tenfold {cost.seconds:.1f} s"
            yield Figure(f"Time of {name}", cost.seconds / before, "x", 12, detail, True)
            detail = "its largest process, at the larger size"
            yield Figure(f"Memory of {name}", cost.peak_gigabytes, "GB", 4, detail, True)
        before, after = max(few.values()), max(many.values())
        detail = f"{size:,} patients {before:.0f} ms, tenfold {_slowest(many)}"
        yield Figure(f"Slowest address on {database}", after / before, "x", 12, detail, True)


def _measure(patients: int, database: str) -> tuple[dict[str, Cost], dict[str, float]]:
    with _store(database) as (folder, env):
        costs = dict(_stages(folder, env, patients, list(builtin_studies())))
        return costs, response_times(env)


@contextmanager
def _store(database: str) -> Iterator[tuple[Path, Env]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, env = Path(scratch), {"CARECAST_HOME": Path(scratch) / "home"}
        if database == "sqlite":
            yield folder, env
            return
        with Postgres(durable=True) as postgres:
            yield folder, env | {"CARECAST_DATABASE_URL": postgres.new_database()}


def _stages(
    folder: Path, env: Env, patients: int, studies: Sequence[str]
) -> Iterator[tuple[str, Cost]]:
    commands = {
        "synth": ("synth", folder / "trust", "--patients", patients),
        "load and extract": ("load", folder / "trust"),
        **{
            name: ("study", "run", name, "--out", folder / name)
            for name in dict.fromkeys(["high-cost", *studies])
        },
        "deploy": ("deploy", folder / "high-cost", "--reason", "A benchmark."),
        "score and monitor": ("score",),
    }
    for stage, arguments in commands.items():
        yield stage, command_cost(CARECAST, *arguments, env=env)


def _slowest(milliseconds: dict[str, float]) -> str:
    address = max(milliseconds, key=milliseconds.__getitem__)
    return f"{milliseconds[address]:.0f} ms ({address})"


def _gigabytes(folder: Path, env: Env) -> float:
    if "CARECAST_DATABASE_URL" not in env:
        return sum(path.stat().st_size for path in (folder / "home").glob("*.db")) / 1e9
    with psycopg.connect(str(env["CARECAST_DATABASE_URL"])) as connection:
        return next(connection.execute("SELECT pg_database_size(current_database())"))[0] / 1e9


def main(patients: str, database: str, *studies: str) -> None:
    with _store(database) as (folder, env):
        for stage, cost in _stages(folder, env, int(patients), studies or list(builtin_studies())):
            times = f"{cost.seconds:>8.1f} s{cost.cpu_seconds:>8.1f} CPU s"
            print(f"{stage:<22}{times}{cost.peak_gigabytes:>7.2f} GB", flush=True)
        print(f"the store takes {_gigabytes(folder, env):.2f} GB", flush=True)
        addresses = response_times(env)
        print(f"of {len(addresses)} pages and API calls, the slowest takes {_slowest(addresses)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
