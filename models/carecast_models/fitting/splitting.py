"""Which rows are held out. Random splits keep each patient's rows together."""

from dataclasses import replace

import numpy as np
import pandas as pd

from carecast_models.dataset import DEVELOPMENT, VALIDATION, Dataset
from carecast_models.errors import StudyError
from carecast_models.fitting.inputs import level_name, read_levels
from carecast_models.method import Validation


def _shuffled(patients: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's patient as a number, and those numbers in a random order."""
    codes, names = pd.factorize(pd.Series(patients), sort=True)
    return codes, np.random.default_rng(seed).permutation(len(names))


def folds(patients: np.ndarray, outcome: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Patients with an event are dealt out evenly."""
    codes, order = _shuffled(patients, seed)
    has_event = np.bincount(codes, outcome) > 0
    order = order[np.argsort(has_event[order], kind="stable")]
    return (np.argsort(order) % count)[codes]


def held_out(patients: np.ndarray, validation: Validation, seed: int) -> np.ndarray:
    """A mask of the rows of a random share of patients, drawn without regard to outcomes."""
    codes, order = _shuffled(patients, seed)
    return (order < max(round(validation.share * len(order)), 1))[codes]


def at_sites(sites: pd.Series, wanted: list[str]) -> np.ndarray:
    """A mask of the rows whose site is one of those wanted."""
    codes, names = read_levels(sites)
    wanted = [level_name(site) for site in wanted]
    if absent := [site for site in wanted if site not in names]:
        raise StudyError(f"No row has {', '.join(map(repr, absent))} in the column {sites.name!r}.")
    return np.isin(names, wanted)[codes]


def assign_periods(dataset: Dataset, validation: Validation, seed: int) -> Dataset:
    """The dataset with each row's period as the scheme has it."""
    if validation.scheme == "period":
        return dataset
    held = np.zeros(len(dataset), dtype=bool)
    if validation.scheme == "patients":
        held = held_out(dataset.patients, validation, seed)
    elif validation.scheme == "site":
        frames = (dataset.rows, dataset.predictors, dataset.subgroups)
        sites = next((frame[validation.by] for frame in frames if validation.by in frame), None)
        if sites is None:
            raise StudyError(f"There is no column {validation.by!r} to validate by.")
        held = at_sites(sites, validation.validate_on)
        # What the model learnt of one site could not carry over to another.
        dataset = replace(
            dataset, predictors=dataset.predictors.drop(columns=validation.by, errors="ignore")
        )
    periods = np.where(held, VALIDATION, DEVELOPMENT)
    return replace(dataset, rows=dataset.rows.assign(period=periods))
