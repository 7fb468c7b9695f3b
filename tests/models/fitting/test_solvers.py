"""The fast fits and searches, against libraries and slow, obvious versions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.outliers_influence import variance_inflation_factor

from carecast_models.fitting import elastic_net, screening
from carecast_models.fitting.design import Design
from carecast_models.fitting.elastic_net import Columns, ElasticNet
from carecast_models.fitting.encoding import learn_terms
from carecast_models.fitting.inputs import Inputs
from carecast_models.fitting.logistic import Tally, clustered_covariance, fit_firth, fit_logistic
from carecast_models.fitting.phrases import count_phrases
from carecast_models.fitting.sample import Sample
from carecast_models.fitting.stepwise import stepwise
from carecast_models.method import Method


def awkward_design(seed, rows=250, coarse=False):
    """Correlated, heavy-tailed and rare columns: those on which a Wald or score test misleads."""
    random = np.random.default_rng(seed)
    shared = random.normal(size=rows)
    table = pd.DataFrame(
        {
            **{f"near{n}": shared + random.normal(size=rows) * 0.4 for n in range(3)},
            **{f"skewed{n}": random.lognormal(0, 1.3, rows) for n in range(3)},
            **{f"rare{n}": random.binomial(1, 0.04, rows) for n in range(3)},
            "group": random.choice(list("abcd"), rows),
        }
    )
    if coarse:
        table.iloc[:, :6] = (table.iloc[:, :6] > 1) * 1.0
    numbers = table.drop(columns="group")
    effects = random.normal(0, 0.5, 9) * random.binomial(1, 0.6, 9)
    log_odds = (numbers - numbers.mean()) / numbers.std() @ effects + 0.7 * (table["group"] == "b")
    outcome = random.binomial(1, expit(log_odds.fillna(0) - 1)).astype(float)
    sample = Sample(Inputs(table), outcome, np.arange(rows))
    return Design.of(sample, learn_terms(sample, Method(name="plain"))[0])


def refit_everything(design, start_full, add, drop, k):
    def criterion(names):
        matrix = design.matrix[:, design.columns_of(names)]
        return fit_logistic(matrix, design.outcome).deviance + k * matrix.shape[1]

    inside, path = set(design.names if start_full else ()), []
    while True:
        options = [name for name in design.names if (drop if name in inside else add)]
        criteria = {name: criterion(inside ^ {name}) for name in options}
        best = min(criteria, key=criteria.get, default=None)
        if best is None or criteria[best] >= criterion(inside) - 1e-7:
            return path
        inside ^= {best}
        path.append(best)


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [(True, True, True), (True, False, True), (False, True, False), (False, True, True)]
    ),
    st.sampled_from([1, 2, 5]),
    st.booleans(),
)
def test_the_search_takes_the_path_of_refitting_every_candidate(seed, way, k, coarse):
    design, (start_full, add, drop) = awkward_design(seed, coarse=coarse), way
    found = stepwise(design, start_full=start_full, add=add, drop=drop, k=k)
    assert [move["variable"] for move in found.path] == refit_everything(design, *way, k)


def test_a_tally_fits_as_its_rows_do():
    design = awkward_design(3, rows=5000, coarse=True)
    tally = Tally.of(design.matrix, design.outcome)
    assert len(tally.counts) < 1000
    fit, wanted = tally.fit(1e-15), sm.Logit(design.outcome, design.matrix).fit(disp=False)
    assert fit.deviance == pytest.approx(-2 * wanted.llf)
    assert fit.coefficients == pytest.approx(wanted.params)
    assert fit.covariance == pytest.approx(wanted.cov_params())
    assert design.fit().covariance == pytest.approx(wanted.cov_params())


def test_gvif_carried_from_a_larger_fit_is_that_of_a_fresh_one():
    design, carried = awkward_design(3, rows=1000), screening.Gvif()
    for dropped in range(5):
        smaller = design.keep(design.names[dropped:])
        assert carried(smaller) == pytest.approx(screening.Gvif()(smaller))


def test_fit_and_clustered_errors_match_statsmodels(visits):
    matrix = sm.add_constant(visits[["age_z", "male", "ambulance", "acuity"]].to_numpy())
    outcome, patients = visits["outcome"].to_numpy(float), visits["patient_id"].to_numpy()
    theirs = sm.Logit(outcome, matrix).fit(
        disp=False, cov_type="cluster", cov_kwds={"groups": patients}
    )
    fit = fit_logistic(matrix, outcome)
    assert fit.coefficients == pytest.approx(theirs.params)
    errors = np.sqrt(np.diag(clustered_covariance(matrix, outcome, fit, patients)))
    assert errors == pytest.approx(theirs.bse, rel=1e-3)


def test_firth_adds_a_half_to_each_cell_of_a_separated_table():
    exposed = np.repeat([0.0, 0.0, 1.0], [30, 10, 8])
    outcome = np.repeat([0.0, 1.0, 1.0], [30, 10, 8])
    matrix = sm.add_constant(exposed)
    assert fit_logistic(matrix, outcome).runaway is not None
    odds_ratio = np.exp(fit_firth(matrix, outcome).coefficients[1])
    assert odds_ratio == pytest.approx((8.5 / 0.5) / (10.5 / 30.5), rel=1e-3)


def test_a_completely_separated_fit_reaches_its_limit(random):
    matrix = np.c_[np.ones(300), random.lognormal(0, 2, (300, 10))]
    score = matrix[:, 1:] @ random.normal(size=10)
    fit = fit_logistic(matrix, (score > np.median(score)) * 1.0)
    assert fit.runaway is not None
    assert fit.deviance < 1e-5


def test_vif_matches_statsmodels():
    design = awkward_design(1).keep(["near0", "near1", "skewed0"])
    theirs = [variance_inflation_factor(design.matrix, column) for column in (1, 2, 3)]
    assert list(screening.vif(design).values()) == pytest.approx(theirs)


@pytest.fixture
def problem(random):
    full = np.c_[np.ones(400), random.normal(size=(400, 5))]
    thin = random.binomial(1, 0.05, (400, 30)).astype(float)
    outcome = random.binomial(1, expit(full[:, 1] + 2 * thin[:, 0] - 1)).astype(float)
    return Columns(full, sparse.csr_array(thin)), np.c_[full, thin], outcome


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("exact_columns", [3, 400])
def test_each_fold_matches_scikit_learn(problem, l1_ratio, exact_columns, monkeypatch):
    monkeypatch.setattr(elastic_net, "_MOST_EXACT_COLUMNS", exact_columns)
    columns, matrix, outcome = problem
    training = np.arange(400)[:, None] % 2 != np.arange(2)
    net, strength = ElasticNet(columns, outcome, training * 1.0), np.r_[0, np.full(35, 1.5)]
    ours = net.fit(strength * l1_ratio, strength * (1 - l1_ratio), net.null, 1e-12)[0]
    for rows, coefficients in zip(training.T, ours.T, strict=True):
        theirs = LogisticRegression(
            C=1 / 1.5, l1_ratio=l1_ratio, solver="saga", tol=1e-9, max_iter=10_000, random_state=0
        ).fit(matrix[rows, 1:], outcome[rows])
        assert coefficients == pytest.approx(np.r_[theirs.intercept_, theirs.coef_[0]], abs=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("strength", [0.05, 1])
def test_the_lasso_copes_with_more_columns_than_rows(random, strength):
    flags = random.binomial(1, 0.2, (40, 60))
    matrix = np.c_[np.ones(40), flags, flags[:, :30] + flags[:, 30:]]
    outcome = random.binomial(1, expit(2 * flags[:, 0] - 1)).astype(float)
    net = ElasticNet(Columns(matrix, sparse.csr_array((40, 0))), outcome, np.ones((40, 1)))
    l1 = np.r_[0, np.full(90, strength)]
    coefficients, log_odds = (part[:, 0] for part in net.fit(l1, 0 * l1, net.null, 1e-10))
    # The conditions for an optimum: each score is within its penalty, and at it where in use.
    score, used = (outcome - expit(log_odds)) @ matrix, coefficients != 0
    assert (np.abs(score) <= l1 + 1e-4).all()
    assert score[used] == pytest.approx((l1 * np.sign(coefficients))[used], abs=1e-4)


@pytest.mark.parametrize(("limit", "tolerance"), [(1500, 1e-6), (0, 0.05)])
def test_effective_df_is_the_trace_of_the_hat_matrix(problem, limit, tolerance, monkeypatch):
    monkeypatch.setattr(elastic_net, "_MOST_EXACT_DF", limit)
    columns, matrix, outcome = problem
    net, l2 = ElasticNet(columns, outcome, np.ones((400, 1))), np.r_[0, np.full(35, 4.0)]
    coefficients, log_odds = net.fit(np.zeros(36), l2, net.null, 1e-10)
    weighted = matrix * np.sqrt(expit(log_odds) * expit(-log_odds))
    hat = weighted @ np.linalg.inv(weighted.T @ weighted + np.diag(l2)) @ weighted.T
    assert net.effective_df(coefficients, l2, 0) == pytest.approx(np.trace(hat), rel=tolerance)


def phrases_of(words):
    pairs = [" ".join(words[at : at + 2]) for at in range(len(words) - 1)]
    return words + pairs + [word[:4] + "-" for word in words if len(word) >= 4]


@given(
    st.lists(st.none() | st.lists(st.sampled_from(["low", "mood", "moody", "10", "é"])), max_size=5)
)
def test_phrases_are_counted_as_a_loop_would(documents):
    counts, columns = count_phrases(words and ", ".join(words).upper() for words in documents)
    for row, words in zip(counts.toarray(), documents, strict=True):
        wanted = phrases_of(words or [])
        ours = {phrase: row[place] for phrase, place in columns.items() if row[place]}
        assert ours == {phrase: wanted.count(phrase) for phrase in wanted}


def test_word_weights_match_scikit_learn(random):
    texts = [" ".join(random.choice(["low", "mood", "voices", "fell"], 6)) for _ in range(60)]
    inputs = Inputs(pd.DataFrame(index=range(60)), pd.Series(texts))
    (words,) = learn_terms(Sample(inputs, np.arange(60) % 2, np.arange(60)), Method())[0]
    theirs = TfidfVectorizer(
        analyzer=lambda text: phrases_of(text.split()), min_df=10, sublinear_tf=True
    )
    assert words.encode(inputs).toarray() == pytest.approx(theirs.fit_transform(texts).toarray())
