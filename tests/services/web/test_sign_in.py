import re
from datetime import timedelta

import pytest

from carecast.web.demo import demo_link
from carecast.web.sign_in import create_link
from carecast_store import sessions, users
from tests.services.web.clinic import PASSWORD, Site, sign_in, signed_in_as


def try_password(client, password=PASSWORD, name="nia", headers=None, **fields):
    form = {"name": name, "password": password, **fields}
    return client.post("/sign-in", data=form, headers=headers)


def form_token(client):
    page = client.get("/", follow_redirects=True).text
    return {"csrf_token": re.search(r'name="csrf_token" value="(\w+)"', page)[1]}


@pytest.fixture
def browser(site):
    site.add_user("nia", "clinician", "North", password=PASSWORD)
    return site.visitor()


def test_signing_in_leads_back_to_the_page_that_was_asked_for(browser):
    form = browser.get("/patients/a%2Fb%20c?x=1", follow_redirects=True).text
    back = re.search(r'name="next" value="([^"]+)"', form)[1]

    answer = try_password(browser, name=" Nia ", next=back)

    assert answer.headers["Location"] == "/patients/a/b%20c?x=1"
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["Set-Cookie"].split("; "))
    assert signed_in_as(browser) == "nia"


@pytest.mark.parametrize("elsewhere", ["https://x.test", "//x.test", "/\\x.test", "/\t/x.test"])
def test_signing_in_never_leads_to_another_site(browser, elsewhere):
    assert try_password(browser, next=elsewhere).headers["Location"] == "/"


def test_a_wrong_password_and_an_unknown_name_are_told_alike(browser):
    for answer in (try_password(browser, "not the password"), try_password(browser, name="ann")):
        assert answer.status_code == 401 and "name or the password is wrong" in answer.text
    assert signed_in_as(browser) is None


def test_guessing_is_throttled(browser):
    statuses = [try_password(browser, "a guess").status_code for _ in range(5)]

    right_but_late = try_password(browser)

    assert statuses == [401] * 5
    assert (right_but_late.status_code, right_but_late.headers["Retry-After"]) == (429, "900")
    assert signed_in_as(browser) is None


def test_passwords_can_be_turned_off(site, browser):
    browser = Site(site.service, password_sign_in=False).visitor()
    assert try_password(browser).status_code == 403


@pytest.mark.parametrize(
    "headers", [{"Sec-Fetch-Site": "same-site"}, {"Origin": "https://x.test"}, {"Origin": "null"}]
)
def test_another_site_cannot_send_a_form(browser, headers):
    assert try_password(browser, headers=headers).status_code == 403
    try_password(browser, headers={"Origin": "http://127.0.0.1:8000"})
    assert browser.post("/sign-out", data=form_token(browser), headers=headers).status_code == 403
    assert signed_in_as(browser) == "nia"


def test_signing_out_ends_the_session_on_the_server(site, browser):
    try_password(browser)
    copy = site.visitor(cookies=dict(browser.cookies))
    assert signed_in_as(copy) == "nia"

    browser.post("/sign-out", data=form_token(browser))

    assert signed_in_as(browser) is signed_in_as(copy) is None


def test_one_sessions_form_token_is_no_use_in_another(site, browser):
    first, second = sign_in(site, "nia"), sign_in(site, "nia")
    assert second.post("/sign-out", data=form_token(first)).status_code == 403


def test_a_session_ends_when_left_idle(site, browser, monkeypatch):
    browser, later = sign_in(site, "nia"), sessions.now() + timedelta(minutes=31)
    monkeypatch.setattr(sessions, "now", lambda: later)
    assert signed_in_as(browser) is None


def test_a_change_of_role_takes_effect_at_once(site, browser):
    browser = sign_in(site, "nia")
    assert browser.get("/api/v1/alerts").status_code == 200

    with site.service.database.write() as connection:
        users.set_role(connection, "nia", "researcher", by="test")

    assert browser.get("/api/v1/alerts").status_code == 403


def test_a_link_works_once_and_a_link_checker_does_not_use_it_up(site, browser):
    link, latecomer = create_link(site.service, "nia", by="test"), site.visitor()

    site.visitor().head(link)
    browser.get(link)

    assert latecomer.get(link).status_code == 401
    assert browser.get(link).headers["Location"] == "/"
    assert signed_in_as(browser) == "nia"


def test_behind_tls_the_cookie_is_for_this_host_and_tls_alone(site, browser):
    site.service.settings.public_url = "https://carecast.test"

    answer = try_password(browser)

    cookie = answer.headers["Set-Cookie"]
    assert cookie.startswith("__Host-") and "Secure" in cookie.split("; ")
    assert "max-age" in answer.headers["Strict-Transport-Security"]


def test_only_the_demos_users_swap_roles_and_only_in_the_demo(site, browser):
    demo = Site(site.service, demo=True)
    demo_link(site.service)

    def after_asking_for_admin(client):
        client.post("/demo/role", data={"role": "admin", **form_token(client)})
        return signed_in_as(client)

    assert after_asking_for_admin(sign_in(demo, "demo-clinician")) == "demo-admin"
    assert after_asking_for_admin(sign_in(demo, "nia")) == "nia"
    assert after_asking_for_admin(sign_in(site, "demo-clinician")) == "demo-clinician"
