"""OpenID Connect, against a provider that runs on loopback."""

import hashlib
import threading
from base64 import urlsafe_b64encode
from urllib.parse import parse_qsl, urlencode, urlsplit

import flask
import oidc_provider_mock
import pytest
import requests
from pydantic import ValidationError
from werkzeug.serving import make_server

from carecast.web.settings import WebSettings
from carecast_store import users
from tests.services.web.clinic import Site, signed_in_as
from tests.support import free_port

EMAIL = "nia@trust.test"


def require_pkce(app):
    challenges = {}

    @app.after_request
    def remember(response):
        if code := query_of(response.headers.get("Location", "")).get("code"):
            assert flask.request.args["code_challenge_method"] == "S256"
            challenges[code] = flask.request.args["code_challenge"]
        return response

    @app.before_request
    def check():
        if form := flask.request.path == "/oauth2/token" and flask.request.form:
            hashed = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
            if urlsafe_b64encode(hashed).decode().rstrip("=") != challenges.get(form["code"]):
                return {"error": "invalid_grant"}, 400
        return None


def query_of(address):
    return dict(parse_qsl(urlsplit(address).query))


@pytest.fixture(scope="module")
def issuer():
    app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
    require_pkce(app)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


@pytest.fixture
def options(site, issuer):
    site.add_user(EMAIL, "clinician", "North")
    callback = f"{site.service.settings.public_url}/sign-in/oidc/callback"
    client = requests.post(f"{issuer}/oauth2/clients", json={"redirect_uris": [callback]}).json()
    return {
        "oidc_issuer": issuer,
        "oidc_client_id": client["client_id"],
        "oidc_client_secret": client["client_secret"],
    }


@pytest.fixture
def browser(site, options):
    return Site(site.service, **options).visitor()


def visit_provider(browser, subject="u1", changes=None, **claims):
    """Sign in there. Gives the address to which the provider sends the browser back."""
    address = browser.get("/sign-in/oidc?next=/worklist").headers["Location"]
    claims = {"email": EMAIL.upper(), "email_verified": True, **claims}
    requests.put(f"{address.partition('/oauth2')[0]}/users/{subject}", json=claims)
    address = f"{address.partition('?')[0]}?{urlencode(query_of(address) | (changes or {}))}"
    return requests.post(address, data={"sub": subject}, allow_redirects=False).headers["Location"]


def test_a_user_signs_in_and_is_then_known_by_their_subject(site, browser):
    assert 'href="/sign-in/oidc' in browser.get("/sign-in").text

    assert browser.get(visit_provider(browser)).headers["Location"] == "/worklist"

    assert signed_in_as(browser) == EMAIL
    assert site.audit(action="sign_in")[0]["detail"] == "single sign-on"
    browser.cookies.clear()
    assert browser.get(visit_provider(browser, "a later holder")).status_code == 403
    browser.get(visit_provider(browser, email="new.name@trust.test"))
    assert signed_in_as(browser) == EMAIL


@pytest.mark.parametrize("claims", [{"email": "else@trust.test"}, {"email_verified": False}])
def test_the_provider_alone_lets_nobody_in(browser, claims):
    assert browser.get(visit_provider(browser, **claims)).status_code == 403
    assert signed_in_as(browser) is None


def test_a_disabled_user_stays_out(site, browser):
    browser.get(visit_provider(browser))
    with site.service.database.write() as connection:
        users.set_disabled(connection, EMAIL, True, by="test")

    assert browser.get(visit_provider(browser)).status_code == 403
    assert signed_in_as(browser) is None


def test_another_claim_may_name_the_user(site, options):
    browser = Site(site.service, oidc_name_claim="preferred_username", **options).visitor()
    browser.get(visit_provider(browser, email_verified=False, preferred_username=EMAIL))
    assert signed_in_as(browser) == EMAIL


@pytest.mark.parametrize("changed", ["state", "nonce", "code_challenge"])
def test_an_answer_to_a_different_request_is_refused(browser, changed):
    assert browser.get(visit_provider(browser, changes={changed: "x" * 43})).status_code == 400
    assert signed_in_as(browser) is None


def test_only_the_browser_that_began_can_finish(browser):
    callback = visit_provider(browser)
    browser.cookies.clear()
    assert browser.get(callback).status_code == 400


def test_a_provider_that_is_down_gives_a_clear_page(site):
    nowhere = f"http://127.0.0.1:{free_port()}"
    browser = Site(site.service, oidc_issuer=nowhere, oidc_client_id="c").visitor()
    answer = browser.get("/sign-in/oidc")
    assert answer.status_code == 503 and "not answering" in answer.text


def test_a_provider_elsewhere_must_use_tls():
    with pytest.raises(ValidationError, match="https://"):
        WebSettings(oidc_issuer="http://provider.test", oidc_client_id="c")
