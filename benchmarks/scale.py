"""Each stage at 10,000 and 100,000 patients, on both databases.

For one size, stage by stage: python -m benchmarks.scale PATIENTS sqlite|postgresql [STUDY...]
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks.measure import Cost, Figure, command_cost
from carecast_models.study import builtin_studies
from tests.servers import Postgres
from tests.support import CARECAST


def run(quick: bool) -> list[Figure]:
    size, figures = 3_000 if quick else 10_000, []
    for database in ("sqlite", "postgresql"):
        small, large = (
            dict(stages(n, database, list(builtin_studies()))) for n in (size, 10 * size)
        )
        for stage, cost in large.items():
            name = f"{stage} on {database}"
            detail = f"{size:,} patients {small[stage].seconds:.0f} s, tenfold {cost.seconds:.0f} s"
            figures += [
                Figure(
                    f"Time of {name}", cost.seconds / small[stage].seconds, "x", 12, detail, True
                ),
                Figure(
                    f"Memory of {name}", cost.peak_gigabytes, "GB", 4, "at the larger size", True
                ),
            ]
    return figures


def stages(patients: int, database: str, studies: Sequence[str]) -> Iterator[tuple[str, Cost]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        env: dict[str, object] = {"CARECAST_HOME": folder / "home"}
        if database == "postgresql":
            postgres = stack.enter_context(Postgres(durable=True))
            env["CARECAST_DATABASE_URL"] = postgres.new_database()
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


if __name__ == "__main__":
    for stage, cost in stages(
        int(sys.argv[1]), sys.argv[2], sys.argv[3:] or list(builtin_studies())
    ):
        figures = (
            f"{cost.seconds:>8.1f} s{cost.cpu_seconds:>8.1f} CPU s{cost.peak_gigabytes:>7.2f} GB"
        )
        print(f"{stage:<22}{figures}", flush=True)
