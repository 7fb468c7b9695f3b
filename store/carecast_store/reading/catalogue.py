"""Which file is which table, and its rows under our column names."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from carecast_store.reading.batches import Batch, Unreadable, mask, present, tidy
from carecast_store.reading.columns import Columns, first_given, merge_repeats, recode
from carecast_store.reading.file_types import read_batches
from carecast_store.reading.joins import Index
from carecast_store.reading.mapping import Join, Origin, Rule, load_mapping
from carecast_store.reading.names import named_in, nearest, snake, squash
from carecast_store.reading.options import ReadOptions
from carecast_store.reading.rows import all_columns
from carecast_store.reading.sources import Source
from carecast_store.records import TABLES, RecordTable

OUR_NAMES = {squash(column.name) for table in TABLES.values() for column in all_columns(table)}


@dataclass(frozen=True)
class Target:
    table: RecordTable
    rule: Rule


class Catalogue:
    """The files of one load, as the mapping and options see them."""

    def __init__(self, sources: list[Source], options: ReadOptions) -> None:
        self.sources, self.options, self.mapping = sources, options, load_mapping(options)
        self._indexes: dict[tuple[str, ...], Index] = {}
        self._targets: dict[str, list[Target]] = {}
        for name, rules in self.mapping.tables.items():
            for rule in rules:
                for file in rule.file or [name]:
                    self._targets.setdefault(squash(file), []).append(Target(TABLES[name], rule))
        self._rules = [target.rule for group in self._targets.values() for target in group]
        self.joined = {squash(f) for rule in self._rules for join in rule.join for f in join.file}
        self.skipped = set(map(squash, self.mapping.skip))
        for name, table in TABLES.items():
            if squash(name) not in self.joined | self.skipped:
                plain = Target(table, Rule(keep_other_columns=True))
                self._targets.setdefault(squash(name), [plain])
        self._kinds = {kind: kind for kind in (*self._targets, *self.joined, *self.skipped)}
        for ours, theirs in self.mapping.files.items():
            self._kinds |= dict.fromkeys(map(squash, theirs), squash(ours))

    @cached_property
    def known(self) -> set[str]:
        """The squashed names of all columns that might be asked for."""
        named = [name for rule in self._rules for name in rule.reads]
        named += [name for theirs in self.mapping.columns.values() for name in theirs]
        return OUR_NAMES | set(map(squash, named))

    def kind(self, source: Source, part: str | None = None) -> str | None:
        """What a file is, by the name of its sheet or key, its own name, or its folders'."""
        labels = [part, source.path.stem, *reversed(source.path.parts[:-1]), source.within]
        found = (named_in(label, self._kinds) for label in labels if label)
        return next((self._kinds[name] for name in found if name), None)

    def targets(self, source: Source, part: str | None) -> list[Target]:
        named = self._targets.get(self.kind(source, part) or "", [])
        if (table := self.options.table) is None:
            return named
        if chosen := [target for target in named if target.table.name == table]:
            return chosen
        # --table names what a file is; among a standard's files, or sheets, it picks one table.
        if self.kind(source, part) and (self.options.format or (part and named_in(part, TABLES))):
            return []
        rules = self.mapping.tables.get(table, [])
        return [Target(TABLES[table], rules[0] if len(rules) == 1 else Rule())]

    def _index(self, join: Join, wanted: list[str]) -> Index:
        key = (join.model_dump_json(), *wanted)
        if key not in self._indexes:
            batches = self._batches_of(set(map(squash, join.file)))
            self._indexes[key] = Index(join, wanted, batches, self.options.day_first)
        return self._indexes[key]

    def _batches_of(self, kinds: set[str]) -> Iterator[Columns]:
        for source in self.sources:
            if self.kind(source) in kinds or source.suffix in (".xlsx", ".xlsm", ".json"):
                # The file's own turn reports its faults.
                with suppress(Unreadable):
                    for batch in read_batches(source, self.known):
                        if self.kind(source, batch.part) in kinds:
                            yield Columns(merge_repeats(batch), self.mapping.columns)

    def _current(self, columns: Columns, rule: Rule) -> np.ndarray:
        if not rule.latest or not columns.written(rule.latest.by):
            return np.ones(len(columns.batch), bool)
        of, by = rule.latest.of, rule.latest.by
        index = self._index(Join(file=rule.file, on=of, last_by=[by]), [by])
        latest = index.look_up(columns.get(of))[1].get(by, columns.get(by))
        return ~mask(pc.not_equal(latest, columns.get(by)))

    def _join(self, columns: Columns, rule: Rule) -> dict[str, tuple[Join, np.ndarray]]:
        """Add the joined columns. Gives each join, with the rows for which it found nothing."""
        unmatched = {}
        for join in rule.join:
            prefix = f"{join.alias}."
            wanted = sorted({n.removeprefix(prefix) for n in rule.reads if n.startswith(prefix)})
            found, joined = self._index(join, wanted).look_up(columns.get(join.on))
            for name, cells in joined.items():
                columns.add(prefix + name, cells)
            unmatched[join.alias] = (join, ~found)
        return unmatched

    def mapped(self, batch: Batch, target: Target) -> tuple[Batch, dict[str, str]]:
        """A batch under our column names, and the file's own name for each."""
        table, rule = target.table, target.rule
        columns = Columns(merge_repeats(batch), self.mapping.columns)
        own_names = list(columns.batch.columns)
        unmatched = self._join(columns, rule)
        wanted = columns.meets(rule.where) & self._current(columns, rule)
        for name, values in rule.unless.items():
            wanted &= ~columns.meets({name: values})
        keep = rule.keep_other_columns
        keep = self.mapping.keep_other_columns if keep is None else keep

        ways = {column.name: [Origin(column=[column.name])] for column in all_columns(table)}

        ways |= {snake(name): origins for name, origins in rule.columns.items()}
        made, origins = {}, {}
        for name, options in ways.items():
            found = [(way, cells) for way in options if (cells := columns.make(way)) is not None]
            if found:
                made[name] = first_given([cells for _, cells in found])
                read = (columns.written(other) for other in found[0][0].reads)
                origins[name] = next(filter(None, read), name)
        used = {columns.written(n) for group in ways.values() for way in group for n in way.reads}
        ours = {squash(name) for name in (*ways, *table.names)}
        renamed = {columns.written(name): name for name in self.mapping.columns}
        for name in own_names if keep else ():
            if name not in used and squash(name) not in ours:
                further = snake(renamed.get(name, name)) or "unnamed"
                made.setdefault(further, columns.batch.columns[name])
        for name, codes in (self.mapping.codes | rule.codes).items():
            if snake(name) in made:
                made[snake(name)] = recode(made[snake(name)], codes)

        result = replace(columns.batch, columns=made)
        lost = np.zeros(len(result), bool)
        for name in [column.name for column in table.columns if column.required]:
            reads = [other for way in ways.get(name, []) for other in way.reads]
            through = [unmatched[a] for n in reads if (a := n.rpartition(".")[0]) in unmatched]
            empty = ~present(tidy(made[name])) if through and name in made else True
            for join, missed in sorted(through, key=lambda pair: rule.join.index(pair[0])):
                rows = wanted & empty & missed & ~lost
                cause = f"matches no row of {join.file[0]}, which gives {name}; load them together"
                column = columns.written(join.on) or join.on
                refused = [result.refusal(int(row), column, cause) for row in np.flatnonzero(rows)]
                result, lost = replace(result, refusals=result.refusals + refused), lost | rows
            needed = name in table.key or "deleted" not in made
            if name not in made and needed and (wanted & ~lost).any() | (not len(result)):
                fault = self._missing(
                    columns.expected(reads[0] if reads else name), own_names, used
                )
                if batch.has_header and not (through and not len(result)):
                    raise fault
                rows = np.flatnonzero(wanted & ~lost)
                refused = [result.refusal(int(row), fault.column, str(fault)) for row in rows]
                result, lost = replace(result, refusals=result.refusals + refused), lost | wanted
        return result.keep(wanted & ~lost), origins

    def _missing(self, name: str, found: list[str], used: set[str | None]) -> Unreadable:
        # With no header, the first row is a patient's, and must not be quoted.
        has_header = any(squash(other) in self.known for other in found) or not any(
            letter.isdigit() for other in found for letter in other
        )
        close = nearest(name, [other for other in found if other not in used] or found)
        if has_header and close:
            advice = f"the nearest column found is {close}. Rename it, or use a mapping file"
        else:
            advice = "the file needs a header row that names its columns"
        return Unreadable(f"is missing; {advice}", column=name)
