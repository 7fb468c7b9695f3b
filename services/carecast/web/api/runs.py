"""Run studies on the store, and read their results."""

from datetime import datetime
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Response
from pydantic import BaseModel, Field, StringConstraints

from carecast.report.disclosure import without_small_counts
from carecast.web import run_files
from carecast.web.api.times import in_zone
from carecast.web.guard import allow, guarded_router
from carecast.web.parameters import Body, Id, Limit, Offset, Text, TheService, TheSettings, Who
from carecast.web.research_columns import refuse_identifiers
from carecast_models.study import Study, builtin_studies, parse_study
from carecast_models.study.groups import shipped_files
from carecast_store import audit, backlog, runs
from carecast_store.principals import Principal
from carecast_store.sql import Row
from carecast_workers import studies
from carecast_workers.service import Service

router = guarded_router(prefix="/api/v1", tags=["runs"], dependencies=allow("researcher"))
Year = Annotated[int, Field(ge=1900, le=2200)]
_MEDIA_TYPES = {
    ".html": "text/html",
    ".svg": "image/svg+xml",
    ".json": "application/json",
    ".csv": "text/csv",
}
# A report is one file, with its styles and pictures inside it. It has no scripts.
_REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'"
)


class RunRequest(Body):
    study: Text | None = Field(None, description="The name of a built-in study.")
    toml: Annotated[str, StringConstraints(max_length=200_000)] | None = Field(
        None, description="Or else, the text of a study file."
    )
    develop: Year | None = None
    validate_year: Year | None = Field(None, alias="validate")
    method: Literal["penalised", "paper", "plain"] | None = None
    variant: Text | None = None
    seed: int = Field(0, ge=0, le=2**31 - 1)


class Run(BaseModel):
    id: int
    study: str
    state: Literal["queued", "running", "done", "failed"]
    requested_by: str
    created_at: datetime
    finished_at: datetime | None
    error: str | None
    headline: dict[str, Any] | None = Field(description="Cohort, validation AUCs and verdict.")


class RunInFull(Run):
    results: dict[str, Any] | None = Field(description="As results.json, once the run is done.")
    files: list[str]


class Runs(BaseModel):
    runs: list[Run]


@router.get("/studies")
def list_studies() -> dict[str, list[dict[str, Any]]]:
    """The built-in studies."""
    described = [
        {"name": name, "title": study.title, "variants": list(study.variants)}
        for name, study in builtin_studies().items()
    ]
    return {"studies": described}


@router.post("/runs", status_code=202)
def start_run(body: RunRequest, service: TheService, settings: TheSettings, who: Who) -> RunInFull:
    """Queue a study. Follow it by its `id`."""
    study = _study(body)
    if not who.is_admin:
        refuse_identifiers(study, [name.strip() for name in settings.research_columns.split(",")])
    if body.variant is not None:
        study.variant(body.variant)
    with service.database.read() as connection:
        if backlog.waiting_runs(connection) >= settings.max_waiting_runs:
            message = f"{settings.max_waiting_runs} runs are already waiting: let some finish"
            raise HTTPException(429, message, {"Retry-After": "60"})
    choices = studies.Choices(**body.model_dump(exclude={"study", "toml"}))
    run_id = studies.request_run(service, study, choices, who.name)
    with service.database.write() as connection:
        audit.record(connection, who.name, "run.start", f"run {run_id}: {study.name}")
    return get_run(run_id, service, who)


@router.get("/runs")
def list_runs(service: TheService, who: Who, limit: Limit = 50, offset: Offset = 0) -> Runs:
    """Newest first."""
    with service.database.read() as connection:
        rows = runs.list_runs(connection, limit, offset)
    return Runs(runs=[Run(**_shown(service, who, row)) for row in rows])


@router.get("/runs/{run_id}")
def get_run(run_id: Id, service: TheService, who: Who) -> RunInFull:
    """For a researcher, what the report hides is null."""
    with service.database.read() as connection:
        run = runs.get_run(connection, run_id)
    if run is None:
        raise HTTPException(404, "there is no such run")
    return RunInFull(
        **_shown(service, who, run),
        results=run_files.results_for(service, who, run_id),
        files=run_files.names_for(service, who, run_id),
    )


@router.get("/runs/{run_id}/files/{name:text}", response_class=Response)
def get_run_file(run_id: Id, name: str, service: TheService, who: Who) -> Response:
    """`report.html` and its `tables/` and `plots/`; for an admin, the model and rows too."""
    try:
        content = run_files.file_for(service, who, run_id, name)
    except PermissionError:
        raise HTTPException(403, "only an admin may have a run's rows or its model") from None
    if content is None:
        raise HTTPException(404, "there is no such run, or it has no such file")
    return Response(
        content,
        headers={"Content-Security-Policy": _REPORT_POLICY},
        media_type=_MEDIA_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream"),
    )


def _study(body: RunRequest) -> Study:
    """Never by `load_study`, which would take a name for a path on this machine."""
    builtin = shipped_files()
    text = body.toml if body.study is None else builtin.get(body.study)
    if text is None or (body.study and body.toml):
        raise HTTPException(
            422, f"give either `study`, one of {', '.join(builtin)}; or `toml`, a study file's text"
        )
    study = parse_study(text)
    # TOML can spell one, and PostgreSQL would refuse it when the model is deployed.
    if r"\u0000" in study.model_dump_json():
        raise HTTPException(422, "the study holds a NUL character")
    return study


def _shown(service: Service, who: Principal, run: Row) -> Row:
    if not who.is_admin:
        run["error"] = run["error"] and without_small_counts(run["error"])
        run["headline"] = run["headline"] and run_files.disclosed_headline(run["headline"])
    return in_zone(service, run)
