import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from carecast_store.database import Database, DatabaseUnavailableError
from carecast_store.errors import InputError
from carecast_store.schema import metadata
from tests.support import free_port


def test_the_migrations_build_the_schema_that_the_code_expects(service):
    with service.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_later_release_is_refused(service):
    with service.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="later release"):
        service.database.migrate()


def test_a_database_that_is_down_is_reported_without_its_password(tmp_path):
    database = Database(tmp_path, f"postgresql://me:hunter2@127.0.0.1:{free_port()}/carecast")
    with pytest.raises(DatabaseUnavailableError) as raised:
        database.migrate()
    assert "hunter2" not in str(raised.value)


def test_only_its_owner_can_read_a_new_sqlite_store(tmp_path):
    Database(tmp_path / "home").migrate()
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "home").glob("*")} == {0}
