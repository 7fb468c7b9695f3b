"""Intervals must not narrow because the same patient is seen again."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint

from carecast_models.evaluation import calibration, intervals, survival
from carecast_models.evaluation.discrimination import auc, compare_aucs

RANDOM = np.random.default_rng(0)
RISK = expit(RANDOM.normal(-1, 1, 500))
OTHER = expit(logit(RISK) + RANDOM.normal(0, 0.7, 500))
OUTCOME = RANDOM.binomial(1, RISK)
TIME = np.ceil(RANDOM.exponential(10 / RISK))
IDS = np.arange(500)


def copied(*columns):
    return [np.tile(column, 4) for column in columns]


def test_copies_of_a_row_add_no_certainty():
    for measure, columns in [
        (auc, (OUTCOME, RISK)),
        (compare_aucs, (OUTCOME, RISK, OTHER)),
        (intervals.mean, (RISK,)),
        (intervals.proportion_interval, (OUTCOME,)),
        (lambda *given: calibration.observed_to_expected(*given)[1], (OUTCOME, RISK)),
    ]:
        assert measure(*copied(*columns, IDS)) == pytest.approx(measure(*columns))
        assert measure(*copied(*columns))[1] < measure(*columns)[1]


def test_copies_leave_survival_intervals_alone():
    days = np.array([5, 20, 60])
    once = survival.kaplan_meier(TIME, OUTCOME, days, IDS)
    time, event, ids = copied(TIME, OUTCOME, IDS)
    assert survival.kaplan_meier(time, event, days, ids)["se"] == pytest.approx(once["se"])


def test_copies_leave_the_logrank_test_near_its_value():
    group = IDS % 3
    once = survival.logrank(TIME, OUTCOME, group, IDS)["chi2"]
    assert survival.logrank(*copied(TIME, OUTCOME, group, IDS))["chi2"] == pytest.approx(
        once, rel=0.1
    )


def test_clustered_slope_matches_statsmodels():
    patients = IDS // 5
    fit = sm.Logit(OUTCOME, sm.add_constant(logit(OTHER))).fit(
        disp=False, cov_type="cluster", cov_kwds={"groups": patients, "use_correction": False}
    )
    slope = calibration.calibration_line(OUTCOME, OTHER, patients)[1]
    assert slope == pytest.approx((fit.params[1], fit.bse[1] * np.sqrt(100 / 99)))


def test_proportion_is_wilsons_when_nobody_repeats():
    for flags in (OUTCOME, np.zeros(20), np.ones(7)):
        expected = proportion_confint(flags.sum(), len(flags), method="wilson")
        assert intervals.proportion_interval(flags) == pytest.approx(expected, abs=1e-12)


def test_paired_test_holds_its_size_where_ignoring_patients_does_not():
    random, patients = np.random.default_rng(1), np.repeat(np.arange(150), 8)
    respecting, ignoring = [], []
    for _ in range(400):
        frailty, *errors = random.normal(size=(3, 150))[:, patients]
        outcome = random.binomial(1, expit(2 * frailty - 1))
        first, second = (frailty + error + random.normal(0, 0.3, 1200) for error in errors)
        respecting.append(compare_aucs(outcome, first, second, patients).p < 0.05)
        ignoring.append(compare_aucs(outcome, first, second).p < 0.05)
    assert 0.025 < np.mean(respecting) < 0.08
    assert np.mean(ignoring) > 0.2
