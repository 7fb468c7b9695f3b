"""Admin: users, their teams, and tokens."""

from typing import Annotated, Any

from fastapi import Form, HTTPException, Request, Response
from pydantic import BaseModel

from carecast.pages.addresses import go_to
from carecast.pages.forms import FAULTS, Text, refused
from carecast.pages.rendering import render
from carecast.web.guard import ADMIN, guarded_router
from carecast.web.parameters import Id, Offset, TheService, Who
from carecast.web.sign_in import create_link
from carecast_store import caseloads, tokens, users
from carecast_store.database import Connection
from carecast_store.principals import UNASSIGNED
from carecast_store.users import User
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False, dependencies=ADMIN)
_PER_PAGE = 100
# A trust's patients may name thousands. Past this many, a practice is typed in.
_MOST_PRACTICES_OFFERED = 300


class Grant(BaseModel):
    """What the forms for users and tokens share. Each uses the fields that it needs."""

    name: str = ""
    role: str = "clinician"
    ticked: list[str] = []
    # One to a line: teams that the records do not name yet.
    other_teams: str = ""
    days: float = tokens.DEFAULT_DAYS

    @property
    def teams(self) -> list[str]:
        return [*self.ticked, *self.other_teams.splitlines()] if self.role == "clinician" else []


Sent = Annotated[Grant, Form()]


@router.get("/admin/users")
def list_users(request: Request, search: str = "", offset: Offset = 0) -> Response:
    return _users_page(request, search, offset)


@router.post("/admin/users")
def add_user(request: Request, service: TheService, who: Who, form: Sent) -> Response:
    try:
        with service.database.write() as connection:
            user = users.add(connection, form.name, form.role, form.teams, by=who.name)
    except FAULTS as fault:
        return _users_page(request, form=form, **refused(fault))
    return go_to(f"/admin/users/{user.id}", done="added")


@router.get("/admin/users/{user_id}")
def one_user(request: Request, user_id: Id) -> Response:
    return _user_page(request, user_id)


@router.post("/admin/users/{user_id}/role")
def set_role(request: Request, service: TheService, who: Who, user_id: Id, form: Sent) -> Response:
    try:
        with service.database.write() as connection:
            name = _user(connection, user_id).name
            users.set_role(connection, name, form.role, form.teams, by=who.name)
    except FAULTS as fault:
        return _user_page(request, user_id, form=form, **refused(fault))
    return go_to(f"/admin/users/{user_id}", done="saved")


@router.post("/admin/users/{user_id}/password")
def set_password(
    request: Request, service: TheService, who: Who, user_id: Id, password: Text = ""
) -> Response:
    try:
        with service.database.write() as connection:
            users.set_password(connection, _user(connection, user_id).name, password, by=who.name)
    except FAULTS as fault:
        return _user_page(request, user_id, **refused(fault))
    return go_to(f"/admin/users/{user_id}", done="password")


@router.post("/admin/users/{user_id}/disabled")
def set_disabled(
    service: TheService, who: Who, user_id: Id, disabled: Annotated[bool, Form()]
) -> Response:
    with service.database.write() as connection:
        users.set_disabled(connection, _user(connection, user_id).name, disabled, by=who.name)
    return go_to(f"/admin/users/{user_id}", done="saved")


@router.post("/admin/users/{user_id}/link")
def sign_in_link(request: Request, service: TheService, who: Who, user_id: Id) -> Response:
    with service.database.read() as connection:
        name = _user(connection, user_id).name
    return _user_page(request, user_id, secret=create_link(service, name, by=who.name))


@router.get("/admin/teams")
def list_teams(request: Request, service: TheService, offset: Offset = 0) -> Response:
    with service.database.read() as connection:
        known = caseloads.known_teams(connection)
        people = [user for user in users.list_users(connection) if not user.disabled]
    kinds = {UNASSIGNED: "Alerts with no team"} | dict.fromkeys(known["teams"], "Team")
    kinds |= {name: "Practice" for name in known["practices"] if name not in kinds}
    members: dict[str, list[User]] = {name: [] for name in kinds}
    for user in people:
        for team in user.teams:
            members.setdefault(team, []).append(user)
    # Practices that nobody follows come last.
    rows = sorted(members.items(), key=lambda row: kinds.get(row[0]) == "Practice" and not row[1])
    return render(request, "team_members.html", kinds=kinds, **_paged(rows, offset))


@router.get("/admin/tokens")
def list_tokens(request: Request, offset: Offset = 0) -> Response:
    return _tokens_page(request, offset)


@router.post("/admin/tokens")
def create_token(request: Request, service: TheService, who: Who, form: Sent) -> Response:
    try:
        with service.database.write() as connection:
            secret = tokens.create(
                connection,
                form.role,
                form.teams,
                by=who.name,
                name=form.name.strip(),
                days=form.days,
            )
    except FAULTS as fault:
        return _tokens_page(request, form=form, **refused(fault))
    return _tokens_page(request, secret=secret)


@router.post("/admin/tokens/{token_id}/revoke")
def revoke_token(service: TheService, who: Who, token_id: Id) -> Response:
    with service.database.write() as connection:
        tokens.revoke(connection, token_id, by=who.name)
    return go_to("/admin/tokens", done="revoked")


def _user(connection: Connection, user_id: int) -> User:
    user = next((user for user in users.list_users(connection) if user.id == user_id), None)
    if user is None:
        raise HTTPException(404, "there is no such user")
    return user


def _with_teams(request: Request, template: str, context: dict[str, Any]) -> Response:
    service: Service = request.app.state.service
    with service.database.read() as connection:
        known = caseloads.known_teams(connection)
    if len(known["practices"]) > _MOST_PRACTICES_OFFERED:
        known["practices"] = []
    context.setdefault("secret", None)
    return render(request, template, known=known, **context)


def _paged(rows: list[Any], offset: int) -> dict[str, Any]:
    page = {"offset": offset, "size": _PER_PAGE, "total": len(rows)}
    return {"rows": rows[offset : offset + _PER_PAGE], "page": page}


def _users_page(request: Request, search: str = "", offset: int = 0, **context: Any) -> Response:
    with request.app.state.service.database.read() as connection:
        found = [u for u in users.list_users(connection) if users.normal_name(search) in u.name]
    shown = {"form": Grant(), "search": search, **_paged(found, offset)}
    return _with_teams(request, "users.html", shown | context)


def _user_page(request: Request, user_id: int, **context: Any) -> Response:
    with request.app.state.service.database.read() as connection:
        user = _user(connection, user_id)
    shown = {
        "user": user,
        "form": Grant(role=user.role, ticked=user.teams),
        "passwords": request.app.state.settings.password_sign_in,
        "shortest": users.MIN_PASSWORD_CHARACTERS,
    }
    return _with_teams(request, "user.html", shown | context)


def _tokens_page(request: Request, offset: int = 0, **context: Any) -> Response:
    with request.app.state.service.database.read() as connection:
        shown = _paged(tokens.list_tokens(connection), offset)
    shown |= {"form": Grant(role="submitter"), "longest": tokens.MAX_DAYS}
    return _with_teams(request, "tokens.html", shown | context)
