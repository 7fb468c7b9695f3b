"""The built-in data files: terms, cues, headings and word lists."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

DATA = Path(__file__).with_name("data")
CONCEPT_FILES = {
    "symptoms_psychosis": "symptom",
    "symptoms_mood": "symptom",
    "circumstances": "circumstance",
    "diagnoses": "diagnosis",
}


@cache
def load(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def concept_rules() -> dict[str, dict[str, Any]]:
    """Every built-in concept's entry, with its `kind` filled in."""
    entries = {
        concept: {"kind": kind, **entry}
        for name, kind in CONCEPT_FILES.items()
        for concept, entry in load(name).items()
    }
    medications = load("medications")
    for group, drugs in medications["classes"].items():
        for drug, other_names in drugs.items():
            terms = f"{drug.replace('_', ' ')}; {other_names}"
            entries[drug] = {"kind": "medication", "group": group, "terms": terms}
    entries["depot_injection"] = {"kind": "medication", **medications["depot_injection"]}
    return entries
