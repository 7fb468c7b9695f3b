"""The record tables: their columns, types and keys."""

from dataclasses import dataclass
from typing import Literal

ColumnType = Literal["text", "time", "number", "flag"]


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType = "text"
    required: bool = False
    default: bool | None = None


@dataclass(frozen=True)
class RecordTable:
    name: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def event_time(self) -> str | None:
        """The column that says when the event happened; patients have none."""
        return next((name for name in ("time", "start") if name in self.names), None)


_PATIENT = Column("patient_id", required=True)
_TIME = Column("time", "time", required=True)
_SPAN = (Column("start", "time", required=True), Column("end", "time"))
_COST = Column("cost", "number")

TABLES: dict[str, RecordTable] = {
    table.name: table
    for table in (
        RecordTable(
            "patients",
            ("patient_id",),
            (
                _PATIENT,
                Column("birth_date", "time"),
                Column("sex"),
                Column("ethnicity"),
                Column("marital_status"),
                Column("imd_quintile", "number"),
                Column("practice"),
                Column("registered_from", "time"),
                Column("registered_to", "time"),
                Column("death_date", "time"),
                Column("opt_out", "flag", default=False),
            ),
        ),
        RecordTable(
            "referrals",
            ("referral_id",),
            (
                Column("referral_id", required=True),
                _PATIENT,
                *_SPAN,
                Column("team"),
                Column("service"),
                Column("source"),
                Column("accepted", "flag", default=True),
            ),
        ),
        RecordTable(
            "stays",
            ("stay_id",),
            (
                Column("stay_id", required=True),
                _PATIENT,
                *_SPAN,
                Column("ward"),
                Column("method"),
                Column("site"),
                _COST,
            ),
        ),
        RecordTable(
            "contacts",
            ("contact_id",),
            (
                Column("contact_id", required=True),
                _PATIENT,
                _TIME,
                Column("kind"),
                Column("team"),
                Column("attended", "flag", default=True),
                Column("arrival_mode"),
                Column("triage"),
                Column("disposal"),
                _COST,
            ),
        ),
        RecordTable(
            "diagnoses",
            ("patient_id", "time", "code"),
            (
                _PATIENT,
                _TIME,
                Column("code", required=True),
                Column("system"),
                Column("setting"),
                Column("primary", "flag"),
                Column("stay_id"),
                Column("contact_id"),
            ),
        ),
        RecordTable(
            "medications",
            ("patient_id", "time", "name"),
            (_PATIENT, _TIME, Column("name", required=True)),
        ),
        RecordTable(
            "observations",
            ("patient_id", "time", "name"),
            (
                _PATIENT,
                _TIME,
                Column("name", required=True),
                Column("value", "number", required=True),
            ),
        ),
        RecordTable(
            "legal_status",
            ("patient_id", "start", "section"),
            (_PATIENT, *_SPAN, Column("section", required=True)),
        ),
        RecordTable(
            "notes",
            ("note_id",),
            (
                Column("note_id", required=True),
                _PATIENT,
                _TIME,
                Column("text", required=True),
                Column("kind"),
            ),
        ),
    )
}

# Every table also takes these two.
RECORDED_AT = Column("recorded_at", "time")
DELETED = Column("deleted", "flag", default=False)
