"""Pausing a connection or a target."""

from playwright.sync_api import expect

from tests.console.looking import visit
from tests.console.test_journeys import expect_refusals


def test_admin_pauses_a_connection_and_sees_its_jobs_before_and_after(stack, api, folder, page, sign_in):
    job, path = api.job(targets=[folder.target()]), f"/connections/{folder.connection['id']}"
    sign_in(stack.admin)
    visit(page, path)

    page.get_by_role("button", name="Pause").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(job["name"])
    dialog.get_by_label("Until").fill("2999-01-01T06:00")
    dialog.get_by_role("button", name="Pause").click()

    expect(page.locator(".alert", has_text="Paused until")).to_contain_text(job["name"])
    assert api.get(path)["paused_until"].startswith(("2999-01-01", "2998-12-31"))
    page.get_by_role("button", name="Resume").click()
    dialog.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("Paused until")).to_be_hidden()


def test_saving_a_form_that_was_opened_earlier_keeps_a_targets_pause(api, folder, page, sign_in):
    path = f"/jobs/{api.job(targets=[folder.target()])['id']}"
    sign_in(api)
    visit(page, f"{path}/edit")
    page.locator("[name='targets.0.path']").fill("elsewhere/")
    api.call("PUT", f"{path}/target-pause", 200, json={"target": "bank", "paused": True})

    page.get_by_role("button", name="Save").click()

    expect(page.get_by_text("The target is paused.")).to_be_visible()
    assert api.get(path)["targets"][0]["path"] == "elsewhere/"
    expect_refusals(page, 412)
    page.get_by_role("button", name="Resume target").click()
    page.get_by_role("button", name="Pause target").click()
    page.get_by_role("dialog").get_by_role("button", name="Pause").click()
    expect(page.get_by_text("The target is paused.")).to_be_visible()
