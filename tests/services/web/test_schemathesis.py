"""Generated requests, valid and not, against a real server on the stricter database."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers import Api

CHECKS = "not_a_server_error,response_schema_conformance"


@pytest.mark.parametrize("store_env", ["postgresql"], indirect=True)
def test_schemathesis_finds_no_server_error(clinic, store_env, tmp_path):
    token = clinic.token("admin")
    with Api(tmp_path / "api.log", store_env) as api:
        done = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {token}", "--checks", CHECKS),
                *("--phases", "coverage,fuzzing", "--max-examples", "10", "--seed", "1"),
                *("--generation-database", "none", "--suppress-health-check", "all", "--no-color"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )

    log = api.log.read_text()
    assert done.returncode == 0, done.stdout
    assert log.count('"status": 200') > 100 and '"status": 5' not in log
