"""The fast measures against slow, obvious ones."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn.metrics import average_precision_score

from carecast_models.evaluation.cutoffs import cutoff_for_share
from carecast_models.evaluation.discrimination import Ranking, auc
from carecast_models.evaluation.small_numbers import pooled_steps

tied_risks = st.lists(st.integers(0, 10).map(lambda n: n / 10), min_size=2, max_size=25)


def joined(cases, others):
    return np.repeat([1, 0], [len(cases), len(others)]), np.array(cases + others)


@given(tied_risks, tied_risks)
def test_auc_and_variance_equal_those_from_every_pair(cases, others):
    wins = np.array([[(case > other) + (case == other) / 2 for other in others] for case in cases])
    variance = wins.mean(1).var(ddof=1) / len(cases) + wins.mean(0).var(ddof=1) / len(others)
    assert auc(*joined(cases, others)) == pytest.approx((wins.mean(), variance**0.5), abs=1e-7)


@given(tied_risks, tied_risks)
def test_precision_and_ks_equal_the_libraries(cases, others):
    ranking = Ranking.of(*joined(cases, others))
    assert ranking.average_precision == pytest.approx(
        average_precision_score(*joined(cases, others))
    )
    assert ranking.ks == pytest.approx(ks_2samp(cases, others, method="asymp").statistic)


def test_a_share_that_floats_overshoot_flags_no_extra_row():
    assert cutoff_for_share(np.arange(100.0), 0.07) == 93


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1, max_size=30))
def test_no_pooled_step_is_small(counts):
    totals = np.cumsum(counts, axis=0)
    steps = pooled_steps(*totals.T)
    if totals[-1].min() < 5:
        assert not len(steps)
    else:
        assert steps[-1] == len(counts) - 1
        assert np.diff(totals[steps], axis=0, prepend=0).min() >= 5
