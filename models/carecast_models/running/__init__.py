"""Running a study on records."""

from carecast_models.running.runs import reach_of_run, run_study

__all__ = ["reach_of_run", "run_study"]
