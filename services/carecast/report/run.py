"""results.json, as the report's parts need to see it."""

from dataclasses import dataclass
from typing import Any

from carecast.report.cells import HIDDEN, Cell, number
from carecast.report.disclosure import is_small, rounded

PERIODS = ("development", "validation")


@dataclass(frozen=True)
class Run:
    results: dict[str, Any]
    # Its totals are rounded too, since they could be subtracted from the whole run's.
    is_part: bool = False

    def get(self, *path: str) -> Any:
        """The value at a path, or None if any step of it is absent."""
        value: Any = self.results
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def title(self) -> str:
        if title := self.get("study", "title") or self.get("study", "name"):
            return str(title)
        if self.is_recalibration:
            return "Recalibration of a risk model"
        return "Do the notes improve prediction?" if self.gain else "Validation of a risk model"

    @property
    def is_recalibration(self) -> bool:
        return "recalibration" in self.results

    @property
    def was_fitted(self) -> bool:
        """False where a saved or published model was tested as it stands."""
        return self.get("method", "name") != "given"

    @property
    def synthetic(self) -> bool:
        return bool(self.get("synthetic"))

    @property
    def unit(self) -> str:
        return self.get("unit") or "rows"

    @property
    def gain(self) -> dict[str, Any]:
        return self.get("text_gain") or {}

    @property
    def baseline(self) -> str:
        return self.gain.get("baseline", "structured")

    @property
    def final(self) -> str:
        return "text" if self.gain else "structured"

    @property
    def names(self) -> dict[str, str]:
        """Every model's label."""
        if not self.gain:
            return {"structured": "Structured model"}
        if self.baseline == "structured":
            return {"structured": "Without notes", "text": "With notes"}
        return {
            "structured": "Without notes, as published",
            self.baseline: "Without notes, own selection",
            "text": "With notes",
        }

    @property
    def compared(self) -> dict[str, str]:
        """The labels of the models that the verdict is between."""
        if not self.gain:
            return self.names
        return {self.baseline: "Without notes", "text": "With notes"}

    def model(self, name: str) -> dict[str, Any]:
        return self.results["models"][name]

    def label(self, variable: str) -> str:
        return self.get("labels", variable) or variable

    def size(self, period: str) -> dict[str, int]:
        return self.results["cohort"][period]

    def is_measurable(self, period: str) -> bool:
        """Whether measures may be shown: from them, a small count of events could be worked out."""
        size = self.size(period)
        return not is_small(size["patients_with_event"], size["n"] - size["events"])

    def shown(self, count: int) -> int:
        return rounded(count) if self.is_part else count

    def total(self, period: str, key: str = "n") -> Cell:
        count = self.size(period)[key]
        if is_small(count) or (key == "events" and not self.is_measurable(period)):
            return HIDDEN
        return number(self.shown(count), 0)
