import httpx2
import pytest
from pydantic import ValidationError

from carecast.web.settings import WebSettings
from carecast_store import users
from tests.services.web.clinic import Site, signed_in_as
from tests.services.web.provider import CLIENT_ID, CLIENT_SECRET, OTHER_KEY, Provider

EMAIL = "nia@trust.test"


@pytest.fixture
def provider(site):
    site.add_user(EMAIL, "clinician", "North")
    callback = f"{site.service.settings.public_url}/sign-in/oidc/callback"
    with Provider(
        callback, {"sub": "u1", "email": EMAIL.upper(), "email_verified": True}
    ) as server:
        yield server


def browser_for(site, provider, **settings):
    client = {"oidc_client_id": CLIENT_ID, "oidc_client_secret": CLIENT_SECRET}
    return Site(site.service, oidc_issuer=provider.issuer, **client, **settings).visitor()


@pytest.fixture
def browser(site, provider):
    return browser_for(site, provider)


def visit_provider(browser, **changes):
    """Gives the address to which the provider sends the browser back."""
    address = httpx2.URL(browser.get("/sign-in/oidc?next=/worklist").headers["Location"])
    return httpx2.get(address.copy_merge_params(changes)).headers["Location"]


def test_a_user_signs_in(site, browser):
    assert 'href="/sign-in/oidc' in browser.get("/sign-in").text

    assert browser.get(visit_provider(browser)).headers["Location"] == "/worklist"

    assert signed_in_as(browser) == EMAIL
    assert site.audit(action="sign_in")[0]["detail"] == "single sign-on"


def test_after_the_first_time_a_user_is_known_by_their_subject(provider, browser):
    browser.get(visit_provider(browser))
    browser.cookies.clear()

    provider.claims["sub"] = "a later holder of the address"
    assert browser.get(visit_provider(browser)).status_code == 403
    provider.claims |= {"sub": "u1", "email": "new.name@trust.test"}
    browser.get(visit_provider(browser))
    assert signed_in_as(browser) == EMAIL


@pytest.mark.parametrize(
    "claims, status",
    [
        ({"email": "no.account@trust.test"}, 403),
        ({"email_verified": False}, 403),
        ({"aud": "another application"}, 400),
        ({"iss": "https://another.test"}, 400),
        ({"exp": 1_000_000}, 400),
        ({"nonce": "from another sign-in"}, 400),
    ],
)
def test_a_token_that_does_not_fit_lets_nobody_in(provider, browser, claims, status):
    provider.claims |= claims
    assert browser.get(visit_provider(browser)).status_code == status
    assert signed_in_as(browser) is None


def test_the_tokens_signature_is_checked(provider, browser):
    provider.key = OTHER_KEY
    assert browser.get(visit_provider(browser)).status_code == 400


def test_a_disabled_user_stays_out(site, browser):
    browser.get(visit_provider(browser))
    with site.service.database.write() as connection:
        users.set_disabled(connection, EMAIL, True, by="test")

    assert browser.get(visit_provider(browser)).status_code == 403
    assert signed_in_as(browser) is None


def test_another_claim_may_name_the_user(site, provider):
    provider.claims = {"sub": "u1", "preferred_username": EMAIL}
    browser = browser_for(site, provider, oidc_name_claim="preferred_username")
    browser.get(visit_provider(browser))
    assert signed_in_as(browser) == EMAIL


@pytest.mark.parametrize("subject, user", [("u1", EMAIL), ("someone else", None)])
def test_the_address_may_come_from_the_userinfo_endpoint(provider, browser, subject, user):
    provider.claims, provider.profile = {"sub": "u1"}, provider.claims | {"sub": subject}
    browser.get(visit_provider(browser))
    assert signed_in_as(browser) == user


@pytest.mark.parametrize("changed", ["state", "code_challenge"])
def test_an_answer_to_a_different_request_is_refused(browser, changed):
    assert browser.get(visit_provider(browser, **{changed: "x" * 43})).status_code == 400
    assert signed_in_as(browser) is None


def test_only_the_browser_that_began_can_finish(browser):
    callback = visit_provider(browser)
    browser.cookies.clear()
    assert browser.get(callback).status_code == 400


def test_a_provider_that_is_down_gives_a_clear_page(provider, browser):
    provider.__exit__()
    answer = browser.get("/sign-in/oidc")
    assert answer.status_code == 503 and "not answering" in answer.text


def test_a_provider_elsewhere_must_use_tls():
    with pytest.raises(ValidationError, match="https://"):
        WebSettings(oidc_issuer="http://provider.test", oidc_client_id="c")
