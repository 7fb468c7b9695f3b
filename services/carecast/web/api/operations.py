"""Health, readiness and metrics."""

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from carecast.web.guard import OPEN, SCRAPER, allow, guarded_router
from carecast.web.parameters import TheService
from carecast_store import revisions

router = guarded_router(tags=["operations"])


@router.get("/healthz", dependencies=OPEN)
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/readyz", dependencies=OPEN)
def readiness(service: TheService) -> dict[str, str]:
    """503 without the database. Without Redis, batches are still taken, so that is `degraded`."""
    with service.database.read() as connection:
        revisions.current(connection)
    redis = "unused" if service.broker is None else "up" if service.broker.is_up() else "down"
    return {"status": "degraded" if redis == "down" else "ok", "database": "up", "redis": redis}


@router.get("/metrics", dependencies=allow(SCRAPER), response_class=Response)
def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    content = generate_latest(request.app.state.metrics.registry)
    return Response(content, media_type=CONTENT_TYPE_LATEST)
