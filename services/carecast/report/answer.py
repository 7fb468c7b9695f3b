"""The report's opening: did the notes help, by how much, and how sure is that."""

from dataclasses import dataclass

from carecast.report.cells import number, p_phrase, percent
from carecast.report.disclosure import without_small_counts
from carecast.report.performance import is_shown
from carecast.report.run import Run
from carecast_models.evaluation.performance import is_miscalibrated

_HEADLINES = {
    "helps": "The notes helped.",
    "harms": "The notes made predictions worse.",
    "unclear": "It is unclear whether the notes helped.",
}
_LEAKAGE = "Possible leakage"
# Routine steps, which would bury the warnings that matter. Any other warning is given up front.
_ROUTINE = (
    "Left out, because",
    "Rare levels were",
    "No row was dropped",
    "A missing value counted",
    "The unit costs are placeholders",
)


@dataclass(frozen=True)
class Answer:
    verdict: str
    headline: str
    points: dict[str, str]


def answer(run: Run) -> Answer:
    if run.is_recalibration:
        return _recalibration(run)
    if not run.is_measurable("validation"):
        headline = _HEADLINES["unclear"] if run.gain else "The model could not be validated."
        reason = (
            "Too few validation patients had the outcome, or too few did not, for any measure to "
            "be shown. Validate on a longer period or a larger population."
        )
        return Answer("unclear", headline, {"Why": reason})
    if run.gain:
        verdict = run.gain["verdict"]
        headline = _HEADLINES[verdict]
        points = {"By how much": _size_of_gain(run), "How sure": _certainty(run)}
        if run.baseline != "structured" and run.is_measurable("development"):
            points["As published"] = _as_published(run)
    else:
        area = number(run.model("structured")["validation"]["auc"], 2)
        verdict, headline = "none", f"The model's AUC was {area}. There were no notes to compare."
        points = {"How well it ranks": _ranking(run)}
    if any(warning.startswith(_LEAKAGE) for warning in warnings(run)):
        caution = (
            "Some predictors or words may give the outcome away, and are named below. If they "
            "would not be known at the time of prediction, this answer does not hold."
        )
        points = {"But first": caution, **points}
    lowest_auc = run.model(run.final)["validation"]["auc_ci"][0]
    if lowest_auc is not None and lowest_auc <= 0.5:
        points["In practice"] = (
            f"The model{' with notes' if run.gain else ''} did not rank patients clearly better "
            "than chance, and should not be used on this evidence."
        )
    else:
        points |= {"In practice": _in_practice(run), "Size of the risks": _calibration(run)}
    return Answer(verdict, headline, {label: text for label, text in points.items() if text})


def notices(run: Run) -> dict[str, str]:
    """What a reader must know before any figure."""
    found = {}
    if run.synthetic:
        found["Synthetic data."] = (
            "No real patient is described here, and these figures say nothing about real care."
        )
    if run.get("placeholder_costs"):
        found["Placeholder unit costs."] = (
            "Costs use stand-in prices, not this organisation's own. "
            "Set real unit costs in the study file before relying on them."
        )
    return found


def warnings(run: Run, *, routine: bool = False) -> list[str]:
    return [
        without_small_counts(warning)
        for warning in run.get("warnings") or ()
        if warning.startswith(_ROUTINE) == routine
    ]


def _recalibration(run: Run) -> Answer:
    points = {}
    for name, label in reversed(run.names.items()):
        model = run.model(name)
        before, after = model["before"], model["validation"]
        points[label] = (
            f"Before, observed over expected was {number(before['observed_expected'], 2)} and the "
            f"slope {number(before['calibration_slope'], 2)}; both should be 1. After, "
            f"cross-validated, they are {number(after['observed_expected'], 2)} and "
            f"{number(after['calibration_slope'], 2)}, and the Brier score has gone from "
            f"{number(before['brier'], 4)} to {number(after['brier'], 4)}. New log-odds = "
            f"{number(model['intercept'])} + {number(model['slope'])} × old. The order of "
            f"patients is unchanged (AUC {number(before['auc'])})."
        )
    final = run.model(run.final)
    if final["validation"]["log_likelihood"] > final["before"]["log_likelihood"]:
        return Answer("helps", "Recalibration improved the risks.", points)
    return Answer("unclear", "Recalibration made no clear improvement.", points)


def _tested_on(run: Run) -> str:
    return (
        f"On {run.total('validation')} {run.unit} held out for validation, "
        f"{run.total('validation', 'events')} with the outcome,"
    )


def _size_of_gain(run: Run) -> str:
    before, after = (run.model(name)["validation"]["auc"] for name in run.compared)
    return (
        f"{_tested_on(run)} the AUC was {number(before)} without the notes and {number(after)} "
        f"with them, a change of {_change(run.gain['validation_auc'])}. Given one patient who had "
        f"the outcome and one who did not, the model with notes gives the first the higher risk "
        f"{100 * after:.0f} times in 100, against {100 * before:.0f} without."
    )


def _change(value: float) -> str:
    # A limit just off zero decides the verdict, so it must not be printed as zero.
    return f"{value:+.4f}".replace("-", "−") if 0 < abs(value) < 0.0005 else _signed(value)


def _signed(value: float) -> str:
    return number(value, signed=bool(value)).text


def _certainty(run: Run) -> str:
    low, high = run.gain["validation_auc_ci"]
    if low is None:
        return "There are too few patients to put an interval on the change."
    if low == high == 0:
        return "Both models ranked patients in the same order: the notes added nothing here."
    meaning = {
        "helps": "All of it is above zero, so chance is an unlikely explanation.",
        "harms": "All of it is below zero, so the model without notes is the better choice.",
        "unclear": "It includes zero, so these data cannot tell a gain from none.",
    }[run.gain["verdict"]]
    if run.gain["verdict"] == "helps" and high < 0.01:
        meaning += " The gain is real but very small."
    return (
        f"The 95% interval for the change is {_change(low)} to {_change(high)} "
        f"(paired DeLong test, {p_phrase(run.gain['delong_p'])}). {meaning}"
    )


def _as_published(run: Run) -> str:
    fit = run.gain
    r2, aic = (number(fit[key], 1, unit="%") for key in ("r2_gain_pct", "aic_reduction_pct"))
    return (
        f"In the development data, the text terms make up {r2} of the final model's R² and lower "
        f"its AIC by {aic} "
        f"(χ² {number(fit['chi2'], 1)} on {number(fit['df'], 0)} degrees of freedom). Pure noise "
        "can do the same, so the verdict is from validation data, against a structured model that "
        "had its own selection."
    )


def _ranking(run: Run) -> str:
    measures = run.model("structured")["validation"]
    return (
        f"{_tested_on(run)} the AUC and its 95% interval were "
        f"{number(measures['auc'], 3, measures['auc_ci'])}. Given one patient who had the outcome "
        f"and one who did not, the model gives the first the higher risk "
        f"{100 * measures['auc']:.0f} times in 100."
    )


def _in_practice(run: Run) -> str:
    share, clauses = run.get("fairness", "flagged_share"), []
    for name, label in reversed(run.compared.items()):
        rule = next(rule for rule in run.model(name)["cutoffs"] if rule["share"] == share)
        at = rule["validation"]
        if not is_shown(at):
            return ""
        clauses.append(
            f"{f'{label}, it' if run.gain else 'It'} flagged {percent(at['share_flagged'], 0)} and "
            f"found {percent(at['sensitivity'], 0)} of the cases, at "
            f"{number(at['reviewed_per_case'], 1)} reviews for each case found."
        )
    opening = f"A cut-off was set to flag the top {percent(share, 0)} of the development data."
    return " ".join([opening, *clauses])


def _calibration(run: Run) -> str:
    measures = run.model(run.final)["validation"]
    faults = []
    if is_miscalibrated(measures, "observed_expected"):
        faults.append(
            "too low overall" if measures["observed_expected"] > 1 else "too high overall"
        )
    if is_miscalibrated(measures, "calibration_slope"):
        faults.append("too extreme" if measures["calibration_slope"] < 1 else "too close together")
    figures = (
        f"observed over expected {number(measures['observed_expected'], 2)}, "
        f"slope {number(measures['calibration_slope'], 2)}; both should be 1"
    )
    subject = "the risks with notes" if run.gain else "the risks"
    if faults:
        return (
            f"On validation data {subject} were {' and '.join(faults)} ({figures}). "
            "Recalibrate before reading them as probabilities."
        )
    return f"There is no clear sign that {subject} were the wrong size ({figures})."
