"""Styles, scripts and icons, all served from here."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

_FOLDER = Path(__file__).parent / "static"


class Assets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=_FOLDER)

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # An address from `asset` changes with the file; any other must be checked each time.
        fingerprinted = scope["query_string"].startswith(b"v=")
        response.headers["Cache-Control"] = "max-age=31536000" if fingerprinted else "no-cache"
        return response


@cache
def asset(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256((_FOLDER / name).read_bytes()).hexdigest()[:12]}"
