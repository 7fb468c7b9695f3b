import pytest

from carecast_store import backups
from carecast_workers.embedded import finish_jobs
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.services.web.clinic import Site, history, recent


@pytest.fixture(scope="session")
def clinic_backup(tmp_path_factory):
    """The clinic loaded, fitted, deployed and scored, all over HTTP."""
    home = tmp_path_factory.mktemp("clinic")
    with Service(Settings(home=home)) as service:
        site = Site(service)
        site.load(history())
        run = site.run()
        assert run["state"] == "done", run["error"]
        choice = {"run_id": run["id"], "share": 0.1}
        deployed = site.client("admin").post("/api/v1/deployments", json=choice)
        assert deployed.status_code == 201, deployed.text
        finish_jobs(service)
        site.load(recent())
        backups.back_up(service.database, home / "backup")
    return home / "backup"


@pytest.fixture
def clinic(clinic_backup, service):
    """On each database."""
    backups.restore(service.database, clinic_backup)
    return Site(service)


@pytest.fixture
def site(tmp_path):
    """An empty store on SQLite, for what does not depend on the database."""
    with Service(Settings(home=tmp_path / "home")) as service:
        yield Site(service)


@pytest.fixture
def sqlite_clinic(clinic_backup, site):
    backups.restore(site.service.database, clinic_backup)
    return site
