"""Turns a note into tokens and codes, keeping every offset into the text as given."""

import re
from itertools import accumulate, compress, count
from operator import itemgetter
from typing import NamedTuple

from carecast_nlp import rules
from carecast_nlp.vocabulary import Vocabulary
from carecast_nlp.wrapping import unwrap

_WORDS = rules.load("words")
_LETTER = r"[^\W\d_]"
# Words of two or more plain letters come first, because nearly every token is one.
TOKEN = re.compile(
    rf"""(
      [a-z]{{2,}}+(?![\w'])
    | [,:;()\n/]
    | \.(?!\d)
    | \d++(?:[./:]\d++)*+
    | f\d\d(?:\.\d\d?|\d)?(?!\d)
    | [a-z]/[a-z]\b | [a-z](?:\.[a-z]\b){{1,3}}
    | {_LETTER}++(?:'{_LETTER}++)?
    | [-+]ve\b | --?> | \+\+* | (?<!\w)- | -(?!\w|\ or\ |\ and\ |/) | \[\ ?\] | \.
    | [?!&=|¿–—→↑↓☐£<>]
    )""",
    re.VERBOSE,
)


def _any_of(name: str) -> str:
    return "(?:" + "|".join(_WORDS[name].split()) + r")\b"


_OBJECT_HER = re.compile(rf"her(?<!\wher)(?=\s*[^\w\s]| *\n| +{_any_of('after_object')})")
_STOP_AFTER_ABBREVIATION = re.compile(
    r"\.(?:"
    + "|".join(rf"(?<=\b{re.escape(word)}\.)" for word in _WORDS["abbreviations"].split())
    + r"|(?<=\.[a-z]\.)(?= [a-z\d]))"
)
_QUESTION_MARK = re.compile(
    rf"\?(?:(?<=[\w)]\?)(?P<answer>(?=[\s:-]*{_any_of('answers')}))|(?<=\w\?)(?!\w))"
)
_TITLED = re.compile(r"m(?<!\wm)(rs?)\.? ([a-z]+)")
_LOOKALIKES = str.maketrans(
    {"İ": "i", "’": "'", "‘": "'", "ʼ": "'", "‐": "-", "‑": "-", "：": ":", "，": ",", "。": "."}
    | dict.fromkeys("\u2028\u2029\x85", "\n")
)


class Note(NamedTuple):
    """A note as tokens. The first and last are always line ends."""

    text: str
    plain: str  # lower case and unwrapped, and as long as `text`
    tokens: list[str]
    starts: list[int]
    codes: str  # one for each token
    stems: str  # one for each token that is not an auxiliary verb
    stem_tokens: list[int]  # the token that each stem stands for
    ranks: list[int]  # for each token, how many stems come before it

    def end_of(self, token: int) -> int:
        return self.starts[token] + len(self.tokens[token])


def read(text: str, vocabulary: Vocabulary) -> Note:
    plain = _plain(text)
    tokens, starts = tokenise(plain)
    # The quickest way to look up many keys; the two line ends make sure that it gives a tuple.
    codes = itemgetter(*tokens)(vocabulary)
    stems = itemgetter(*filter(None, codes))(vocabulary.stems)
    return Note(
        text,
        plain,
        list(compress(tokens, codes)),
        list(compress(starts, codes)),
        "".join(codes),
        "".join(stems),
        list(compress(count(), stems)),
        list(accumulate(map(len, stems), initial=0)),
    )


def tokenise(lowered: str) -> tuple[list[str], list[int]]:
    parts = TOKEN.split(f"\n{lowered}\n")
    return parts[1::2], list(accumulate(map(len, parts), initial=-1))[1:-1:2]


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
    if "\n" in plain:
        plain = unwrap(plain, text)
    if "mrs" in plain:
        plain = _mark_spouse(plain)
    # "her" as an object is a word that rules need; as a possessive it is skipped.
    return _OBJECT_HER.sub("him", _STOP_AFTER_ABBREVIATION.sub(" ", plain))


def _mark_spouse(plain: str) -> str:
    """In a letter about Mr Lee, read "Mrs Lee" as a relative; and the other way about."""
    patient = _TITLED.search(plain)

    def marked(name: re.Match[str]) -> str:
        is_spouse = patient and name[2] == patient[2] and name[1] != patient[1]
        return "wife".ljust(len(name[0])) if is_spouse else name[0]

    return _TITLED.sub(marked, plain)
