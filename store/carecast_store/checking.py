"""What files hold and what is doubtful in them, without loading anything."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.checking_doubts import (
    Doubts,
    Patients,
    doubt_codes,
    doubt_further_columns,
    doubt_times,
)
from carecast_store.chunks import Refusal
from carecast_store.reading import ReadOptions, read_records
from carecast_store.reading.batches import mask
from carecast_store.reading.rows import Checked, all_columns
from carecast_store.records import TABLES

_CATEGORIES = ("kind", "ward", "method", "service")
_THIN_SHARE = 0.25
# Below this many rows a month, chance alone makes months thin or empty.
_BUSY_MONTH = 20


@dataclass
class TableSummary:
    rows: int = 0
    deletions: int = 0
    files: list[str] = field(default_factory=list)
    filled: Counter[str] = field(default_factory=Counter)
    days: Counter[date] = field(default_factory=Counter)
    categories: dict[str, set[str]] = field(default_factory=dict)

    def add(self, chunk: Checked, rows: pa.Table, timezone: str) -> None:
        self.rows += len(rows)
        self.deletions += len(chunk.lines) - len(rows)
        if self.files[-1:] != [chunk.file]:
            self.files.append(chunk.file)
        for name, cells in zip(rows.column_names, rows.columns, strict=True):
            self.filled[name] += len(cells) - cells.null_count
            if name in _CATEGORIES:
                self.categories.setdefault(name, set()).update(cells.unique().to_pylist())
        if chunk.table and (time := TABLES[chunk.table].event_time):
            local = pc.local_timestamp(rows[time].cast(pa.timestamp("us", timezone)))
            days, counts = local.cast(pa.date32()).value_counts().flatten()
            self.days.update(dict(zip(days.to_pylist(), counts.to_pylist(), strict=True)))

    def gaps(self) -> tuple[list[str], list[str]]:
        """Months up to today with no rows, and with under a quarter of those around them."""
        days = {day: count for day, count in self.days.items() if day <= date.today()}
        if not days:
            return [], []
        months = np.array(list(days), "datetime64[M]")
        counts = np.bincount((months - months.min()).astype(int), list(days.values()))
        thin = []
        for at in range(1, len(counts) - 1):
            before, after = counts[max(0, at - 6) : at], counts[at + 1 : at + 7]
            usual = min(np.median(before), np.median(after))
            if usual >= _BUSY_MONTH and 0 < counts[at] < _THIN_SHARE * usual:
                thin.append(str(months.min() + at))
        return [str(months.min() + at) for at in np.flatnonzero(counts == 0)], thin

    def as_json(self, table: str) -> dict[str, Any]:
        ours = [column.name for column in all_columns(TABLES[table])]
        empty, thin = self.gaps()
        return {
            "rows": self.rows,
            "deletions": self.deletions,
            "files": self.files,
            "first": min(self.days).isoformat() if self.days else None,
            "last": max(self.days).isoformat() if self.days else None,
            "empty_months": empty,
            "thin_months": thin,
            "empty_columns": [name for name in ours if not self.filled[name]],
            "further_columns": [name for name in self.filled if name not in ours],
        }


@dataclass
class RefusalGroup:
    """Refusals of one file for one cause: the first, and how many."""

    first: Refusal
    count: int = 0
    lines: list[int] = field(default_factory=list)


@dataclass
class Findings:
    tables: dict[str, TableSummary] = field(default_factory=dict)
    refused: dict[tuple[str, str | None, str], RefusalGroup] = field(default_factory=dict)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    doubts: Doubts = field(default_factory=Doubts)
    nhs_numbers: dict[str, int] | None = None

    def refuse(self, refusal: Refusal) -> None:
        kind = (refusal.file, refusal.column, "".join(filter(str.isalpha, refusal.cause)))
        group = self.refused.setdefault(kind, RefusalGroup(refusal))
        group.count += 1
        if refusal.line is not None and len(group.lines) < 10:
            group.lines.append(refusal.line)

    def as_json(self) -> dict[str, Any]:
        return {
            "tables": {
                name: self.tables[name].as_json(name) for name in TABLES if name in self.tables
            },
            "refused": [
                {
                    "file": group.first.file,
                    "column": group.first.column,
                    "cause": group.first.cause,
                    "count": group.count,
                    "lines": group.lines,
                }
                for group in self.refused.values()
            ],
            "skipped": [{"file": file, "reason": reason} for file, reason in self.skipped],
            "doubts": self.doubts.as_json(),
            "nhs_numbers": self.nhs_numbers,
        }


def check_files(paths: Iterable[Path | str], options: ReadOptions) -> Findings:
    """Read everything as a load would. The findings give counts and places, never a patient."""
    findings, patients = Findings(), Patients()
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    for chunk in read_records(paths, options, lambda *skip: findings.skipped.append(skip)):
        for refusal in chunk.refusals:
            findings.refuse(refusal)
        if not isinstance(chunk, Checked) or chunk.table is None or chunk.rows is None:
            continue
        live = ~mask(chunk.rows["deleted"].combine_chunks())
        rows = chunk.rows.filter(live)
        findings.tables.setdefault(chunk.table, TableSummary()).add(chunk, rows, options.timezone)
        if len(rows):
            place = findings.doubts.place(chunk.table, chunk.file, chunk.lines[live])
            columns = {name: rows[name].combine_chunks() for name in rows.column_names}
            doubt_times(place, columns, tomorrow)
            doubt_codes(place, columns)
            doubt_further_columns(place, columns)
            patients.add(place, columns)
    patients.doubt_events()
    findings.nhs_numbers = patients.doubt_nhs_numbers()
    return findings
