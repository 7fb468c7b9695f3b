"""Learn from development rows how each predictor is to be encoded."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from carecast_models.errors import StudyError
from carecast_models.fitting.binning import monotone_bands
from carecast_models.fitting.design import Design
from carecast_models.fitting.inputs import MISSING
from carecast_models.fitting.logistic import Tally
from carecast_models.fitting.sample import Sample, listed
from carecast_models.fitting.terms import (
    CONCEPT,
    MIN_PATIENTS,
    OTHER,
    WORDS,
    Factor,
    Interaction,
    Number,
    Term,
    Word,
    Words,
)
from carecast_models.method import Method

MOST_PHRASES = 20_000
# Without a penalty, every level and word costs a whole parameter.
MOST_UNPENALISED_LEVELS = 60
MOST_UNPENALISED_WORDS = 100
KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)
_SKEWED = 1.5
# In deviance.
_CLEARLY_BETTER = 6


def learn_terms(sample: Sample, method: Method) -> tuple[list[Term], list[str]]:
    """A term for each predictor that varies and is no copy of another, and any warnings."""
    tuned = method.name == "penalised" and method.penalty is None
    terms: dict[str, Term] = {}
    constant, copies, rare, codes, pooled, sparse_levels = ([] for _ in range(6))
    seen: dict[bytes, str] = {}
    # Of two equal columns the structured one stays, so that text gets no credit for a copy.
    for name in sorted(sample.inputs.predictors, key=lambda name: name in sample.text_columns):
        about = {
            "name": name,
            "is_text": name in sample.text_columns,
            "domain": sample.domains.get(name),
        }
        is_number = sample.inputs.is_number(name)
        values = sample.inputs.numbers(name) if is_number else sample.inputs.levels(name).codes
        if name.startswith(CONCEPT) and sample.count_patients(values != 0) < MIN_PATIENTS:
            continue
        if np.array_equal(values[1:], values[:-1], equal_nan=True):
            constant.append(name)
        elif seen.setdefault(values.tobytes(), name) != name:
            copies.append(f"{name} (the same as {seen[values.tobytes()]})")
        elif tuned and about["is_text"] and sample.count_patients(values != 0) < MIN_PATIENTS:
            rare.append(name)
        elif is_number and not (tuned and _acts_as_code(sample, name, method)):
            terms[name] = _number(sample, about, method, tuned)
        elif factor := _factor(sample, about, tuned):
            terms[name] = factor
            codes += [name] * is_number
            pooled += [name] * (OTHER in (*factor.levels, factor.reference))
        else:
            sparse_levels.append(name)

    found = [terms[name] for name in sample.inputs.predictors if name in terms]
    found += [
        Interaction(
            name=f"{left}:{right}",
            is_text=terms[left].is_text or terms[right].is_text,
            left=terms[left],
            right=terms[right],
        )
        for left, right in method.interactions
        if left in terms and right in terms
    ]
    notes = {
        "Left out, because they never vary in the development data": constant,
        "Left out, because they duplicate another column": copies,
        f"Left out, because they are in the notes of fewer than {MIN_PATIENTS} patients": rare,
        f"Left out, because no value is shared by {MIN_PATIENTS} patients (is this free text or "
        "an identifier?)": sparse_levels,
        "Read as categories, because their values behave as codes and not as amounts": codes,
        f"Rare levels were pooled as {OTHER} in": pooled,
    }
    warnings = [f"{note}: {listed(names)}." for note, names in notes.items() if names]
    if sample.inputs.documents is not None:
        words = list(_words(sample, method))
        found += words
        if not words:
            warnings.append(f"No word is used by {MIN_PATIENTS} patients, so none is a predictor.")
        elif not _takes_every_word(method):
            warnings.append(
                f"This method cannot fit a whole vocabulary, so only the {len(words)} words most "
                "associated with the outcome were candidates, which flatters the development fit. "
                "The default method uses them all."
            )
    return found, warnings


def check_names(sample: Sample, method: Method) -> None:
    """Refuse a method that names a predictor which is not there, or is of the wrong kind."""
    curved = [*method.logs, *method.splines]
    named = [*curved, *method.tree_on, *(name for pair in method.interactions for name in pair)]
    if absent := [name for name in named if name not in sample.inputs.predictors]:
        raise StudyError(f"The method names predictors that are not there: {listed(absent)}.")
    if factors := [name for name in curved if not sample.inputs.is_number(name)]:
        raise StudyError(f"Logs and splines need numbers, not categories: {listed(factors)}.")


def _acts_as_code(sample: Sample, name: str, method: Method) -> bool:
    """Whether the event rate jumps about from value to value, as no smooth trend would have it."""
    spoken_for = (*sample.text_columns, *method.logs, *method.splines)
    if name not in sample.possible_codes or name in spoken_for:
        return False
    # One row for each patient, since a patient's own rows agree by more than chance.
    rows = np.unique(sample.patients, return_index=True)[1]
    rows = rows[~np.isnan(sample.inputs.numbers(name)[rows])]
    _, value, sizes = np.unique(
        sample.inputs.numbers(name)[rows], return_inverse=True, return_counts=True
    )
    common = sizes >= MIN_PATIENTS
    if common.sum() < 4 or sizes[common].sum() < 0.7 * len(rows):
        return False
    ranks = ((sizes.cumsum() - sizes / 2) / len(rows))[common]
    rates, sizes = (np.bincount(value, sample.outcome[rows]) / sizes)[common], sizes[common]
    mean = np.average(rates, weights=sizes)
    trend = np.polyval(np.polyfit(ranks, rates, 2, w=np.sqrt(sizes)), ranks)
    variance = max(mean * (1 - mean), 1e-9)
    smooth, rough = (sizes @ gap**2 / variance for gap in (trend - mean, rates - trend))
    df = len(sizes) - 3
    return chdtrc(df, rough) < 0.002 and rough - df > smooth / 2


def spline_knots(values: np.ndarray) -> list[float]:
    """Four knots at Harrell's quantiles; for a heap at the minimum, there and beyond the heap."""
    knots = np.unique(np.quantile(values, KNOT_QUANTILES))
    above = values[values > values.min()]
    if len(knots) < len(KNOT_QUANTILES) and len(above) >= 3 * MIN_PATIENTS:
        knots = np.unique([values.min(), *np.quantile(above, (0.15, 0.55, 0.95))])
    return knots.tolist() if len(knots) >= 3 and len(np.unique(values)) >= len(knots) else []


def _number(sample: Sample, about: dict[str, Any], method: Method, tuned: bool) -> Term:
    name = about["name"]
    values = sample.inputs.numbers(name)
    missing = np.isnan(values)
    known = values[~missing]
    if method.binning and name not in (*method.logs, *method.splines):
        return monotone_bands(sample, about)
    term = Number(
        **about,
        fill=np.median(known),
        log=name in method.logs,
        flag_missing=sample.count_patients(missing) >= MIN_PATIENTS,
    )
    is_flag = np.isin(known, (known.min(), known.max())).all()
    scales = [term.log]
    if tuned:
        # A slip of the keyboard, or a value far beyond any seen, should not make a risk certain.
        low, high = np.quantile(known, (0.001, 0.999), method="nearest")
        term.limits = (float(low), float(high)) if low < high else (known.min(), known.max())
        centred = np.clip(known, *term.limits)
        centred = centred - centred.mean()
        skewed = np.mean(centred**2 * centred) > _SKEWED * centred.std() ** 3
        if skewed and 0 <= 3 * term.limits[0] < term.limits[1] and not (is_flag or term.log):
            scales.append(True)
    forms = [term.model_copy(update={"log": log}) for log in scales]
    if not is_flag and (name in method.splines or (tuned and not term.is_text)):
        for form in forms:
            form.knots = spline_knots(form.scaled(sample.inputs)[~missing])
    return forms[0] if len(forms) == 1 else _better_scale(sample, *forms)


def _better_scale(sample: Sample, raw: Number, logged: Number) -> Number:
    """The scale on which a line fits better, unless its spline is clearly worse than the other."""

    def deviance(term: Number) -> float:
        return Tally.of(Design.of(sample, [term]).matrix, sample.outcome).fit(0.01).deviance

    if raw.knots and abs(gain := deviance(raw) - deviance(logged)) > _CLEARLY_BETTER:
        return logged if gain > 0 else raw
    return min(raw, logged, key=lambda term: deviance(term.model_copy(update={"knots": []})))


def patients_by_column(sample: Sample, present: Any) -> np.ndarray:
    """For each column of a sparse matrix, how many patients have an entry in it."""
    rows = np.arange(len(sample))
    by_patient = sparse.csr_array((np.ones(len(rows)), (sample.patients, rows))) @ present
    return np.bincount(by_patient.tocsr().indices, minlength=present.shape[1])


def level_matrix(sample: Sample, name: str) -> sparse.csr_array:
    """One column for each level that `Inputs.levels` names."""
    codes, names = sample.inputs.levels(name)
    return sparse.csr_array(
        (np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), len(names))
    )


def _factor(sample: Sample, about: dict[str, Any], tuned: bool) -> Factor | None:
    names = sample.inputs.levels(about["name"]).names
    counts = patients_by_column(sample, level_matrix(sample, about["name"]))
    common = sorted(
        np.flatnonzero(counts >= MIN_PATIENTS), key=lambda place: (-counts[place], names[place])
    )[: None if tuned else MOST_UNPENALISED_LEVELS]
    levels = sorted((names[place] for place in common), key=lambda name: (name == MISSING, name))
    if not set(levels) - {MISSING}:
        return None
    if len(common) < np.count_nonzero(counts) and OTHER not in levels:
        levels.append(OTHER)
    # A penalty needs no reference level, and would treat one unlike the rest.
    reference = levels[0]
    if tuned:
        if counts[common[0]] < counts.sum() / 2:
            return Factor(**about, levels=levels)
        reference = names[common[0]]
    return Factor(
        **about, reference=reference, levels=[level for level in levels if level != reference]
    )


def _takes_every_word(method: Method) -> bool:
    return method.name == "penalised"


def _words(sample: Sample, method: Method) -> Iterator[Term]:
    counts, columns = sample.inputs.phrases
    phrases = list(columns)
    rows_with = np.bincount(counts.indices, minlength=counts.shape[1])
    usable = np.flatnonzero(patients_by_column(sample, counts) >= MIN_PATIENTS)
    common = sorted(usable, key=lambda place: (-rows_with[place], phrases[place]))
    if _takes_every_word(method):
        if chosen := sorted(common[:MOST_PHRASES], key=lambda place: phrases[place]):
            yield Words(
                name=WORDS,
                is_text=True,
                domain=WORDS,
                vocabulary=[phrases[place] for place in chosen],
                idf=(1 + np.log((1 + len(sample)) / (1 + rows_with[chosen]))).tolist(),
            )
        return
    events = counts.sign().T @ sample.outcome
    excess = events - rows_with * sample.outcome.mean()
    strength = excess**2 / np.maximum(rows_with * (len(sample) - rows_with), 1)
    singles = [
        phrases[place]
        for place in sorted(common, key=lambda place: -round(strength[place], 12))
        if phrases[place].isalpha() and rows_with[place] <= len(sample) - MIN_PATIENTS
    ]
    for word in singles[: min(MOST_UNPENALISED_WORDS, max(sample.rarer_class // 10, 1))]:
        yield Word(name=f"word:{word}", is_text=True, domain=WORDS, phrase=word)
