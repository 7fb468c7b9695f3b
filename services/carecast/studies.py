"""`carecast.run_study`: a study on the store."""

import getpass
from pathlib import Path

from carecast.result import Result
from carecast_models.study import load_study
from carecast_store import runs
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
    definition = load_study(study)
    choices = Choices(
        develop=develop, validate_year=validate, method=method, variant=variant, seed=seed
    )
    with Service() as service:
        _, files = run_now(service, definition, choices, getpass.getuser())
        result = Result(files)
        if out is not None:
            with service.database.write() as connection:
                runs.remember_folder(connection, Path(out))
            result.save(Path(out))
    return result
