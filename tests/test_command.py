import subprocess
import sys

from tests.support import carecast


def test_help_names_the_commands():
    assert "study" in carecast("--help").stdout


def test_help_loads_no_heavy_library():
    probe = "import sys, carecast.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    assert "typer" in loaded.stdout.split()
    assert not {"pandas", "numpy", "spacy", "sqlalchemy", "pydantic"} & set(loaded.stdout.split())
