"""Read what a study needs and no more, so that time and memory follow its cohort."""

from collections.abc import Callable, Collection, Mapping, Sequence

import pandas as pd

from carecast_models.features.reach import Reach
from carecast_models.study import Study
from carecast_store import frames
from carecast_store.database import Connection
from carecast_store.mentions import Lexicon

Records = Mapping[str, pd.DataFrame]


def gather(
    connection: Connection,
    study: Study,
    lexicon: Lexicon | None,
    deciding: Collection[str],
    reach_of: Callable[[Records], Reach],
    patients: Sequence[str] | None = None,
) -> Records:
    """The `deciding` tables for all `patients`, and the study's others for those who enter.

    `reach_of` says who does, given the deciding tables and the others empty.
    """

    def read(tables: Collection[str], whose: Sequence[str] | None) -> dict[str, pd.DataFrame]:
        return frames.read_frames(
            connection, tables, patients=whose, lexicon=lexicon, with_text=study.uses_words
        )

    others = set(study.tables) - set(deciding)
    records = read(deciding, patients)
    if lexicon and "notes" in records and "mentions" in deciding:
        note_rows = records["notes"]["note_row"].tolist()
        records["mentions"] = frames.read_mentions(connection, lexicon, note_rows)
    reach = reach_of(records | read(others, []))
    records |= read(others, reach.patients)
    if lexicon and "notes" in records and "mentions" not in records:
        note_rows = reach.note_rows(records["notes"])
        records["mentions"] = frames.read_mentions(connection, lexicon, note_rows)
    return records
