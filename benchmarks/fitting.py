"""Speed of the searches and of the default method, each beside its usual library."""

import warnings
from typing import Any

import numpy as np

from benchmarks.cohorts import simulate
from benchmarks.measure import Figure, timed
from carecast_models.fitting.design import Design
from carecast_models.fitting.encoding import learn_terms
from carecast_models.fitting.penalised import PenalisedFitter
from carecast_models.fitting.sample import Sample
from carecast_models.fitting.stepwise import stepwise
from carecast_models.method import Method


def run(quick: bool) -> list[Figure]:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return [
            _search("Stepwise", _sample(4494, 33, 60), 2, 1 if quick else 8, start_full=True),
            _search("Forward", _sample(20_000, 233, 0), 5, 1 if quick else 4, start_full=False),
            *_default_method(_sample(1000 if quick else 4494, 33, 60)),
        ]


def _sample(rows: int, structured: int, text: int) -> Sample:
    dataset = simulate(7, rows, structured, text)
    return Sample.of(dataset).take(dataset.in_development)


def _search(kind: str, sample: Sample, k: float, rounds: int, start_full: bool) -> Figure:
    """The loop takes minutes, so it runs `rounds` of its steps, evenly spread, and is scaled up.

    Each of those steps must make the move that ours made.
    """
    terms = learn_terms(sample, Method(name="plain"))[0]
    found = []

    def search() -> None:
        design = Design.of(sample, terms)
        found.append(stepwise(design, start_full=start_full, add=True, drop=start_full, k=k))

    ours = timed(search)
    path = [move["variable"] for move in found[0].path]
    steps = len(path) + 1
    chosen = np.unique(((np.arange(rounds) + 0.5) * steps / rounds).astype(int))
    names = [term.name for term in terms]
    moves = []

    def loop() -> None:
        for step in chosen:
            inside = set(names) if start_full else set()
            for name in path[:step]:
                inside ^= {name}
            options = names if start_full else [name for name in names if name not in inside]
            moves.append(_best_move(sample, inside, options, k))

    theirs = timed(loop) * steps / len(chosen)
    if moves != [[*path, None][step] for step in chosen]:
        raise AssertionError(f"{kind} search and the statsmodels loop made different moves")
    return Figure(
        f"{kind} search against a statsmodels loop",
        theirs / ours,
        "×",
        100,
        f"{len(sample):,} × {len(names)}, simulated: {ours:.2f} s against {theirs:.0f} s "
        f"({len(chosen)} of the loop's {steps} steps timed, each making the same move)",
    )


def _best_move(sample: Sample, inside: set[str], options: list[str], k: float) -> str | None:
    """One step of the usual loop, with Logit: it is several times faster than GLM."""
    from statsmodels.discrete.discrete_model import Logit

    def criterion(names: set[str]) -> float:
        columns = [np.ones(len(sample)), *map(sample.inputs.numbers, sorted(names))]
        fit = Logit(sample.outcome, np.array(columns).T, check_rank=False).fit(disp=False)
        return k * len(columns) - 2 * fit.llf

    criteria = {None: criterion(inside)} | {name: criterion(inside ^ {name}) for name in options}
    return min(criteria, key=criteria.__getitem__)


def _default_method(sample: Sample) -> list[Figure]:
    """Ours encodes, tunes and fits both models. The peer is handed the matrix, and fits one.

    The peer has one penalty for all columns; its grid is every strength that ours tried.
    """
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import PredefinedSplit

    fitters = []

    def fit() -> None:
        fitters.append(PenalisedFitter(sample, learn_terms(sample, Method())[0], Method(), 0))
        fitters[0].with_text()

    ours = timed(fit)
    columns, tuner = fitters[0].columns, fitters[0].tuner
    assert tuner is not None
    matrix = np.hstack([columns.full[:, 1:], columns.thin.toarray()])
    tried = {penalty for penalties in tuner.tried for penalty in penalties.values()}
    strengths = sorted({round(penalty.strength, 6) for penalty in tried})
    l1_ratios = sorted({penalty.l1_ratio for penalty in tried})

    def peer(**settings: Any) -> float:
        search = LogisticRegressionCV(
            Cs=[1 / strength for strength in reversed(strengths)],
            cv=PredefinedSplit(tuner.folds),
            scoring="neg_log_loss",
            **settings,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return timed(lambda: search.fit(matrix, sample.outcome))

    theirs = peer(solver="saga", l1_ratios=l1_ratios, random_state=0)
    ridge = peer(solver="lbfgs", l1_ratios=[0])
    return [
        Figure(
            "Default method against LogisticRegressionCV",
            theirs / ours,
            "×",
            2,
            f"{len(sample):,} × {matrix.shape[1]} columns, simulated, {len(strengths)} strengths × "
            f"{len(l1_ratios)} L1 ratios, the same folds: {ours:.2f} s against {theirs:.1f} s "
            f"(saga, its one elastic-net solver; for ridge alone lbfgs takes {ridge:.2f} s)",
        )
    ]
