"""Whether a deployed model needs attention, in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from carecast_models.evaluation.performance import is_miscalibrated
from carecast_models.recalibration import ENOUGH_EVENTS

_AUC_LOSS = 0.05

_HEADLINES = {
    "check_data": "Check the data feed before anything else.",
    "refit": "Develop the model again on recent data.",
    "recalibrate": "Recalibrate the model.",
    "watch": "Keep watch: something has moved.",
    "wait": "It is too early to judge the risks.",
    "none": "No action is needed.",
}


def advise(
    outcomes: Mapping[str, Any],
    drift: Sequence[Mapping[str, Any]] = (),
    feeds: Sequence[Mapping[str, Any]] = (),
    *,
    validation_auc: float | None = None,
) -> dict[str, Any]:
    """The most pressing `action`, its `headline`, and every one of the `reasons`.

    The inputs come from `outcomes.overall`, `predictor_drift` and `feed_changes`.
    """
    reasons = [("check_data", finding["message"]) for finding in feeds]
    reasons += _outcome_reasons(dict(outcomes), validation_auc)
    if shifted := sum(change["status"] == "shifted" for change in drift):
        subject = "One predictor has" if shifted == 1 else f"{shifted} predictors have"
        reasons.append(("watch", f"{subject} moved well away from the development data."))
    reasons.sort(key=lambda reason: list(_HEADLINES).index(reason[0]))
    action = reasons[0][0]
    return {"action": action, "headline": _HEADLINES[action], "reasons": [r for _, r in reasons]}


def _outcome_reasons(
    outcomes: dict[str, Any], validation_auc: float | None
) -> list[tuple[str, str]]:
    if outcomes["too_few"]:
        return [("wait", "Too few scored patients have completed follow-up to check the risks.")]
    counts = (
        f"{outcomes['observed']:,} had the outcome, against {outcomes['expected']:,.0f} expected"
    )
    faults = []
    if is_miscalibrated(outcomes, "observed_expected"):
        faults.append(
            f"Risks are too {'low' if outcomes['observed_expected'] > 1 else 'high'}: {counts}."
        )
    if is_miscalibrated(outcomes, "calibration_slope"):
        slope = outcomes["calibration_slope"]
        faults.append(
            f"Risks are too {'extreme' if slope < 1 else 'close together'} (slope {slope:.2f})."
        )
    enough = outcomes["observed"] >= ENOUGH_EVENTS
    reasons = [("recalibrate" if enough else "watch", fault) for fault in faults]
    auc, upper = outcomes["auc"], outcomes["auc_ci"][1]
    if validation_auc and upper < validation_auc and auc < validation_auc - _AUC_LOSS:
        loss = f"The AUC is {auc:.2f}, down from {validation_auc:.2f} at validation."
        reasons.append(("refit" if enough else "watch", f"{loss} Recalibration cannot mend that."))
    if not reasons:
        reasons.append(
            ("none" if enough else "wait", f"Risks agree with outcomes so far: {counts}.")
        )
    if not enough:
        reasons.append(("wait", f"Wait for {ENOUGH_EVENTS} events before changing the model."))
    return reasons
