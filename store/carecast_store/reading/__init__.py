"""The one file reader, behind loading, checking, extraction, flat tables and uploads."""

from carecast_store.reading.flat import read_notes, read_table
from carecast_store.reading.options import ReadOptions
from carecast_store.reading.record_files import read_records
from carecast_store.reading.sources import Source

__all__ = ["ReadOptions", "Source", "read_notes", "read_records", "read_table"]
