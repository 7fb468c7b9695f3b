"""Files to report by the paper's method, beside a researcher's own script."""

import json
import sys
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd

from benchmarks.measure import Figure, command_cost
from carecast_demo.trust import write_trust
from carecast_nlp.extractor import Extractor
from tests.support import CARECAST

_TODAY, _DEVELOP = date(2026, 6, 1), 2023
_PATIENTS = 20_000
# The script is stopped once it has taken this many times as long as carecast.
_PATIENCE = 11


def run(quick: bool) -> list[Figure]:
    if quick:
        return []  # At any size that gives enough events, the script takes many minutes.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trust, env = folder / "trust", {"CARECAST_HOME": folder / "home"}
        write_trust(trust, _PATIENTS, seed=13, today=_TODAY)
        sample = pd.read_csv(trust / "notes.csv", usecols=["text"], nrows=5_000)["text"]
        found = Extractor().extract_many(sample)
        terms = {mention.text.lower(): mention.concept for note in found for mention in note}
        (folder / "terms.json").write_text(json.dumps(terms))

        load = command_cost(CARECAST, "load", trust, env=env).cpu_seconds
        choices = "--method", "paper", "--develop", _DEVELOP, "--validate", _DEVELOP + 1
        study = command_cost(
            CARECAST, "study", "run", "high-cost", *choices, "--out", folder / "run", env=env
        ).cpu_seconds
        script = sys.executable, "-m", "benchmarks.researchers_script"
        arguments = trust, folder / "terms.json", _DEVELOP, folder / "theirs.html"
        limit = int(_PATIENCE * (load + study))
        theirs = command_cost(*script, *arguments, most_cpu_seconds=limit)
    detail = (
        f"{_PATIENTS:,} patients, in CPU seconds: load {load:.0f}, which reads every note, and "
        f"study {study:.0f}; the script, which reads only its cohort's notes, "
        f"{'took' if theirs.finished else 'was stopped unfinished at'} {theirs.cpu_seconds:.0f}"
    )
    ratio = theirs.cpu_seconds / (load + study)
    return [Figure("Files to report against a script", ratio, "x", 10, detail)]
