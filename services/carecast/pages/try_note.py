"""Try a note: its mentions are found and shown, and nothing is kept."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import FastAPI, Form, Request, Response

from carecast.pages.notes import marked_up
from carecast.pages.rendering import render
from carecast.web.guard import ANY_ROLE, guarded_router
from carecast.web.parameters import TheService
from carecast_nlp.mention import Mention
from carecast_store import mentions
from carecast_store.mentions import Lexicon
from carecast_workers.embedded import warm_up
from carecast_workers.service import Service

MAX_CHARACTERS = 50_000
_EXAMPLE = (
    "Seen at home with her sister. She has been hearing voices most nights and is not sleeping. "
    "Denies suicidal thoughts. Low mood and poor appetite for three weeks.\n"
    "Her mother has bipolar disorder. Took an overdose in 2015.\n"
    "Stopped risperidone last month. Now on olanzapine 10 mg nocte. "
    "If she becomes agitated, to call the crisis team."
)
# One at a time, so that a note sent as the server starts waits for the rules already being built.
_reader = ThreadPoolExecutor(1, "try-a-note")


@asynccontextmanager
async def _building_rules(app: FastAPI) -> AsyncIterator[None]:
    """They take seconds. A server that runs its own jobs builds them for those."""
    service: Service = app.state.service
    if service.settings.redis_url:
        _reader.submit(warm_up, service)
    yield


router = guarded_router(include_in_schema=False, dependencies=ANY_ROLE, lifespan=_building_rules)


@router.get("/try")
def form(request: Request, service: TheService, example: bool = False) -> Response:
    if example:
        return read(request, service, _EXAMPLE)
    return render(request, "try_note.html", text="", most=MAX_CHARACTERS)


@router.post("/try")
def read(request: Request, service: TheService, text: Annotated[str, Form()] = "") -> Response:
    # A browser sends each line end as two characters.
    text = text.replace("\r\n", "\n")
    shown: dict[str, Any] = {"text": text, "most": MAX_CHARACTERS}
    if not text.strip() or len(text) > MAX_CHARACTERS:
        error = f"paste a note of up to {MAX_CHARACTERS:,} characters"
        return render(request, "try_note.html", status=422, error=error, **shown)
    with service.database.read() as connection:
        lexicon = mentions.current_lexicon(connection)
    assert lexicon is not None
    found = [mention._asdict() for mention in _reader.submit(_extract, lexicon, text).result()]
    return render(request, "try_note.html", **shown | marked_up(text, found, lexicon, slice(None)))


def _extract(lexicon: Lexicon, text: str) -> list[Mention]:
    from carecast_workers.extracting import extractor_for  # spaCy takes seconds to load

    return extractor_for(lexicon).extract(text)
