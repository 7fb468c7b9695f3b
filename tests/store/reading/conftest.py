from dataclasses import dataclass, field

import pytest

from carecast_store.reading import ReadOptions, read_records


@dataclass
class Read:
    tables: dict = field(default_factory=dict)
    refusals: list = field(default_factory=list)
    skipped: list = field(default_factory=list)

    def column(self, table, name):
        return [row[name] for row in self.tables.get(table, [])]

    def times(self, table, name):
        return [time and time.isoformat(" ")[:-6] for time in self.column(table, name)]

    @property
    def counts(self):
        return {table: len(rows) for table, rows in self.tables.items()}

    @property
    def places(self):
        return [(refusal.line, refusal.column) for refusal in self.refusals]

    @property
    def causes(self):
        return "\n".join(map(str, self.refusals))


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read a path, or a new folder of {name: content}; a `mapping` is given as TOML."""

    def read(files, mapping=None, **options):
        path = files
        if isinstance(files, dict):
            path = tmp_path_factory.mktemp("files")
            for name, content in files.items():
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        if isinstance(mapping, str):
            text, mapping = mapping, tmp_path_factory.mktemp("mapping") / "trust.toml"
            mapping.write_text(text)
        found = Read()
        options = ReadOptions(mapping=mapping, **options)
        for chunk in read_records([path], options, lambda *skip: found.skipped.append(skip)):
            found.refusals += chunk.refusals
            if chunk.table:
                found.tables.setdefault(chunk.table, []).extend(chunk.rows.to_pylist())
        return found

    return read
