"""Checks, holds, routing, numbers and answers, as the console shows and changes them."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.controls import controls, set_controls
from tests.console.looking import look_over, show, visit
from tests.console.test_trails import press, trail
from tests.support.flows import look, reach

APPROVAL, DUPLICATE, SMALL = {"type": "approval"}, {"type": "duplicate"}, {"type": "size", "max": "10B"}
LARGE, MARKUP = b"x" * 11, "<img src=x onerror=alert(1)>"


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def confirm(page, label, reason=None):
    press(page.locator("main"), label)
    if reason:
        page.get_by_label("Reason").fill(reason)
    press(page.get_by_role("dialog"), label)


def save(page):
    with page.expect_request(lambda request: request.method == "PATCH") as sent:
        press(page, "Save")
    expect(region(page, "Flow")).to_be_visible()
    return sent.value.post_data_json


@pytest.fixture
def answers(api):
    return api.job()


@pytest.fixture
def acknowledgement(answers):
    return {"job": answers["name"], "name": "{stem}.ack", "rejected_name": "{stem}.nack", "within": "2h"}


def test_checks_are_added_moved_and_removed(stack, api, folder, page, sign_in):
    scanner = stack.lend({"name": "scanner", "type": "clamd", "host": "127.0.0.1", "port": 1}, api)
    service = stack.lend({"name": "service", "type": "http", "url": "http://127.0.0.1:1/"}, api)
    job = api.job(checks=[APPROVAL, SMALL, DUPLICATE], targets=[folder.target()])
    sign_in(api)
    visit(page, f"/jobs/{job['id']}/edit")

    press(page, "Add a check")
    expect(region(page, "Check 4").get_by_label("Kind of check")).to_be_focused()
    set_controls(page, {"checks.3.type": "http", "checks.3.connection": service["name"]})
    assert controls(page)["checks.3.connection"].options == [service["name"]]
    set_controls(page, {"checks.3.type": "scan"})
    assert controls(page)["checks.3.connection"].options == ["", scanner["name"]]
    press(region(page, "Check 4"), "Move up")
    press(region(page, "Check 1"), "Move down")
    press(region(page, "Check 4"), "Remove")
    set_controls(page, {"checks.2.connection": scanner["name"]})
    look_over(page, "job-form-with-checks")

    assert list(save(page)) == ["checks"]
    assert api.get(f"/jobs/{job['id']}")["checks"] == [
        SMALL | {"min": None},
        APPROVAL,
        {"type": "scan", "connection": scanner["name"]},
    ]
    expect(region(page, "Checks").get_by_role("listitem")).to_have_text(
        ["Size check: at most 10B", "Approval by a second person", f"Virus scan by {scanner['name']}"]
    )


def test_edit_sends_only_what_changed_and_loses_nothing(api, folder, answers, acknowledgement, page, sign_in):
    command = {"type": "command", "program": "validate", "args": ["--sep", " ", "", "a\nb"], "timeout": "5m"}
    target = folder.target(
        "in/PAY{seq:04}.xml",
        match=["*.xml", "eu/**"],
        sequence={"start": 41},
        acknowledgement=acknowledgement,
    )
    job = api.job(checks=[command, SMALL], targets=[target], run_on_success=answers["name"])
    sign_in(api)
    show(page, "job-form-with-all", f"/jobs/{job['id']}/edit")
    assert save(page) == {}
    for text in ("Only *.xml or eu/**", "Next number: 41", "Awaits {stem}.ack or {stem}.nack within 2h"):
        expect(region(page, "Delivery to bank")).to_contain_text(text)
    expect(region(page, "Flow")).to_contain_text(f"On success, it runs {answers['name']}")
    look_over(page, "flow-with-all")

    visit(page, f"/jobs/{job['id']}/edit")
    set_controls(page, {"checks.1.max": "1KB", "targets.0.acknowledgement.within": "3h"})
    assert sorted(save(page)) == ["checks", "targets"]

    job["checks"][1]["max"], job["targets"][0]["acknowledgement"]["within"] = "1KB", "3h"
    saved = api.get(f"/jobs/{job['id']}")
    assert all(saved[part] == job[part] for part in ("checks", "targets", "run_on_success"))


def test_held_files_are_found_from_the_overview_and_decided(api, admin, folder, page, sign_in):
    job = api.job(checks=[SMALL, DUPLICATE], targets=[folder.target()])
    contents = {"large": LARGE, "larger": LARGE * 2, "first": b"a", "second": b"a"}
    files = {name: api.upload(job, name, content) for name, content in contents.items()}
    reach(api, files["second"], status="held")
    sign_in(api)
    expect(region(page, "Needs attention").locator("code")).to_have_text(["wrong_size", "duplicate"])
    expect(page.locator(".figure.warn")).to_have_text("3files held")
    look_over(page, "overview-with-holds")
    page.get_by_role("link", name="The held files").click()
    expect(page.locator(".states .badge")).to_have_text(["checks: held"] * 3)
    expect(page.locator("tbody tr").first).to_contain_text(look(api, files["second"])["hold"]["message"])
    look_over(page, "held-files")

    page.get_by_role("link", name="second").click()
    press(page, "Release")
    expect(page.get_by_role("dialog")).to_contain_text("this sends it a second time")
    look_over(page, "release-dialog")
    page.get_by_label("Reason").fill(MARKUP)
    page.get_by_label("Reason").press("Enter")
    expect(trail(page).locator(".badge")).to_have_text(
        ["Succeeded", "Passed", "Held", "Released", "Delivered"]
    )
    expect(trail(page).nth(3)).to_contain_text(f"Released by {api.user['name']}.Reason: {MARKUP}")
    look_over(page, "released-file")

    show(page, "held-file", f"/files/{files['larger']['id']}")
    confirm(page, "Discard", "Sent by mistake")
    expect(page.locator("h1 .badge")).to_have_text("Discarded")

    api.edit(job, checks=[SMALL | {"max": "11B"}])
    visit(page, f"/files/{files['large']['id']}")
    confirm(page, "Check again")
    expect(page.locator("h1 .badge")).to_have_text("Delivered")
    assert sorted(folder.contents()) == ["in/first", "in/large", "in/second"]

    page.context.clear_cookies()
    page.reload()
    sign_in(admin)
    show(page, "audit-of-holds", f"/audit?resource=file&resource_id={files['larger']['id']}")
    expect(page.locator("tbody tr")).to_contain_text([re.compile("Discard file larger.*wrong_size")])
    expect(page.locator("tbody")).to_contain_text("Sent by mistake")


def test_approval_says_why_it_needs_someone_else(stack, api, folder, page, sign_in):
    admin, job = stack.user("admin"), api.job(checks=[APPROVAL], targets=[folder.target()])
    own = reach(api, admin.upload(job, "own.xml"), status="held")
    other = reach(api, api.upload(job, "other.xml"), status="held")
    sign_in(admin)

    show(page, "own-approval", f"/files/{own['id']}")
    expect(page.locator(".hold")).to_contain_text("someone else must approve it")
    expect(page.locator(".hold button")).to_have_text(["Discard"])

    visit(page, f"/files/{other['id']}")
    confirm(page, "Approve")
    expect(trail(page).nth(2)).to_contain_text(f"Approved by {admin.user['name']}.")
    expect(page.locator("h1 .badge")).to_have_text("Delivered")
    assert list(folder.contents()) == ["in/other.xml"]


def test_file_that_no_target_takes_is_foreseen_and_released_to_one(api, folder, page, sign_in):
    folder.put("out/notes.txt")
    job = api.job(folder.source(), targets=[folder.target(match=["*.xml"])], checks=[SMALL])
    sign_in(api)
    visit(page, f"/jobs/{job['id']}")
    press(page, "Preview")
    expect(page.get_by_text("Would be held")).to_be_visible()
    expect(page.get_by_text("which a preview does not run: Size check.")).to_be_visible()
    look_over(page, "preview-with-unrouted")

    api.edit(job, checks=[])
    show(page, "pickup-that-held", f"/runs/{api.run(job)['id']}")
    expect(page.locator("h1 .badge")).to_have_text(["Succeeded", "Held 1 file"])
    page.get_by_role("link", name="See what is still held").click()
    page.get_by_role("link", name="notes.txt").click()
    confirm(page, "Release to bank")

    expect(page.locator("h1 .badge")).to_have_text("Delivered")
    assert "in/notes.txt" in folder.contents()


def test_runs_say_that_they_held_files_or_waited_behind_one(api, folder, page, sign_in):
    job = api.job(checks=[SMALL], targets=[folder.target(ordered=True)])
    held = reach(api, api.upload(job, "large", LARGE), status="held")
    api.upload(job, "small")
    api.settle(job)
    sign_in(api)

    show(page, "runs-with-holds", f"/runs?job_id={job['id']}")
    expect(page.locator("tbody tr").first.locator(".badge")).to_have_text(["Succeeded", "Left files waiting"])
    expect(page.get_by_role("link", name="large")).to_have_attribute("href", f"#/files/{held['id']}")
    page.get_by_label("Any step").select_option(label="Checks of files")
    expect(page.locator("tbody .badge")).to_have_text(["Succeeded", "Succeeded", "Held 1 file"])


def test_trail_ends_with_the_answer_which_links_back(api, folder, answers, acknowledgement, page, sign_in):
    job = api.job(targets=[folder.target(acknowledgement=acknowledgement)])
    file = reach(api, api.upload(job, "pay.xml"), acknowledgement="awaited")
    sign_in(api)
    visit(page, f"/files/{file['id']}")
    expect(page.locator("h1 .badge.busy")).to_have_text("Answer awaited")

    api.upload(answers, "pay.ack")

    expect(trail(page).last).to_contain_text(re.compile(r"Accepted by bank at \d\d:\d\d.*, in pay.ack"))
    expect(page.locator("h1 .badge.good")).to_have_text("Accepted")
    look_over(page, "accepted-file")
    page.get_by_role("link", name="pay.ack").click()
    expect(page.get_by_text("With it, bank accepted pay.xml")).to_be_visible()
    expect(page.get_by_role("link", name="pay.xml")).to_have_attribute("href", f"#/files/{file['id']}")


def test_rejected_and_overdue_files_do_not_read_as_delivered(
    api, folder, answers, acknowledgement, page, sign_in
):
    job = api.job(targets=[folder.target(acknowledgement=acknowledgement | {"within": "1s"})])
    rejected, *late = [api.upload(job, f"{name}.xml") for name in "abc"]
    reach(api, rejected, status="delivered")
    api.upload(answers, "a.nack")
    reach(api, rejected, acknowledgement="rejected")
    for file in late:
        reach(api, file, acknowledgement="overdue")
    sign_in(api)
    expect(region(page, "Needs attention").locator(".badge")).to_have_text(["Rejected", "Answer overdue"])
    page.get_by_role("link", name="The 2 files").click()
    expect(page.locator(".states .badge.bad")).to_have_text(["bank: answer overdue"] * 2)
    look_over(page, "overdue-files")

    visit(page, f"/files?job_id={job['id']}&acknowledgement=rejected")
    expect(page.locator(".states .badge.bad")).to_have_text(["bank: rejected"])
    show(page, "rejected-file", f"/files/{rejected['id']}")
    confirm(page, "Dismiss", "Paid by hand")

    expect(trail(page).last).to_contain_text(f"Dismissed by {api.user['name']}.")
    expect(page.locator("h1 .badge:not(.good)")).to_have_text("Rejected, dismissed")


def test_resend_keeps_its_number_or_gets_a_new_one(api, folder, page, sign_in):
    job = api.job(targets=[folder.target("in/PAY{seq:03}")])
    file = reach(api, api.upload(job, "pay.xml"), status="delivered")
    sign_in(api)
    visit(page, f"/files/{file['id']}")

    for sent, choice in enumerate(["Keep its number", "Give it a new number"], 2):
        press(page, "Resend")
        look_over(page, "numbered-resend")
        press(page, choice)
        expect(trail(page).get_by_text("Delivered")).to_have_count(sent)

    expect(trail(page).get_by_text("Number")).to_have_text(["Number 1", "Number 1", "Number 2"])
    assert sorted(folder.contents()) == ["in/PAY001", "in/PAY002"]


def test_next_number_is_set_and_a_repeat_is_confirmed_first(api, folder, page, sign_in):
    job = api.job(targets=[folder.target("in/PAY{seq:03}", sequence={"start": 7})])
    reach(api, api.upload(job, "pay.xml"), status="delivered")
    sign_in(api)
    visit(page, f"/jobs/{job['id']}")

    press(page, "Set the next number")
    page.get_by_label("Next number", exact=True).fill("7")
    look_over(page, "next-number")
    press(page, "Set it")
    press(page, "Repeat them")

    expect(region(page, "Delivery to bank")).to_contain_text("Next number: 7")
    assert "409" in page.errors.pop()
