"""The run job: a study on the records in the store."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict

from carecast_models.running import reach_of_run, run_study
from carecast_models.study import Study, check_study
from carecast_store import mentions, revisions, runs, status
from carecast_store.database import Connection, DatabaseUnavailableError
from carecast_store.errors import InputError
from carecast_store.schema.base import now
from carecast_workers import extracting
from carecast_workers.attempts import Attempt
from carecast_workers.failures import USER_ERRORS
from carecast_workers.gathering import gather
from carecast_workers.service import Service


class Choices(BaseModel):
    """What a run may set beside its study file."""

    model_config = ConfigDict(extra="forbid")

    develop: int | None = None
    validate_year: int | None = None
    method: str | None = None
    variant: str | None = None
    seed: int = 0


class _ErasedMeanwhileError(InputError):
    def __init__(self) -> None:
        super().__init__("a patient was erased while the study ran: run it again")


def request_run(service: Service, study: Study, choices: Choices, requested_by: str) -> int:
    """Queue a run for a worker. Gives its id."""
    with service.database.write() as connection:
        run_id = runs.add_run(connection, study.name, _request(study, choices), requested_by)
        runs.queue_run(connection, run_id)
    service.wake()
    return run_id


def run_now(
    service: Service, study: Study, choices: Choices, requested_by: str
) -> tuple[int, dict[str, bytes]]:
    """Run a study in this process and keep it in the store. Gives its id and its files."""
    revision, files = _run(service, study, choices)
    with service.database.write() as connection:
        run_id = runs.add_run(connection, study.name, _request(study, choices), requested_by)
        _keep(connection, run_id, revision, files)
    return run_id, files


def run_queued(attempt: Attempt) -> None:
    run_id = attempt.job.payload["run_id"]
    with attempt.service.database.read() as connection:
        run = runs.get_run(connection, run_id)
    assert run is not None
    study, choices = run["request"]["study"], run["request"]["choices"]
    try:
        revision, files = _run(attempt.service, check_study(study), Choices(**choices))
    except DatabaseUnavailableError:
        raise
    except USER_ERRORS as error:
        # Too few events, say: another attempt would end the same way.
        with attempt.last_step() as connection:
            runs.end_run(connection, run_id, error=str(error))
        return
    with attempt.last_step() as connection:
        _keep(connection, run_id, revision, files)


def _run(service: Service, study: Study, choices: Choices) -> tuple[int, dict[str, bytes]]:
    asked: dict[str, Any] = {
        "timezone": service.settings.timezone,
        "now": now(),
        "develop": choices.develop,
        "validate": choices.validate_year,
        "method": choices.method,
        "variant": choices.variant,
        "seed": choices.seed,
    }
    while True:
        with service.database.read() as connection:
            lexicon = mentions.current_lexicon(connection)
            assert lexicon is not None
            if "notes" not in study.tables or not mentions.unread_notes(connection, lexicon.id):
                revision, synthetic = revisions.current(connection), status.is_synthetic(connection)
                reach_of = partial(reach_of_run, study, **asked)
                records = gather(connection, study, lexicon, study.cohort_tables, reach_of)
                break
        extracting.catch_up(service.database, lexicon)
    return revision, run_study(
        study, records, lexicon_version=lexicon.version, synthetic=synthetic, **asked
    )


def _keep(connection: Connection, run_id: int, revision: int, files: Mapping[str, bytes]) -> None:
    runs.put_files(connection, run_id, files)
    if revisions.erased_since(connection, revision):
        raise _ErasedMeanwhileError
    results = orjson.loads(files["results.json"])
    headline = {
        "cohort": results["cohort"],
        "auc": {name: fit and fit["validation"]["auc"] for name, fit in results["models"].items()},
        "verdict": (results["text_gain"] or {}).get("verdict"),
        "synthetic": bool(results.get("synthetic")),
    }
    runs.end_run(connection, run_id, headline)


def _request(study: Study, choices: Choices) -> dict[str, Any]:
    return {
        "study": study.settings(),
        "choices": choices.model_dump(),
    }
