"""What raised and lowered a score, in a clinician's terms."""

import math
from dataclasses import dataclass
from typing import Any

from carecast.pages import wording
from carecast_models.features.predictors import Column, list_columns
from carecast_models.live import study_of
from carecast_models.saved import Distribution, SavedModel
from carecast_models.study import Study
from carecast_store import deployments
from carecast_store.database import Connection
from carecast_store.deployments import Deployment
from carecast_store.sql import Row

# In log-odds: the least that doubles the odds, and that adds a quarter to them.
_STRENGTHS = {"a lot": math.log(2), "somewhat": math.log(1.25), "a little": 0}


@dataclass(frozen=True)
class Described:
    """What a deployed model says of its study and its predictors."""

    study: Study
    columns: dict[str, Column]
    distributions: dict[str, Distribution]


@dataclass(frozen=True)
class Factor:
    label: str
    window: str
    value: str
    usual: str | None
    raises: bool
    strength: str
    # Against the largest of the score's factors.
    share: float
    is_text: bool
    evidence: list[Row]


_described: dict[Deployment, Described] = {}


def describe(connection: Connection, deployment: Deployment) -> Described:
    if deployment not in _described:
        model = SavedModel.from_json(deployments.model_json(connection, deployment.id))
        study = study_of(model)
        columns = list_columns(study.predictors)
        _described[deployment] = Described(study, columns, model.distributions)
    return _described[deployment]


def explain(contributions: list[Row], model: Described) -> list[Factor]:
    largest = max((abs(each["contribution"]) for each in contributions), default=0)
    factors = []
    for each in contributions:
        size, name = abs(each["contribution"]), each["variable"]
        column = model.columns.get(name)
        value, usual = _values(each["value"], column, model.distributions.get(name))
        label, _, window = each["label"].partition(" (past ")
        if column and column.predictor.window not in (None, model.study.look_back):
            # It may be all that tells this factor from another.
            label, window = each["label"], ""
        # A mention and the parent that it implies are the same words.
        places = {(place["note_row"], place["start"]): place for place in each["evidence"]}
        factors.append(
            Factor(
                label=wording.capital(label),
                window=window and f"past {window.removesuffix(')')}",
                value=value,
                usual=usual,
                raises=each["contribution"] > 0,
                strength=next(words for words, least in _STRENGTHS.items() if size >= least),
                share=size / largest,
                is_text=each["is_text"],
                evidence=list(places.values()),
            )
        )
    return factors


def _values(
    value: Any, column: Column | None, before: Distribution | None
) -> tuple[str, str | None]:
    """The patient's value, and what was usual among those whom the model learnt from."""
    if column is None:
        return "", None
    mean, predictor = before.mean if before else None, column.predictor
    if predictor.aggregate == "days_since" and value in (None, predictor.otherwise):
        return "There was none", None
    if value is None:
        return "Not recorded", None
    if isinstance(value, str):
        return wording.plain(value), None
    if predictor.aggregate == "any" or isinstance(value, bool):
        usual = None if mean is None else f"yes for {wording.risk_percent(mean)} of patients"
        return "Yes" if value else "No", usual
    if predictor.aggregate == "days_since" and predictor.otherwise is not None:
        # The stand-in for "never" would make nonsense of the average.
        return wording.amount(value), None
    return wording.amount(value), None if mean is None else f"average {wording.amount(mean)}"
