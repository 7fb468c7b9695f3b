"""Running a study on records."""

from carecast_models.running.runs import run_study

__all__ = ["run_study"]
