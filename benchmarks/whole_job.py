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


def run(quick: bool) -> list[Figure]:
    patients = 5_000 if quick else 20_000
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trust, env = folder / "trust", {"CARECAST_HOME": folder / "home"}
        write_trust(trust, patients, seed=13, today=_TODAY)
        sample = pd.read_csv(trust / "notes.csv", usecols=["text"], nrows=5_000)["text"]
        found = Extractor().extract_many(sample)
        terms = {mention.text.lower(): mention.concept for note in found for mention in note}
        (folder / "terms.json").write_text(json.dumps(terms))

        load = command_cost(CARECAST, "load", trust, env=env).seconds
        choices = "--method", "paper", "--develop", _DEVELOP, "--validate", _DEVELOP + 1
        study = command_cost(
            CARECAST, "study", "run", "high-cost", *choices, "--out", folder / "run", env=env
        ).seconds
        script = sys.executable, "-m", "benchmarks.researchers_script"
        theirs = command_cost(
            *script, trust, folder / "terms.json", _DEVELOP, folder / "x.html"
        ).seconds
    detail = (
        f"{patients:,} patients: load {load:.0f} s, which reads every note, and study "
        f"{study:.0f} s; the script, which reads only its cohort's notes, {theirs:.0f} s"
    )
    return [Figure("Files to report against a script", theirs / (load + study), "x", 10, detail)]
