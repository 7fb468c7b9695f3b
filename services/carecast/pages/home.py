"""The front door, which leads each role to its own first page."""

from fastapi import Response

from carecast.pages.addresses import go_to
from carecast.pages.rendering import sections_for
from carecast.web.guard import ANY_ROLE, guarded_router
from carecast.web.parameters import Who

router = guarded_router(include_in_schema=False, dependencies=ANY_ROLE)


@router.get("/")
def home(who: Who) -> Response:
    return go_to(sections_for(who)[0].address)
