"""Every route of the application, with every role and with none."""

import re

import pytest
from fastapi.routing import iter_route_contexts
from starlette.routing import Mount

from carecast.web.guard import GuardedRoute, guarded_router
from carecast_store.principals import ROLES
from tests.services.web.clinic import Site, sign_in

SCRAPER_TOKEN = "a-token-for-the-metrics-alone"
CALLERS = (*ROLES, "scraper", "nobody", "a wrong token")
# Who may call what, beside an admin. The longest beginning that fits a route decides.
RULES = {
    "/healthz": CALLERS,
    "/readyz": CALLERS,
    "/openapi.json": CALLERS,
    "/sign-in": CALLERS,
    "/fhir/metadata": CALLERS,
    "/metrics": ["scraper"],
    "/sign-out": ROLES,
    "/demo/role": ROLES,
    "/api/v1/me": ROLES,
    "/api/v1/batches": ["submitter"],
    "/api/v1/patients": ["clinician"],
    "/api/v1/alerts": ["clinician"],
    "/fhir/RiskAssessment": ["clinician"],
    "/cds-services": ["clinician"],
    "/api/v1/studies": ["researcher"],
    "/api/v1/runs": ["researcher"],
    "/api/v1/deployments": [],
    "GET /api/v1/deployments": ["researcher"],
    "/api/v1/status": [],
    "/api/v1/jobs": [],
    "/api/v1/audit": [],
    "/": ROLES,
    "/try": ROLES,
    "/batches": ["submitter"],
    "/worklist": ["clinician"],
    "/alerts": ["clinician"],
    "/patients": ["clinician"],
    "/notes": ["clinician"],
    "/marks": ["clinician"],
    "/teams": ["clinician", "researcher"],
    "/teams/list.csv": ["clinician"],
    "/monitoring": ["clinician", "researcher"],
    "/studies": ["researcher"],
    "/studies/runs/{run_id}/deploy": [],
    "/studies/roll-back": [],
    "/admin": [],
}


def routes_of(app):
    """Each route's method and template."""
    for context in iter_route_contexts(app.routes):
        route = context.original_route
        if isinstance(route, Mount):
            assert route.path == "/static"
            continue
        assert isinstance(route, GuardedRoute), f"{route.path} is not guarded"
        yield from ((method, context.path_format) for method in route.methods)


def allowed(method, template):
    fitting = [
        rule for rule in RULES if f"{template}/".startswith(f"{rule.removeprefix(f'{method} ')}/")
    ]
    assert fitting, f"say in RULES who may call {method} {template}"
    return {"admin", *RULES[max(fitting, key=len)]}


def filled_in(template):
    return re.sub(r"\{\w+\}", "1", template.replace("{patient_id}", "north-high"))


def was_turned_away(answer):
    if answer.status_code == 401:
        return "WWW-Authenticate" in answer.headers
    if answer.status_code == 303:
        return answer.headers["Location"].startswith("/sign-in") and not answer.headers.get(
            "Set-Cookie"
        )
    return answer.status_code == 403 and "role does not allow this" in answer.text


@pytest.mark.parametrize("caller", CALLERS)
def test_every_route_lets_in_just_whom_it_should(sqlite_clinic, caller):
    site = Site(sqlite_clinic.service, demo=True, metrics_token=SCRAPER_TOKEN)
    tokens = {"scraper": SCRAPER_TOKEN, "nobody": None, "a wrong token": "carecast_wrong"}
    teams = ["North"] if caller == "clinician" else []
    token = tokens[caller] if caller in tokens else site.token(caller, *teams)
    client = site.visitor(headers={"Authorization": f"Bearer {token}"} if token else {})
    routes = list(routes_of(site.app))

    for method, template in routes:
        answer = client.request(method, filled_in(template))

        assert answer.status_code < 500, (method, template)
        assert was_turned_away(answer) != (caller in allowed(method, template)), (method, template)
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert answer.headers["Cache-Control"] == "no-store"
        if caller not in ("clinician", "admin"):
            assert "north-high" not in answer.text, (method, template)
    assert len(routes) > 50


def test_no_route_takes_a_cookie_without_the_forms_token(site):
    site.add_user("ada", "admin")
    client = sign_in(site, "ada")
    changing = [
        (method, template)
        for method, template in routes_of(site.app)
        if method != "GET" and "nobody" not in allowed(method, template)
    ]

    for method, template in changing:
        answer = client.request(method, filled_in(template), data={"csrf_token": "guessed"})
        assert answer.status_code == 403 and "out of date" in answer.text, (method, template)
    assert len(changing) > 15


def test_a_route_cannot_be_made_without_a_rule():
    with pytest.raises(TypeError, match="no access rule"):
        guarded_router().get("/forgotten")(lambda: None)
