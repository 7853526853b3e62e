import httpx
import pytest

from tests.support.openid import OpenIdProvider
from tests.support.stack import Stack


@pytest.fixture(scope="module")
def provider():
    with OpenIdProvider() as provider:
        yield provider


@pytest.fixture(scope="module")
def stack(servers, provider, tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("stack"), *servers, ["gateway"])
    stack.settings |= provider.settings_for(stack.url)
    with stack:
        yield stack


@pytest.fixture(autouse=True)
def afresh(stack, provider):
    provider.behave()
    stack.sql("DELETE FROM guesses")
    yield
    assert "Traceback" not in stack.log(), stack.log()


class Visitor:
    """Does what the console does."""

    def __init__(self, http, provider):
        self.http, self._provider = http, provider

    def begin(self):
        return self.http.post("/session/sign-on").raise_for_status().json()

    def visit_provider(self, person):
        begun = self.begin()
        return {"ticket": begun["ticket"]} | self._provider.answer(begun["url"], person)

    def prove(self, status=200, **proof):
        """The session, or the refusal's words."""
        reply = self.http.post("/session", json=proof)
        assert reply.status_code == status, reply.text
        if status != 200:
            assert "Set-Cookie" not in reply.headers
            return reply.json()["detail"]
        self.http.headers["X-CSRF-Token"] = reply.json()["csrf"]
        return reply.json()

    def sign_in(self, person):
        self.prove(sign_on=self.visit_provider(person))
        return self.http.get("/users/me").raise_for_status().json()

    def refusal(self, person, status):
        return self.prove(status, sign_on=self.visit_provider(person))


@pytest.fixture
def new_visitor(stack, provider, exits):
    def new_visitor(url=stack.url):
        return Visitor(exits.enter_context(httpx.Client(base_url=f"{url}/api/v1", timeout=60)), provider)

    return new_visitor


@pytest.fixture
def visitor(new_visitor):
    return new_visitor()
