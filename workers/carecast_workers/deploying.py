"""Put a run's model live, if it passed validation, and take it down again."""

from collections.abc import Mapping
from typing import Any

import orjson

from carecast_models.errors import StudyError
from carecast_models.live import study_of
from carecast_models.saved import RiskModel, SavedModel
from carecast_store import alerting, audit, deployments, frames, ledger, runs, scores, status
from carecast_store.database import Connection
from carecast_store.deployments import Deployment
from carecast_store.ledger import Priority
from carecast_store.schema.base import now
from carecast_workers import lexicons
from carecast_workers.queuing import queue_scoring
from carecast_workers.service import Service
from carecast_workers.settings import Settings

DEFAULT_SHARE = 0.05


class FailedValidationError(StudyError):
    """The model may still be deployed, given a reason."""


def deploy(
    service: Service,
    files: Mapping[str, bytes],
    deployed_by: str,
    *,
    run_id: int | None = None,
    share: float | None = None,
    target_ppv: float | None = None,
    reason: str | None = None,
) -> Deployment:
    """`files` holds a run's model.json and results.json. Everyone is queued for scoring."""
    model, results = SavedModel.from_json(files["model.json"]), orjson.loads(files["results.json"])
    if model.study is None:
        raise StudyError(
            "this model was fitted on a flat table, so its predictors cannot be built from the "
            "store: use `carecast predict`, or deploy a run of `carecast study run`"
        )
    study = study_of(model)
    if not study.deployable:
        raise StudyError(
            "a study whose outcome is suicide or self-harm cannot be deployed: "
            "NICE guideline NG225 advises against such scores"
        )
    if share is not None and target_ppv is not None:
        raise StudyError("set the share to flag or the target PPV, not both")
    if target_ppv is None and share is None:
        share = DEFAULT_SHARE
    helps = (results["text_gain"] or {}).get("verdict") == "helps"
    text = model.text if helps else None
    cutoff = _cutoff(text or model.structured, share, target_ppv)
    reason = (reason or "").strip() or None

    faults = validation_faults(results, "text" if text else "structured", service.settings)
    with service.database.write() as connection:
        if model.synthetic and not status.is_synthetic(connection):
            faults.append("it was fitted on synthetic data, and this store's are not")
        if faults and reason is None:
            raise FailedValidationError(
                f"this model failed validation: {'; '.join(faults)}. "
                "To deploy it all the same, give a reason, which is recorded"
            )
        deployments.put_live(
            connection,
            study.name,
            run_id=run_id or runs.run_of_model(connection, study.name, files["model.json"]),
            uses_text=text is not None,
            lexicon_version=model.lexicon_version,
            share=share,
            target_ppv=target_ppv,
            cutoff=cutoff,
            structured_cutoff=_fallback_cutoff(model, text, cutoff),
            base_rate=model.base_rate,
            title=study.title,
            outcome_label=study.outcome_label,
            synthetic=model.synthetic,
            reason=reason,
            deployed_by=deployed_by,
            model=model.to_json().decode(),
        )
        audit.record(connection, deployed_by, "model.deploy", study.name)
        live = _take_effect(connection, study.name)
    service.wake()
    assert live is not None
    return live


def roll_back(service: Service, study: str, by: str) -> Deployment | None:
    """Go back to the study's previous model. With none, its scores and alerts are withdrawn."""
    with service.database.write() as connection:
        if deployments.roll_back(connection, study) is None:
            scores.retire_study(connection, study)
            alerting.withdraw_study(connection, study, now())
        audit.record(connection, by, "model.rollback", study)
        live = _take_effect(connection, study)
    service.wake()
    return live


def validation_faults(results: Mapping[str, Any], model: str, settings: Settings) -> list[str]:
    """Why a run's `structured` or `text` model is not fit to deploy."""
    events = results["cohort"]["validation"]["events"]
    measured = results["models"][model]["validation"]
    lowest_auc, slope = (measured.get("auc_ci") or [None])[0], measured["calibration_slope"]
    low, high = settings.deploy_min_slope, settings.deploy_max_slope
    faults = []
    if events < settings.deploy_min_events:
        faults.append(f"it had {events} validation events, under {settings.deploy_min_events}")
    if lowest_auc is None or lowest_auc < settings.deploy_min_auc:
        faults.append(
            f"its AUC's lower bound is {_shown(lowest_auc)}, not {settings.deploy_min_auc} or more"
        )
    if slope is None or not low <= slope <= high:
        faults.append(f"its calibration slope is {_shown(slope)}, outside {low} to {high}")
    return faults


def _shown(figure: float | None) -> str:
    return "unknown" if figure is None else f"{figure:.3f}"


def _cutoff(model: RiskModel, share: float | None, target_ppv: float | None) -> float:
    return model.cutoff_for_ppv(target_ppv or 0) if share is None else model.cutoff_for_share(share)


def _fallback_cutoff(model: SavedModel, text: RiskModel | None, cutoff: float) -> float:
    """Should the structured model have to stand in, it flags as many as the text model did."""
    if text is None:
        return cutoff
    nearest = min(text.thresholds, key=lambda threshold: abs(threshold.cutoff - cutoff))
    return model.structured.cutoff_for_share(nearest.share)


def _take_effect(connection: Connection, study: str) -> Deployment | None:
    lexicons.review(connection, deployments.live(connection))
    queue_scoring(connection, frames.all_patients(connection), Priority.BACKFILL)
    ledger.add(connection, "monitor", [{}], Priority.BACKGROUND)
    return next((live for live in deployments.live(connection) if live.study == study), None)
