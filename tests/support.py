"""Helpers that tests of every folder share."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CARECAST = str(Path(sys.executable).with_name("carecast"))


def shared(relative):
    """A file of the public data that may lie beside the checkout; without it, skip the test."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"../shared/{relative} is not here")
    return path


def carecast(*arguments, env=None, check=True, **options):
    """Run the installed command, as a user would."""
    done = subprocess.run(
        [CARECAST, *map(str, arguments)],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        capture_output=True,
        text=True,
        **options,
    )
    if check:
        assert done.returncode == 0, done.stderr
    return done


def program(name, *folders):
    """The path of a server or browser. Without it the test is skipped, but in CI it fails."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=180):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
