"""The feature store: records, as they were known at each index time."""
