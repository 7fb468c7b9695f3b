"""The guides run as written, and the references keep up with the code."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from carecast.cli.main import app
from carecast.web.settings import WebSettings
from carecast_workers.settings import Settings
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
COMMANDS = typer.main.get_command(app)


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```$", page.read_text(), re.M | re.S)


def test_the_guides_run_as_written(tmp_path):
    """In one folder, so that the later guides find their notes already read."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "CARECAST_HOME": str(tmp_path / "home")}
    for guide in ("analysts", "researchers", "operators"):
        found = blocks(ROOT / "docs" / f"{guide}.md", "sh|python")
        assert len(found) >= 4
        shell, python = (
            "".join(code for kind, code in found if kind == k) for k in ("sh", "python")
        )
        for command in ([shutil.which("bash"), "-ec", shell], [sys.executable, "-c", python]):
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
            assert done.returncode == 0, f"{guide}: {done.stderr[-2000:]}"


def test_every_command_and_option_in_the_docs_exists():
    lines = []
    for page in PAGES:
        code = "".join(code for _, code in blocks(page, "sh|console")).replace("\\\n", "")
        lines += re.findall(r"(?:^| |\()carecast ([a-z][^\n|>#&)]*)", code, re.M)
        lines += re.findall(r"`carecast ([a-z][^`]*)`", page.read_text())
    assert len(lines) > 80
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
