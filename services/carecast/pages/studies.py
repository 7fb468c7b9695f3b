"""Studies: start a run, watch it, read it, compare two, and put one live."""

from contextlib import suppress
from functools import cache
from typing import Annotated, Any

import orjson
from fastapi import Form, HTTPException, Query, Request, Response
from pydantic import Field

from carecast.pages.addresses import go_to
from carecast.pages.forms import FAULTS, Text, refused
from carecast.pages.rendering import render
from carecast.report import answer, performance
from carecast.report.disclosure import without_small_counts
from carecast.report.run import Run
from carecast.web import run_files
from carecast.web.api import deployments as deployments_api
from carecast.web.api import runs as runs_api
from carecast.web.guard import ADMIN, allow, guarded_router
from carecast.web.parameters import LARGEST_ID, Id, Offset, TheService, TheSettings, Who
from carecast_models.study import builtin_studies
from carecast_store import deployments, runs
from carecast_store.errors import InputError
from carecast_store.principals import Principal
from carecast_workers.deploying import DEFAULT_SHARE, validation_faults
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False, dependencies=allow("researcher"))
_PER_PAGE = 20


@router.get("/studies")
def studies(request: Request, who: Who, offset: Offset = 0) -> Response:
    return _studies_page(request, who, offset)


@router.post("/studies/runs")
def start(
    request: Request,
    service: TheService,
    settings: TheSettings,
    who: Who,
    study: Text = "",
    toml: Text = "",
    develop: Text = "",
    validate_year: Text = "",
    method: Text = "",
) -> Response:
    """`study` is a built-in study's name, then perhaps a slash and one of its variants."""
    name, _, variant = study.partition("/")
    source = {"toml": toml} if toml.strip() else {"study": name, "variant": variant or None}
    choices = {"develop": develop.strip(), "validate": validate_year.strip(), "method": method}
    try:
        body = runs_api.RunRequest.model_validate(
            source | {key: value for key, value in choices.items() if value}, strict=False
        )
        run = runs_api.start_run(body, service, settings, who)
    except FAULTS as fault:
        form = {"study": study, "toml": toml, **choices}
        return _studies_page(request, who, form=form, here="/studies", **refused(fault))
    return go_to(f"/studies/runs/{run.id}")


@router.get("/studies/runs/{run_id}")
def one_run(request: Request, who: Who, run_id: Id) -> Response:
    return _run_page(request, who, run_id)


@router.get("/studies/compare")
def compare(
    request: Request,
    service: TheService,
    who: Who,
    run: Annotated[list[Annotated[int, Field(ge=1, le=LARGEST_ID)]], Query(default_factory=list)],
) -> Response:
    sides = [_read(service, who, run_id) for run_id in sorted(set(run))[:2]]
    if len(set(run)) != 2 or not all(side["report"] for side in sides):
        error = "tick exactly two finished runs to compare"
        return _studies_page(request, who, status=422, error=error, here="/studies")
    return render(request, "compare.html", sides=sides, measures=performance.VALIDATION_MEASURES)


@router.post("/studies/runs/{run_id}/deploy", dependencies=ADMIN)
def deploy(
    request: Request,
    service: TheService,
    who: Who,
    run_id: Id,
    rule: Annotated[str, Form(pattern="^(share|target_ppv)$")] = "share",
    percent: Text = "",
    reason: Text = "",
) -> Response:
    try:
        choices = {"run_id": run_id, rule: _share(percent), "reason": reason}
        deployments_api.deploy(deployments_api.DeployRequest.model_validate(choices), service, who)
    except FAULTS as fault:
        form = {"rule": rule, "percent": percent, "reason": reason}
        return _run_page(request, who, run_id, form=form, **refused(fault))
    return go_to("/studies", done="deployed")


@router.post("/studies/roll-back", dependencies=ADMIN)
def roll_back(service: TheService, who: Who, deployment: Annotated[int, Form()]) -> Response:
    # By the deployment's id, so that a form sent twice does not take down a second model.
    with service.database.read() as connection:
        chosen = [each for each in deployments.live(connection) if each.id == deployment]
    if not chosen:
        raise HTTPException(409, "that model is no longer live")
    deployments_api.roll_back(chosen[0].study, service, who)
    return go_to("/studies", done="rolled-back")


def _share(percent: str) -> float:
    with suppress(ValueError):
        if 0 < (value := float(percent.strip().removesuffix("%"))) <= 100:
            return value / 100
    raise InputError("give a percentage above 0 and up to 100, such as 5")


@cache
def _study_choices() -> list[tuple[str, str]]:
    choices = []
    for name, study in sorted(builtin_studies().items(), key=lambda pair: pair[0] != "high-cost"):
        choices.append((name, study.title))
        choices += [
            (f"{name}/{variant}", f"{study.title} ({variant})") for variant in study.variants
        ]
    return choices


def _studies_page(request: Request, who: Principal, offset: int = 0, **context: Any) -> Response:
    service: Service = request.app.state.service
    listed = runs_api.list_runs(service, who, _PER_PAGE + 1, offset).runs
    with service.database.read() as connection:
        history = deployments.history(connection)
    shown: dict[str, Any] = {
        "runs": listed[:_PER_PAGE],
        "page": {"offset": offset, "size": _PER_PAGE, "more": len(listed) > _PER_PAGE},
        "deployments": history,
        "choices": _study_choices(),
        "form": {},
    }
    return render(request, "studies.html", **shown | context)


def _read(service: Service, who: Principal, run_id: int) -> dict[str, Any]:
    """Templates must show `report` only through the report's own parts, which hide small counts."""
    with service.database.read() as connection:
        run = runs.get_run(connection, run_id)
        content = runs.get_file(connection, run_id, "results.json")
    if run is None:
        raise HTTPException(404, "there is no such run")
    if run["error"] and not who.is_admin:
        run["error"] = without_small_counts(run["error"])
    report = Run(orjson.loads(content)) if content and run["state"] == "done" else None
    return {"run": run, "report": report, "answer": report and answer.answer(report)}


def _run_page(request: Request, who: Principal, run_id: int, **context: Any) -> Response:
    service: Service = request.app.state.service
    shown = _read(service, who, run_id)
    if report := shown["report"]:
        model = "text" if report.gain.get("verdict") == "helps" else "structured"
        with service.database.read() as connection:
            live = deployments.live(connection)
        shown |= {
            "notices": answer.notices(report),
            "warnings": answer.warnings(report),
            "comparison": performance.comparison(report),
            "files": run_files.names_for(service, who, run_id),
            "would_deploy": model,
            "faults": validation_faults(report.results, model, service.settings)
            if who.is_admin
            else [],
            "live": next((each for each in live if each.study == shown["run"]["study"]), None),
            "form": {"rule": "share", "percent": f"{100 * DEFAULT_SHARE:g}", "reason": ""},
        }
    return render(request, "run.html", **shown | context)
