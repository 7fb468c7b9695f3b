"""Which file is which table."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from carecast_store.errors import InputError
from carecast_store.reading.batches import Unreadable
from carecast_store.reading.columns import Columns, merge_repeats
from carecast_store.reading.file_types import read_batches
from carecast_store.reading.joins import Index
from carecast_store.reading.mapping import Join, Rule, load_mapping, standard
from carecast_store.reading.names import COLUMN_NAMES, named_in, nearest, snake, squash
from carecast_store.reading.options import ReadOptions
from carecast_store.reading.sources import Source
from carecast_store.records import TABLES, RecordTable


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
        self.kinds = {kind: kind for kind in (*self._targets, *self.joined, *self.skipped)}
        for ours, theirs in self.mapping.files.items():
            if squash(ours) not in self.kinds:
                close = nearest(ours, self.kinds)
                raise InputError(f"files.{ours} in the mapping is no table; the nearest is {close}")
            self.kinds |= dict.fromkeys(map(squash, theirs), squash(ours))

    @cached_property
    def known(self) -> set[str]:
        """The squashed names of all columns that might be asked for."""
        named = [name for rule in self._rules for name in rule.reads]
        named += [name for theirs in self.mapping.columns.values() for name in theirs]
        return COLUMN_NAMES | set(map(squash, named))

    def kind(self, source: Source, part: str | None = None) -> str | None:
        """What a file is, by the name of its sheet or key, its own name, or its folders'."""
        labels = [part, source.path.stem, *reversed(source.path.parts[:-1]), source.within]
        found = (named_in(label, self.kinds) for label in labels if label)
        return next((self.kinds[name] for name in found if name), None)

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

    def promised(self, table: str, rule: Rule) -> list[str]:
        """The columns that the user's own mapping fills. A standard's may be absent."""
        shipped = standard(self.options.format).tables.get(table, [])
        return [
            snake(name)
            for name, ways in rule.columns.items()
            if not any(ways is other.columns.get(name) for other in shipped)
        ]

    def relied_on(self, table: str, rule: Rule) -> list[str]:
        """The columns by which the user's own mapping chooses rows, or completes a value."""
        shipped = standard(self.options.format).tables.get(table, [])
        names = [*rule.unless] if all(rule.unless is not other.unless for other in shipped) else []
        if rule.latest and all(rule.latest is not other.latest for other in shipped):
            names += [rule.latest.of, rule.latest.by]
        for name, ways in rule.columns.items():
            # Of several ways, any but one may be absent.
            if len(ways) == 1 and snake(name) in self.promised(table, rule):
                names += [read for read in ways[0].reads if read not in ways[0].column]
        return names

    def index(self, join: Join, wanted: list[str]) -> Index:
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
