from pathlib import Path

from playwright.sync_api import expect

from tests.console.looking import look_over, visit
from tests.console.test_trails import press
from tests.support.reports import backdate, rows_of


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    return rows_of(Path(download.value.path()).read_bytes())


def test_auditor_downloads_a_month_and_is_offered_no_change(stack, api, page, sign_in):
    job = api.job()
    for name, moment in (
        ("eve", "2025-02-28 22:59Z"),
        ("first", "2025-02-28 23:00Z"),
        ("last", "2025-03-31 21:59Z"),
        ("after", "2025-03-31 22:00Z"),
    ):
        backdate(stack, api.upload(job, name), moment)
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Europe/Berlin"})
    sign_in(stack.user("auditor"))
    visit(page, "/files")

    page.get_by_label("First day").press_sequentially("03032025")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("First day").fill("2025-03-01")
    expect(page.locator("tbody tr")).to_have_count(3)
    page.get_by_label("Last day").fill("2025-03-31")

    expect(page.locator("tbody td:first-child")).to_have_text(["last", "first"])
    assert [row["name"] for row in downloaded(page)] == ["last", "first"]
    expect(page.get_by_role("checkbox").or_(page.get_by_role("button", name="Resend"))).to_have_count(0)
    look_over(page, "files-of-a-month")
    visit(page, f"/runs?job_id={job['id']}")
    assert len(downloaded(page)) == 4
    visit(page, "/audit?resource=report")
    expect(page.get_by_text("Download a report of files")).to_be_visible()
    assert [row["name"] for row in downloaded(page)] == ["audit", "runs", "files"]


def test_ticked_or_filtered_files_are_acted_on_after_a_dry_run(api, folder, page, sign_in):
    job = api.job(targets=[folder.target(schedule={"type": "manual"})])
    for name in ("a.xml", "b.xml", "c.xml"):
        api.upload(job, name)
    sign_in(api)
    visit(page, f"/files?job_id={job['id']}")
    dialog = page.get_by_role("dialog")

    page.get_by_label("Tick b.xml").check()
    page.get_by_label("Tick c.xml").check()
    look_over(page, "ticked-files")
    press(page, "Skip…")
    press(dialog, "Skip 2 files")
    expect(page.locator(".states .badge")).to_have_text(["bank: skipped", "bank: skipped", "bank: waiting"])
    expect(page.get_by_label("Tick b.xml")).not_to_be_checked()
    api.run(job, target="bank")

    press(page, "Resend…")
    expect(dialog.locator("tbody tr").first).to_contain_text("bank has had it")
    look_over(page, "bulk-resend")
    dialog.get_by_label("Also send").check()
    expect(dialog).to_contain_text("3 files would be queued")
    dialog.get_by_label("Also send").uncheck()
    expect(dialog).to_contain_text("2 files would be queued")
    api.post(f"/files/{api.files(job)[-1]['id']}/resend", {"target": "bank"}, 202)
    press(dialog, "Resend 2 files")

    expect(dialog).to_contain_text("changed since you looked")
    api.run(job, target="bank")
    assert sorted(folder.contents("in")) == ["a.xml", "b.xml", "c.xml"]
