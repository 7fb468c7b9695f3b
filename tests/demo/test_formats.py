"""Both formats hold the same trust, as the reader sees it."""

from datetime import date

import pandas as pd
import pytest

from carecast_demo import trust
from carecast_store.reading import ReadOptions, read_records
from carecast_store.records import TABLES


@pytest.fixture(scope="module")
def formats(tmp_path_factory):
    def write_and_read(format, read_as):
        folder = tmp_path_factory.mktemp(format)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(trust, "BLOCK", 300)
            trust.write_trust(folder, patients=600, today=date(2026, 11, 2), format=format)
        chunks = list(read_records([folder], ReadOptions(format=read_as)))
        assert [refusal for chunk in chunks for refusal in chunk.refusals] == []
        return {
            name: pd.concat(chunk.rows.to_pandas() for chunk in chunks if chunk.table == name)
            for name in TABLES
        }

    return write_and_read("csv", None), write_and_read("mhsds", "mhsds")


@pytest.mark.parametrize("name", TABLES)
def test_every_version_of_every_row_is_the_same(formats, name):
    order = [*TABLES[name].key, "recorded_at"]
    plain, mhsds = (tables[name].sort_values(order, ignore_index=True) for tables in formats)
    assert len(plain) > 100
    pd.testing.assert_frame_equal(plain, mhsds, check_like=True, check_dtype=False)
