"""Apply a saved or published model to a flat table."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from carecast.result import Result
from carecast.table_text import concept_counts
from carecast_models.errors import StudyError
from carecast_models.fitting.guards import unseen_levels
from carecast_models.fitting.inputs import Inputs
from carecast_models.fitting.sample import listed
from carecast_models.fitting.terms import CONCEPT, Bands, Factor, Number
from carecast_models.flat import columns
from carecast_models.published import load_model
from carecast_models.saved import RiskModel, SavedModel
from carecast_nlp.lexicon import lexicon_version
from carecast_store.reading import ReadOptions, codes, read_table

_DEFAULTS = ReadOptions()


def read_for_model(saved: SavedModel, path: Path, options: ReadOptions = _DEFAULTS) -> pd.DataFrame:
    return read_table(path, options, ["id", "patient_id", *saved.text_sources])


def model_inputs(
    saved: SavedModel,
    table: pd.DataFrame,
    model: RiskModel | None = None,
    text: Sequence[str] = (),
    warn: Callable[[str], object] = lambda message: None,
) -> tuple[pd.DataFrame, pd.Series | None]:
    """The predictors and documents for one of the saved models, or by default for both.

    `text` names the columns of free text, if they are not those that the model was fitted on.
    """
    models = [model] if model else [saved.structured, *filter(None, [saved.text])]
    needed = list(dict.fromkeys(name for own in models for name in own.columns))
    from_text = [name for name in needed if name.startswith(CONCEPT) and name not in table]
    text = list(text or saved.text_sources)
    if not (from_text or any(own.uses_words for own in models)):
        text = []
    elif not text:
        raise StudyError(
            "The model reads notes: name their column with --text, or use --structured."
        )
    if absent := [name for name in (*needed, *text) if name not in (*table, *from_text)]:
        without = (
            " Add them, or use --structured." if set(saved.structured.columns) <= set(table) else ""
        )
        raise StudyError(
            f"The table lacks columns that the model needs: {listed(absent)}.{without}"
        )

    predictors = table[[name for name in needed if name in table]]
    numbers = {t.name for own in models for t in own.all_terms if isinstance(t, Number | Bands)}
    for name in predictors.columns.intersection(list(numbers)):
        if predictors[name].dtype.kind in "Mm":
            raise StudyError(f"The model needs numbers in {name!r}, which holds dates.")
        if predictors[name].dtype.kind != "b":
            predictors[name], blanked = columns.as_predictor(predictors[name])
            if blanked:
                warn(f"Entries of {name} that are not numbers were read as missing.")
    for term in (term for own in models for term in own.all_terms):
        if isinstance(term, Factor) and {"female", "male"} <= {term.reference, *term.levels}:
            predictors[term.name] = columns.as_labels(predictors[term.name]).map(
                lambda text, known=term.levels: text if text in known else _as_sex(text),
                na_action="ignore",
            )
    documents = columns.joined_text(table, text)
    if from_text and documents is not None:
        if saved.lexicon_version != lexicon_version():
            warn("The lexicon has changed since this model was fitted; refit it when you can.")
        counts = concept_counts(documents).reindex(columns=from_text, fill_value=0)
        predictors = pd.concat([predictors, counts], axis=1)
    return predictors, documents


def _as_sex(text: str) -> str:
    """M and F as the record tables read them. What a number means here would be a guess."""
    return text if text[0].isdigit() else codes.sex(text) or text


def predict(
    model: Result | SavedModel | str | Path,
    table: pd.DataFrame | str | Path,
    *,
    structured: bool = False,
    text: str | Sequence[str] = (),
    warn: Callable[[str], object] = warnings.warn,
) -> pd.DataFrame:
    """Each row's `risk`, and its `points` if the model is a scorecard, under the table's index.

    `model` is a result, a run's folder, a model.json or `published:NAME`. Its text model is used
    if it has one, unless `structured` is set. `text` names the columns of free text, if they are
    not those that it was fitted on.
    """
    saved = model.model if isinstance(model, Result) else model
    if not isinstance(saved, SavedModel):
        saved = load_model(saved)
    if not isinstance(table, pd.DataFrame):
        table = read_for_model(saved, Path(table))
    chosen = saved.structured if structured else saved.text or saved.structured
    rows = table.rename(columns=str).reset_index(drop=True)
    names = [text] if isinstance(text, str) else text
    predictors, documents = model_inputs(saved, rows, chosen, names, warn)
    scores = pd.DataFrame({"risk": chosen.risk(predictors, documents)}, index=table.index)
    if chosen.scorecard:
        scores["points"] = chosen.points(predictors, documents)
    if missing := list(predictors.columns[predictors.isna().any()]):
        warn(f"Missing values were scored as in development, in: {listed(missing)}.")
    if unseen := unseen_levels(chosen, Inputs(predictors)):
        warn(f"Levels that the model has not seen were scored as average, in: {listed(unseen)}.")
    return scores
