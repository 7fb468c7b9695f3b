"""A run: the main analysis, then its strata and variants."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from carecast_models import analysis
from carecast_models.analysis import Analysis
from carecast_models.clock import instant
from carecast_models.cohort.research import build_cohort
from carecast_models.dataset import VALIDATION
from carecast_models.errors import StudyError
from carecast_models.features.reach import Reach
from carecast_models.features.tables import Records
from carecast_models.features.view import View
from carecast_models.running.extras import common_levels, profile_tables, ranked_list
from carecast_models.running.preparing import Prepared, fitted_to, prepare, with_threshold
from carecast_models.saved import SavedModel
from carecast_models.study import Study, check_study
from carecast_models.study.sections import merged


def run_study(
    study: Study,
    records: Mapping[str, pd.DataFrame],
    *,
    timezone: str,
    now: datetime,
    develop: int | None = None,
    validate: int | None = None,
    method: str | None = None,
    variant: str | None = None,
    lexicon_version: str | None = None,
    synthetic: bool = False,
    seed: int = 0,
) -> dict[str, bytes]:
    """The run's files by path. With no `variant` named, each one is run under `variants/`."""
    study = _overridden(study, develop, validate, method)
    stamp = {"lexicon_version": lexicon_version, "synthetic": synthetic}
    run = _Run(Records(records, timezone), instant(now), seed, stamp)
    if variant is None:
        return run.with_variants(study)
    chosen = study.variant(variant)
    if chosen.same_model:
        chosen = _testing(chosen, run.fit(run.prepare(study)).model)
    return run.with_variants(chosen)


def reach_of_run(
    study: Study,
    records: Mapping[str, pd.DataFrame],
    *,
    timezone: str,
    now: datetime,
    develop: int | None = None,
    validate: int | None = None,
    method: str | None = None,
    variant: str | None = None,
    seed: int = 0,
) -> Reach:
    """What `run_study` will look at. Only the study's `cohort_tables` need have rows."""
    study, store = _overridden(study, develop, validate, method), Records(records, timezone)
    views: list[View] = []

    def enter(each: Study) -> Study:
        # The run itself says why a cohort cannot be built.
        with suppress(StudyError):
            each, _ = fitted_to(each, store)
            cohort = build_cohort(each, store, instant(now), seed)
            views.append(View(store, each, cohort.moments))
            return with_threshold(each, cohort.threshold)
        return each

    main = enter(study)
    for chosen in map(study.variant, [variant] if variant else study.variants):
        enter(_measured_as(chosen, main) if chosen.same_model else chosen)
    return Reach(views)


def _overridden(
    study: Study, develop: int | None, validate: int | None, method: str | None
) -> Study:
    settings = study.settings()
    years = {name: year for name, year in (("develop", develop), ("validate", validate)) if year}
    settings = merged(settings, {"periods": years})
    if validate and study.validation.scheme != "period":
        crossed = study.validation.scheme in ("kfold", "repeated")
        changes: dict[str, object] = {"scheme": False, "by": False, "validate_on": False}
        changes |= {"resampling": study.validation.scheme} if crossed else {}
        settings = merged(settings, {"validation": changes})
    if method:
        settings["method"] = {"name": method}
        settings["variants"] = {
            name: merged(changes, {"method": False}) for name, changes in study.variants.items()
        }
    return check_study(settings)


def _testing(study: Study, model: SavedModel) -> Study:
    """The study, set to test a model on the very predictors and threshold it was fitted with."""
    study = _measured_as(study, check_study(model.study or {}))
    return study.model_copy(update={"model": model.model_dump()})


def _measured_as(study: Study, fitted: Study) -> Study:
    if study.outcome.quantile is not None:
        study = with_threshold(study, fitted.outcome.threshold)
    return study.model_copy(update={"predictors": fitted.predictors})


@dataclass(frozen=True)
class _Run:
    records: Records
    now: int
    seed: int
    stamp: dict[str, Any]

    def prepare(self, study: Study) -> Prepared:
        prepared = prepare(study, self.records, self.now, self.seed)
        prepared.dataset.about.update(self.stamp, tables=profile_tables(prepared))
        return prepared

    def fit(self, prepared: Prepared) -> Analysis:
        study = prepared.study
        if study.model is None:
            result = analysis.analyse(prepared.dataset, study.method, study.validation, self.seed)
        else:
            if study.same_model:
                prepared.dataset.rows["period"] = VALIDATION
            result = analysis.assess(prepared.dataset, SavedModel.model_validate(study.model))
        kept = merged(study.settings(), dict.fromkeys(("variants", "model", "same_model"), False))
        result.model = result.model.model_copy(update={"study": kept})
        return result

    def with_variants(self, study: Study) -> dict[str, bytes]:
        prepared = self.prepare(study)
        main = self.fit(prepared)
        files = _lists(prepared, main)
        parts = list(self._strata(prepared, files))
        del prepared
        for name in study.variants:
            variant = study.variant(name)
            variant = _testing(variant, main.model) if variant.same_model else variant
            part = {"title": variant.title, "kind": "variant", "path": f"variants/{name}"}
            try:
                parts.append(self._add_part(part, self.prepare(variant), files))
            except StudyError as error:
                parts.append(part | {"path": None, "note": str(error)})
        main.results["parts"] = parts
        main.results["warnings"] += [
            f"{part['title']} was not modelled. {part['note']}"
            for part in parts
            if not part["path"]
        ]
        return main.files() | files

    def _add_part(
        self, part: dict[str, Any], prepared: Prepared, files: dict[str, bytes]
    ) -> dict[str, Any]:
        result = self.fit(prepared)
        files.update(
            {f"{part['path']}/{name}": content for name, content in result.files().items()}
        )
        results = result.results
        aucs = {
            f"auc_{name}": model and model["validation"]["auc"]
            for name, model in results["models"].items()
            if name in ("structured", "text")
        }
        counts = {key: results["cohort"]["validation"][key] for key in ("n", "events")}
        return part | counts | aucs | {"verdict": (results["text_gain"] or {}).get("verdict")}

    def _strata(self, prepared: Prepared, files: dict[str, bytes]) -> Iterator[dict[str, Any]]:
        dataset, strata = prepared.dataset, prepared.study.strata
        if strata is None or prepared.study.model is not None:
            return
        frame = dataset.predictors if strata.by in dataset.predictors else prepared.described
        if strata.by not in frame:
            note = f"The table behind {strata.by} was not loaded."
            yield {"title": "Each stratum", "kind": "stratum", "path": None, "note": note}
            return
        codes, levels = common_levels(frame[strata.by], dataset.patients)
        for level in strata.levels or sorted(levels[code] for code in np.unique(codes)):
            title = f"{dataset.about['labels'][strata.by]}: {level}"
            folder = re.sub(r"[^\w-]+", "_", f"{strata.by}_{level}").strip("_")
            part = {"title": title, "kind": "stratum", "path": f"strata/{folder}"}
            chosen = np.array([name == level for name in levels])[codes]
            outcomes = dataset.outcome[chosen & dataset.in_development]
            try:
                if min(outcomes.sum(), (1 - outcomes).sum()) < strata.min_events:
                    raise StudyError(
                        f"The stratum is too small: it needs {strata.min_events} development rows "
                        "with the outcome, and as many without."
                    )
                yield self._add_part(part, _stratum(prepared, chosen, title, level), files)
            except StudyError as error:
                yield part | {"path": None, "note": str(error)}


def _stratum(prepared: Prepared, chosen: np.ndarray, title: str, level: str) -> Prepared:
    """A stratum's rows, under a study that would admit no others if it were deployed."""
    study, dataset = prepared.study, prepared.dataset.take(np.flatnonzero(chosen))
    assert study.strata
    by = study.strata.by
    study = study.model_copy(
        update={
            "name": re.sub(r"[^A-Za-z0-9_-]+", "_", f"{study.name}-{by}_{level}")[:80],
            "title": f"{study.title} ({title})",
            "strata": study.strata.model_copy(update={"levels": [level], "only": True}),
        }
    )
    step = {
        "step": "In another stratum",
        "excluded": int((~chosen).sum()),
        "remaining": len(dataset),
    }
    shared = ("unit", "periods", "data_end", "outcome_threshold", "placeholder_costs", "deployable")
    about = {
        key: dataset.about[key]
        for key in (*shared, "limits", "labels", "lexicon_version", "synthetic")
    }
    about |= {
        "study": dataset.about["study"] | {"name": study.name, "title": study.title},
        "flow": [*dataset.about["flow"], step],
        "facts": dataset.about["facts"][:1],
    }
    predictors = dataset.predictors.drop(columns=by, errors="ignore")
    return replace(
        prepared, dataset=replace(dataset, predictors=predictors, about=about), study=study
    )


def _lists(prepared: Prepared, result: Analysis) -> dict[str, bytes]:
    if prepared.study.lists is None:
        return {}
    helps = (result.results["text_gain"] or {}).get("verdict") == "helps"
    risks = result.predictions["risk_text" if helps else "risk_structured"].to_numpy()
    ranked = ranked_list(prepared, risks[: len(prepared.dataset)], prepared.study.lists)
    return {"lists/ranked.csv": ranked.to_csv(index=False, lineterminator="\n").encode()}
