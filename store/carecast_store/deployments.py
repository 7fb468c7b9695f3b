"""Which model is live for each study, and which were before it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from carecast_store import revisions
from carecast_store.database import Connection
from carecast_store.errors import InputError
from carecast_store.schema.base import now
from carecast_store.schema.scoring import deployments


@dataclass(frozen=True)
class Deployment:
    id: int
    study: str
    state: str
    run_id: int | None
    uses_text: bool
    lexicon_version: str | None
    share: float | None
    target_ppv: float | None
    cutoff: float
    structured_cutoff: float
    base_rate: float | None
    title: str
    outcome_label: str
    synthetic: bool
    reason: str | None
    notice: str | None
    deployed_by: str
    deployed_at: datetime

    def summary(self) -> str:
        line = (
            f"{self.study}: the {'text' if self.uses_text else 'structured'} model, "
            f"flagging risks of {self.cutoff:.3f} or more"
            f"{' (fitted on synthetic data)' if self.synthetic else ''}."
        )
        return f"{line} {self.notice}" if self.notice else line


_WITHOUT_MODEL = sa.select(*(column for column in deployments.c if column.name != "model"))


def live(connection: Connection) -> list[Deployment]:
    return _fetch(connection, _WITHOUT_MODEL.filter_by(state="live").order_by(deployments.c.study))


def history(connection: Connection) -> list[Deployment]:
    return _fetch(connection, _WITHOUT_MODEL.order_by(deployments.c.id.desc()))


def model_json(connection: Connection, deployment_id: int) -> str:
    query = sa.select(deployments.c.model).filter_by(id=deployment_id)
    return connection.execute(query).scalar_one()


def put_live(connection: Connection, study: str, **fields: Any) -> Deployment:
    revisions.advance(connection)
    connection.execute(
        deployments.update().filter_by(study=study, state="live").values(state="replaced")
    )
    connection.execute(
        deployments.insert().values(study=study, state="live", deployed_at=now(), **fields)
    )
    return _fetch(connection, _WITHOUT_MODEL.filter_by(study=study, state="live"))[0]


def roll_back(connection: Connection, study: str) -> Deployment | None:
    """Take a study's model down. Gives the one before it, now live again, if there was one."""
    revisions.advance(connection)
    taken_down = deployments.update().filter_by(study=study, state="live")
    if not connection.execute(taken_down.values(state="rolled_back")).rowcount:
        raise InputError("that study has no live model to roll back")
    previous = connection.scalar(
        sa.select(sa.func.max(deployments.c.id)).filter_by(study=study, state="replaced")
    )
    connection.execute(deployments.update().filter_by(id=previous).values(state="live"))
    return next(iter(_fetch(connection, _WITHOUT_MODEL.filter_by(id=previous))), None)


def set_notice(connection: Connection, deployment_id: int, notice: str | None) -> None:
    revisions.advance(connection)
    connection.execute(deployments.update().filter_by(id=deployment_id).values(notice=notice))


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[Deployment]:
    return [Deployment(**row) for row in connection.execute(query).mappings()]
