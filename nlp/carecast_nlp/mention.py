"""What the extractor finds."""

from typing import NamedTuple

MODIFIERS = (
    "negated",
    "historical",
    "hypothetical",
    "uncertain",
    "other_person",
    "stopped",
    "allergy",
)


class Mention(NamedTuple):
    """A concept at `text[start:end]`. It is present exactly when it has no modifiers.

    `dose` is per administration; `unit` and `frequency` are as written. `passage` fingerprints
    the words around the mention, and so is equal in text that was copied forward.
    """

    concept: str
    kind: str
    start: int
    end: int
    text: str
    present: bool
    modifiers: tuple[str, ...] = ()
    dose: float | None = None
    unit: str | None = None
    frequency: str | None = None
    passage: int = 0
