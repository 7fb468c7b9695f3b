"""FHIR R4 bundles and bulk NDJSON."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from carecast_store.chunks import Refusal
from carecast_store.reading import limits
from carecast_store.reading.batches import Batch, Unreadable
from carecast_store.reading.decoding import utf8_blocks
from carecast_store.reading.fhir_resources import (
    CONVERTERS,
    References,
    Row,
    medication_name,
    removal,
)
from carecast_store.reading.file_types import JSON_LINES, is_json_lines
from carecast_store.reading.folders import OnSkip
from carecast_store.reading.json_rows import Cursor, Item, item_batches
from carecast_store.reading.sources import Source

_MALFORMED = (AttributeError, KeyError, IndexError, TypeError)
_ADDRESS = re.compile(r"(?:^|/)([A-Z][A-Za-z]{1,39})(?:/([^/?]+)(?:/_history/.*)?|\?.*)$")


class _Deletion(NamedTuple):
    """A bundle's entry that deletes a resource. One chosen by a search has no id."""

    kind: str
    id: str | None


def _start(source: Source) -> bytes:
    try:
        with source.open() as stream:
            return next(utf8_blocks(stream), b"")
    except Unreadable:
        return b""


def is_fhir(source: Source) -> bool:
    return source.suffix in (".json", *JSON_LINES) and bool(
        re.search(rb'"resourceType"\s*:\s*"[A-Z]', _start(source))
    )


def _documents(source: Source) -> Iterator[tuple[Item, bool]]:
    """Each top-level value, and whether its line is a place worth naming."""
    with source.open() as stream:
        rest = utf8_blocks(stream)
        first = next(rest, b"")
        if is_json_lines(source, first):
            yield from ((item, True) for item in Cursor(chain([first], rest)).lines())
            return
        cursor = Cursor(chain([first], rest), limits.BUNDLE_BYTES)
        while cursor.peek():
            yield cursor.value(), False


def _entries(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each resource with its address, from within any bundles or lists."""
    if isinstance(value, list):
        for inner in value:
            yield from _entries(inner)
    elif isinstance(value, dict) and value.get("resourceType") == "Bundle":
        entries = value.get("entry", [])
        for entry in entries if isinstance(entries, list) else [None]:
            if not isinstance(entry, dict):
                yield None, None
            elif (
                isinstance(asked := entry.get("request"), dict) and asked.get("method") == "DELETE"
            ):
                found = _ADDRESS.search(str(asked.get("url"))[:2000])
                yield None, found and _Deletion(found[1], found[2])
            elif "resource" in entry:
                for address, resource in _entries(entry["resource"]):
                    yield address or entry.get("fullUrl"), resource
    else:
        yield None, value


def _kind(resource: Any) -> str | None:
    kind = resource.get("resourceType") if isinstance(resource, dict) else None
    return kind if isinstance(kind, str) and re.fullmatch(r"[A-Za-z]{1,40}", kind) else None


def _remember(references: References, address: Any, resource: Any) -> None:
    if (kind := _kind(resource)) is None:
        return
    # In a transaction a new resource has only its address.
    if "id" not in resource and isinstance(address, str):
        resource["id"] = references.id_of(address)
    if isinstance(address, str) and isinstance(resource.get("id"), str):
        references.addresses[address] = (kind, resource["id"])
    if kind == "Medication":
        try:
            references.medications[resource["id"]] = medication_name(resource)
        except _MALFORMED:
            return


def _rows(resource: Any, references: References, unused: Counter[str]) -> list[Row]:
    if isinstance(resource, _Deletion):
        return list(removal(*resource))
    kind = _kind(resource)
    if kind is None:
        raise Unreadable("is not a FHIR resource: it has no resourceType")
    if kind in CONVERTERS and resource.get("modifierExtension"):
        raise Unreadable("may change the resource's meaning; remove it", column="modifierExtension")
    try:
        rows = list(CONVERTERS[kind](resource, references)) if kind in CONVERTERS else []
    except _MALFORMED:
        raise Unreadable(f"is not laid out as an R4 {kind}") from None
    if not rows and kind != "Medication":
        unused[kind] += 1
    return rows


def _file_batches(
    source: Source, medications: dict[str, str | None], unused: Counter[str]
) -> Iterator[Batch]:
    held: dict[str, list[Item]] = {}
    refusals: list[Refusal] = []
    size = 0

    def flush() -> Iterator[Batch]:
        for items in held.values():
            yield from item_batches(source.name, iter(items))
        if refusals:
            yield Batch(source.name, {}, np.zeros(0, np.int64), list(refusals))
        held.clear()
        refusals.clear()

    try:
        for document, by_line in _documents(source):
            if document.fault:
                refusals.append(Refusal(source.name, document.line, None, document.fault))
                continue
            references = References({}, medications)
            entries = list(enumerate(_entries(document.value), 1))
            # A history has the newest version first, and a later row replaces an earlier one.
            if _kind(document.value) == "Bundle" and document.value.get("type") == "history":
                entries.reverse()
            for _, (address, resource) in entries:
                _remember(references, address, resource)
            for number, (_, resource) in entries:
                line = document.line if by_line else number
                try:
                    for table, row in _rows(resource, references, unused):
                        length = len(str(row.get("text", ""))) + 100
                        held.setdefault(table, []).append(Item(table, line, row, length))
                except Unreadable as fault:
                    refusals.append(Refusal(source.name, line, fault.column, str(fault)))
            size += document.size
            if size > 4 * limits.BATCH_BYTES:
                size = 0
                yield from flush()
    except Unreadable as fault:
        refusals.append(fault.refusal(source.name))
    yield from flush()


def fhir_batches(sources: list[Source], on_skip: OnSkip) -> Iterator[Batch]:
    """Batches whose `part` is their record table; one with none carries only refusals."""
    medications: dict[str, str | None] = {}
    unused: Counter[str] = Counter()
    # A bulk export names its drugs in a file of their own, which requests refer to.
    drugs = re.compile(rb'\s*\{[^\n]*?"resourceType"\s*:\s*"Medication"')
    for source in sorted(sources, key=lambda source: not drugs.match(_start(source)[:2000])):
        yield from _file_batches(source, medications, unused)
    if unused:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(unused.items()))
        on_skip("FHIR resources that give no row", counts)
