"""Hand a batch's files, which wait in the database, to the reader."""

from itertools import groupby
from typing import IO

import sqlalchemy as sa

from carecast_store.database import Connection
from carecast_store.reading import Source
from carecast_store.schema.work import upload_parts


def copy_uploads(connection: Connection, batch_id: int, copy: IO[bytes]) -> list[Source]:
    """Write the files end to end in `copy`, which must stay open while they are read."""
    parts = connection.execute(
        sa.select(*upload_parts.c["id", "file_number", "name"])
        .filter_by(batch_id=batch_id)
        .order_by(upload_parts.c.id)
    ).all()
    places = []
    for (_, name), its_parts in groupby(parts, lambda part: (part.file_number, part.name)):
        start = copy.tell()
        for part in its_parts:
            content = sa.select(upload_parts.c.content).filter_by(id=part.id)
            copy.write(connection.execute(content).scalar_one())
        places.append((name, start, copy.tell() - start))
    return [Source.stretch(name, copy, start, size) for name, start, size in places]
