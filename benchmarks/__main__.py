"""Run the benchmarks, each in a process of its own, and print every figure beside its target."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from benchmarks.measure import Figure

SPEED = ("startup", "extraction", "fitting", "features", "loading", "service", "pages", "whole_job")
ON_REQUEST = ("accuracy", "validity", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(SPEED + ON_REQUEST)}")
    parser.add_argument("--quick", action="store_true", help="smaller inputs")
    arguments = parser.parse_args()
    # A benchmark must never reach the store of whoever runs it.
    for name in [name for name in os.environ if name.startswith("CARECAST_")]:
        del os.environ[name]
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print(f"{os.cpu_count()} cores. Unless a line says otherwise, its data are synthetic.\n")
    for topic in arguments.topics or SPEED:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            run = import_module(f"benchmarks.{topic}").run
            for figure in process.submit(run, arguments.quick).result():
                print(_line(figure), flush=True)


def _line(figure: Figure) -> str:
    target = f"{'≤' if figure.lower_is_better else '≥'} {figure.target:g}"
    return (
        f"{'met   ' if figure.met else 'MISSED'} {figure.name}: "
        f"{figure.value:.4g} {figure.unit} (target {target})\n         {figure.detail}"
    )


if __name__ == "__main__":
    main()
