"""The references keep up with the code, and links lead somewhere."""

import re

import pytest
import typer

from carecast.cli.main import app
from carecast.web.settings import WebSettings
from carecast_workers.settings import Settings
from tests.support import ROOT
from tests.system.manual import PAGES

COMMANDS = typer.main.get_command(app)


def test_every_command_and_option_named_in_passing_exists():
    lines = [
        line for page in PAGES for line in re.findall(r"`carecast ([a-z][^`]*)`", page.read_text())
    ]
    assert len(lines) > 40
    for line in lines:
        command, words = COMMANDS, line.split()
        while hasattr(command, "commands") and words and words[0] != "...":
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", line)) <= known | {"--help"}, line


def test_the_references_name_every_command_and_setting():
    commands, settings = ((ROOT / "docs" / name).read_text() for name in ("cli.md", "settings.md"))
    assert [name for name in COMMANDS.commands if f"`carecast {name}" not in commands] == []
    named = set(re.findall(r"CARECAST_(\w+)", settings))
    assert named == {name.upper() for name in Settings.model_fields | WebSettings.model_fields}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{file}#{anchor}"
