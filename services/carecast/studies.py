"""`carecast.run_study`: a study on the store."""

from pathlib import Path

from carecast.result import Result
from carecast_models.study import load_study
from carecast_store import runs
from carecast_workers.process import actor
from carecast_workers.service import Service
from carecast_workers.studies import Choices, run_now


def run_study(
    study: str | Path,
    *,
    develop: int | None = None,
    validate: int | None = None,
    method: str | None = None,
    variant: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
) -> Result:
    """Run a built-in study, or a study file, on the store that `CARECAST_*` settings name.

    The run is kept in the store. With `out` its folder is written too, and `carecast erase` can
    reach the rows there.
    """
    choices = Choices(
        develop=develop, validate_year=validate, method=method, variant=variant, seed=seed
    )
    with Service() as service:
        return run_in(service, study, choices, None if out is None else Path(out))


def run_in(service: Service, study: str | Path, choices: Choices, out: Path | None) -> Result:
    _, files = run_now(service, load_study(study), choices, actor())
    result = Result(files)
    if out is not None:
        with service.database.write() as connection:
            runs.remember_folder(connection, out)
        result.save(out)
    return result
