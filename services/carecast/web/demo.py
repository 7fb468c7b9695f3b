"""The demo's users, one for each role, and the route that swaps one for another."""

from typing import Annotated

from fastapi import Form, HTTPException, Request, Response

from carecast.web.guard import ANY_ROLE, guarded_router
from carecast.web.parameters import TheService, Who
from carecast.web.sign_in import create_link, signed_in
from carecast_store import caseloads, users
from carecast_store.principals import ROLES, UNASSIGNED
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False)
_NAMES = {role: f"demo-{role}" for role in ROLES}
_ACTOR = "demo:"


def demo_link(service: Service, role: str = "clinician") -> str:
    """Make the demo's users, who have no passwords, and a link that signs one of them in."""
    with service.database.write() as connection:
        teams = [*caseloads.known_teams(connection)["teams"], UNASSIGNED]
        for their_role, name in _NAMES.items():
            if users.find(connection, name) is None:
                theirs = teams if their_role == "clinician" else []
                users.add(connection, name, their_role, theirs, by=_ACTOR)
    return create_link(service, _NAMES[role], by=_ACTOR)


@router.post("/demo/role", dependencies=ANY_ROLE)
def try_role(
    request: Request, service: TheService, who: Who, role: Annotated[str, Form()]
) -> Response:
    with service.database.read() as connection:
        user = users.find(connection, _NAMES.get(role, ""))
    if who.name not in _NAMES.values() or user is None or user.disabled:
        raise HTTPException(403, "only the demo's users can try one another's roles")
    return signed_in(request, user, "demo")
