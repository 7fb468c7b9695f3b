"""The pages that people use, rendered on the server."""

from fastapi import FastAPI

from carecast.pages import (
    access,
    admin,
    alerts,
    batches,
    home,
    marks,
    monitoring,
    notes,
    patients,
    studies,
    teams,
    try_note,
    worklist,
)
from carecast.pages.assets import Assets
from carecast.pages.banners import Banners
from carecast.pages.rendering import compile_templates, render

_ROUTES = (
    home,
    worklist,
    alerts,
    patients,
    notes,
    marks,
    teams,
    monitoring,
    studies,
    batches,
    try_note,
    admin,
    access,
)


def install(app: FastAPI) -> None:
    app.state.render, app.state.banners = render, Banners(app.state.service)
    compile_templates()
    app.mount("/static", Assets())
    for routes in _ROUTES:
        app.include_router(routes.router)
