"""Run a method's filters and search, and record what each step did."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from carecast_models.errors import StudyError
from carecast_models.fitting import screening
from carecast_models.fitting.design import Design
from carecast_models.fitting.penalised import PenalisedFitter
from carecast_models.fitting.sample import MIN_EVENTS, Sample, listed
from carecast_models.fitting.stepwise import stepwise
from carecast_models.fitting.terms import Term, Words
from carecast_models.method import Method

# Beyond this many rows × parameters, an unpenalised design would not fit in memory.
MOST_CELLS = 250_000_000


class Selection:
    """The terms and rows that are left once a method's steps have run."""

    def __init__(self, sample: Sample, terms: list[Term], method: Method, seed: int) -> None:
        self.sample, self.method = sample, method
        self.rows = np.ones(len(sample), dtype=bool)
        self.steps: list[dict[str, Any]] = []
        self.warnings: list[str] = []
        # A whole vocabulary is left to the penalty.
        self.terms: list[Term] = [term for term in terms if not isinstance(term, Words)]
        self._design: Design | None = None

        if method.min_count or method.min_expected_events:
            self._drop_rare()
        if method.screen_p is not None:
            self._screen(method.screen_p)
        if method.outlier_limit is not None:
            self._drop_outliers(method.outlier_limit)
        if method.gvif_limit is not None:
            self._drop_collinear("gvif", "GVIF^(1/2df)", screening.Gvif(), method.gvif_limit)
        if method.vif_limit is not None and not method.vif_after_selection:
            self._drop_collinear("vif", "VIF", screening.vif, method.vif_limit)
        if method.selection == "lasso":
            self._lasso(seed)
        elif method.selection != "none":
            self._search()
        if method.vif_limit is not None and method.vif_after_selection:
            self._drop_collinear("vif", "VIF", screening.vif, method.vif_limit)
        self.terms += [term for term in terms if isinstance(term, Words)]

    @property
    def design(self) -> Design:
        if self._design is None:
            parameters = 1 + sum(len(term.labels) for term in self.terms)
            if parameters >= len(self.sample):
                raise StudyError(
                    f"Too few rows ({len(self.sample):,}) to fit {parameters:,} parameters without "
                    "a penalty. Use the penalised method, or fewer predictors."
                )
            if parameters * len(self.sample) > MOST_CELLS:
                raise StudyError(
                    f"{len(self.sample):,} rows × {parameters:,} parameters is past the limit of "
                    f"{MOST_CELLS:,} for an unpenalised fit. Use the penalised method, or screen "
                    "the predictors."
                )
            design = self._design = Design.of(self.sample, self.terms)
            if lost := [term.name for term in self.terms if term.name not in design.terms]:
                self.warnings.append(
                    "Left out, because they are constant in the rows fitted or other predictors "
                    f"add up to them: {listed(lost)}."
                )
            self.terms = list(design.terms.values())
        return self._design

    def _keep(self, step: str, kept: Iterable[str], rule: str, **details: Any) -> None:
        names = set(kept)
        dropped = [term.name for term in self.terms if term.name not in names]
        summary = f"{rule} left {len(self.terms) - len(dropped)} of {len(self.terms)} predictors."
        self.steps.append({"step": step, "summary": summary, "dropped": dropped, **details})
        self.terms = [term for term in self.terms if term.name in names]
        if self._design is not None:
            self._design = self._design.keep(names)

    def _drop_rare(self) -> None:
        needed = self.method.min_expected_events / self.sample.outcome.mean()
        least = int(np.ceil(max(self.method.min_count, round(needed, 9))))
        kept = [
            term.name for term in self.terms if screening.times_seen(self.sample, term) >= least
        ]
        self._keep("rare", kept, f"Dropping those seen in fewer than {least:,} rows")

    def _screen(self, limit: float) -> None:
        tests = screening.univariate_tests(self.sample, self.terms)
        kept = [name for name, test in tests.items() if test["p"] <= limit]
        self._keep("screen", kept, f"Dropping those with a univariate p > {limit:g}", tests=tests)

    def _drop_outliers(self, limit: float) -> None:
        self.rows = np.abs(screening.standardised_residuals(self.design)) <= limit
        removed = int((~self.rows).sum())
        if removed:
            self.sample, self._design = self.sample.take(self.rows), None
        if self.sample.rarer_class < MIN_EVENTS / 2:
            raise StudyError(
                "Too few events are left once outliers are removed: with a rare outcome, most "
                "events have large residuals. Raise outlier_limit, or use the penalised method."
            )
        summary = (
            f"Development rows with a standardised residual beyond {limit:g} were left out of "
            "the fit. They remain in the cohort and the predictions."
        )
        if not removed:
            summary = f"No development row had a standardised residual beyond {limit:g}."
        self.steps.append({"step": "outliers", "summary": summary, "removed": removed})
        self.warnings += [summary] * bool(removed)

    def _drop_collinear(
        self, step: str, label: str, measure: Callable[[Design], dict[str, float]], limit: float
    ) -> None:
        """Only the worst goes in each round, or both of a collinear pair would be lost."""
        design, rounds, order = self.design, [], []
        while len(design.terms) > 1:
            rounds.append(values := measure(design))
            # Of two that are equally inflated, the later goes.
            worst = max(reversed(values), key=lambda name: round(values[name], 9))
            if values[worst] <= limit:
                break
            order.append(worst)
            design = design.keep(set(values) - {worst})
        rule = f"Dropping the worst while any {label} was above {limit:g}"
        self._keep(step, design.names, rule, rounds=rounds, dropped=order)

    def _search(self) -> None:
        way, k = self.method.selection, self.method.k
        search = stepwise(
            self.design,
            start_full=way in ("backward", "both"),
            add=way != "backward",
            drop=way != "forward",
            k=k,
        )
        kind = {"forward": "Forward", "backward": "Backward"}.get(way, "Stepwise")
        rule = f"{kind} selection with a penalty of {k:g} for each parameter"
        details = {"k": k, "start_criterion": search.start_criterion, "path": search.path}
        self._keep("search", search.kept, rule, **details)

    def _lasso(self, seed: int) -> None:
        lasso = Method(l1_ratio=1, tuning_folds=self.method.tuning_folds)
        model = PenalisedFitter(self.sample, self.terms, lasso, seed).with_text().model
        self._keep("lasso", (term.name for term in model.terms), "A cross-validated lasso")
