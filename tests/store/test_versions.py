import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carecast_store import frames, mentions, status
from carecast_store.versions import store_rows
from tests.store.rows import arrow_rows, day, note


@pytest.fixture
def connection(service):
    with service.database.write() as opened:
        yield opened


def put(connection, arrival, *rows, table="notes"):
    return store_rows(connection, table, arrow_rows(table, rows), arrival)


def read(connection, table="notes", **options):
    lexicon = mentions.current_lexicon(connection)
    return frames.read_frames(connection, [table], lexicon=lexicon, with_text=True, **options)[
        table
    ]


def stored(connection):
    return {
        (row.note_id, None if pd.isna(row.recorded_at) else row.recorded_at.day): row.text
        for row in read(connection).itertuples()
    }


def test_a_row_sent_again_changes_nothing(connection):
    rows = note("n1", "calm"), note("n2", "low", recorded=2, author="x")
    assert put(connection, 1, *rows).patients == ["p1"]
    before = read(connection)
    assert put(connection, 2, *rows).patients == []
    pd.testing.assert_frame_equal(read(connection), before)


def test_new_content_with_a_date_adds_a_version_and_without_one_replaces(connection):
    put(connection, 1, note("n1", "first"))
    put(connection, 2, note("n1", "second", recorded=5))
    assert stored(connection) == {("n1", None): "first", ("n1", 5): "second"}
    assert status.record_counts(connection)["notes"] == 1
    put(connection, 3, note("n1", "third"))
    assert stored(connection) == {("n1", None): "third"}


def test_the_latest_content_sent_without_its_date_keeps_the_history(connection):
    put(connection, 1, note("n1", "first", recorded=2), note("n1", "second", recorded=5))
    put(connection, 2, note("n1", "second"))
    assert stored(connection) == {("n1", 2): "first", ("n1", 5): "second"}


def test_a_deletion_needs_only_the_key_and_removes_every_version(connection):
    put(connection, 1, note("n1", "a", recorded=2), note("n1", "b", recorded=3), note("n2", "c"))
    assert put(connection, 2, {"note_id": "n1", "deleted": True}).patients == ["p1"]
    assert stored(connection) == {("n2", None): "c"}
    assert status.record_counts(connection)["notes"] == 1


def test_a_record_moved_to_another_patient_changes_both_and_both_see_the_move(connection):
    put(connection, 1, note("n1", "a", recorded=2))
    assert put(connection, 2, note("n1", "a", recorded=3, patient="p2")).patients == ["p1", "p2"]
    assert read(connection, patients=["p1"])["patient_id"].tolist() == ["p1", "p2"]


def test_rows_without_an_id_are_told_apart_by_patient_time_and_name(connection):
    score = {"patient_id": "007", "time": day(1), "name": "honos_1", "value": 1.0}
    others = score | {"time": day(2)}, score | {"name": "honos_2"}, score | {"patient_id": "7"}
    put(connection, 1, score, *others, score | {"value": 3.0}, table="observations")
    assert sorted(read(connection, "observations")["value"]) == [1, 1, 1, 3]


def test_awkward_text_and_further_columns_come_back_as_given(connection):
    texts = ["", "\\.", 'a,"b"\r\n\\.\n\\N', "NULL", " 🙂 é\t"]
    put(connection, 1, *(note(f"n{n}", text, ward_code=text) for n, text in enumerate(texts)))
    frame = read(connection)
    assert frame["text"].tolist() == frame["ward_code"].tolist() == texts
    assert frame["kind"].isna().all()


def obviously(batches):
    versions = {}
    for key, text, recorded, deleted in (row for batch in batches for row in batch):
        own = {when: old for (name, when), old in versions.items() if name == key}
        dates = [when for when in own if when]
        known = own.get(recorded) == text or (not recorded and dates and own[max(dates)] == text)
        if deleted or not (recorded or known):
            versions = {version: old for version, old in versions.items() if version[0] != key}
        if not (deleted or known):
            versions[key, recorded] = text
    return versions


def batches_of(dates):
    deleted = st.sampled_from([False, False, False, True])
    row = st.tuples(st.sampled_from("abc"), st.sampled_from("xyz"), st.sampled_from(dates), deleted)
    return st.lists(st.lists(row, min_size=1, max_size=5), min_size=1, max_size=4)


def check(service, batches, order):
    with service.database.write() as connection:
        for number in order:
            rows = [note(key, text, at, deleted=gone) for key, text, at, gone in batches[number]]
            put(connection, number, *rows)
        found, count = stored(connection), status.record_counts(connection)["notes"]
        connection.rollback()
    assert found == obviously(batches)
    assert count == len({key for key, _ in found})


@settings(max_examples=60)
@given(batches=batches_of([None, 2, 3]))
def test_batches_in_turn_agree_with_applying_each_row(service, batches):
    check(service, batches, range(len(batches)))


@settings(max_examples=60)
@given(batches=batches_of([None]) | batches_of([2, 3, 4]), data=st.data())
def test_batches_out_of_turn_end_as_if_loaded_in_turn(service, batches, data):
    check(service, batches, data.draw(st.permutations(range(len(batches)))))
