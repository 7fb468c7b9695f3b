"""Commands that let programs and people in: token and user."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from carecast.cli.progress import say
from carecast_store.principals import ROLES, UNASSIGNED
from carecast_workers.process import actor

if TYPE_CHECKING:
    from carecast_store.database import Connection

app = typer.Typer()
token = typer.Typer(help="Make, list and revoke the API's tokens.", no_args_is_help=True)
user = typer.Typer(help="Add and change the people who sign in.", no_args_is_help=True)
app.add_typer(token, name="token")
app.add_typer(user, name="user")

Name = Annotated[str, typer.Argument(help="For single sign-on, their e-mail address.")]
Role = Annotated[str, typer.Option(help=f"One of {', '.join(ROLES)}.")]
Teams = Annotated[
    list[str] | None,
    typer.Option(help=f"A clinician's team or practice, or `{UNASSIGNED}`. May be repeated."),
]


@token.command("create")
def create_token(
    role: Role,
    team: Teams = None,
    name: Annotated[
        str | None, typer.Option(help="Who holds it. Tokens of one name share their batches.")
    ] = None,
    days: Annotated[float, typer.Option(help="How long it lasts.")] = 90,
) -> None:
    """Print a new token. Only its hash is kept."""
    from carecast_store import tokens

    with _store() as connection:
        secret = tokens.create(connection, role, team or (), by=actor(), name=name, days=days)
    _warn_of_teams(role, team)
    print(secret)


@token.command("list")
def list_tokens() -> None:
    """Each token's number, name, role, teams, state and expiry."""
    from carecast_store import tokens

    with _store() as connection:
        for row in tokens.list_tokens(connection):
            name, teams = row["name"] or "-", ", ".join(row["teams"]) or "-"
            expiry = row["expires_at"].date()
            print(row["id"], name, row["role"], teams, row["state"], expiry, sep="\t")


@token.command("revoke")
def revoke_token(
    number: Annotated[int, typer.Argument(max=2**31 - 1, help="As in `token list`.")],
) -> None:
    """End a token at once."""
    from carecast_store import tokens

    with _store() as connection:
        tokens.revoke(connection, number, by=actor())
    say(f"Token {number} is revoked.")


@user.command("add")
def add_user(
    name: Name,
    role: Role,
    team: Teams = None,
    password: Annotated[
        bool, typer.Option("--password", help="Ask for one, or read it from standard input.")
    ] = False,
) -> None:
    """Add a user. Without a password they sign in by single sign-on, or by `user link`."""
    from carecast_store import users

    chosen = _new_password() if password else None
    with _store() as connection:
        added = users.add(connection, name, role, team or (), by=actor(), password=chosen)
    _warn_of_teams(role, team)
    say(f"Added {added.name}.")


@user.command("list")
def list_users() -> None:
    """Each user's name, role, teams and state."""
    from carecast_store import users

    with _store() as connection:
        for each in users.list_users(connection):
            state = "disabled" if each.disabled else "active"
            print(each.name, each.role, ", ".join(each.teams) or "-", state, sep="\t")


@user.command("set")
def set_role(name: Name, role: Role, team: Teams = None) -> None:
    """Replace a user's role and teams."""
    from carecast_store import users

    with _store() as connection:
        users.set_role(connection, name, role, team or (), by=actor())
    _warn_of_teams(role, team)


@user.command("password")
def set_password(name: Name) -> None:
    """Set a user's password, asked for or read from standard input, and sign them out."""
    from carecast_store import users

    password = _new_password()
    with _store() as connection:
        users.set_password(connection, name, password, by=actor())


@user.command()
def disable(name: Name) -> None:
    """Sign a user out, and keep them out."""
    _set_disabled(name, True)


@user.command()
def enable(name: Name) -> None:
    """Let a disabled user in again."""
    _set_disabled(name, False)


@user.command()
def link(name: Name) -> None:
    """Print a link that signs a user in once, within the hour, at CARECAST_PUBLIC_URL."""
    from carecast.web.sign_in import create_link
    from carecast_workers.service import Service

    with Service() as service:
        print(create_link(service, name, by=actor()))


def _set_disabled(name: str, disabled: bool) -> None:
    from carecast_store import users

    with _store() as connection:
        users.set_disabled(connection, name, disabled, by=actor())


@contextmanager
def _store() -> Iterator["Connection"]:
    from carecast_workers.settings import Settings

    with closing(Settings().database()) as database:
        database.migrate()
        with database.write() as connection:
            yield connection


def _new_password() -> str:
    # Never an argument, which other users of the machine could see.
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)


def _warn_of_teams(role: str, teams: list[str] | None) -> None:
    from carecast_store.caseloads import known_teams
    from carecast_workers.settings import Settings

    if role != "clinician":
        return
    if not teams:
        say("With no --team, this clinician sees no patient.")
        return
    with closing(Settings().database()) as database, database.read() as connection:
        known = {UNASSIGNED}.union(*known_teams(connection).values())
    for team in teams:
        if team.strip() not in known:
            say(f"No record names the team or practice {team!r} yet: it must match exactly.")
