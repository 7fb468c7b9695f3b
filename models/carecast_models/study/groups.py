"""The files that ship in `studies`, among them the groups of predictors that a study includes."""

import tomllib
from importlib.resources import files
from typing import Any

from carecast_models.errors import StudyError


def shipped_files(*folder: str, suffix: str = ".toml") -> dict[str, str]:
    """The text of each file in a folder of `studies`, by name."""
    entries = files("carecast_models").joinpath("studies", *folder).iterdir()
    return {
        entry.name.removesuffix(suffix): entry.read_text("utf-8")
        for entry in sorted(entries, key=lambda entry: entry.name)
        if entry.name.endswith(suffix)
    }


def predictor_group(name: object) -> dict[str, Any]:
    groups = shipped_files("groups")
    if not isinstance(name, str) or name not in groups:
        raise StudyError(f"include: there is no group {name!r}. The groups: {', '.join(groups)}")
    return tomllib.loads(groups[name])["predictors"]
