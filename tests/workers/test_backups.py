import pytest

from carecast_store import backups
from carecast_store.errors import InputError
from carecast_store.schema import metadata
from carecast_workers import embedded
from carecast_workers.service import Service
from carecast_workers.settings import Settings
from tests.workers.clinic import active_alerts, deploy, patient, send, submit


def contents(database):
    with database.read() as connection:
        return {
            name: sorted(map(repr, connection.execute(table.select())))
            for name, table in metadata.tables.items()
        }


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_restores_whole_on_either_database_and_work_goes_on(
    service, target, request, tmp_path
):
    deploy(service)
    send(service, patient("a", 'Paranoid, "again"\r\n\\.\n🙂'))
    submit(service, patient("queued"))
    backups.back_up(service.database, tmp_path / "backup")
    assert (tmp_path / "backup").stat().st_mode & 0o077 == 0

    url = request.getfixturevalue("postgres").new_database() if target == "postgresql" else None
    with Service(Settings(home=tmp_path / "restored", database_url=url)) as restored:
        backups.restore(restored.database, tmp_path / "backup")
        assert contents(restored.database) == contents(service.database)
        embedded.finish_jobs(restored)
        send(restored, patient("new"))
        assert {alert["patient_id"] for alert in active_alerts(restored)} == {"a", "queued", "new"}


def test_nothing_is_overwritten_and_a_damaged_backup_is_refused(service, tmp_path):
    send(service, patient("a"))
    before, backup = contents(service.database), tmp_path / "backup"
    backups.back_up(service.database, backup)
    with pytest.raises(InputError, match="exists already"):
        backups.back_up(service.database, backup)
    with pytest.raises(InputError, match="not empty"):
        backups.restore(service.database, backup)
    backup.write_bytes(backup.read_bytes().replace(b"PAR1", b"PAR2", 1))
    with pytest.raises(InputError, match="damaged"):
        backups.restore(service.database, backup)
    assert contents(service.database) == before


def test_an_unused_store_is_not_passed_off_as_a_backup(service, tmp_path):
    with pytest.raises(InputError, match="is empty: check CARECAST_DATABASE_URL"):
        backups.back_up(service.database, tmp_path / "backup")
    assert list(tmp_path.glob("backup*")) == []
