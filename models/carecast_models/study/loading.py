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


def _parse_toml(toml_text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(toml_text)
    except tomllib.TOMLDecodeError as error:
        raise StudyError(f"The study is not valid TOML: {error}.") from None
    except RecursionError:
        raise StudyError("The study is not valid TOML: it is nested too deeply.") from None


def parse_study(toml_text: str) -> Study:
    """A study from text, which may have come from anywhere: no file that it names is read."""
    return check_study(_parse_toml(toml_text))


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
    """A built-in study or a study file; or a model, to be tested by the study that it holds."""
    # Imported here because it imports this package.
    from carecast_models import published

    path = Path(name_or_path)
    is_model = str(path).startswith(published.PREFIX) or path.suffix == ".json"
    if is_model or (name_or_path not in shipped_files() and (path / "model.json").is_file()):
        model = published.load_model(name_or_path)
        if model.study is None:
            raise StudyError(
                "This model holds no study. Write a study file whose predictors have the "
                'names of its variables, and add model = "PATH" at the top.'
            )
        return check_study(model.study | {"model": model.model_dump(mode="json")})
    settings = _parse_toml(study_text(name_or_path))
    if isinstance(source := settings.get("model"), str):
        settings["model"] = published.load_model(source, path.parent).model_dump(mode="json")
    return check_study(settings)


def builtin_studies() -> dict[str, Study]:
    return {name: parse_study(text) for name, text in shipped_files().items()}


def starter_text(name: str) -> str:
    """A commented study file to start from."""
    name = re.sub(r"^[^A-Za-z]*", "", re.sub(r"[^A-Za-z0-9_-]+", "-", name))[:60] or "my-study"
    return shipped_files("reference")["starter"].replace("my-study", name)
