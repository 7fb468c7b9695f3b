"""A finished run, as the Python API returns it."""

import io
import json
import re
import textwrap
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from carecast.report import answer, report_files
from carecast.report.run import Run
from carecast_models.saved import SavedModel
from carecast_store.errors import InputError
from carecast_store.spreadsheet import safe_csv

_OF_EVERY_RUN = ("results.json", "model.json", "features.csv", "predictions.csv", "report.html")


class Result:
    """A run's files by path, such as `results.json` and `strata/informal/results.json`."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self._given = files

    @cached_property
    def results(self) -> dict[str, Any]:
        return json.loads(self._given["results.json"])

    @cached_property
    def model(self) -> SavedModel:
        return SavedModel.from_json(self._given["model.json"])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self._frame("predictions.csv")

    @cached_property
    def features(self) -> pd.DataFrame:
        return self._frame("features.csv")

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The run's folder: the files given, and a report beside each results.json."""
        files = {}
        for path, content in self._given.items():
            files[path] = safe_csv(content) if path.endswith(".csv") else content
            folder = path.removesuffix("results.json")
            if folder != path:
                report = report_files(json.loads(content), is_part=bool(folder))
                files |= {folder + name: part for name, part in report.items()}
        return files

    def save(self, folder: str | Path) -> Path:
        """Write the run's folder, and return the path of its report."""
        folder, files = Path(folder), self.files
        try:
            for name in _earlier_files(folder) - files.keys():
                (folder / name).unlink(missing_ok=True)
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
        return folder / "report.html"

    def summary(self) -> str:
        """The report's opening, as plain text."""
        run = Run(self.results)
        opening = answer.answer(run)
        paragraphs = [
            *(f"{lead} {text}" for lead, text in answer.notices(run).items()),
            *(f"{label}: {text}" for label, text in opening.points.items()),
            *(f"Warning: {warning}" for warning in answer.warnings(run)),
            *(
                textwrap.shorten(f"Note: {step}", 170, placeholder=" ... (see the report)")
                for step in answer.warnings(run, routine=True)
            ),
        ]
        wrapped = [textwrap.fill(text, 88, subsequent_indent="  ") for text in paragraphs]
        return "\n".join([run.title, "", opening.headline, *wrapped])

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        # In a frame, so that the report's styles stay out of the notebook's.
        # Without a base of its own, its links would lead to the notebook's address.
        report = self.files["report.html"].decode()
        page = escape(report.replace("<head>", '<head><base href="about:srcdoc">', 1))
        style = "width: 100%; height: 48rem; border: 0; background: white"
        return f'<iframe title="carecast report" sandbox srcdoc="{page}" style="{style}"></iframe>'

    def _frame(self, name: str) -> pd.DataFrame:
        frame = pd.read_csv(
            io.BytesIO(self._given[name]),
            dtype={0: str},
            keep_default_na=False,
            na_values=[""],
            float_precision="round_trip",
            low_memory=False,
        )
        frame.attrs["synthetic"] = bool(self.results.get("synthetic"))
        return frame


def _earlier_files(folder: Path) -> set[str]:
    """What a run already here wrote, which must not pass for the new run's."""
    if not (folder / "results.json").is_file():
        return set()
    names = {"lists/ranked.csv", *_exhibits(folder)}
    for results in (*folder.glob("strata/*/results.json"), *folder.glob("variants/*/results.json")):
        part = results.parent.relative_to(folder).as_posix()
        names |= {f"{part}/{name}" for name in (*_OF_EVERY_RUN, *_exhibits(results.parent))}
    return names


def _exhibits(folder: Path) -> set[str]:
    """The tables and plots that the report in a folder lists as its own."""
    report = folder / "report.html"
    page = report.read_bytes() if report.is_file() else b""
    return {
        name.decode()
        for name in re.findall(rb'<meta name="exhibit" content="(\w+/[\w-]+\.\w+)"', page)
    }
