"""Tell of an exception without repeating the data that caused it."""

import traceback

from pydantic import ValidationError

from carecast_models.errors import StudyError
from carecast_nlp.errors import ExtractionError
from carecast_store.errors import InputError

USER_ERRORS = (InputError, StudyError, ExtractionError)


def describe(error: BaseException) -> str:
    """Only our own messages are shown: those of libraries may quote a note or an identifier."""
    if isinstance(error, USER_ERRORS):
        return str(error)
    if isinstance(error, ValidationError) and error.title.endswith("Settings"):
        return "; ".join(
            f"CARECAST_{'_'.join(map(str, fault['loc'])).upper()}: {fault['msg']}"
            if fault["loc"]
            else fault["msg"]
            for fault in error.errors()
        ).replace("Value error, ", "")
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}"


def trace(error: BaseException) -> str:
    """Where an unexpected error arose: source lines only, with no message and no values."""
    if not describe(error).startswith("unexpected "):
        return ""
    return "\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip()
