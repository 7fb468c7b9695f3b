"""What routes take: the service, the caller, and values that either database can hold."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel, ConfigDict, StringConstraints
from starlette.convertors import PathConvertor, register_url_convertor

from carecast.web.settings import WebSettings
from carecast_store.principals import Principal
from carecast_workers.service import Service

LARGEST_ID = 2**31 - 1


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


# For `{patient_id:text}`: an id may hold slashes, or anything else.
register_url_convertor("text", _AnyText())


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _settings(request: Request) -> WebSettings:
    return request.app.state.settings


async def _principal(request: Request) -> Principal:
    return request.state.principal


TheService = Annotated[Service, Depends(_service)]
TheSettings = Annotated[WebSettings, Depends(_settings)]
Who = Annotated[Principal, Depends(_principal)]

Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=LARGEST_ID)]
# For JSON bodies. PostgreSQL refuses NUL; the guard keeps it out of addresses and forms.
Text = Annotated[str, StringConstraints(max_length=1000, pattern=r"^[^\x00]*$")]


class Body(BaseModel):
    """A JSON body. A misspelt field is refused, not passed over."""

    model_config = ConfigDict(extra="forbid", populate_by_name=True)
