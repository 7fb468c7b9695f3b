"""Every table of the database. A change here needs a migration."""

from carecast_store.schema import access, monitoring, records, scoring, work
from carecast_store.schema.base import metadata

__all__ = ["access", "metadata", "monitoring", "records", "scoring", "work"]
