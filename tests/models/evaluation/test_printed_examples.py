"""Worked examples from the published papers."""

import pytest

from carecast_models.evaluation.cutoffs import Confusion
from carecast_models.evaluation.gain import development_gain

PERCENTAGES = [
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    "accuracy",
    "youden",
    "f4",
    "mcc",
    "balanced_accuracy",
]


def from_rates(prevalence, sensitivity, specificity):
    cases, others = prevalence, 1 - prevalence
    return Confusion(
        cases * sensitivity,
        others * (1 - specificity),
        cases * (1 - sensitivity),
        others * specificity,
    ).measures()


# The first five of each row are as printed. The paper's last four do not follow from them.
@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        (
            (903, 2896, 1005, 185662),
            [47.33, 98.46, 23.77, 99.46, 97.95, 45.79, 44.72, 32.62, 72.90],
        ),
        (
            (1451, 8101, 457, 180457),
            [76.05, 95.70, 15.19, 99.75, 95.51, 71.75, 61.54, 32.74, 85.88],
        ),
    ],
)
def test_emergency_admissions_cutoff_table(counts, expected):
    measures = Confusion(*counts).measures()
    assert [round(100 * measures[key], 2) for key in PERCENTAGES] == expected
    assert measures["reviewed_per_case"] == pytest.approx(1 / measures["ppv"])


@pytest.mark.parametrize(
    ("flagged", "sensitivity", "ppv", "specificity"),
    [(0.40, 0.62, 0.311, 0.655), (0.45, 0.66, 0.294, 0.603)],
)
def test_older_population_by_share_flagged(flagged, sensitivity, ppv, specificity):
    people, cases = 40728, 8167
    found = sensitivity * cases
    false_alarms = flagged * people - found
    measures = Confusion(
        found, false_alarms, cases - found, people - cases - false_alarms
    ).measures()
    assert (round(measures["ppv"], 3), round(measures["specificity"], 3)) == (ppv, specificity)


@pytest.mark.parametrize(
    ("sensitivity", "specificity", "printed", "within"),
    [
        (0.1254, 0.9494, [0.2353, 0.8985, 0.8599], 0.003),
        (0.6594, 0.5665, [0.1572, 0.9313, 0.5766], 0.0002),
        (0.8530, 0.3188, [0.1331, 0.9464, 0.3772], 0.0002),
    ],
)
def test_frequent_visitor_thresholds(sensitivity, specificity, printed, within):
    measures = from_rates(0.1092, sensitivity, specificity)
    assert [measures[k] for k in ("ppv", "npv", "accuracy")] == pytest.approx(printed, abs=within)


def test_frequent_visitor_ks_is_youdens_index_at_its_cutoff():
    assert from_rates(0.1092, 0.6594, 0.5665)["youden"] == pytest.approx(0.2259)


@pytest.mark.parametrize(
    ("r2", "aic", "df", "gains", "fall", "chi2"),
    [
        ((0.11, 0.18), (832.74, 798.01), 18, (39, 64), 4.2, 70.729),
        ((0.17, 0.31), (689.3, 655.6), 19, (45, 82), 4.9, 71.63),
        ((0.29, 0.33), (2106.7, 2032.1), 26, (12, 14), 3.5, 126.25),
    ],
)
def test_high_cost_care_gains(r2, aic, df, gains, fall, chi2):
    fits = [
        {"mcfadden_r2": r, "aic": a, "parameters": k, "log_likelihood": k - a / 2}
        for r, a, k in zip(r2, aic, (10, 10 + df), strict=True)
    ]
    gain = development_gain(*fits)
    assert (round(gain["r2_gain_pct"]), round(gain["r2_gain_pct_of_structured"])) == gains
    assert round(gain["aic_reduction_pct"], 1) == fall
    assert gain["chi2"] == pytest.approx(chi2, rel=0.003)
    assert gain["df"] == df
