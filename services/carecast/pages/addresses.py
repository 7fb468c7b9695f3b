"""Links between pages."""

from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from fastapi.responses import RedirectResponse

from carecast.web.sign_in import our_page


def link(address: str, **changes: Any) -> str:
    """The address with these query parameters set, or removed if None or empty."""
    path, _, query = address.partition("?")
    wanted = {**dict(parse_qsl(query)), **changes}
    query = urlencode({name: value for name, value in wanted.items() if value not in (None, "")})
    return f"{path}?{query}" if query else path


def patient_link(patient_id: str, **query: Any) -> str:
    # A browser would take an id of dots for a step up the path.
    if not patient_id.strip("."):
        return link("/patients", id=patient_id, **query)
    return link(f"/patients/{quote(patient_id, safe='')}", **query)


def alert_link(alert_id: int, worklist: str) -> str:
    """It carries the filters of `worklist`, the address of the list that it is on."""
    return link(f"/alerts/{alert_id}", list=worklist.partition("?")[2])


def worklist_behind(address: str) -> str:
    """The list from which an `alert_link` was followed."""
    return link(f"/worklist?{dict(parse_qsl(address.partition('?')[2])).get('list', '')}")


def go_to(address: str, **changes: Any) -> RedirectResponse:
    """After a form. The address may have come from it, so it is kept to this site."""
    return RedirectResponse(our_page(link(our_page(address), **changes)), 303)
