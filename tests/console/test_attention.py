"""The overview and a job's pages say what the API, the partner's folder and the table do."""

import gzip
import re

from playwright.sync_api import expect

from tests.console.looking import look_over, show, visit


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def step(page, title):
    return region(page, "Flow").get_by_role("region", name=title)


def test_guide_tells_an_admin_to_add_a_connection_and_can_be_hidden(page, sign_in, admin):
    sign_in(admin)
    guide = region(page, "Deliver your first file")
    expect(guide.locator("[aria-current]").get_by_role("link")).to_have_text("New connection")
    look_over(page, "guide")

    guide.get_by_role("button", name="Hide").click()

    expect(guide).to_have_count(0)


def test_guide_leads_a_member_to_a_delivered_file(page, sign_in, api, new_place):
    sign_in(api)
    guide = region(page, "Deliver your first file")

    def is_at(text, done):
        visit(page, "/")
        expect(guide.locator("[aria-current]")).to_contain_text(text)
        expect(guide.get_by_text("Done", exact=True)).to_have_count(done)

    is_at("Ask an admin", 0)
    folder = new_place()
    is_at("Test it", 1)
    api.wait(api.post(f"/connections/{folder.connection['id']}/check", status=202))
    is_at("Make a job", 2)
    job = api.job(targets=[folder.target(schedule={"type": "manual"})])
    is_at("Give it a file", 3)
    for name in "abcd":
        api.upload(job, name)
    is_at("See it delivered", 4)
    region(page, "Needs attention").get_by_role("link", name=job["name"]).click()
    step(page, "Delivery to bank").get_by_role("button", name="Send now").click()
    page.wait_for_url(re.compile("/runs/"))
    api.settle(job)

    visit(page, "/")
    expect(guide).to_have_count(0)
    expect(page.get_by_text("All is well")).to_be_visible()
    hours = api.get("/overview")["activity"]
    assert sum(hour["delivered"] for hour in hours) == len(folder.contents("in")) == 4
    tallest = max(hour[figure] for hour in hours for figure in ("taken", "delivered"))
    expect(region(page, "Files by the hour").locator(".y span").first).to_have_text(str(tallest))


def test_each_trouble_is_one_row_and_shows_on_its_step(page, sign_in, api, folder, warehouse, orders_import):
    api.patch(f"/imports/{api.get('/imports')['items'][0]['id']}", {"max_rejects": 200})
    folder.put("bank/a.csv", b"theirs")
    folder.put("audit/a.csv", b"theirs")
    job = api.job(
        {"type": "upload", "unpack": [{"type": "gzip"}]},
        targets=[folder.target(f"{name}/", name) for name in ("bank", "audit", "archive")],
        retry={"max_attempts": 1},
        **{"import": orders_import},
    )
    api.upload(job, "bad.gz", b"plain")
    api.settle(job)
    api.upload(job, "a.csv.gz", gzip.compress(b"id,item\n1,nails\n" + b"x,bolts\n" * 150))
    api.settle(job)
    sign_in(api)

    rows = region(page, "Needs attention").locator("tbody tr")
    troubles = api.get("/overview")["attention"]
    expect(rows).to_have_count(4)
    for row, trouble in zip(rows.all(), troubles, strict=True):
        expect(row).to_contain_text(trouble["message"])
        expect(row).to_contain_text(trouble["advice"])
        expect(row.locator("time").first).to_have_attribute("datetime", trouble["since"])
    expect(page.locator(".figure", has_text="waiting")).to_have_text("1file waiting")
    expect(rows.last).to_contain_text(f"{151 - len(warehouse.sql('TABLE orders'))} of 151 rows rejected")
    look_over(page, "troubles")

    show(page, "flow", f"/jobs/{job['id']}")
    states = ["Healthy", "Failed", "Failed", "Failed", "Healthy", "Rows rejected"]
    expect(region(page, "Flow").locator(".badge")).to_have_text(states)
    assert list(folder.contents("archive")) == ["a.csv"]
    expect(step(page, "archive").get_by_role("button", name="Send now")).to_have_count(0)

    api.post(f"/files/{api.files(job)[-1]['id']}/skip", {"target": "bank"}, 200)
    expect(rows).to_have_count(3)
    expect(step(page, "bank").locator(".badge")).to_have_text("Healthy")


def test_outage_keeps_its_row_and_its_start_until_the_partner_is_back(page, sign_in, stack, api, partner):
    partner.server.stop()
    job = api.job(targets=[partner.target()], retry={"delay": "1h"})
    api.upload(job, "a.txt")
    api.upload(job, "b.txt")
    run = api.reach(api.runs(job, kind="delivery")[0], lambda run: run["status"] == "retrying")
    stack.sql("UPDATE outages SET since = since - interval '2 hours' WHERE run_id = %s", run["id"])
    api.wait(api.post(f"/runs/{run['id']}/cancel", status=202))
    sign_in(api)

    row = region(page, "Needs attention").locator("tbody tr")
    expect(row).to_contain_text(re.compile("Failed.*2 files not sent yet.*2 h ago"))
    row.get_by_role("link", name="The 2 files").click()
    expect(page.get_by_role("link", name=re.compile(r"^[ab]\.txt$"))).to_have_count(2)

    visit(page, "/")
    partner.server.start()
    api.run(job, target="bank")
    expect(page.get_by_text("All is well")).to_be_visible()
    assert sorted(partner.contents("in")) == ["a.txt", "b.txt"]


def test_job_shows_its_days_dates_and_sql_and_is_found_by_the_address(page, sign_in, api, warehouse):
    api.post("/counters", {"name": "open"})
    api.job(name="other")
    job = api.job(
        {"type": "query", "connection": warehouse.name, "sql": "SELECT sum(7)"},
        name="Open orders",
        counter="open",
        schedule={"type": "every", "interval": "1h"},
        allowed_days=["mon", "wed"],
        starts_at="2001-01-01",
        ends_at="2002-02-01",
    )
    api.run(job)
    sign_in(api)
    show(page, "jobs-list", "/jobs")

    page.get_by_role("searchbox").fill("ORDERS")
    page.get_by_role("searchbox").press("Enter")
    page.wait_for_url(re.compile("search=ORDERS"))
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)
    for path in ("/jobs?search=ORDERS", f"/jobs/{job['id']}"):
        visit(page, path)
        for text in ("SELECT sum(7)", "Mon, Wed", "2001", "2002", "Its schedule has ended"):
            expect(page.locator("main")).to_contain_text(text)
    expect(step(page, "Counter")).to_contain_text("open: 7")
    look_over(page, "counting-job")


def test_new_tab_charts_the_depths_that_the_server_kept(page, sign_in, stack):
    stack.sql("""INSERT INTO queue_depths
                 SELECT date_trunc('hour', now()) - n * interval '5 minutes', queue, n % 43 * weight
                 FROM generate_series(12, 200) n,
                      (VALUES ('transfer', 1), ('import', 0)) q (queue, weight)""")
    sign_in(stack.user("monitor"))

    expect(region(page, "Queue depths").get_by_role("img")).to_have_accessible_name(re.compile("transfer 42"))
    expect(region(page, "Workers").get_by_role("row", name="gateway")).to_have_count(1)
    look_over(page, "depths")
