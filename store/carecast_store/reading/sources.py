"""The files behind the paths given: folders walked, archives opened, sizes bounded."""

import gzip
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from carecast_store.chunks import Refusal
from carecast_store.reading import limits
from carecast_store.reading.batches import Unreadable

_CLUTTER = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini|_SUCCESS")
DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile)


def unpacked_limit(packed_bytes: int) -> int:
    allowed = max(limits.UNPACKED_ALLOWANCE, packed_bytes * limits.UNPACKED_RATIO)
    return min(allowed, limits.FILE_BYTES)


def too_large_unpacked() -> Unreadable:
    return Unreadable(
        f"unpacks to more than the limit, which is {limits.UNPACKED_RATIO} times its size and at "
        f"most {limits.size(limits.FILE_BYTES)}; if it is sound, unpack it first"
    )


class _Bounded(io.RawIOBase):
    def __init__(self, stream: gzip.GzipFile, limit: int) -> None:
        self._stream = stream
        self._left = limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._left -= count
        if self._left < 0:
            raise too_large_unpacked()
        return count


class _Stretch(io.RawIOBase):
    """Part of an open file, with a place of its own, so that several can be read in turn."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size, self._at = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        at = offset + (0, self._at, self._size)[whence]
        if at < 0:
            raise OSError("a place before the start")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        self._file.seek(self._start + self._at)
        data = self._file.read(min(len(buffer), self._size - self._at))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def _unpacked(stream: IO[bytes], packed_bytes: int) -> IO[bytes]:
    return io.BufferedReader(_Bounded(gzip.GzipFile(fileobj=stream), unpacked_limit(packed_bytes)))


def _refuse_bomb(stream: IO[bytes], packed_bytes: int) -> None:
    """If its start or its last bytes suggest that a gzip file is too large, find out at once."""
    start = zlib.decompressobj(31).decompress(stream.read(4096))
    stream.seek(max(0, packed_bytes - 4))
    declared = int.from_bytes(stream.read(4), "little")
    stream.seek(0)
    if declared > unpacked_limit(packed_bytes) or len(start) > 4096 * limits.UNPACKED_RATIO:
        unpacked = _unpacked(stream, packed_bytes)
        while unpacked.read(limits.MB):
            pass
        stream.seek(0)


@contextmanager
def _system_faults() -> Iterator[None]:
    try:
        yield
    except DAMAGED:
        raise Unreadable("is damaged or cut short; export or copy it again") from None
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror or 'it is damaged'}") from None


@dataclass(frozen=True)
class Source:
    """A file that can be opened any number of times. `name` is its path within what was given."""

    name: str
    opener: Callable[[], IO[bytes]]
    packed_bytes: int
    # The name of the folder or archive in which it was found; None if it was named by itself.
    within: str | None = None
    zipped: bool = False

    @classmethod
    def stretch(cls, name: str, file: IO[bytes], start: int, size: int) -> "Source":
        """A file that is part of an open one."""
        return cls(name, lambda: io.BufferedReader(_Stretch(file, start, size)), size)

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(re.sub(r"(?i)\.gz(ip)?$", "", self.name))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def open(self, seekable: bool = False) -> Iterator[IO[bytes]]:
        """The content, without any gzip around it."""
        if self.packed_bytes > limits.FILE_BYTES:
            raise Unreadable(f"is over the limit of {limits.size(limits.FILE_BYTES)}; split it")
        with _system_faults(), ExitStack() as stack:
            stream = stack.enter_context(self.opener())
            gzipped = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            if gzipped:
                if not self.zipped:
                    _refuse_bomb(stream, self.packed_bytes)
                stream = _unpacked(stream, self.packed_bytes)
            if seekable and (gzipped or self.zipped):
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                stream = copy
            yield stream


def _in_order(name: str) -> list[str | int]:
    """`notes_9` comes before `notes_10`, since a later row replaces an earlier one."""
    return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]{1,18})", name))]


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise Unreadable("is protected by a password; unzip it first")
    # Python unpacks the rarer methods with no bound on memory, or not at all.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("is zipped by a method other than Deflate; unzip it first")
    try:
        return archive.open(member)
    except (NotImplementedError, ValueError):
        raise zipfile.BadZipFile from None


def open_zip(stream: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(stream)
    except (NotImplementedError, ValueError):
        raise zipfile.BadZipFile from None


def _members(source: Source, stack: ExitStack) -> Iterator[Source]:
    with _system_faults():
        archive = open_zip(stack.enter_context(source.open(seekable=True)))
    if sum(member.file_size for member in archive.infolist()) > unpacked_limit(source.packed_bytes):
        raise too_large_unpacked()
    for member in sorted(archive.infolist(), key=lambda member: _in_order(member.filename)):
        parts = PurePosixPath(member.filename.replace("\\", "/").lstrip("/")).parts
        if parts and not member.is_dir() and not any(map(_CLUTTER.fullmatch, parts)):
            name = _printable("/".join([source.name, *parts]))
            opener = partial(_open_member, archive, member)
            yield Source(name, opener, member.compress_size, source.path.stem, zipped=True)


def _contents(source: Source, stack: ExitStack) -> Iterator[Source | Refusal]:
    try:
        yield from _members(source, stack) if source.suffix == ".zip" else [source]
    except Unreadable as fault:
        yield fault.refusal(source.name)


def _on_disk(
    path: Path, name: str, within: str | None, stack: ExitStack, folders: set[Path]
) -> Iterator[Source | Refusal]:
    try:
        with _system_faults():
            if path.is_dir():
                if path.resolve() not in folders:
                    folders.add(path.resolve())
                    prefix = f"{name}/" if within else ""
                    for child in sorted(path.iterdir(), key=lambda child: _in_order(child.name)):
                        if not _CLUTTER.fullmatch(child.name):
                            label = prefix + _printable(child.name)
                            yield from _on_disk(child, label, within or name, stack, folders)
                return
            if path.is_file() or not path.exists():
                source = Source(name, lambda: path.open("rb"), path.stat().st_size, within)
            elif within:
                raise Unreadable("is not an ordinary file")
            else:
                # A pipe can be read only once. Its copy has no name, so it dies with the process.
                copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                with path.open("rb") as pipe:
                    shutil.copyfileobj(pipe, copy)
                source = Source.stretch(name, copy, 0, copy.tell())
        yield from _contents(source, stack)
    except Unreadable as fault:
        yield fault.refusal(name)


@contextmanager
def find_sources(
    paths: Iterable[Path | str | Source],
) -> Iterator[tuple[list[Source], list[Refusal]]]:
    """Every file under the paths in a fixed order, and those that cannot be opened."""
    with ExitStack() as stack:
        found: list[Source | Refusal] = []
        for path in paths:
            if isinstance(path, Source):
                name = _printable(path.name)
                here = list(_contents(replace(path, name=name), stack))
            else:
                name = _printable(Path(path).absolute().name or "/")
                here = list(_on_disk(Path(path), name, None, stack, set()))
            found += here or [Refusal(name, None, None, "holds no files")]
        yield (
            [item for item in found if isinstance(item, Source)],
            [item for item in found if isinstance(item, Refusal)],
        )
