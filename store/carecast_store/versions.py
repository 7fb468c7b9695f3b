"""Write records: new rows, new versions, replacements and deletions.

Batches may be loaded out of turn, so that a backfill does not hold up today's notes. Each row
keeps the number of its batch, and the later batch wins whichever is loaded first.
"""

from collections import defaultdict
from dataclasses import dataclass

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from carecast_store import mentions, revisions
from carecast_store.database import Connection
from carecast_store.records import TABLES, RecordTable
from carecast_store.schema.records import loaded_tables, record_tables, tombstones
from carecast_store.sql import among, fetch_table, insert_table, upsert

_KEY_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Change:
    patients: list[str]
    first_new_row: int


@dataclass
class _Version:
    recorded_at: int | None
    content: tuple[object, ...]
    patient: str
    arrival: int
    stored_id: int | None = None
    position: int | None = None


def store_rows(connection: Connection, name: str, rows: pa.Table, arrival: int) -> Change:
    """Apply the rows of a `Chunk`, in order, as part of batch number `arrival`."""
    record, table = TABLES[name], record_tables[name]
    rows = _as_stored(record, rows, arrival)
    revisions.advance(connection)
    first_new_row = (connection.scalar(sa.select(sa.func.max(table.c.id))) or 0) + 1

    buried = connection.scalars(
        sa.select(tombstones.c.row_key).where(
            tombstones.c.table_name == name, tombstones.c.arrival > arrival
        )
    ).all()
    if buried:
        rows = rows.filter(pc.invert(pc.is_in(rows["row_key"], pa.array(buried))))

    counts = pc.value_counts(rows["row_key"])
    keys = counts.field("values")
    stored = fetch_table(
        connection, sa.select(table).where(among(connection, table.c.row_key, keys.to_pylist()))
    )
    deleted = rows["row_key"].filter(rows["deleted"])
    repeated = keys.filter(pc.greater(counts.field("counts"), 1))
    contested_keys = pa.chunked_array([repeated, *deleted.chunks, *stored["row_key"].chunks])
    contested = pc.is_in(rows["row_key"], contested_keys)
    new, rivals = rows.filter(pc.invert(contested)), rows.filter(contested)

    before = _by_key(record, stored)
    after = _settle(record, before, rivals)
    was = [version for versions in before.values() for version in versions]
    kept = [version for versions in after.values() for version in versions]
    kept_ids = {version.stored_id for version in kept}
    removed = [version.stored_id for version in was if version.stored_id not in kept_ids]
    resent = [v.stored_id for v in kept if v.stored_id is not None and v.arrival == arrival]
    added = sorted(v.position for v in kept if v.stored_id is None and v.position is not None)

    if removed:
        connection.execute(table.delete().where(among(connection, table.c.id, removed)))
        if name == "notes":
            mentions.forget_notes(connection, removed)
    if resent:
        connection.execute(
            table.update().where(among(connection, table.c.id, resent)).values(arrival=arrival)
        )
    inserted = pa.concat_tables([new, rivals.take(pa.array(added, pa.int64()))])
    insert_table(connection, table, inserted.drop_columns("deleted"))
    if len(deleted):
        graves = [{"table_name": name, "row_key": key} for key in deleted.to_pylist()]
        connection.execute(tombstones.insert().values(arrival=arrival), graves)
    count_records(connection, name, len(new) + sum(map(bool, after.values())) - len(before))

    patients = set(pc.unique(new["patient_id"]).to_pylist())
    for key, versions in after.items():
        earlier = before.get(key, [])
        if {v.stored_id for v in versions} != {v.stored_id for v in earlier}:
            # A correction can move a record from one patient to another: both have changed.
            patients.update(version.patient for version in (*versions, *earlier))
    return Change(sorted(patients), first_new_row)


def count_records(connection: Connection, name: str, more: int) -> None:
    connection.execute(
        upsert(connection, loaded_tables)
        .values(name=name, records=more)
        .on_conflict_do_update(
            index_elements=["name"], set_={"records": loaded_tables.c.records + more}
        )
    )


def _settle(
    record: RecordTable, before: dict[str, list[_Version]], rows: pa.Table
) -> dict[str, list[_Version]]:
    """Each key's versions once `rows` have arrived."""
    after = {key: list(versions) for key, versions in before.items()}
    columns = rows["row_key"].to_pylist(), rows["deleted"].to_pylist(), _versions(record, rows)
    for key, deleted, row in zip(*columns, strict=True):
        versions = after.get(key, [])
        later = [version for version in versions if version.arrival > row.arrival]
        if deleted:
            after[key] = later
        elif not any(version.recorded_at in (None, row.recorded_at) for version in later):
            after[key] = _arrive(row, versions, later)
    return after


def _arrive(row: _Version, versions: list[_Version], later: list[_Version]) -> list[_Version]:
    same = next((version for version in versions if version.recorded_at == row.recorded_at), None)
    if same is not None and same.content == row.content:
        same.arrival = row.arrival
        return versions
    if row.recorded_at is not None:
        return [version for version in versions if version is not same] + [row]
    dated = [v for v in versions if v.recorded_at is not None and v.arrival <= row.arrival]
    if dated and max(dated, key=lambda version: version.recorded_at or 0).content == row.content:
        # Nothing new: replacing the row would only lose the dates on which it became known.
        return versions
    return [*later, row]


def _by_key(record: RecordTable, stored: pa.Table) -> dict[str, list[_Version]]:
    versions = defaultdict(list)
    columns = stored["row_key"].to_pylist(), stored["id"].to_pylist(), _versions(record, stored)
    for key, stored_id, version in zip(*columns, strict=True):
        version.stored_id = stored_id
        versions[key].append(version)
    return dict(versions)


def _versions(record: RecordTable, rows: pa.Table) -> list[_Version]:
    def values(name: str) -> list:
        column = rows[name]
        return (
            column.cast(pa.int64()) if pa.types.is_timestamp(column.type) else column
        ).to_pylist()

    contents = zip(*map(values, [*record.names, "extra"]), strict=True)
    columns = values("recorded_at"), contents, values("patient_id"), values("arrival")
    return [
        _Version(*fields, position=position)
        for position, fields in enumerate(zip(*columns, strict=True))
    ]


def _as_stored(record: RecordTable, rows: pa.Table, arrival: int) -> pa.Table:
    known = [*record.names, "recorded_at", "deleted"]
    further = rows.drop_columns(known)
    extra = pa.nulls(len(rows), pa.string())
    if further.num_columns:
        extra = pa.array(map(_extra, further.to_pylist()), pa.string(), size=len(rows))
    key_parts = [
        (rows[name].cast(pa.int64()) if name == record.event_time else rows[name]).cast(pa.string())
        for name in record.key
    ]
    return (
        rows.select(known)
        .append_column("extra", extra)
        .append_column("row_key", pc.binary_join_element_wise(*key_parts, _KEY_SEPARATOR))
        .append_column("arrival", pa.repeat(arrival, len(rows)))
    )


def _extra(row: dict[str, str | None]) -> str | None:
    filled = {name: value for name, value in row.items() if value is not None}
    return orjson.dumps(filled, option=orjson.OPT_SORT_KEYS).decode() if filled else None
