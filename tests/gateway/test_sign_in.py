from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from packhorse.database import open_database
from shared.db import accounts
from shared.process.settings import Settings
from tests.support.stack import Stack

PASSWORD, ANOTHER = "crème brûlée for two", "something else entirely"


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), *servers, ["gateway"]) as stack:
        yield stack


@pytest.fixture
def user(stack, api):
    stack.sql("DELETE FROM guesses")
    stack.admin.call("PUT", f"/users/{api.user['id']}/password", 204, json={"password": PASSWORD})
    return api.user


@pytest.fixture
def browser(stack, exits):
    """Makes a client with cookies of its own, and signs it in."""

    def browser(status=200, **proof):
        client = exits.enter_context(httpx.Client(base_url=f"{stack.url}/api/v1", timeout=60))
        client.reply = client.post("/session", json=proof)
        assert client.reply.status_code == status, client.reply.text
        client.headers["X-CSRF-Token"] = client.reply.json().get("csrf", "")
        return client

    return browser


def link_for(stack, user):
    with open_database(Settings(stack.environment())) as database, database.transaction() as tx:
        return accounts.issue_sign_in_link(tx, user["id"])


def change(client, user, **body):
    return client.put(f"/users/{user['id']}/password", json={"password": ANOTHER} | body)


def test_session_lasts_from_sign_in_to_sign_out(browser, user):
    client = browser(name=user["name"], password=PASSWORD)
    kept = dict(client.cookies)

    assert {"HttpOnly", "SameSite=Strict"} <= set(client.reply.headers["Set-Cookie"].split("; "))
    assert client.get("/session").json() == client.reply.json()
    assert client.get("/users/me").json() == user
    assert client.delete("/session").status_code == 204
    client.cookies = kept
    assert client.get("/session").json() == {"user": None, "csrf": None}
    assert client.get("/users/me").status_code == 401


def test_sessions_and_links_expire(stack, browser, user):
    client, link = browser(name=user["name"], password=PASSWORD), link_for(stack, user)

    for table in ("sessions", "sign_in_links"):
        stack.sql(f"UPDATE {table} SET expires_at = now()")

    assert client.get("/users/me").status_code == 401
    browser(401, link=link)


def test_accents_may_be_composed_either_way(browser, user):
    browser(name=user["name"], password=PASSWORD.replace("è", "e\u0300"))


def test_wrong_login_does_not_tell_whether_the_name_exists(browser, user, outsider):
    names = (user["name"], outsider.user["name"], "nobody")

    assert len({browser(401, name=name, password=ANOTHER).reply.text for name in names}) == 1


def test_change_by_cookie_needs_that_sessions_csrf_token(browser, user):
    client, other = (browser(name=user["name"], password=PASSWORD) for _ in range(2))

    assert client.post("/counters", json={"name": "a"}).status_code == 201
    for wrong in ("", other.headers["X-CSRF-Token"]):
        client.headers["X-CSRF-Token"] = wrong
        refusal = client.post("/counters", json={"name": "b"})
        assert (refusal.status_code, refusal.json()["code"]) == (403, "stale_csrf")
        assert client.delete("/session").status_code == 403


def test_sign_in_refuses_what_a_form_can_send(stack, user):
    proof = {"name": user["name"], "password": PASSWORD}

    reply = httpx.post(f"{stack.url}/api/v1/session", json=proof, headers={"Content-Type": "text/plain"})

    assert (reply.status_code, dict(reply.cookies)) == (415, {})


def test_guesses_at_a_name_are_limited_even_when_sent_at_once(stack, browser, user):
    def guess(_):
        proof = {"name": user["name"], "password": ANOTHER}
        return httpx.post(f"{stack.url}/api/v1/session", json=proof, timeout=60).status_code

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(guess, range(12))) == [401] * 10 + [429] * 2

    browser(429, name=user["name"], password=PASSWORD)
    browser(link=link_for(stack, user))
    stack.sql("UPDATE guesses SET expires_at = now()")
    browser(name=user["name"], password=PASSWORD)


def test_guesses_from_an_address_are_limited_over_all_names(stack, browser, user):
    browser(401, name="a", password=ANOTHER)
    stack.sql("UPDATE guesses SET count = 49 WHERE kind = 'address'")

    browser(name=user["name"], password=PASSWORD)
    browser(401, name="b", password=ANOTHER)
    browser(429, name="c", password=ANOTHER)


def test_link_works_until_the_password_is_set_and_excuses_the_present_one_once(stack, browser, user):
    link = link_for(stack, user)
    earlier, client = browser(link=link), browser(link=link)
    assert client.get("/session").json()["needs_password"]

    assert change(client, user).status_code == 204

    browser(401, link=link)
    assert earlier.get("/users/me").status_code == 401
    assert not client.get("/session").json()["needs_password"]
    assert change(client, user).status_code == 422


def test_names_must_differ_in_more_than_case_but_a_stored_pair_is_kept(stack, admin):
    mia, other = (admin.post("/users", {"name": name}) for name in ("mía", "max"))

    assert admin.post("/users", {"name": "MÍA"}, 409)["errors"] == {"name": ["Another user is named mía."]}
    admin.patch(f"/users/{other['id']}", {"name": "Mía"}, 409)
    admin.patch(f"/users/{other['id']}", {"name": "Max"})
    stack.sql("UPDATE users SET name = 'Mía' WHERE id = %s", other["id"])
    for each in (mia, other):
        admin.patch(f"/users/{each['id']}", {"email": "mia@example.com"})


def test_own_password_needs_the_present_one_and_ends_other_sessions(stack, browser, user):
    client, other = (browser(name=user["name"], password=PASSWORD) for _ in range(2))

    assert list(change(client, user).json()["errors"]) == ["current"]
    assert list(change(client, user, current="wrong").json()["errors"]) == ["current"]
    assert list(change(client, user, current=PASSWORD, password="short").json()["errors"]) == ["password"]
    assert change(client, user, current=PASSWORD).status_code == 204

    assert [each.get("/users/me").status_code for each in (client, other)] == [200, 401]
    browser(401, name=user["name"], password=PASSWORD)
    browser(name=user["name"], password=ANOTHER)
    entry = stack.admin.get("/audit", user=user["name"], action="edit")["items"][0]
    assert entry["changes"] == {"password": {"secret": True}}


def test_cookie_is_secure_behind_tls(servers, tmp_path):
    with Stack(tmp_path / "stack", *servers, ["gateway"], url="https://packhorse.example") as stack:
        link = link_for(stack, stack.admin.get("/users/me"))

        reply = httpx.post(f"{stack.url}/api/v1/session", json={"link": link})

    assert "Secure" in reply.headers["Set-Cookie"].split("; ")
