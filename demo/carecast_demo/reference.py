"""The codes, drugs and wording kept in the data folder."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def reference(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "data" / f"{name}.toml").read_text("utf-8"))
