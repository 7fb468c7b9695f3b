from datetime import UTC, datetime

import pyarrow as pa
import pytest
import sqlalchemy as sa

from carecast_store import sql
from carecast_store.schema.records import record_tables

CONTACTS = record_tables["contacts"]


@pytest.mark.parametrize("count", [0, 1, 50, 120])
@pytest.mark.parametrize("streaming", [False, True])
def test_rows_come_back_as_they_went_in(service, monkeypatch, count, streaming):
    monkeypatch.setattr(sql, "_FETCH_ROWS", 25)
    rows = [
        {
            "contact_id": f"c{number}",
            "patient_id": "007",
            "time": datetime(2024, 1, 1, microsecond=number, tzinfo=UTC),
            "team": [None, "", 'North, "A"\n', "nan"][number % 4],
            "attended": [True, False, None][number % 3],
            "cost": None if number % 5 else number / 7,
            "recorded_at": None if number % 2 else datetime(2024, 2, 1, tzinfo=UTC),
            "row_key": f"c{number}",
            "arrival": 2**60 + number,
        }
        for number in range(count)
    ]
    names = "contact_id patient_id time team attended cost recorded_at row_key arrival"
    query = sa.select(*CONTACTS.c[tuple(names.split())]).order_by(CONTACTS.c.id)
    with service.database.write() as connection:
        schema = sql.arrow_schema(query.selected_columns)
        sql.insert_table(connection, CONTACTS, pa.Table.from_pylist(rows, schema))
        assert sql.fetch_rows(connection, query) == rows
        parts = sql.fetch_parts(connection, query, streaming=streaming)
        assert pa.concat_tables(parts).to_pylist() == rows
