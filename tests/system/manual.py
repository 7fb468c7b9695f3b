"""The manual's pages, and the fenced blocks in them."""

import re
from textwrap import dedent
from typing import NamedTuple

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
_FENCED = re.compile(r"^ *(`{3,}|~{3,})([^\n]*)\n(.*?)^ *\1$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    code: str


def blocks(page):
    found = _FENCED.findall(page.read_text())
    return [Block(language.strip(), dedent(code)) for _, language, code in found]
