"""Applying a mapping's rule to a batch."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from carecast_store.reading.batches import Batch, Unreadable, mask, present, tidy
from carecast_store.reading.catalogue import Catalogue, Target
from carecast_store.reading.columns import Columns, first_given, merge_repeats, recode
from carecast_store.reading.mapping import Join, Origin
from carecast_store.reading.names import nearest, snake, squash
from carecast_store.reading.rows import all_columns


class _Translation:
    def __init__(self, batch: Batch, target: Target, catalogue: Catalogue) -> None:
        self.table, self.rule, self.catalogue = target.table, target.rule, catalogue
        self.columns = Columns(merge_repeats(batch), catalogue.mapping.columns)
        self.own_names = list(self.columns.batch.columns)
        self.refusals = list(self.columns.batch.refusals)
        self.joins = {join.alias: join for join in self.rule.join}
        self.unmatched = {alias: self.join(join) for alias, join in self.joins.items()}
        self.ways = {c.name: [Origin(column=[c.name])] for c in all_columns(self.table)}
        self.ways |= {snake(name): ways for name, ways in self.rule.columns.items()}
        self.used = {self.columns.written(read) for name in self.ways for read in self.reads(name)}
        self.wanted = self.chosen_rows()

    def reads(self, name: str) -> list[str]:
        return [read for way in self.ways[name] for read in way.reads]

    def join(self, join: Join) -> np.ndarray:
        """Add another file's columns, and give the rows for which it has none."""
        if not self.columns.written(join.on):
            return np.ones(len(self.columns.batch), bool)
        prefix = f"{join.alias}."
        wanted = sorted({n.removeprefix(prefix) for n in self.rule.reads if n.startswith(prefix)})
        found, joined = self.catalogue.index(join, wanted).look_up(self.columns.get(join.on))
        for name, cells in joined.items():
            self.columns.add(prefix + name, cells)
        return ~found

    def chosen_rows(self) -> np.ndarray:
        columns, rule = self.columns, self.rule
        for name, values in rule.where.items():
            if columns.batch.has_header and "" not in values and not columns.written(name):
                raise self.missing(name)
        chosen = columns.meets(rule.where)
        for name, values in rule.unless.items():
            if columns.written(name):
                chosen &= ~columns.meets({name: values})
        if rule.latest and columns.written(by := rule.latest.by):
            own_file = Join(file=rule.file or [self.table.name], on=rule.latest.of, last_by=[by])
            _, latest = self.catalogue.index(own_file, [by]).look_up(columns.get(own_file.on))
            chosen &= ~mask(pc.not_equal(latest.get(by, columns.get(by)), columns.get(by)))
        return chosen

    def refuse(self, rows: np.ndarray, column: str | None, cause: str) -> None:
        batch = self.columns.batch
        self.refusals += [
            batch.refusal(int(row), column, cause) for row in np.flatnonzero(rows & self.wanted)
        ]
        self.wanted &= ~rows

    def missing(self, name: str) -> Unreadable:
        name, found = self.columns.expected(name), self.own_names
        # With no header, the first row is a patient's, and must not be quoted.
        has_header = any(squash(other) in self.catalogue.known for other in found) or not any(
            letter.isdigit() for other in found for letter in other
        )
        close = nearest(name, [other for other in found if other not in self.used] or found)
        if has_header and close:
            advice = f"the nearest column found is {close}. Rename it, or use a mapping file"
        else:
            advice = "the file needs to name its columns, in a header row or as keys"
        return Unreadable(f"is missing; {advice}", column=name)

    def first_link(self, read: str) -> str:
        """The file's own column from which a joined one is reached."""
        for alias, join in reversed(self.joins.items()):
            if read.startswith(f"{alias}."):
                read = join.on
        return read

    def linked(self, name: str) -> list[tuple[str, str]]:
        """The joins that could fill a column: the file's own column, and the other file's."""
        links = ((self.first_link(read), read) for read in self.reads(name))
        return [(own, read) for own, read in links if own != read and self.columns.written(own)]

    def absent(self, name: str) -> None:
        """Refuse the file, or where rows name their own columns each row, for want of a column."""
        if links := self.linked(name):
            alias, _, column = links[0][1].rpartition(".")
            cause = f"comes from {column} in {self.joins[alias].file[0]}, which was not found"
            fault = Unreadable(f"{cause}; load the files together", column=name)
        else:
            fault = self.missing(self.first_link(next(iter(self.reads(name)), name)))
        if self.columns.batch.has_header and not (links and not len(self.wanted)):
            raise fault
        self.refuse(self.wanted.copy(), fault.column, str(fault))

    def require(self, made: dict[str, pa.Array]) -> None:
        required = [column.name for column in self.table.columns if column.required]
        needed = [name for name in required if name in self.table.key or "deleted" not in made]
        only_deletes = "deleted" in made and not made.keys() >= {*required}
        if self.columns.batch.has_header and not only_deletes:
            needed += self.catalogue.promised(self.table.name, self.rule)
            for read in self.catalogue.relied_on(self.table.name, self.rule):
                if not self.columns.written(self.first_link(read)):
                    raise self.missing(self.first_link(read))
        for name in dict.fromkeys(needed):
            if name not in made:
                self.absent(name)
            elif name in required:
                for own, read in self.linked(name):
                    join = self.joins[read.rpartition(".")[0]]
                    cause = f"leads to no row of {join.file[0]}, which gives {name}"
                    rows = self.unmatched[join.alias] & ~present(tidy(made[name]))
                    self.refuse(rows, self.columns.written(own), cause)

    def further_columns(self) -> dict[str, pa.Array]:
        mapping, keep = self.catalogue.mapping, self.rule.keep_other_columns
        if not (mapping.keep_other_columns if keep is None else keep):
            return {}
        ours = set(map(squash, self.ways))
        renamed = {self.columns.written(name): name for name in mapping.columns}
        return {
            snake(renamed.get(name, name)) or "unnamed": self.columns.batch.columns[name]
            for name in self.own_names
            if name not in self.used and squash(name) not in ours
        }


def translate(batch: Batch, target: Target, catalogue: Catalogue) -> tuple[Batch, dict[str, str]]:
    """A batch under our column names, and the file's own name for each."""
    translation = _Translation(batch, target, catalogue)
    columns = translation.columns
    made, origins = translation.further_columns(), {}
    for name, ways in translation.ways.items():
        if found := [(way, cells) for way in ways if (cells := columns.make(way)) is not None]:
            made[name] = first_given([cells for _, cells in found])
            origins[name] = next(filter(None, map(columns.written, found[0][0].reads)), name)
    for name, codes in (catalogue.mapping.codes | target.rule.codes).items():
        if snake(name) in made:
            made[snake(name)] = recode(made[snake(name)], codes)
    translation.require(made)
    result = replace(columns.batch, columns=made, refusals=translation.refusals)
    return result.keep(translation.wanted), origins
