"""The text signal decides what notes give away, and nothing else."""

from datetime import date

import numpy as np
import pytest

from carecast_demo import simulation
from carecast_demo.timeline import Timeline

TIMELINE = Timeline(date(2026, 6, 1))


def simulate(text_signal):
    return simulation.simulate(np.random.default_rng(5), 500, TIMELINE, text_signal)


def test_only_the_text_changes():
    silent, telling = simulate(0), simulate(1)
    for name in silent.keys() - {"notes"}:
        assert silent[name].equals(telling[name])
    occasions = [
        tables["notes"][["patient", "time", "kind"]].drop_duplicates().sort_index()
        for tables in (silent, telling)
    ]
    assert occasions[0].equals(occasions[1])


@pytest.mark.parametrize(("text_signal", "unchanged"), [(0, True), (0.3, False), (1, False)])
def test_without_signal_notes_do_not_depend_on_the_hidden_state(
    monkeypatch, text_signal, unchanged
):
    notes = simulate(text_signal)["notes"]
    hidden_state = simulation.hidden_state

    def someone_elses(*arguments):
        return hidden_state(*arguments).sample(frac=1, random_state=0, ignore_index=True)

    monkeypatch.setattr(simulation, "hidden_state", someone_elses)
    assert simulate(text_signal)["notes"].equals(notes) == unchanged


def test_some_findings_are_copied_forward():
    notes = simulate(1)["notes"].sort_index()
    notes = notes[~notes.index.duplicated()]
    sentences = [set(text.replace("\n", ". ").split(". ")) - {""} for text in notes["text"]]
    repeated = [
        len(this & before) >= 6 for this, before in zip(sentences[1:], sentences, strict=False)
    ]
    assert 0.01 < np.mean(repeated) < 0.2
