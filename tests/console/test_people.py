"""Teams, disabling and handing over."""

from playwright.sync_api import expect

from tests.console.looking import look_over, show, visit
from tests.support.api import Api


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def options(page, name):
    return page.locator(f"[name='{name}'] option:not([value=''])")


def test_admin_makes_a_team_and_lends_it_a_connection(page, sign_in, stack, api, folder):
    sign_in(stack.user("admin"))
    visit(page, "/teams")
    page.get_by_role("link", name="New team").click()
    page.get_by_label("Name", exact=True).fill("<b>pay")
    page.get_by_label(api.user["name"]).check()
    look_over(page, "team-form")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>pay")

    visit(page, f"/connections/{folder.connection['id']}/edit")
    page.get_by_label("<b>pay (team)").check()
    press(page, "Save")

    expect(page.get_by_role("heading", level=1)).to_have_text(folder.name)
    assert "<b>pay" in api.get(f"/connections/{folder.connection['id']}")["users"]
    for name in ("teams", "users"):
        show(page, name, f"/{name}")
        expect(page.get_by_role("row").filter(has_text=api.user["name"])).to_contain_text("<b>pay")


def test_job_form_offers_a_member_their_teams_and_then_what_that_owner_has(
    page, sign_in, stack, api, admin, folder, new_place
):
    team, shared = stack.team(api)["name"], new_place()
    stack.team()
    admin.patch(f"/connections/{shared.connection['id']}", {"users": [team]})
    api.job(name="mine")
    api.job(name="ours", owner=team)
    sign_in(api)
    visit(page, "/jobs/new")
    expect(options(page, "owner")).to_have_text([api.user["name"], f"{team} (team)"])
    expect(options(page, "source.connection")).to_have_text([shared.name, folder.name])
    expect(options(page, "run_on_failure")).to_have_text(["mine"])

    page.locator("[name=owner]").select_option(team)

    expect(options(page, "source.connection")).to_have_text([shared.name])
    expect(options(page, "run_on_failure")).to_have_text(["ours"])
    page.locator("[name=name]").fill("new")
    page.locator("[name='source.type']").select_option("upload")
    press(page, "Save")
    page.get_by_role("link", name="Edit").click()
    expect(options(page, "owner")).to_have_text([f"{team} (team)"])
    assert api.get("/jobs", name="new")["items"][0]["owner"] == team


def test_member_shares_a_job_and_makes_the_teams_tokens(page, sign_in, stack, api):
    team = stack.team(api)
    api.job(name="alarm")
    job = api.job(name="orders", run_on_failure="alarm")
    sign_in(api)
    visit(page, f"/jobs/{job['id']}")
    page.get_by_role("link", name="Share with a team").click()
    page.locator("[name=to]").select_option(team["name"])
    press(page, "See what would move")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("listitem")).to_have_text(["Job alarm", "Job orders"])
    assert api.get("/jobs", owner=team["name"])["items"] == []
    press(dialog, "Hand over")

    expect(page.get_by_role("region", name="Schedule")).to_contain_text(team["name"])
    expect(page.get_by_role("link", name="Share with a team")).to_have_count(0)
    page.get_by_role("link", name="Upload tokens").click()
    page.get_by_label("Token's name").fill("acme")
    press(page, "Make token")
    Api(stack.url, dialog.locator("code").first.inner_text()).upload(job, "a.csv")

    visit(page, f"/teams/{team['id']}")
    expect(options(page, "scope")).to_have_text(["A site agent", "Uploads to one job"])
    page.get_by_label("Token's name").fill("clinic")
    page.get_by_label("Scope").select_option("agent")
    press(page, "Make token")
    press(dialog, "Close")
    expect(page.get_by_role("row").filter(has_text="clinic")).to_contain_text(f"by {api.user['name']}")
    expect(page.locator("main .heading .actions > *, main a.button")).to_have_count(0)
    look_over(page, "team")


def test_admin_is_told_what_disabling_ends_and_hands_over_first(page, sign_in, stack, api, outsider, folder):
    job, path = api.job(name="orders", targets=[folder.target()]), f"/users/{api.user['id']}"
    api.job(name="first")
    token = api.post(f"{path}/tokens", {"name": "acme", "scope": "upload", "job_id": job["id"]})["token"]
    sign_in(stack.user("admin"))
    dialog = page.get_by_role("dialog")
    visit(page, f"{path}/edit")
    page.get_by_label("Active").uncheck()
    press(page, "Save")
    expect(dialog).to_contain_text("acme for uploads to orders")
    expect(dialog).to_contain_text("Job first")
    look_over(page, "disabling")
    press(dialog, "Cancel")
    assert api.get("/users/me")["active"]

    visit(page, f"{path}/hand-over")
    page.locator("[name=to]").select_option(outsider.user["name"])
    page.locator("[name=extent]").select_option("chosen")
    press(page, "See what would move")
    expect(page.get_by_text("Tick at least one.")).to_be_visible()
    page.get_by_label("first").check()
    look_over(page, "hand-over")
    press(page, "See what would move")
    press(dialog, "Hand over")
    expect(page.get_by_role("region", name="Owns").get_by_role("listitem")).to_have_text(["Job orders"])

    page.get_by_role("link", name="Hand over").click()
    page.locator("[name=to]").select_option(outsider.user["name"])
    press(page, "See what would move")
    expect(dialog).to_contain_text(f"lent to {outsider.user['name']}: {folder.name}")
    look_over(page, "hand-over-plan")
    press(dialog, "Hand over")
    press(page, "Disable")
    press(dialog, "Disable")

    expect(page.get_by_role("heading", level=1)).to_contain_text("Disabled")
    expect(page.get_by_role("button", name="Make token")).to_have_count(0)
    look_over(page, "disabled-user")
    api.get("/jobs", 401)
    Api(stack.url, token).upload(job, "a.csv")
    press(page, "Enable")
    expect(page.get_by_role("button", name="Make token")).to_be_visible()
