from datetime import UTC, datetime

from playwright.sync_api import expect

from shared.db import restores
from tests.support.mailboxes import is_listening
from tests.support.waiting import eventually


def test_admin_pauses_and_resumes_from_the_banner_on_any_page(stack, page, sign_in):
    sign_in(stack.admin)
    page.get_by_role("link", name="Maintenance").click()
    page.get_by_label("Why").fill("New disks")
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("link", name="Jobs", exact=True).click()

    expect(page.get_by_text("Packhorse is paused. New disks")).to_be_visible()
    page.get_by_role("button", name="Resume").click()

    expect(page.get_by_text("Packhorse is paused.")).to_be_hidden()
    assert stack.admin.get("/pause")["paused"] is False


def test_member_reads_the_banner_and_has_no_button(stack, api, page, sign_in):
    sign_in(api)
    stack.admin.call("PUT", "/pause", 200, json={"paused": True})

    expect(page.get_by_text("Packhorse is paused.")).to_be_visible()
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    stack.admin.call("PUT", "/pause", 200, json={"paused": False})


def test_admin_skips_a_delivery_after_a_restore(stack, api, folder, page, sign_in):
    job = api.job(folder.source(), targets=[folder.target()])
    idle = api.job(folder.source("idle/*"), active=False)
    for name in ("gone.csv", "waiting.csv"):
        folder.put(f"out/{name}")
    with stack.database.transaction() as tx:
        restores.declare(tx, datetime.now(UTC))
    sign_in(stack.user("admin"))

    page.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text(job["name"])
    expect(page.get_by_role("button", name="Resume anyway")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("row").filter(has_text=idle["name"])).to_contain_text("Activate it")
    api.call("DELETE", f"/jobs/{idle['id']}", 204)
    page.get_by_role("button", name="Fetch").click()
    expect(page.get_by_text("succeeded")).to_be_visible()
    gone = page.get_by_role("row").filter(has_text="gone.csv")
    gone.get_by_role("button", name="Skip", exact=True).click()
    expect(gone).to_have_count(0)
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("dialog").get_by_role("button", name="Resume", exact=True).click()

    api.settle(job)
    assert set(folder.contents("in")) == {"waiting.csv"}


def test_admin_takes_files_out_of_a_mailbox_after_a_restore(stack, api, mailbox, page, sign_in):
    stack.start("sftp-server")
    eventually(lambda: is_listening(stack.sftp_port))
    inbound, outbound = api.job(mailbox.source(), active=False), api.job(targets=[mailbox.target()])
    for name in "abc":
        api.upload(outbound, f"{name}.csv")
    api.settle(outbound)
    for name in ("gone.csv", "owed.csv"):
        mailbox.put(f"in/{name}")
    mailbox.wait_until_quiet()
    with stack.database.transaction() as tx:
        restores.declare(tx, datetime.now(UTC))
    sign_in(stack.user("admin"))

    def row(text):
        return page.get_by_role("row").filter(has_text=text)

    def press(place, name):
        place.get_by_role("button", name=name, exact=True).click()

    page.get_by_role("link", name="Review").click()
    source = row(inbound["name"]).filter(has_text="What was uploaded since")
    expect(source).to_be_visible()
    expect(source).not_to_contain_text("Activate it")
    press(row("out/a.csv"), "Remove")
    expect(row("out/a.csv")).to_have_count(0)
    press(row("in/gone.csv"), "Remove")
    press(page.get_by_role("dialog"), "Remove")
    expect(row("in/gone.csv")).to_have_count(0)
    assert set(mailbox.entries()) == {"out/b.csv", "out/c.csv", "in/owed.csv"}
    press(row("out/b.csv"), "Remove all")
    press(page.get_by_role("dialog"), "Remove all")
    expect(row("out/c.csv")).to_have_count(0)

    assert set(mailbox.entries()) == {"in/owed.csv"}
    stack.admin.call("PUT", "/pause", 200, json={"paused": False})


def test_admin_sets_a_number_and_gives_up_a_held_file_after_a_restore(stack, api, folder, page, sign_in):
    job = api.job(targets=[folder.target("{seq}", match=["*.xml"])])
    api.upload(job, "odd.txt")
    with stack.database.transaction() as tx:
        restores.declare(tx, datetime.now(UTC))
    sign_in(stack.user("admin"))

    page.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{job['name']}, bank")
    page.get_by_role("button", name="Cancel").click()
    held = page.get_by_role("row").filter(has_text="held at routing")
    held.get_by_role("button", name="Skip", exact=True).click()
    expect(held).to_have_count(0)
    page.get_by_label("Next number of").fill("43")
    page.get_by_role("button", name="Set", exact=True).click()

    expect(page.get_by_text("43, as set")).to_be_visible()
    stack.admin.call("PUT", "/pause", 200, json={"paused": False})
