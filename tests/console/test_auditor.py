"""Follows an auditor's links. The `page` fixture fails the test if the API refuses any request."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.looking import look_over, visit
from tests.console.test_pages import populate
from tests.support.stack import WITH_SFTP, Stack

HARMLESS = re.compile(r"Search|Next|Previous|Copy .*")
LINKS = "[...document.querySelectorAll('a')].map((each) => each.getAttribute('href'))"
FOR_WRITERS = re.compile(r".*(form|import-preview)|maintenance")


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("auditor"), *servers, WITH_SFTP) as stack:
        yield stack


def shape(path):
    return re.sub(r"\d+", "N", path.partition("?")[0])


@pytest.mark.timeout(600)
def test_every_page_that_is_offered_opens_and_offers_nothing_that_would_be_refused(
    page, sign_in, stack, admin, exits, tmp_path
):
    pages, auditor = populate(stack, exits, tmp_path), stack.user("auditor")
    team = stack.team(auditor)
    job = admin.job(owner=team["name"], checks=[{"type": "approval"}])
    admin.post(f"/teams/{team['id']}/tokens", {"name": "acme", "scope": "upload", "job_id": job["id"]})
    held = admin.upload(job, "held.csv")
    admin.settle(job)
    paths = [path for name, path in pages.items() if not FOR_WRITERS.fullmatch(name)]
    paths += [f"/files/{held['id']}", f"/jobs/{job['id']}/tokens"]
    sign_in(auditor)

    for path in paths:  # It grows by each new kind of page that is linked.
        visit(page, path)
        assert page.get_by_role("heading", level=1).inner_text() != "Sorry", path
        buttons = page.locator("main button").all_inner_texts()
        assert [text for text in buttons if not HARMLESS.fullmatch(text)] == [], path
        for link in page.evaluate(LINKS):
            if link.startswith("api/"):
                assert page.request.get(f"/{link}").ok, link
            elif link.startswith("#") and shape(link[1:]) not in map(shape, paths):
                paths.append(link[1:])
        if path in ("/", "/audit", pages["job"], f"/teams/{team['id']}"):
            look_over(page, f"auditor{shape(path).replace('/', '-')}")

    assert {"/teams", "/teams/N", "/audit"} <= set(map(shape, paths))
    for path in (pages["job-form"], f"{pages['import-run']}/rejects"):
        visit(page, path)
        expect(page.get_by_role("main")).to_contain_text("for admins and members, and you are an auditor.")


def test_auditor_looks_after_their_own_tokens(page, sign_in, stack):
    auditor = stack.user("auditor")
    sign_in(auditor)
    visit(page, f"/users/{auditor.user['id']}")

    expect(page.get_by_role("button", name="Make token")).to_be_visible()
    expect(page.get_by_label("Scope")).to_have_count(0)
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()

    expect(page.get_by_text("No tokens")).to_be_visible()
    auditor.get("/jobs", 401)
