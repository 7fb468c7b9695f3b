import os

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import Postgres, Redis

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_settings(tmp_path_factory):
    """No test may reach the data or servers of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CARECAST_")]:
            patch.delenv(name)
        patch.setenv("CARECAST_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis_server(tmp_path):
    with Redis(tmp_path) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_env(request, tmp_path):
    """The settings of an empty store, once on each database."""
    env = {"CARECAST_HOME": str(tmp_path / "home")}
    if request.param == "postgresql":
        env["CARECAST_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    return env


@pytest.fixture
def service(store_env, monkeypatch):
    from carecast_workers.service import Service

    for name, value in store_env.items():
        monkeypatch.setenv(name, value)
    with Service() as opened:
        yield opened
