"""Phrases with alternatives: "{low|flat} mood" stands for "low mood" and "flat mood"."""

import re
from functools import cache
from itertools import product

import numpy as np
from numpy.random import Generator

_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
_PRONOUNS = {
    "female": {"[he]": "she", "[his]": "her", "[him]": "her"},
    "male": {"[he]": "he", "[his]": "his", "[him]": "him"},
    "other": {"[he]": "the patient", "[his]": "their", "[him]": "them"},
}
SEXES = list(_PRONOUNS)


def expand(pattern: str) -> list[str]:
    parts = _ALTERNATIVES.split(pattern)
    options = [part.split("|") if place % 2 else [part] for place, part in enumerate(parts)]
    return ["".join(choice) for choice in product(*options)]


class Phrases:
    """Every wording of some patterns, for each sex. Each pattern is as likely as any other."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        wordings = [expand(pattern) for pattern in patterns]
        self._sizes = np.array([len(each) for each in wordings])
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._texts = np.array(
            [[_sentence(text, sex) for each in wordings for text in each] for sex in SEXES],
            dtype=object,
        )

    def draw(self, rng: Generator, sex: np.ndarray) -> np.ndarray:
        """A sentence for each entry of `sex`, which holds positions in SEXES."""
        pattern = rng.integers(0, len(self._sizes), len(sex))
        return self._texts[sex, self._starts[pattern] + rng.integers(0, self._sizes[pattern])]


@cache
def phrases(patterns: tuple[str, ...], subject: str = "") -> Phrases:
    """The patterns, with `subject` in the place of each underscore."""
    return Phrases(tuple(pattern.replace("_", subject) for pattern in patterns))


def _sentence(text: str, sex: str) -> str:
    if "[" in text:
        for blank, pronoun in _PRONOUNS[sex].items():
            text = text.replace(blank, pronoun)
    return text[:1].upper() + text[1:]
