"""Reading study files."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from carecast_models.errors import StudyError
from carecast_models.study.groups import shipped_files
from carecast_models.study.schema import Study, list_faults


def check_study(settings: dict[str, Any]) -> Study:
    try:
        return Study.model_validate(settings)
    except ValidationError as error:
        raise StudyError(
            "\n  ".join(["The study needs correcting:", *list_faults(error)])
        ) from None


def parse_study(toml_text: str) -> Study:
    try:
        return check_study(tomllib.loads(toml_text))
    except tomllib.TOMLDecodeError as error:
        raise StudyError(f"The study is not valid TOML: {error}.") from None


def study_text(name_or_path: str | Path) -> str:
    """The file of a built-in study, or the file at a path."""
    builtin = shipped_files()
    if name_or_path in builtin:
        return builtin[str(name_or_path)]
    path = Path(name_or_path)
    if not path.is_file():
        raise StudyError(
            f"{str(name_or_path)!r} is neither a file nor a built-in study ({', '.join(builtin)})."
        )
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise StudyError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def load_study(name_or_path: str | Path) -> Study:
    return parse_study(study_text(name_or_path))


def builtin_studies() -> dict[str, Study]:
    return {name: parse_study(text) for name, text in shipped_files().items()}


def starter_text(name: str) -> str:
    """A commented study file to start from."""
    name = re.sub(r"^[^A-Za-z]*", "", re.sub(r"[^A-Za-z0-9_-]+", "-", name))[:60] or "my-study"
    return shipped_files("reference")["starter"].replace("my-study", name)
