"""Try a note: its mentions are found and shown, and nothing is kept."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import Form, Request, Response

from carecast.pages.notes import marked_up
from carecast.pages.rendering import render
from carecast.web.guard import ANY_ROLE, guarded_router
from carecast.web.parameters import TheService
from carecast_nlp.mention import Mention
from carecast_store import mentions
from carecast_store.mentions import Lexicon
from carecast_workers.service import Service

router = guarded_router(include_in_schema=False, dependencies=ANY_ROLE)
MAX_CHARACTERS = 50_000
_EXAMPLE = (
    "Seen at home with her sister. She has been hearing voices most nights and is not sleeping. "
    "Denies suicidal thoughts. Low mood and poor appetite for three weeks.\n"
    "Her mother has bipolar disorder. Took an overdose in 2015.\n"
    "Stopped risperidone last month. Now on olanzapine 10 mg nocte. "
    "If she becomes agitated, to call the crisis team."
)
# Each thread that reads needs an extractor of its own, which is slow to build.
_reader = ThreadPoolExecutor(1, "try-a-note")


@router.get("/try")
def form(request: Request, service: TheService, example: bool = False) -> Response:
    if example:
        return read(request, service, _EXAMPLE)
    # The extractor is built while the note is being pasted.
    _reader.submit(_extract, _lexicon(service), "")
    return render(request, "try_note.html", text="", most=MAX_CHARACTERS)


@router.post("/try")
def read(request: Request, service: TheService, text: Annotated[str, Form()] = "") -> Response:
    # A browser sends each line end as two characters.
    text = text.replace("\r\n", "\n")
    shown: dict[str, Any] = {"text": text, "most": MAX_CHARACTERS}
    if not text.strip() or len(text) > MAX_CHARACTERS:
        error = f"paste a note of up to {MAX_CHARACTERS:,} characters"
        return render(request, "try_note.html", status=422, error=error, **shown)
    lexicon = _lexicon(service)
    found = [mention._asdict() for mention in _reader.submit(_extract, lexicon, text).result()]
    return render(
        request,
        "try_note.html",
        status=200,
        **shown,
        **marked_up(text, found, lexicon, slice(None)),
    )


def _lexicon(service: Service) -> Lexicon:
    with service.database.read() as connection:
        lexicon = mentions.current_lexicon(connection)
    assert lexicon is not None
    return lexicon


def _extract(lexicon: Lexicon, text: str) -> list[Mention]:
    from carecast_workers.extracting import extractor_for  # spaCy takes seconds to load

    return extractor_for(lexicon).extract(text)
