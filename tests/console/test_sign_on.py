import pytest
from playwright.sync_api import expect

from tests.console.looking import look_over
from tests.support.api import unique
from tests.support.openid import OpenIdProvider
from tests.support.stack import Stack


@pytest.fixture(scope="module")
def provider():
    with OpenIdProvider() as provider:
        yield provider


@pytest.fixture(scope="module")
def stack(servers, provider, tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("console"), *servers, ["gateway"])
    stack.settings |= provider.settings_for(stack.url)
    with stack:
        yield stack


def leave(page):
    page.get_by_role("button", name="Use single sign-on").click()


def authorize(page, person):
    page.get_by_placeholder("sub").fill(person["sub"])
    page.get_by_role("button", name="Authorize").click()


def forgive(page, *statuses):
    """The browser logs each refusal. The provider has no icon."""
    page.errors[:] = [each for each in page.errors if not any(f"of {s} " in each for s in (404, *statuses))]


def test_person_signs_in_and_lands_on_the_page_that_they_wanted(page, stack, provider):
    person = provider.person("it")
    page.goto("/#/audit?action=sign_in")
    expect(page.get_by_role("button", name="Use single sign-on")).to_be_visible()
    look_over(page, "sign-on")
    leave(page)
    authorize(page, person)
    expect(page.get_by_text(f"Sign in as {person['preferred_username']}")).to_be_visible()
    assert page.url == f"{stack.url}/#/audit?action=sign_in"
    page.reload()
    expect(page.get_by_role("heading", name="Audit log")).to_be_visible()
    forgive(page)


def test_wanted_page_cannot_lead_to_another_site(page, stack, provider):
    page.goto(f"/?next={provider.url}#{provider.url.removeprefix('http:')}")
    leave(page)
    authorize(page, provider.person("staff"))
    expect(page.get_by_text("There is no such page.")).to_be_visible()
    assert page.url.startswith(f"{stack.url}/#")
    forgive(page)


def test_refusals_are_told_in_plain_words_and_the_wanted_page_is_kept(page, provider):
    page.goto("/#/keys")
    leave(page)
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_role("alert").first).to_contain_text("The sign-in was cancelled")
    leave(page)
    authorize(page, provider.person("guests"))
    expect(page.get_by_role("alert").first).to_contain_text("You are in no group that may use Packhorse.")
    leave(page)
    authorize(page, provider.person("staff"))
    expect(page.get_by_role("heading", name="Keys", exact=True)).to_be_visible()
    forgive(page, 401, 403)


def test_link_with_someone_elses_answer_signs_nobody_in(page, stack, provider):
    begun = stack.admin.post("/session/sign-on", status=200)
    answer = provider.answer(begun["url"], provider.person("staff"))
    page.goto(f"/?code={answer['code']}&state={answer['state']}")
    expect(page.get_by_role("alert").first).to_contain_text("did not begin in this tab")
    forgive(page, 401)


def test_ended_session_is_renewed_in_another_tab_and_what_was_typed_goes_on(page, stack, provider):
    person, name = provider.person("it"), unique("typed")
    page.goto("/#/users/new")
    leave(page)
    authorize(page, person)
    page.get_by_label("Name", exact=True).fill(name)
    stack.sql("DELETE FROM sessions")
    page.get_by_label("Name", exact=True).press("Enter")
    dialog = page.get_by_role("dialog", name="Sign in again")
    expect(dialog).to_be_visible()
    expect(dialog.get_by_label("Password")).to_have_count(0)

    def renew(who):
        with page.context.expect_page() as opened:
            leave(dialog)
        with opened.value.expect_event("close"):
            authorize(opened.value, who)

    renew(provider.person("it"))
    expect(dialog.get_by_role("alert")).to_contain_text("Someone else has signed in")
    assert stack.admin.get("/users", name=name)["items"] == []
    renew(person)
    expect(page.get_by_role("heading", name=name)).to_be_visible()
    forgive(page, 401)
