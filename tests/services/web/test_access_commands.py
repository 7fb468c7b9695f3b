import pytest
from typer.testing import CliRunner

from carecast.cli.main import app
from tests.services.web.clinic import PASSWORD, signed_in_as


@pytest.fixture
def command(site):
    def run(*arguments, **options):
        env = {"CARECAST_HOME": str(site.service.settings.home)}
        return CliRunner().invoke(app, arguments, env=env, catch_exceptions=False, **options)

    return run


def test_a_token_is_made_listed_and_revoked(site, command):
    made = command("token", "create", "--role", "clinician", "--team", "North", "--team", "South")
    client = site.visitor(headers={"Authorization": f"Bearer {made.stdout.strip()}"})
    assert client.get("/api/v1/me").json()["teams"] == ["North", "South"]

    command("token", "revoke", "1")

    assert client.get("/api/v1/me").status_code == 401
    assert command("token", "list").stdout.startswith("1\t-\tclinician\tNorth, South\trevoked")


def test_a_clinician_with_no_team_is_warned_about(command):
    assert "sees no patient" in command("token", "create", "--role", "clinician").stderr


def test_a_team_that_no_record_names_is_warned_about(command):
    teams = "--team", "Nroth", "--team", "unassigned"
    warned = command("user", "add", "nia", "--role", "clinician", *teams).stderr
    assert "'Nroth'" in warned and "unassigned" not in warned


def test_a_user_is_added_changed_and_disabled(site, command):
    browser = site.visitor()
    command("user", "add", "Nia", "--role", "researcher", "--password", input=f"{PASSWORD}\n")
    browser.post("/sign-in", data={"name": "nia", "password": PASSWORD})
    assert signed_in_as(browser) == "nia"

    command("user", "password", "nia", input="four other random words\n")
    assert signed_in_as(browser) is None
    browser.get(command("user", "link", "nia").stdout.strip())
    assert signed_in_as(browser) == "nia"

    command("user", "set", "nia", "--role", "clinician", "--team", "North")
    command("user", "disable", "nia")
    assert command("user", "list").stdout == "nia\tclinician\tNorth\tdisabled\n"
    command("user", "enable", "nia")
    assert signed_in_as(browser) is None
