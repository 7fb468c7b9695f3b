"""Turns a note into tokens and codes, keeping every offset into the text as given."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from carecast_nlp import people, rules
from carecast_nlp.vocabulary import SKIPPED, Vocabulary
from carecast_nlp.wrapping import unwrap

_WORDS = rules.load("words")
_LETTER = r"[^\W\d_]"
# Words of two or more plain letters come first, because nearly every token is one. Any character
# that is neither a space nor part of a token gives an empty one, by which offsets are counted.
_TOKEN = re.compile(
    rf"""[ ]*+(?:(
      [a-z]{{2,}}+(?![\w'])
    | [,:;()\n/]
    | \.(?!\d)
    | \d++(?:[./:]\d++)*+
    | f\d\d(?:\.\d\d?|\d)?(?!\d)
    | [a-z]/[a-z]\b | [a-z](?:\.[a-z]\b){{1,3}}
    | {_LETTER}++(?:'{_LETTER}++)?
    | [-+]ve\b | --?> | \+\+* | (?<!\w)- | -(?!\w|\ or\ |\ and\ |/) | \[\ ?\] | \.
    | [?!&=|¿–—→↑↓☐£<>]
    )|.)""",
    re.VERBOSE,
)


def _any_of(name: str) -> str:
    return "(?:" + "|".join(_WORDS[name].split()) + r")\b"


_OBJECT_HER = re.compile(rf"her(?<!\wher)(?=\s*[^\w\s]| *\n| +{_any_of('after_object')})")
# A look-behind has one width, so there is one for each length of word.
_STOP_AFTER_ABBREVIATION = re.compile(
    r"\.(?:"
    + "|".join(
        rf"(?<=\b(?:{'|'.join(map(re.escape, alike))})\.)"
        for _, alike in groupby(sorted(_WORDS["abbreviations"].split(), key=len), len)
    )
    + r"|(?<=\.[a-z]\.)(?= [a-z\d])"
    + rf"|(?<=\b[a-z]\.)(?= *{_any_of('species')}))"
)
_QUESTION_MARK = re.compile(
    rf"\?(?:(?<=[\w)]\?)(?P<answer>(?=[\s:\"“-]*{_any_of('answers')}))|(?<=\w\?)(?!\w))"
)
_ON_GOING = re.compile(r"on(?<!\won)[ -]going\b")
_LOOKALIKES = str.maketrans(
    {"İ": "i", "’": "'", "‘": "'", "ʼ": "'", "‐": "-", "‑": "-", "：": ":", "，": ",", "。": "."}
    | dict.fromkeys("\u2028\u2029\x85", "\n")
)


@dataclass(slots=True)
class Note:
    """A note as tokens. The first and last are always line ends."""

    text: str
    plain: str  # lower case and unwrapped, and as long as `text`
    starts: Sequence[int]
    ends: Sequence[int]
    codes: str  # one for each token
    stems: str  # one for each token that is not an auxiliary verb
    stem_tokens: Sequence[int]  # the token that each stem stands for
    ranks: Sequence[int]  # for each token, a running count of the stems before it

    def word(self, token: int) -> str:
        return self.plain[self.starts[token] : self.ends[token]]

    def words(self, first: int = 0, after: int | None = None) -> list[str]:
        plain, spans = (
            self.plain,
            zip(self.starts[first:after], self.ends[first:after], strict=True),
        )
        return [plain[start:end] for start, end in spans]


class Layout:
    """Make this once every rule has put its words in the vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._encode = partial(map, vocabulary.__getitem__)
        stems = {ord(code): ord(stem) for code, stem in vocabulary.stems.items() if stem}
        self._stems = np.zeros(ord(max(vocabulary.stems)) + 1, "<u4")
        self._stems[list(stems)] = list(stems.values())

    def read(self, texts: Sequence[str]) -> list[Note]:
        """The notes are laid end to end, so that NumPy does the counting for all at once."""
        plains = list(map(_plain, texts))
        codes, starts, ends, bounds = tokenise(plains, self._encode)
        stems = self._stems[codes]
        has_stem = stems != 0
        stem_tokens = has_stem.nonzero()[0]
        stem_bounds = stem_tokens.searchsorted(bounds)
        all_codes, all_stems = characters(codes), characters(stems[stem_tokens])
        stem_tokens -= bounds[:-1].repeat(stem_bounds[1:] - stem_bounds[:-1])
        # A memory view gives plain integers, and makes only those that are asked for.
        all_starts, all_ends = starts.data, ends.data
        places, ranks = stem_tokens.data, (has_stem.cumsum() - has_stem).data
        return [
            Note(
                text,
                plain,
                all_starts[first:after],
                all_ends[first:after],
                all_codes[first:after],
                all_stems[first_stem:after_stems],
                places[first_stem:after_stems],
                ranks[first:after],
            )
            for text, plain, (first, after), (first_stem, after_stems) in zip(
                texts,
                plains,
                pairwise(bounds.tolist()),
                pairwise(stem_bounds.tolist()),
                strict=True,
            )
        ]


def tokenise(
    lowered: Sequence[str], encode: Callable[[list[str]], Iterable[str]]
) -> tuple[NDArray[np.uint32], NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """Each token's code, start and end in its text, and the bounds between the texts.

    A line end is put before and after each text. Tokens that `encode` makes SKIPPED are left out.
    """
    framed = [f"\n{text}\n" for text in lowered]
    coded: list[str] = []
    lengths: list[int] = []
    # One text's tokens at a time, so that the next text's can take their place in memory.
    for tokens in map(_TOKEN.findall, framed):
        coded.append("".join(encode(tokens)))
        lengths += map(len, tokens)
    counts = list(map(len, coded))
    bounds = np.array([0, *accumulate(counts)])
    widths = np.maximum(np.fromiter(lengths, np.intp, len(lengths)), 1)
    # The tokens take up every character but the spaces; only an empty tick box holds one.
    taken = (_numbers("".join(framed).replace("[ ]", "[_]")) != ord(" ")).nonzero()[0]
    starts = taken[widths.cumsum() - widths]
    starts -= (starts[bounds[:-1]] + 1).repeat(counts)
    codes = _numbers("".join(coded))
    kept = (codes != ord(SKIPPED)).nonzero()[0]
    return codes[kept], starts[kept], (starts + widths)[kept], kept.searchsorted(bounds)


def words(lowered: str) -> list[str]:
    return list(filter(None, _TOKEN.findall(lowered)))


def _numbers(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def characters(numbers: NDArray[np.uint32]) -> str:
    return numbers.tobytes().decode("utf-32-le")


def lower(text: str) -> str:
    """Lower case with plain punctuation, one character for one."""
    if not text.isascii():
        text = text.translate(_LOOKALIKES)
    if "\r" in text:
        text = text.replace("\r\n", " \n").replace("\r", "\n")
    return text.lower()


def _plain(text: str) -> str:
    plain = lower(text)
    if "?" in plain:
        # "Voices? No" is a form, "psychosis?" ends a sentence, and "?psychosis" is left as it is.
        plain = _QUESTION_MARK.sub(lambda mark: "¿" if mark["answer"] is None else ":", plain)
    plain = people.rename(unwrap(plain, text))
    if "going" in plain:
        plain = _ON_GOING.sub("ongoing ", plain)  # or it would be read as "on the go"
    # "her" as an object is a word that rules need; as a possessive it is skipped.
    return _OBJECT_HER.sub("him", _STOP_AFTER_ABBREVIATION.sub(" ", plain))
