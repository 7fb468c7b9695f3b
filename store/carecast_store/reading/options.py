"""How files are to be read."""

from dataclasses import dataclass
from pathlib import Path

from carecast_store.errors import InputError
from carecast_store.records import TABLES

FORMATS = ("mhsds", "omop", "fhir", "synthea")


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    table: str | None = None
    timezone: str = "Europe/London"
    day_first: bool = True
    mapping: Path | None = None

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise InputError(
                f"the format must be one of {', '.join(FORMATS)}; leave it out for carecast's "
                "own tables, whatever their file type"
            )
        if self.table is not None and self.table not in TABLES:
            raise InputError(f"the table must be one of {', '.join(TABLES)}")
