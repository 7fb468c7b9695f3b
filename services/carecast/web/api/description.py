"""The API's OpenAPI description, with who may call each route."""

from copy import deepcopy
from typing import Any

from fastapi import Request
from fastapi.routing import iter_route_contexts

from carecast.web.guard import OPEN, GuardedRoute, guarded_router

router = guarded_router(include_in_schema=False, dependencies=OPEN)
_ERROR = {"type": "object", "properties": {"detail": {"type": "string"}}}
_REFUSED = {
    "description": "Refused. `detail` says why; under /fhir, an OperationOutcome does.",
    "content": {"application/json": {"schema": _ERROR}, "application/fhir+json": {"schema": {}}},
}


@router.get("/openapi.json")
def describe(request: Request) -> dict[str, Any]:
    description = deepcopy(request.app.openapi())
    components = description["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    # FastAPI describes its own 422 body, which echoes the input and is not the one that is sent.
    for name in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][name]
    for context in iter_route_contexts(request.app.routes):
        route = context.original_route
        if not isinstance(route, GuardedRoute) or not route.include_in_schema:
            continue
        for method in route.methods or ():
            operation = description["paths"][route.path_format][method.lower()]
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = _REFUSED
            if route.rule.roles is not None:
                operation["security"] = [{"token": sorted(route.rule.roles)}]
    return description
