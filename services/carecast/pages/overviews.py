"""What Teams and Monitoring share: a live model, its latest summary, and a way to refresh it."""

from typing import Any

from fastapi import HTTPException

from carecast_store import deployments, summaries
from carecast_store.database import Connection
from carecast_store.deployments import Deployment
from carecast_workers.service import Service


def chosen_model(connection: Connection, study: str) -> tuple[Deployment | None, list[Deployment]]:
    """The live model of `study`, or else the first; and all that are live."""
    live = deployments.live(connection)
    chosen = next((each for each in live if study in ("", each.study)), None)
    if study and chosen is None:
        raise HTTPException(404, "that study has no live model")
    return chosen, live


def overview(service: Service, study: str, kind: str) -> dict[str, Any]:
    with service.database.read() as connection:
        deployment, live = chosen_model(connection, study)
        return {
            "deployment": deployment,
            "live": live,
            "summary": deployment and summaries.get(connection, deployment.id, kind),
            "refresh": summaries.refresh_state(connection),
        }
