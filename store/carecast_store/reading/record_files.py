"""Files and folders to checked chunks of the record tables."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path

from carecast_store.chunks import Chunk, Refusal
from carecast_store.reading import limits, note_files
from carecast_store.reading.batches import Batch, Unreadable
from carecast_store.reading.catalogue import Catalogue, Target
from carecast_store.reading.columns import Columns
from carecast_store.reading.fhir import fhir_batches, is_fhir
from carecast_store.reading.file_types import read_batches
from carecast_store.reading.folders import OnSkip, sort_out
from carecast_store.reading.mapping import Rule, standard
from carecast_store.reading.names import named_in
from carecast_store.reading.options import ReadOptions
from carecast_store.reading.rows import all_columns, check_rows
from carecast_store.reading.sources import Source, find_sources
from carecast_store.reading.surveys import Survey
from carecast_store.reading.translation import translate
from carecast_store.records import TABLES

Batches = Callable[[], Iterable[Batch]]


def _refused(*refusals: Refusal) -> Chunk:
    return Chunk(None, None, list(refusals))


def _unknown(source: Source) -> str:
    for name in ("mhsds", "omop", "synthea"):
        files = [f for rules in standard(name).tables.values() for rule in rules for f in rule.file]
        if named_in(source.path.stem, files):
            return f"is not named for a table; if it is part of that standard, use --format {name}"
    return (
        f"is not named for a table ({', '.join(TABLES)}); "
        "rename it, name it under [files] in a mapping, or use --table"
    )


class _Load:
    def __init__(self, sources: list[Source], options: ReadOptions, on_skip: OnSkip) -> None:
        self.options, self.on_skip = options, on_skip
        self.catalogue = Catalogue(sources, options)
        contents = sort_out(sources, self.catalogue.known, self.catalogue.kinds, on_skip)
        self.tables = self.catalogue.sources = contents.tables
        self.notes = contents.notes
        # What notes tables with no text say about the note files beside them.
        self.listed: dict[str, tuple[Refusal, dict[str, str | None]]] = {}

    def chunks(self) -> Iterator[Chunk]:
        fhir = [s for s in self.tables if self.options.format == "fhir" and is_fhir(s)]
        if fhir:
            yield from self.from_fhir(fhir)
        taken = set(map(id, fhir))
        for source in self.tables:
            if id(source) not in taken:
                try:
                    yield from self.from_file(source)
                except Unreadable as fault:
                    yield _refused(fault.refusal(source.name))
        yield from self.from_note_files()

    def passed_over(self, source: Source, part: str | None) -> bool:
        """Whether it is a table that the standard or the mapping is known to have no use for."""
        kind = self.catalogue.kind(source, part)
        if self.catalogue.targets(source, part) or kind in self.catalogue.joined:
            return False
        return kind is not None or bool(
            self.options.format == "mhsds" and (part or source.path.stem).upper().count("MHS")
        )

    def from_file(self, source: Source) -> Iterator[Chunk]:
        if source.suffix not in (".xlsx", ".xlsm", ".json") and self.passed_over(source, None):
            self.on_skip(source.name, "not one of the tables in use")
            return
        if self.options.format != "fhir" and is_fhir(source):
            raise Unreadable("holds FHIR resources; use --format fhir")
        read = partial(read_batches, source, self.catalogue.known)
        has_table = False
        for part, group in groupby(read(), key=lambda batch: batch.part):
            rest = iter(group)
            first = next(rest)
            batches = chain([first], rest)
            targets = self.catalogue.targets(source, part)
            is_cover = self.is_cover_sheet(first)
            has_table |= not is_cover
            if is_cover or self.passed_over(source, part):
                self.on_skip(first.file, "not one of the tables in use")
            elif targets:
                yield from self.checked(batches, partial(_of_part, read, part), targets)
            elif self.catalogue.kind(source, part):
                yield from (_refused(*batch.refusals) for batch in batches if batch.refusals)
            else:
                yield _refused(Refusal(first.file, None, None, _unknown(source)))

        if not has_table and source.suffix in (".xlsx", ".xlsm"):
            raise Unreadable("has no sheet with the columns of a record table")

    def is_cover_sheet(self, batch: Batch) -> bool:
        return (
            batch.part is not None
            and batch.has_header
            and len(batch.columns) <= 2
            and not any(map(Columns(batch, {}).written, self.catalogue.known))
        )

    def checked(
        self, batches: Iterable[Batch], again: Batches, targets: list[Target]
    ) -> Iterator[Chunk]:
        surveys = [self.survey(again, target) for target in targets]
        left_out: Counter[str] = Counter()
        sound = refused = 0
        for batch in batches:
            try:
                if any(self.lists_note_files(batch, target) for target in targets):
                    yield _refused(*batch.refusals)
                    continue
                chunks = []
                for target, survey in zip(targets, surveys, strict=True):
                    ours, origins = translate(batch, target, self.catalogue)
                    chunks.append(check_rows(ours, target.table, self.options, survey, origins))
            except Unreadable as fault:
                yield _refused(fault.refusal(batch.file))
                return
            # A file that fills two tables has each of its faults reported once.
            reported: set[Refusal] = set()
            left_out[batch.file] += len(batch) + len(batch.refusals)
            for target, chunk in zip(targets, chunks, strict=True):
                refusals = [refusal for refusal in chunk.refusals if refusal not in reported]
                reported.update(refusals)
                sound, refused = sound + len(chunk.lines), refused + len(refusals)
                left_out[batch.file] -= len(chunk.lines) + len(refusals)
                if len(chunk.lines) or refusals or not (target.rule.where or target.rule.unless):
                    yield replace(chunk, refusals=refusals)
            if not sound and refused >= limits.HOPELESS_ROWS:
                cause = f"was read no further, as its first {refused:,} rows were all refused"
                yield _refused(Refusal(batch.file, None, None, cause))
                return
        for file, count in (+left_out).items():
            self.on_skip(file, f"{count:,} of its rows, which the mapping leaves out")

    def survey(self, batches: Batches, target: Target) -> Survey:
        return Survey(
            lambda: (translate(batch, target, self.catalogue)[0] for batch in batches()),
            all_columns(target.table),
            self.options.day_first,
        )

    def lists_note_files(self, batch: Batch, target: Target) -> bool:
        """Remember a notes table that leaves its text to the files beside it."""
        if target.table.name != "notes" or not self.notes or batch.files is not None:
            return False
        columns = Columns(batch, self.catalogue.mapping.columns)
        if "text" in target.rule.columns or columns.written("text"):
            return False
        columns.add("text", columns.get(None))
        mapped, _ = translate(columns.batch, target, self.catalogue)
        cells = {name: values.to_pylist() for name, values in mapped.columns.items()}
        for row, name in enumerate(cells.get("note_id", [])):
            unmatched = mapped.refusal(row, "note_id", "has no text, and no file of that name")
            self.listed[(name or "").strip()] = unmatched, {n: c[row] for n, c in cells.items()}
        return True

    def from_note_files(self) -> Iterator[Chunk]:
        placed, refusals = [], []
        for source in self.notes:
            name = note_files.note_id(source)
            listed = self.listed.pop(name, None) or self.listed.pop(source.path.stem, None)
            if listed:
                placed.append((source, listed[1]))
            elif found := note_files.patient_and_time(source):
                placed.append((source, {"note_id": name, "patient_id": found[0], "time": found[1]}))
            else:
                refusals.append(Refusal(source.name, None, None, note_files.UNPLACED))
        if refusals := refusals + [unmatched for unmatched, _ in self.listed.values()]:
            yield _refused(*refusals)
        read = partial(note_files.note_batches, placed)
        yield from self.checked(read(), read, [Target(TABLES["notes"], Rule())])

    def from_fhir(self, sources: list[Source]) -> Iterator[Chunk]:
        for batch in fhir_batches(sources, self.on_skip):
            if batch.part is None:
                yield _refused(*batch.refusals)
            elif self.options.table in (None, batch.part):
                target = Target(TABLES[batch.part], Rule())
                yield from self.checked([batch], partial(list, [batch]), [target])


def _of_part(read: Batches, part: str | None) -> Iterator[Batch]:
    return (batch for batch in read() if batch.part == part)


def read_records(
    paths: Iterable[Path | str | Source],
    options: ReadOptions,
    on_skip: OnSkip = lambda file, reason: None,
) -> Iterator[Chunk]:
    """Check files and folders, in an order that depends only on their names and content.

    A fault in a file is a refusal; only a bad mapping file raises. `on_skip` hears of each file
    passed over as not being data, such as a README.
    """
    with find_sources(paths) as (sources, refusals):
        load = _Load(sources, options, on_skip)
        if not refusals and not load.tables and not load.notes and sources:
            refusals = [Refusal(sources[0].within or "", None, None, "holds no tables or notes")]
        if refusals:
            yield _refused(*refusals)
        yield from load.chunks()
