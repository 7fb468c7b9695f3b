"""`carecast.run_study`: a study on the store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from carecast.result import Result
from carecast_models.errors import StudyError
from carecast_models.study import check_study, load_study
from carecast_store import runs, status
from carecast_workers.process import actor
from carecast_workers.service import Service
from carecast_workers.studies import Choices, run_now


def run_study(
    study: str | Path | Mapping[str, Any],
    *,
    develop: int | None = None,
    validate: int | None = None,
    method: str | None = None,
    variant: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
) -> Result:
    """Run a study on the store that `CARECAST_*` settings name.

    `study` is a built-in one's name, a study file, or such a file's settings as a dict.
    The run is kept in the store. With `out` its folder is written too, and `carecast erase` can
    reach the rows there.
    """
    if not isinstance(method, str | None):
        raise StudyError("method takes a name. Give its other settings under the study's [method].")
    choices = Choices(
        develop=develop, validate_year=validate, method=method, variant=variant, seed=seed
    )
    with Service() as service:
        return run_in(service, study, choices, None if out is None else Path(out))


def run_in(
    service: Service, study: str | Path | Mapping[str, Any], choices: Choices, out: Path | None
) -> Result:
    checked = check_study(dict(study)) if isinstance(study, Mapping) else load_study(study)
    with service.database.read() as connection:
        if not any(status.record_counts(connection).values()):
            raise StudyError(
                "The store is empty, so nothing has been loaded or this is the wrong one: "
                "check CARECAST_HOME, or CARECAST_DATABASE_URL."
            )
    _, files = run_now(service, checked, choices, actor())
    result = Result(files)
    if out is not None:
        with service.database.write() as connection:
            runs.remember_folder(connection, out)
        result.save(out)
    return result
