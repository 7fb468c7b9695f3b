"""Who is asking, and the secrets by which they are known."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from carecast_store.errors import InputError

ROLES = ("submitter", "clinician", "researcher", "admin")
# Not a real team: it gives a clinician the alerts that no team has.
UNASSIGNED = "unassigned"
_MAX_TEAM_CHARACTERS = 200


@dataclass(frozen=True)
class Principal:
    """A signed-in user, or the holder of a token, whose name then begins `token:`."""

    name: str
    role: str
    teams: tuple[str, ...] = ()

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"


def checked_teams(role: str, teams: Iterable[str]) -> list[str]:
    """The teams as they are stored, if they suit the role."""
    if role not in ROLES:
        raise InputError(f"the role must be one of {', '.join(ROLES)}")
    named = sorted({team.strip() for team in teams} - {""})
    if named and role != "clinician":
        raise InputError("only a clinician has teams: an admin sees every patient, the rest none")
    if any(len(team) > _MAX_TEAM_CHARACTERS or not team.isprintable() for team in named):
        raise InputError(f"a team needs a printable name of at most {_MAX_TEAM_CHARACTERS} letters")
    return named


def describe_grant(name: str, role: str, teams: Iterable[str]) -> str:
    return f"{name}: {', '.join([role, *teams])}"


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """A quick hash will do: these secrets are 256 random bits, which nobody can guess."""
    return hashlib.sha256(secret.encode()).hexdigest()
