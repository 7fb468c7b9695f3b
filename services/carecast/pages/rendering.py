"""Turn a template into a page, with what every page has around it."""

from contextlib import suppress
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from carecast.pages import wording
from carecast.pages.addresses import alert_link, link, patient_link, worklist_behind
from carecast.pages.assets import asset
from carecast.report import cells, disclosure
from carecast.web.cookies import csrf_token
from carecast_store.database import DatabaseUnavailableError
from carecast_store.principals import ROLES, Principal
from carecast_store.schema.base import now


class Section(NamedTuple):
    label: str
    address: str
    roles: tuple[str, ...]


# A role's first section is its home.
_SECTIONS = (
    Section("Worklist", "/worklist", ("clinician",)),
    Section("Patients", "/patients", ("clinician",)),
    Section("Studies", "/studies", ("researcher",)),
    Section("Teams", "/teams", ("clinician", "researcher")),
    Section("Monitoring", "/monitoring", ("clinician", "researcher")),
    Section("Batches", "/batches", ("submitter",)),
    Section("Try a note", "/try", ROLES),
    Section("Admin", "/admin", ()),
)


def sections_for(who: Principal) -> list[Section]:
    return [section for section in _SECTIONS if who.is_admin or who.role in section.roles]


def zone_of(request: Request) -> ZoneInfo:
    return ZoneInfo(request.app.state.service.settings.timezone)


def render(request: Request, template: str, /, *, status: int = 200, **context: Any) -> Response:
    who, banners = request.state.principal, request.app.state.banners
    shown = {"synthetic": banners.synthetic}
    # An error page may be rendered on the event loop, or because the database is down.
    if template != "error.html":
        with suppress(DatabaseUnavailableError):
            shown = banners.read(who)
    here = b"?".join([request.scope["raw_path"], request.scope["query_string"]]).decode("latin-1")
    common = {
        "who": who,
        "status": status,
        "banners": shown,
        "sections": sections_for(who) if who else [],
        "is_demo": request.app.state.demo,
        "csrf_token": csrf_token(request),
        "here": link(here, done=None, redo=None),
        "done": request.query_params.get("done"),
        "zone": zone_of(request),
        "now": now(),
        "error": None,
    }
    return HTMLResponse(_TEMPLATES.get_template(template).render(common | context), status)


def download(content: bytes, name: str, media_type: str) -> Response:
    """`name` must be of our own making."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=media_type)


def compile_templates() -> None:
    """So that the first visitor to each page does not wait for it."""
    for name in _TEMPLATES.list_templates():
        _TEMPLATES.get_template(name)


@pass_context
def _day(context: Context, when: Any) -> str:
    return wording.day(when, context["zone"])


@pass_context
def _moment(context: Context, when: Any) -> str:
    return wording.moment(when, context["zone"])


_TEMPLATES = Environment(
    loader=PackageLoader("carecast.pages"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {
    "age": wording.age,
    "alert_link": alert_link,
    "asset": asset,
    "link": link,
    "patient_link": patient_link,
    "worklist_behind": worklist_behind,
    "ROLES": ROLES,
}
_TEMPLATES.filters |= {
    "amount": wording.amount,
    "capital": wording.capital,
    "counted": wording.counted,
    "day": _day,
    "disclosed": disclosure.count_cell,
    "moment": _moment,
    "number": cells.number,
    "one_line": wording.one_line,
    "percent": cells.percent,
    "plain": wording.plain,
    "risk": wording.risk_percent,
    "sentence": wording.sentence,
}
_TEMPLATES.tests["small"] = disclosure.is_small
