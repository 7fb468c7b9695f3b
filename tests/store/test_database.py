import psycopg
import pytest

from carecast_store import revisions
from carecast_store.database import Database, DatabaseUnavailableError
from carecast_store.errors import InputError


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


def test_a_database_that_cannot_be_used_is_refused_with_the_cause(postgres, tmp_path):
    run(postgres.url(), "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    run(postgres.url(), "CREATE USER guest")
    not_theirs = postgres.new_database()
    run(not_theirs, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    for url, cause in {
        postgres.url("absent"): '"absent" does not exist',
        postgres.url("latin"): "UTF8",
        not_theirs.replace("carecast@", "guest@"): "make them the owner",
    }.items():
        with pytest.raises(InputError, match=cause):
            Database(tmp_path, url).migrate()


def test_a_database_made_anew_under_a_running_service_is_unavailable(postgres, tmp_path):
    database = Database(tmp_path, postgres.new_database())
    with pytest.raises(DatabaseUnavailableError, match="restore"), database.read() as connection:
        revisions.current(connection)


@pytest.mark.parametrize("url", ["postgresql://me:a@hunter2@db/c", "postgresql://me:hunter2/c"])
def test_a_malformed_address_is_refused_without_its_password(url, tmp_path):
    with pytest.raises(InputError, match="percent-encoded") as raised:
        Database(tmp_path, url)
    assert "hunter2" not in str(raised.value)


def test_the_server_looks_out_for_a_vanished_client_and_keeps_the_urls_options(postgres, tmp_path):
    url = f"{postgres.new_database()}?options=-csearch_path%3Dours"
    with Database(tmp_path, url).read() as connection:
        assert connection.exec_driver_sql("SHOW search_path").scalar() == "ours"
        assert connection.exec_driver_sql("SHOW tcp_keepalives_idle").scalar() == "30"


def test_isolation_is_the_same_whatever_the_servers_default(postgres, tmp_path):
    url = postgres.new_database() + "?options=-c%20default_transaction_isolation%3Dserializable"
    database = Database(tmp_path, url)
    levels = []
    for transaction in (database.write, database.read, database.write):
        with transaction() as connection:
            levels.append(connection.exec_driver_sql("SHOW transaction_isolation").scalar())
    database.close()
    assert levels == ["read committed", "repeatable read", "read committed"]
