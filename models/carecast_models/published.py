"""Published models. Each is an ordinary model.json, written from a paper's printed coefficients."""

from pathlib import Path

from carecast_models.errors import StudyError
from carecast_models.saved import SavedModel
from carecast_models.study.groups import shipped_files

PREFIX = "published:"


def published_model(name: str) -> SavedModel:
    models = shipped_files("published", suffix=".json")
    if name not in models:
        raise StudyError(f"There is no published model {name!r}. There is: {', '.join(models)}.")
    return SavedModel.from_json(models[name])


def load_model(source: str | Path, folder: Path = Path()) -> SavedModel:
    """`published:NAME`, a model.json, or a run's folder. A path is taken from `folder`."""
    if str(source).startswith(PREFIX):
        return published_model(str(source).removeprefix(PREFIX))
    path = folder / source
    path = path / "model.json" if path.is_dir() else path
    if not path.is_file():
        raise StudyError(f"There is no model at {path}.")
    return SavedModel.from_json(path.read_bytes())
