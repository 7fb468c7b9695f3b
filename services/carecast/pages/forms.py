"""Forms that come back with what was wrong, and with what was typed."""

from typing import Annotated, Any

from fastapi import Form, HTTPException
from pydantic import ValidationError

from carecast_store.database import DatabaseUnavailableError
from carecast_store.worklist import WrongStateError
from carecast_workers.failures import USER_ERRORS

Text = Annotated[str, Form()]
# What the person who sent a form can put right.
FAULTS = (HTTPException, ValidationError, *USER_ERRORS)


def refused(fault: Exception) -> dict[str, Any]:
    """The `status` and `error` with which to show the form again."""
    if isinstance(fault, HTTPException):
        return {"status": fault.status_code, "error": fault.detail}
    if isinstance(fault, ValidationError):
        faults = (f"{each['loc'][0]}: {each['msg'].lower()}" for each in fault.errors())
        return {"status": 422, "error": "; ".join(faults).replace("_", " ")}
    if isinstance(fault, DatabaseUnavailableError):
        raise fault
    return {"status": 409 if isinstance(fault, WrongStateError) else 422, "error": str(fault)}
