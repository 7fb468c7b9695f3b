"""Helpers that tests of every folder share."""

import os
import subprocess
import sys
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
