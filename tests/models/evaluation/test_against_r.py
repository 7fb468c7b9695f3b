"""The measures against pROC, survival and base R. The fits come from R's own coefficients."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from carecast_models.evaluation import calibration, survival
from carecast_models.evaluation.cutoffs import Confusion, cutoff_for_share
from carecast_models.evaluation.discrimination import Ranking, auc, compare_aucs
from carecast_models.evaluation.sections import ModelRisks, evaluate
from tests.support import ROOT

DATA = ROOT / "tests/models/data"
R = json.loads((DATA / "expected.json").read_text())
COHORT = pd.read_csv(DATA / "cohort.csv")
COHORT["period"] = np.where(COHORT["index_date"] < "2022", "development", "validation")
LATER = (COHORT["period"] == "validation").to_numpy()
OUTCOME = COHORT["outcome"].to_numpy()[LATER]
OURS = {"structured": "structured", "full": "text"}
each_model = pytest.mark.parametrize("model", OURS)


def close(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-6)


def close_p(expected):
    return pytest.approx(expected, rel=1e-4, abs=0)


def risks(model):
    design = pd.get_dummies(COHORT, columns=["diagnosis", "referral"], prefix_sep="=")
    coefficients = pd.Series(R["a"][model]["coef"])
    return expit(
        design.assign(intercept=1)[coefficients.index].to_numpy(float) @ coefficients.to_numpy()
    )


def described(estimate):
    low, high = estimate.unit_interval
    return {"value": estimate.value, "se": estimate.se, "ci_low": low, "ci_high": high}


def top_share(risk, share, keys):
    cutoff = cutoff_for_share(risk, share)
    measures = {"cutoff": cutoff, **Confusion.of(OUTCOME, risk >= cutoff).measures()}
    return {key: measures[key] for key in keys}


@pytest.fixture(scope="module")
def results():
    models = {ours: ModelRisks(risks(m), R["a"][m]["n_params"]) for m, ours in OURS.items()}
    return evaluate(COHORT, models)


@each_model
def test_fit_on_development_data(results, model):
    ours = results["models"][OURS[model]]["development"]
    for key in ("aic", "mcfadden_r2", "nagelkerke_r2", "n", "events"):
        assert ours[key] == close(R["a"][model][key])


@each_model
def test_auc_with_its_interval(results, model):
    for period, key in (("validation", "auc"), ("development", "auc_development")):
        ours, theirs = results["models"][OURS[model]][period], R["c"][model][key]
        assert [ours["auc"], ours["auc_se"], *ours["auc_ci"]] == close(list(theirs.values()))


@each_model
def test_unpaired_delong(results, model):
    ours, theirs = results["models"][OURS[model]]["auc_drop"], R["c"][model]["delong_unpaired"]
    assert ours == close(theirs)
    assert [ours["p"], ours["p_normal"]] == close_p([theirs["p"], theirs["p_normal"]])


@each_model
def test_brier_ks_and_calibration(results, model):
    ours, theirs = results["models"][OURS[model]]["validation"], R["c"][model]
    risk = risks(model)[LATER]
    assert risk[:5] == close(list(theirs["first_risks"].values()))
    assert [ours["brier"], ours["ks"]] == close([theirs["brier"], theirs["ks"]])
    assert theirs["calibration"] == close(
        {
            "intercept": ours["calibration_intercept"],
            "intercept_se": calibration.calibration_intercept(OUTCOME, risk).se,
            "slope": ours["calibration_slope"],
            "slope_se": calibration.calibration_line(OUTCOME, risk)[1].se,
            "oe_ratio": ours["observed_expected"],
        }
    )


@each_model
def test_hosmer_lemeshow(results, model):
    ours = results["models"][OURS[model]]["validation"]["hosmer_lemeshow"]
    theirs = R["c"][model]["hosmer_lemeshow"]
    for key in ("chi2", "n", "observed", "expected"):
        assert ours[key] == close(theirs[key])
    assert ours["p"] == close_p(theirs["p_df10"])
    fitted = calibration.hosmer_lemeshow(OUTCOME, risks(model)[LATER], fitted_here=True)
    assert fitted["p"] == close_p(theirs["p_df8"])


@each_model
def test_youden(model):
    risk = risks(model)[LATER]
    threshold = Ranking.of(OUTCOME, risk).youden_cutoff
    measures = Confusion.of(OUTCOME, risk >= threshold).measures()
    assert R["c"][model]["youden"] == close(
        {
            "threshold": threshold,
            "lowest_flagged_risk": risk[risk >= threshold].min(),
            "sensitivity": measures["sensitivity"],
            "specificity": measures["specificity"],
        }
    )


@each_model
def test_net_benefit(model):
    risk = risks(model)[LATER]
    for threshold, theirs in R["c"][model]["net_benefit"].items():
        flagged = {"model": risk >= float(threshold), "treat_all": risk >= 0}
        assert theirs == close(
            {k: Confusion.of(OUTCOME, v).net_benefit(float(threshold)) for k, v in flagged.items()}
        )


@each_model
def test_top_shares(model):
    for share, theirs in R["c"][model]["top_percent"].items():
        assert top_share(risks(model)[LATER], int(share) / 100, theirs) == close(theirs)


def test_text_gain(results):
    gain, paired, ratio_test = results["text_gain"], R["c"]["delong_paired"], R["a"]["lr_test"]
    assert gain["validation_auc"] == close(paired["difference"])
    assert [gain["chi2"], gain["df"]] == close([ratio_test["chi2"], ratio_test["df"]])
    assert [gain["delong_p"], gain["p"]] == close_p([paired["p"], ratio_test["p"]])
    assert compare_aucs(OUTCOME, risks("full")[LATER], risks("structured")[LATER]).z == close(
        paired["z"]
    )


def test_tied_risks():
    full, structured = (risks(model)[LATER].round(1) for model in ("full", "structured"))
    theirs, gain = R["c"]["tied"], compare_aucs(OUTCOME, full, structured)
    assert described(auc(OUTCOME, full)) == close(theirs["auc"])
    assert {"difference": gain.value, "z": gain.z, "p": gain.p} == close(theirs["delong_paired"])
    assert top_share(full, 0.1, theirs["top_10_percent"]) == close(theirs["top_10_percent"])


def test_kaplan_meier_by_tercile():
    data, theirs = pd.read_csv(DATA / "followup.csv"), R["d"]["km"]
    time, event, risk, ids = (data[name].to_numpy() for name in ("time", "event", "risk", "id"))
    ours = survival.survival_by_tercile(time, event, risk, ids)
    assert ours["cuts"] == close(theirs["cuts"])
    for key in ("chi2", "df", "observed", "expected"):
        assert ours["logrank"][key] == close(theirs["logrank"][key])
    assert ours["logrank"]["p"] == close_p(theirs["logrank"]["p"])
    tercile = calibration.quantile_groups(risk, 3)[0]
    for number, name in enumerate(survival.TERCILES):
        rows = tercile == number
        curve = survival.kaplan_meier(time[rows], event[rows], np.array(theirs["times"]), ids[rows])
        for key, values in theirs["terciles"][name].items():
            assert {**ours["curves"][number], **curve}[key] == close(values), (name, key)
