"""The text of the notes, put together from sentences that the patient's state makes likely."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from carecast_demo.chance import choose, happens
from carecast_demo.occasions import TRAITS
from carecast_demo.reference import reference
from carecast_demo.timeline import YEAR
from carecast_demo.wording import SEXES, phrases

# The parts of a note, in order. The findings are the part that gets copied forward.
_OPENING, _BACKGROUND, _FINDINGS, _TREATMENT, _PLAN = range(5)


class _Drafts:
    """The sentences of many notes, gathered one kind of sentence at a time."""

    def __init__(self, rng: Generator, sex: pd.Series) -> None:
        self._rng = rng
        self._sex = pd.Index(SEXES).get_indexer(sex)
        self._sentences: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def add(
        self, part: int, chance: np.ndarray, patterns: Sequence[str], subject: str = ""
    ) -> None:
        """Give each note, with its chance, one of the sentences."""
        self._add_to(np.flatnonzero(happens(self._rng, chance)), part, patterns, subject)

    def add_about(
        self, part: int, chance: np.ndarray, patterns: Sequence[str], subjects: pd.Series
    ) -> None:
        """The same, where each note has a subject of its own, or none."""
        chosen = subjects[happens(self._rng, chance)].dropna()
        for subject, rows in chosen.groupby(chosen).groups.items():
            self._add_to(rows.to_numpy(), part, patterns, str(subject))

    def add_finding(
        self, chance: np.ndarray, sentences: Sequence[str], denied: np.ndarray, name: str
    ) -> np.ndarray:
        """Assert a finding in some notes and deny it in others. Says which notes assert it."""
        draw = self._rng.random(len(chance))
        asserted = draw < chance
        self._add_to(np.flatnonzero(asserted), _FINDINGS, sentences, "")
        absent = reference("notes")["frames"]["absent"]
        self._add_to(np.flatnonzero(~asserted & (draw > 1 - denied)), _FINDINGS, absent, name)
        return asserted

    def _add_to(self, rows: np.ndarray, part: int, patterns: Sequence[str], subject: str) -> None:
        text = phrases(tuple(patterns), subject).draw(self._rng, self._sex[rows])
        # Findings come in any order; other sentences stay in the order that they were added.
        place = part + (self._rng.random(len(rows)) if part == _FINDINGS else np.zeros(len(rows)))
        self._sentences.append((rows, place, text))

    def parts(self, stops: np.ndarray) -> np.ndarray:
        """The text of each part of each note, its sentences ended in the note's own way."""
        rows, place, text = (np.concatenate(each) for each in zip(*self._sentences, strict=True))
        order = np.lexsort((place, rows))
        rows, part = rows[order], place[order].astype(int)
        parts = np.full((len(self._sex), _PLAN + 1), "", dtype=object)
        np.add.at(parts, (rows, part), text[order] + stops[rows])
        return parts


def write_notes(
    rng: Generator, occasions: pd.DataFrame, hidden: pd.DataFrame, text_signal: float
) -> pd.DataFrame:
    wording = reference("notes")
    kind = occasions["kind"].to_numpy(dtype=str)
    shown = _shown_state(rng, occasions, hidden, text_signal)
    drafts = _Drafts(rng, occasions["sex"])
    mental, social, physical = (
        occasions["kind"]
        .map({name: k[topic] for name, k in wording["kinds"].items()})
        .to_numpy(float)
        for topic in ("mental", "social", "physical")
    )
    complaints = {
        code: words
        for group in reference("physical")["complaints"].values()
        for code, words in group.items()
    }
    for name, its in wording["kinds"].items():
        drafts.add(_OPENING, kind == name, its["openings"])
        drafts.add(_PLAN, kind == name, its["plans"])
        drafts.add(_PLAN, 0.5 * (kind == name), its["closings"])
    frames = wording["frames"]
    always = np.ones(len(kind))
    drafts.add_about(_OPENING, always, frames["complaint"], occasions["complaint"].map(complaints))
    drafts.add_about(_BACKGROUND, physical, frames["medical_history"], shown["long_term"])
    _add_psychiatric_history(drafts, frames, shown, mental)
    _add_findings(drafts, shown, {"mental": mental, "social": social, "physical": physical})

    stops = choose(rng, {". ": 7, ".\n": 1, "\n": 2}, len(kind))
    parts = drafts.parts(stops)
    _copy_forward(rng, occasions, parts)
    breaks = np.where(stops == ". ", choose(rng, ["", "\n", "\n\n"], len(kind)), "")
    text = [
        gap.join(part.rstrip(" ") if gap else part for part in note if part).rstrip()
        for note, gap in zip(parts.tolist(), breaks, strict=True)
    ]
    notes = occasions[["patient", "time", "kind", "recorded_at"]].assign(text=text)
    amended = notes[rng.random(len(notes)) < 0.01]
    addenda = choose(rng, frames["addenda"], len(amended))
    amended = amended.assign(
        text=amended["text"].to_numpy(dtype=object) + "\n" + addenda,
        recorded_at=amended["recorded_at"] + rng.uniform(1, 5, len(amended)),
    )
    return pd.concat([notes, amended])


def _shown_state(
    rng: Generator, occasions: pd.DataFrame, hidden: pd.DataFrame, text_signal: float
) -> pd.DataFrame:
    """The state that each note describes: the true one, blended with one that means nothing."""
    patient = occasions["patient"].to_numpy()
    people = patient.max(initial=0) + 1
    decoy = rng.normal(size=(people, len(TRAITS)))[patient]
    traits = text_signal * hidden[list(TRAITS)] + np.sqrt(max(0, 1 - text_signal**2)) * decoy
    truthful = (rng.random(people) < text_signal)[patient]
    return traits.assign(
        code=hidden["code"].where(truthful, occasions["code"]),
        drug=hidden["drug"].where(truthful, occasions["drug"]),
        long_term=hidden["long_term"].where(truthful),
    )


def _add_psychiatric_history(
    drafts: _Drafts, frames: dict[str, Any], shown: pd.DataFrame, detail: np.ndarray
) -> None:
    prescribing = reference("prescribing")
    names = prescribing["diagnoses"]
    codes = [code for facts in reference("psychiatric").values() for code in facts["codes"]]
    diagnosis = shown["code"].map({code: names.get(code, names[code[:3]]) for code in codes})
    drafts.add_about(_BACKGROUND, 0.7 * detail, frames["diagnosis"], diagnosis)
    for code in ("F20", "F31", "F32", "F10", "F00"):
        drafts.add(_BACKGROUND, 0.06 * detail**2, frames["family"], names[code])
        drafts.add(_BACKGROUND, 0.01 * detail, frames["query"], names[code])
    regimens = {drug: f"{drug} {dose}" for drug, dose in prescribing["regimens"].items()}
    drafts.add_about(_TREATMENT, 1.2 * detail, frames["taking"], shown["drug"].map(regimens))
    for drug in prescribing["sedatives"]:
        chance = 0.3 * detail * expit(shown["illness"].to_numpy() - 2)
        drafts.add(_TREATMENT, chance, frames["taking"], regimens[drug])
    for drug in ("haloperidol", "paroxetine", "chlorpromazine", "trazodone", "lithium"):
        drafts.add(_TREATMENT, 0.03 * detail, frames["not_taking"], drug)


def _add_findings(drafts: _Drafts, shown: pd.DataFrame, detail: dict[str, np.ndarray]) -> None:
    conditions = {
        code: name for name, facts in reference("psychiatric").items() for code in facts["codes"]
    }
    condition = shown["code"].map(conditions).fillna("").to_numpy(dtype=str)
    for group in reference("findings").values():
        level = np.full(len(shown), float(group["log_odds"]))
        for name, extra in group.get("conditions", {}).items():
            level += extra * (condition == name)
        level += group["weight"] * shown[group["follows"]].to_numpy()
        present, asked = expit(level), detail[group["topic"]]
        found = [
            drafts.add_finding(asked * present, sentences, group["denied"] * asked, name)
            for name, sentences in group["findings"].items()
        ]
        drafts.add(_FINDINGS, 0.25 * asked * ~np.any(found, axis=0), group["well"])


def _copy_forward(rng: Generator, occasions: pd.DataFrame, parts: np.ndarray) -> None:
    """Some reviews repeat the findings of the note before, a habit that grows over the years."""
    routine = occasions["kind"].isin(["review", "ward_round", "crisis"])
    before = occasions.shift()
    follows = (before["patient"] == occasions["patient"]) & (before["kind"] != "missed_appointment")
    follows &= before["recorded_at"] < occasions["time"]
    habit = 0.1 + 0.015 * occasions["time"].to_numpy() / YEAR
    for row in np.flatnonzero(routine & follows & happens(rng, habit)):
        parts[row, _FINDINGS] = parts[row - 1, _FINDINGS]
