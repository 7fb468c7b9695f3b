"""The web application."""

from importlib.metadata import version

from fastapi import FastAPI

from carecast import pages
from carecast.web import demo as demo_users
from carecast.web import oidc, sign_in
from carecast.web.api import (
    admin,
    alerts,
    batches,
    cds_hooks,
    deployments,
    description,
    fhir,
    operations,
    runs,
    scores,
)
from carecast.web.errors import handle_errors
from carecast.web.limits import RateLimit
from carecast.web.metrics import Metrics
from carecast.web.middleware import EveryRequest
from carecast.web.settings import WebSettings
from carecast_workers.service import Service

_API = (batches, scores, alerts, runs, deployments, admin, fhir, cds_hooks, operations)


def create_app(
    service: Service, settings: WebSettings | None = None, *, demo: bool = False
) -> FastAPI:
    """With `demo`, the demo's users may swap roles."""
    app = FastAPI(
        title="carecast",
        version=version("carecast"),
        # FastAPI's own pages load from a CDN, and its traces would carry patients' ids.
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        redirect_slashes=False,
    )
    app.state.service, app.state.demo = service, demo
    app.state.settings = settings = settings or WebSettings()
    app.state.rate_limit = RateLimit(settings.requests_per_minute)
    app.state.metrics = Metrics(service)
    app.state.provider = oidc.provider_for(settings)
    app.add_middleware(EveryRequest)
    handle_errors(app)
    for routes in (*_API, description, sign_in, oidc):
        app.include_router(routes.router)
    if demo:
        app.include_router(demo_users.router)
    pages.install(app)
    return app
