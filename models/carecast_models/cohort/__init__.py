"""Who enters a study, when, and what happens to them afterwards."""
