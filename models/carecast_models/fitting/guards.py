"""Checks of the data that stop an analysis, or warn of what could mislead its reader."""

import numpy as np

from carecast_models.errors import StudyError
from carecast_models.evaluation.discrimination import auc
from carecast_models.fitting.encoding import level_matrix, patients_by_column
from carecast_models.fitting.inputs import MISSING, Inputs
from carecast_models.fitting.phrases import STEM_MARK
from carecast_models.fitting.sample import MIN_EVENTS, Sample, listed
from carecast_models.fitting.terms import MIN_PATIENTS, Factor
from carecast_models.saved import RiskModel, SavedModel

_LEAST_ROWS = 30
_LIFT = 8
_TELLING_AUC = 0.95
_MOST_WORDS_NAMED = 60


def require_events(development: Sample) -> None:
    """Its messages give no counts, which would be small ones."""
    if not len(development):
        raise StudyError("There are no development rows. Choose periods that the data cover.")
    if development.rarer_class < MIN_EVENTS:
        rarer = "non-events" if development.outcome.mean() > 0.5 else "events"
        raise StudyError(
            f"Too few {rarer}: a model needs at least {MIN_EVENTS} events and {MIN_EVENTS} "
            "non-events in the development data. Check how the outcome is defined, or develop on "
            "a longer period or a wider cohort."
        )


def _gives_away(rows: np.ndarray, events: np.ndarray, base_rate: float) -> np.ndarray:
    """Groups whose PPV is over a half and eight times the base rate.

    A common outcome cannot be eight times as likely, so a group also counts if it has next to
    no non-events.
    """
    ppv = events / np.maximum(rows, 1)
    all_but_certain = (rows - events + 1) * 3 * _LIFT <= rows * (1 - base_rate)
    return (rows >= _LEAST_ROWS) & (ppv > 0.5) & ((ppv >= _LIFT * base_rate) | all_but_certain)


def leaking_predictors(sample: Sample) -> list[str]:
    outcome, base_rate, found = sample.outcome, sample.outcome.mean(), []
    for name in sample.inputs.predictors:
        if sample.inputs.is_number(name):
            values = sample.inputs.numbers(name)
            known = ~np.isnan(values)
            if not known.any():
                continue
            lowest = values[known].min()
            groups = np.array([values > lowest, values == lowest, known, ~known], dtype=float)
            rows, events = groups.sum(axis=1), groups @ outcome
            score = np.where(known, values, np.median(values[known]))
        else:
            matrix = level_matrix(sample, name)
            rows, events = matrix.sum(axis=0), matrix.T @ outcome
            # Only common levels are judged, or an identifier would seem to tell all.
            rates = np.where(rows >= _LEAST_ROWS, events / np.maximum(rows, 1), base_rate)
            score = matrix @ rates
        telling = abs(auc(outcome, score).value - 0.5) >= _TELLING_AUC - 0.5
        if telling or _gives_away(rows, events, base_rate).any():
            found.append(name)
    return found


def leaking_words(sample: Sample) -> list[str]:
    """Those that mark the most events come first. A phrase is not named beside its own word."""
    counts, columns = sample.inputs.phrases
    present = counts.sign()
    events = present.T @ sample.outcome
    suspect = _gives_away(present.sum(axis=0), events, sample.outcome.mean())
    suspect &= patients_by_column(sample, counts) >= MIN_PATIENTS
    phrases = list(columns)
    found = {phrases[place]: events[place] for place in np.flatnonzero(suspect)}
    found = {text: count for text, count in found.items() if not text.endswith(STEM_MARK)}
    return sorted(
        (text for text in found if " " not in text or not found.keys() & set(text.split())),
        key=lambda text: (" " in text, -found[text], text),
    )


def leakage_warnings(development: Sample, *, as_at_index: bool) -> list[str]:
    """`as_at_index` says that the predictors were built from what was on record at the time."""
    warnings, names = [], leaking_predictors(development)
    if names and as_at_index:
        warnings.append(
            f"These predictors all but settle the outcome for some patients: {listed(names, 100)}. "
            "That is sound if their records were made when they are dated; records made later "
            "need a recorded_at."
        )
    elif names:
        warnings.append(
            f"Possible leakage: these predictors may give the outcome away: {listed(names, 100)}. "
            "Drop any that is recorded after the moment of prediction."
        )
    if development.inputs.documents is not None and (words := leaking_words(development)):
        quoted = listed((f"'{word}'" for word in words), _MOST_WORDS_NAMED)
        warnings.append(
            f"Possible leakage: these words may give the outcome away: {quoted}. If the text was "
            "written once the outcome was known, its gain will not hold in practice."
        )
    return warnings


def unseen_levels(model: RiskModel, inputs: Inputs) -> list[str]:
    """The factors that hold a level for which a model has no coefficient of its own."""
    factors = [term for term in model.all_terms if isinstance(term, Factor)]
    found = [term.name for term in factors if term.is_new(inputs, term.positions(inputs)).any()]
    return list(dict.fromkeys(found))


def data_warnings(development: Sample, validation: Sample, model: SavedModel) -> list[str]:
    """What became of missing values and new levels, and what else the split should prompt."""
    numbers, categories, unseen = [], [], []
    for name in development.inputs.predictors:
        if development.inputs.is_number(name):
            if any(np.isnan(part.inputs.numbers(name)).any() for part in (development, validation)):
                numbers.append(name)
            continue
        before, after = (
            {names[code] for code in np.unique(codes)}
            for codes, names in (development.inputs.levels(name), validation.inputs.levels(name))
        )
        categories += [name] * (MISSING in before | after)
        unseen += [name] * bool(name in model.distributions and after - before - {MISSING})
    notes = {
        "No row was dropped for a missing value. Missing numbers took the development median, "
        "and a term or band of their own where they were common, in": numbers,
        "A missing value counted as a level of its own in": categories,
        "Levels unseen in the development data were scored as the pooled rare levels, or else as "
        "an average level, in": unseen,
    }
    warnings = [f"{note}: {listed(names)}." for note, names in notes.items() if names]
    if development.rarer_class < 10 * MIN_EVENTS:
        warnings.append(
            f"The development data have few events (under {10 * MIN_EVENTS} in the rarer class), "
            "so the model is uncertain. Develop on more data if you can."
        )
    if np.isin(validation.patients, development.patients).any():
        warnings.append(
            "Some patients have rows in both the development and the validation data, as they "
            "would in use. Split by patient to see how the model does on new patients alone."
        )
    return warnings
