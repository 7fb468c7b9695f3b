"""A researcher's flat table, with one row for each prediction, as a dataset."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from carecast_models.dataset import DEVELOPMENT, VALIDATION, Dataset
from carecast_models.errors import StudyError
from carecast_models.fitting.inputs import MISSING, read_levels
from carecast_models.fitting.sample import listed
from carecast_models.fitting.splitting import at_sites
from carecast_models.flat import columns

_SUBGROUP_NAMES = {
    "ethnicity": r"ethnic.*|race.*",
    "sex": r"sex|gender|male|female",
    "age": r"age|age.(years|band|group|at.*)",
    "deprivation": r"deprivation.*|imd.*|poverty.*",
}


@dataclass(frozen=True)
class Layout:
    """What each column is for. Every column not named here is a structured predictor."""

    outcome: str
    id: str | None = None
    patient: str | None = None
    date: str | None = None
    validate_from: Any = None
    site: str | None = None
    validate_on: Sequence[str] = ()
    text: Sequence[str] = ()
    text_prefix: Sequence[str] = ()
    drop: Sequence[str] = ()
    factors: Sequence[str] = ()

    @property
    def not_predictors(self) -> list[str]:
        single = (self.outcome, self.id, self.patient, self.date, self.site)
        return [*filter(None, single), *self.text, *self.drop]

    def checked(self, header: Sequence[str]) -> "Layout":
        """The layout for a table, once all its faults have been reported together."""
        faults = []
        for name in dict.fromkeys([*self.not_predictors, *self.factors]):
            if name not in header:
                by_lower = {column.lower(): column for column in header}
                near = difflib.get_close_matches(name.lower(), by_lower, 1)
                hint = f" Did you mean {by_lower[near[0]]!r}?" if near else ""
                faults.append(f"The table has no column {name!r}.{hint}")
        if repeated := pd.Index(header)[pd.Index(header).duplicated()].tolist():
            faults.append(f"More than one column is called {listed(repeated)}; rename them.")
        if self.outcome in (self.id, self.patient, self.date, self.site, *self.text):
            faults.append(f"The outcome, {self.outcome!r}, cannot have another role too.")
        faults += [
            f"No column's name starts with {prefix!r}."
            for prefix in self.text_prefix
            if not any(name.startswith(prefix) for name in header)
        ]
        if (self.date is None) != (self.validate_from is None):
            faults.append("--date and --validate-from go together.")
        if (self.site is None) != (not self.validate_on):
            faults.append("--site and --validate-on go together.")
        if self.date and self.site:
            faults.append("Validate by --date or by --site, not both.")
        if faults:
            raise StudyError("\n".join(faults))
        claimed = {self.outcome, *self.text, *self.factors}
        unclaimed = {
            re.sub(r"[\W_]", "", name.lower()): name for name in header if name not in claimed
        }
        return replace(
            self,
            id=self.id or unclaimed.get("id"),
            patient=self.patient or unclaimed.get("patientid"),
        )


def dataset_from_table(table: pd.DataFrame, layout: Layout) -> Dataset:
    """The table's own columns as a dataset. `layout` has been checked against them."""
    table = table.reset_index(drop=True)
    outcome = columns.read_outcome(table[layout.outcome])
    needed = {"outcome": np.isnan(outcome)}
    held, periods = np.zeros(len(table), dtype=bool), None
    if split := layout.date or layout.site:
        codes, names = read_levels(table[split])
        needed[split] = codes == names.index(MISSING)
    if layout.date:
        held, bound = columns.on_or_after(table[layout.date], layout.validate_from)
        periods = (f"{layout.date} before {bound}", f"{layout.date} from {bound}")
    elif layout.site:
        held = at_sites(table[layout.site], list(layout.validate_on))
        sites = " or ".join(layout.validate_on)
        periods = (f"{layout.site} other than {sites}", f"{layout.site} {sites}")

    kept, warnings = np.ones(len(table), dtype=bool), []
    flow: list[dict[str, Any]] = [{"step": "Rows in the table", "remaining": len(table)}]
    for what, missing in needed.items():
        if excluded := int((kept & missing).sum()):
            kept &= ~missing
            step = f"Missing {what}"
            flow.append({"step": step, "excluded": excluded, "remaining": int(kept.sum())})
            warnings.append(f"Rows with a missing {what} were left out, and counted in the flow.")

    key = layout.id or layout.patient
    rows = pd.DataFrame(
        {
            "id" if layout.id or not key else "patient_id": table[key] if key else table.index + 1,
            "index_time": columns.as_iso(table[layout.date]) if layout.date else "",
            "period": np.where(held, VALIDATION, DEVELOPMENT),
            "outcome": np.nan_to_num(outcome).astype(int),
        }
    )
    predictors = _predictors(table, layout, warnings)
    if not layout.text_prefix and predictors.columns.astype(str).str.startswith("text_").any():
        warnings.append(
            "Columns that start with text_ were counted as structured. If they came from notes, "
            "say so with --text-prefix text_."
        )
    about: dict[str, Any] = {
        "flow": flow,
        "facts": [{"label": "Outcome", "value": f"The column {layout.outcome}."}],
    }
    if periods:
        about["periods"] = dict(zip((DEVELOPMENT, VALIDATION), periods, strict=True))
    if periods and layout.site:
        design = f"The models were developed on {periods[0]}, and validated on {periods[1]}."
        about["validation"] = {"scheme": "site", "design": design}
    return Dataset(
        rows,
        _patients(table, layout),
        predictors,
        [name for name in predictors if name.startswith(tuple(layout.text_prefix))],
        documents=columns.joined_text(table, layout.text),
        subgroups=_subgroups(table, layout),
        warnings=warnings,
        about=about,
        possible_codes=[name for name in predictors if columns.is_whole(predictors[name])],
    ).take(kept)


def _patients(table: pd.DataFrame, layout: Layout) -> np.ndarray:
    """Rows that share an id are one patient's. A row with no id is a patient of its own."""
    key = layout.patient or layout.id
    if key is None:
        return np.arange(len(table))
    codes, names = read_levels(table[key])
    ranks = pd.factorize(pd.Series(names), sort=True)[0][codes]
    return np.where(codes == names.index(MISSING), -1 - np.arange(len(table)), ranks)


def _predictors(table: pd.DataFrame, layout: Layout, warnings: list[str]) -> pd.DataFrame:
    predictors, dates, cleaned = {}, [], []
    for name in table.columns.difference(layout.not_predictors, sort=False):
        if name in layout.factors:
            predictors[name] = columns.as_labels(table[name])
        elif table[name].dtype.kind in "Mm":
            dates.append(name)
        else:
            predictors[name], blanked = columns.as_predictor(table[name])
            cleaned += [name] * blanked
    notes = {
        "Dates are not predictors, and were left out; turn any that matter into days": dates,
        "Entries that are not numbers were read as missing in": cleaned,
    }
    warnings += [f"{note}: {listed(names)}." for note, names in notes.items() if names]
    if not (predictors or layout.text):
        raise StudyError("The table has no column left to predict from.")
    return pd.DataFrame(predictors, index=table.index)


def _subgroups(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Found by name. A column that is dropped as a predictor still serves the fairness report."""
    found = {}
    for subgroup, pattern in _SUBGROUP_NAMES.items():
        for name in table.columns.difference([layout.outcome, *layout.text], sort=False):
            if subgroup not in found and re.fullmatch(pattern, name.lower()):
                values = found[subgroup] = columns.as_predictor(table[name])[0]
                if name.lower() in ("male", "female"):
                    found[subgroup] = f"{name} = " + columns.as_labels(values)
    return pd.DataFrame(found, index=table.index)
