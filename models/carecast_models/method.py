"""Settings: the `[method]` and `[validation]` tables of a study file."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

# Colling et al. 2020. A study may override any of these steps, or add others.
PAPER_STEPS = {"screen_p": 0.5, "outlier_limit": 3.0, "gvif_limit": 3.0, "selection": "both"}


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Scaling(Settings):
    """A scorecard's scale: `points` at `odds` against the outcome, `doubling` more at twice."""

    points: float = 10
    odds: float = Field(default=2, gt=0)
    doubling: float = Field(default=1, gt=0)

    def points_for(self, log_odds: Any) -> Any:
        return self.points - self.doubling * (log_odds + np.log(self.odds)) / np.log(2)


class Method(Settings):
    """How a model is fitted. The steps run in the order in which they are listed."""

    name: Literal["penalised", "paper", "plain"] = "penalised"

    # A tree on `tree_on` (by default every predictor), then the other steps within each leaf.
    tree_leaves: int | None = Field(default=None, ge=2, le=64)
    tree_on: list[str] = []

    # Drop a predictor seen in fewer rows than this, or in rows that expect fewer events.
    min_count: int = Field(default=0, ge=0)
    min_expected_events: float = Field(default=0, ge=0)

    # The predictors' form. Binning cuts each number into bands whose risk only rises or falls.
    binning: bool = False
    logs: list[str] = []
    splines: list[str] = []
    interactions: list[tuple[str, str]] = []

    screen_p: float | None = Field(default=None, gt=0, le=1)
    outlier_limit: float | None = Field(default=None, gt=0)
    gvif_limit: float | None = Field(default=None, gt=1)
    vif_limit: float | None = Field(default=None, gt=1)
    vif_after_selection: bool = False

    # Searches lower -2 log-likelihood + k per parameter. `both` starts from every predictor.
    selection: Literal["none", "forward", "backward", "both", "both_from_empty", "lasso"] = "none"
    k: float = Field(default=2, ge=0)

    # For `penalised`; tuned unless given. An `l1_ratio` of 1 is the lasso and 0 is ridge.
    # A given `penalty` is glmnet's lambda, on untransformed, standardised columns.
    l1_ratio: float | None = Field(default=None, ge=0, le=1)
    penalty: float | None = Field(default=None, gt=0)
    tuning_folds: int = Field(default=5, ge=2, le=20)

    random_intercept: bool = False
    scorecard: Scaling | None = None

    # Richer models to try against the final one. They are reported, and change nothing.
    checks: list[Literal["interactions", "logs", "splines", "lasso"]] = []

    @model_validator(mode="before")
    @classmethod
    def _fill_in_steps(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        steps = dict(PAPER_STEPS) if given.get("name") == "paper" else {}
        if isinstance(given.get("scorecard"), bool):
            given = {**given, "scorecard": Scaling() if given["scorecard"] else None}
        if given.get("scorecard") is not None:
            steps["binning"] = True
        return steps | given

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        faults = []
        if self.name == "penalised" and self.random_intercept:
            faults.append(
                'random_intercept needs name = "plain" or "paper"; '
                'add selection = "lasso" to let a penalty choose the variables'
            )
        if self.name != "penalised" and (self.penalty is not None or self.l1_ratio is not None):
            faults.append('penalty and l1_ratio need name = "penalised"')
        if self.scorecard and (
            not self.binning or self.logs or self.splines or self.interactions or self.tree_leaves
        ):
            faults.append("a scorecard needs binning, and no logs, splines, interactions or tree")
        if self.tree_on and not self.tree_leaves:
            faults.append("tree_on needs tree_leaves")
        if faults:
            raise ValueError("; ".join(faults))
        return self


class Validation(Settings):
    """Which rows test a model that was developed without them.

    `period`: the later period. `site`: rows whose column `by` has a value in `validate_on`.
    `patients`: a random `share` of patients. `kfold` and `repeated`: every row, each predicted by
    a model that never saw its patient, while the saved model is fitted on everyone.
    """

    scheme: Literal["period", "site", "patients", "kfold", "repeated"] = "period"
    by: str | None = None
    validate_on: list[str] = []
    # Also resample the development rows. The `paper` method does k-fold unless told otherwise.
    resampling: Literal["none", "kfold", "repeated"] | None = None
    folds: int = Field(default=5, ge=2, le=100)
    repeats: int = Field(default=50, ge=1, le=1000)
    share: float = Field(default=0.25, gt=0, lt=1)

    @model_validator(mode="after")
    def _check_site(self) -> Self:
        if (self.scheme == "site") != bool(self.by) or bool(self.by) != bool(self.validate_on):
            raise ValueError('scheme = "site", by and validate_on go together')
        return self

    @property
    def design(self) -> str:
        """The scheme in a sentence."""
        refitted = "the saved model was then fitted on everyone"
        return {
            "period": "The models were developed on one period and validated on a later one.",
            "site": f"The models were validated where {self.by} is "
            f"{' or '.join(self.validate_on)}, and developed on the rest.",
            "patients": f"A random {self.share:.0%} of patients were held out for validation.",
            "kfold": f"Each row was validated once, in {self.folds}-fold cross-validation by "
            f"patient; {refitted}.",
            "repeated": f"In each of {self.repeats} random splits {self.share:.0%} of patients "
            f"were held out, and each row is judged by the first that held it out; {refitted}.",
        }[self.scheme]
