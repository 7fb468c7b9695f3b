"""The study language: what a study file may say. Nothing here touches a record."""

from carecast_models.study.loading import (
    builtin_studies,
    check_study,
    load_study,
    parse_study,
    study_text,
)
from carecast_models.study.schema import Study

__all__ = ["Study", "builtin_studies", "check_study", "load_study", "parse_study", "study_text"]
