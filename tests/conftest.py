import os

import pytest
from hypothesis import HealthCheck, settings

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
