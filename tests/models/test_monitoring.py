from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from carecast_models.monitoring import outcomes
from carecast_models.monitoring.advice import advise
from carecast_models.monitoring.drift import predictor_drift
from carecast_models.monitoring.feeds import feed_changes
from carecast_models.monitoring.planning import expected_cases, flagging_options
from carecast_models.saved import Distribution

pytestmark = pytest.mark.filterwarnings("error")

TODAY = date(2026, 6, 3)
WEEKS = pd.date_range(end="2026-05-25", periods=40, freq="W-MON")


def scores(size=3000, shift=0.0, slope=1.0):
    random = np.random.default_rng(0)
    signal = random.normal(0, 1.2, size)
    risk = expit(signal - 2)
    return pd.DataFrame(
        {
            "patient_id": np.arange(size).astype(str),
            "index_time": pd.date_range("2025-01-01", "2025-03-30", size, tz="UTC"),
            "risk": risk,
            "flagged": risk > 0.4,
            "outcome": random.binomial(1, expit(slope * signal - 2 + shift)).astype(float),
        }
    )


def test_unmatured_scores_count_for_flags_but_not_for_outcomes():
    live = scores()
    live.loc[2000:, "outcome"] = np.nan
    found, matured = outcomes.overall(live), live[:2000]
    assert (found["scored"], found["matured"]) == (3000, 2000)
    assert found["flag_rate"] == live["flagged"].mean()
    assert found["expected"] == pytest.approx(matured["risk"].sum())
    assert found["auc"] == pytest.approx(roc_auc_score(matured["outcome"], matured["risk"]))


def test_months_are_local():
    live = scores(2).assign(index_time=pd.to_datetime(["2025-06-30 22:30Z", "2025-06-30 23:30Z"]))
    assert [row["month"] for row in outcomes.by_month(live, "Europe/London")] == [
        "2025-06",
        "2025-07",
    ]


def test_small_groups_are_pooled_and_not_estimated():
    live = scores().assign(ethnicity=["rare"] * 2 + [None] * 998 + ["White"] * 2000)
    found = {row["group"]: row for row in outcomes.by_group(live, "ethnicity")}
    assert {name: row["too_few"] for name, row in found.items()} == {
        "White": False,
        "All other groups": True,
        "Not recorded": False,
    }
    assert found["All other groups"]["auc"] is None


def test_nothing_scored_yet():
    empty = scores()[:0].assign(team="")
    assert outcomes.by_month(empty, "Europe/London") == outcomes.by_group(empty, "team") == []
    assert expected_cases(empty, "team").empty
    assert flagging_options([]) == feed_changes(pd.Series([], dtype=int), today=TODAY) == []
    assert advise(outcomes.overall(empty))["action"] == "wait"


@pytest.mark.parametrize(
    ("live", "action", "words"),
    [
        (scores(), "none", "agree"),
        (scores(shift=0.6), "recalibrate", "too low"),
        (scores(shift=-0.6), "recalibrate", "too high"),
        (scores(slope=0.4), "refit", "cannot mend"),
        (scores(250, shift=1), "watch", "too low"),
        (scores(250), "wait", "agree"),
    ],
)
def test_advice(live, action, words):
    advice = advise(outcomes.overall(live), validation_auc=0.77)
    assert advice["action"] == action
    assert words in advice["reasons"][0]


def test_a_broken_feed_outranks_recalibration():
    stopped = feed_changes(pd.Series(200, WEEKS[:-2]), today=TODAY)
    assert advise(outcomes.overall(scores(shift=1)), feeds=stopped)["action"] == "check_data"


def test_drift_in_means_levels_and_missingness():
    random = np.random.default_rng(0)
    number = Distribution(missing=0, mean=0, sd=1)
    before = dict.fromkeys(["same", "moved", "nudged", "lost"], number)
    before["source"] = before["recoded"] = Distribution(missing=0, shares={"gp": 0.7, "self": 0.3})
    recent = pd.DataFrame(
        {
            "same": random.normal(0, 1, 1000),
            "moved": random.normal(-0.8, 1, 1000),
            "nudged": random.normal(0.35, 1, 1000),
            "lost": np.nan,
            "source": random.choice(["gp", "self"], 1000, p=[0.7, 0.3]),
            "recoded": random.choice(["gp", "self_referral"], 1000, p=[0.7, 0.3]),
        }
    )
    found = {change["variable"]: change for change in predictor_drift(recent, before)}
    assert {name: change["status"] for name, change in found.items()} == {
        **dict.fromkeys(["moved", "lost", "recoded"], "shifted"),
        **dict.fromkeys(["same", "source"], "steady"),
        "nudged": "watch",
    }
    assert (next(iter(found)), found["lost"]["measure"]) == ("lost", "missing")


def test_a_small_sample_of_many_predictors_shows_no_drift():
    recent = pd.DataFrame(np.random.default_rng(0).poisson(0.3, (40, 200))).rename(columns=str)
    before = dict.fromkeys(recent.columns, Distribution(missing=0, mean=0.3, sd=0.3**0.5))
    assert {change["status"] for change in predictor_drift(recent, before)} == {"steady"}


def feed(seed=0):
    """Counts that scatter more than Poisson's, for 100 concepts from rare to common."""
    random = np.random.default_rng(seed)
    notes = pd.Series(random.poisson(800 * random.gamma(100, 0.01, 40)), WEEKS)
    rates = np.geomspace(0.001, 0.5, 100) * random.gamma(20, 0.05, (40, 100))
    mentions = pd.DataFrame(random.poisson(rates * notes.to_numpy()[:, None]), WEEKS)
    return notes, mentions.add_prefix("concept_")


def test_steady_feeds_raise_almost_nothing():
    assert sum(bool(feed_changes(*feed(seed), today=TODAY)) for seed in range(50)) <= 2


def test_a_holiday_week_and_the_unfinished_week_raise_nothing():
    notes = feed()[0]
    notes.iloc[-1] = int(0.65 * notes.iloc[-1])
    notes[pd.Timestamp("2026-06-01")] = 30
    assert feed_changes(notes, today=TODAY) == []


@pytest.mark.parametrize("silent", [1, 20])
def test_a_stopped_feed(silent):
    notes, mentions = feed()
    (finding,) = feed_changes(notes[:-silent], mentions[:-silent], today=TODAY)
    assert (finding["kind"], finding["since"]) == ("stopped", str(WEEKS[-silent].date()))


def test_a_lost_source_lowers_volume_but_not_mentions_per_note():
    notes, mentions = feed()
    notes.iloc[-3:] //= 3
    mentions.iloc[-3:] = np.random.default_rng(0).binomial(mentions.iloc[-3:], 1 / 3)
    (finding,) = feed_changes(notes, mentions, today=TODAY)
    assert (finding["kind"], finding["series"], finding["since"]) == (
        "fewer",
        "notes",
        "2026-05-11",
    )


def test_a_changed_template():
    notes, mentions = feed()
    mentions.loc[WEEKS[-4] :, "concept_40"] = notes[-4:] // 2
    mentions.loc[WEEKS[-4] :, "concept_90"] = 0
    found = [
        (f["series"], f["kind"], f["since"]) for f in feed_changes(notes, mentions, today=TODAY)
    ]
    assert found == [("concept_40", "more", "2026-05-04"), ("concept_90", "fewer", "2026-05-04")]


def test_daily_counts_are_summed_by_week():
    notes = pd.Series(20, pd.date_range("2025-01-01", "2026-03-31", tz="Europe/London"))
    (finding,) = feed_changes(notes, today=TODAY)
    assert (finding["kind"], finding["since"]) == ("stopped", "2026-04-06")


@pytest.mark.parametrize("size", [1, 3, 12, 60, 800])
def test_expected_cases_range_is_within_one_of_the_exact(size):
    live = scores(size).assign(team="North")
    chances = np.array([1.0])
    for risk in live["risk"]:
        chances = np.convolve(chances, [1 - risk, risk])
    exact = np.searchsorted(chances.cumsum(), [0.025, 0.975])
    (team,) = expected_cases(live, "team").itertuples()
    assert team.expected == pytest.approx(live["risk"].sum())
    assert [team.low, team.high] == pytest.approx(exact, abs=1 if size < 60 else 0)


def test_patients_with_no_team_are_counted():
    live = pd.DataFrame({"team": ["North", None, None], "risk": [0.1, 0.5, 1.0]})
    found = expected_cases(live, "team")
    assert found[["team", "patients"]].to_numpy().tolist() == [["Not recorded", 2], ["North", 1]]


def test_flagging_options():
    (half,) = flagging_options([0.1, 0.6, 0.1, 0.2], [0.5])
    assert half == pytest.approx(
        {
            "share": 0.5,
            "cutoff": 0.2,
            "reviews": 2,
            "cases_caught": 0.6 + 0.2,
            "cases_missed": 0.1 + 0.1,
            "sensitivity": 0.8,
            "ppv": 0.4,
            "reviews_per_case": 2.5,
        }
    )
