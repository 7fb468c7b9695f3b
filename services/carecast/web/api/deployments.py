"""Put models live, and take them down."""

from dataclasses import asdict

from fastapi import HTTPException
from pydantic import BaseModel, Field

from carecast.web.api.times import in_zone
from carecast.web.guard import ADMIN, allow, guarded_router
from carecast.web.parameters import LARGEST_ID, Body, Text, TheService, Who
from carecast_store import deployments, runs
from carecast_store.deployments import Deployment
from carecast_workers import deploying
from carecast_workers.service import Service

router = guarded_router(prefix="/api/v1/deployments", tags=["deployments"], dependencies=ADMIN)


class DeployRequest(Body):
    run_id: int = Field(ge=1, le=LARGEST_ID)
    part: Text | None = Field(None, description="A stratum or variant, such as `variants/ed`.")
    share: float | None = Field(None, gt=0, le=1, description="The share of patients to flag.")
    target_ppv: float | None = Field(None, gt=0, le=1)
    reason: Text | None = Field(None, description="Why a model that failed validation goes live.")


class Deployments(BaseModel):
    deployments: list[Deployment]


class RolledBack(BaseModel):
    live: Deployment | None


@router.get("", dependencies=allow("researcher"))
def list_deployments(service: TheService) -> Deployments:
    """Newest first. `state` is live, replaced or rolled_back."""
    with service.database.read() as connection:
        history = deployments.history(connection)
    return Deployments(deployments=[_local(service, each) for each in history])


@router.post("", status_code=201)
def deploy(body: DeployRequest, service: TheService, who: Who) -> Deployment:
    """422 for a model that failed validation, unless there is a `reason`."""
    folder = f"{body.part.strip('/')}/" if body.part else ""
    files = {}
    with service.database.read() as connection:
        for name in ("model.json", "results.json"):
            if (content := runs.get_file(connection, body.run_id, folder + name)) is None:
                raise HTTPException(404, "there is no such run, or it has no such finished model")
            files[name] = content
    live = deploying.deploy(
        service,
        files,
        who.name,
        run_id=body.run_id,
        share=body.share,
        target_ppv=body.target_ppv,
        reason=body.reason,
    )
    return _local(service, live)


@router.post("/{study}/rollback")
def roll_back(study: str, service: TheService, who: Who) -> RolledBack:
    """Go back to the study's previous model. With none, its scores and alerts are withdrawn."""
    live = deploying.roll_back(service, study, who.name)
    return RolledBack(live=live and _local(service, live))


def _local(service: Service, deployment: Deployment) -> Deployment:
    return Deployment(**in_zone(service, asdict(deployment)))
