"""Teams, disabling and handing over, from the command line."""

from tests.support.api import Api, unique


def test_admin_makes_a_team_changes_it_and_deletes_it_once_it_owns_nothing(packhorse, stack, api, admin):
    name, me, mate = unique("team"), api.user["name"], stack.user().user["name"]
    assert packhorse("teams") == "No teams.\n"
    packhorse("teams", "add", name, status=4)
    packhorse("teams", "add", name, "--member", mate, "--email", "t@example.com", user=admin)

    assert "not in" in packhorse("teams", "members", name, "--remove", me, user=admin, status=2)
    assert "No user is named x" in packhorse("teams", "members", name, "--add", "x", user=admin, status=2)
    packhorse("teams", "members", name, "--add", me, "--remove", mate, user=admin)
    packhorse("teams", "edit", name, "--email", "", user=admin)

    [team] = packhorse("teams", "list", "--json")["items"]
    assert (team["name"], team["email"], team["members"]) == (name, None, [me])
    assert name in packhorse("users")
    job = api.job(owner=name)
    assert job["name"] in packhorse("teams", "delete", name, "--yes", user=admin, status=1)
    packhorse("teams", "hand-over", name, "--to", me, "--yes", user=admin)
    packhorse("teams", "delete", name, input="y\n", user=admin)
    assert api.get("/teams")["items"] == []


def test_member_makes_and_revokes_a_teams_tokens(packhorse, stack, api):
    team = stack.team(api)["name"]
    api.job(name="orders")
    job = api.job(name="orders", owner=team)

    partner = Api(stack.url, packhorse("teams", "token", team, "--job", "orders").strip())
    assert packhorse("teams", "token", team, "--json")["scope"] == "agent"

    partner.upload(job, "a.csv")
    assert api.user["name"] in packhorse("teams", "tokens", team)
    packhorse("teams", "revoke", team, packhorse("teams", "tokens", team, "--json")["items"][1]["id"])
    partner.upload(job, "b.csv", status=401)


def test_name_that_a_user_and_their_team_both_have_needs_an_owner(packhorse, stack, api):
    team = stack.team(api)["name"]
    own, shared = api.job(name="same"), api.job(name="same", owner=team)

    refusal = packhorse("pause", "same", status=2)
    packhorse("pause", "same", "--owner", team)

    assert all(part in refusal for part in (team, api.user["name"], "--owner"))
    assert [api.get(f"/jobs/{job['id']}")["active"] for job in (own, shared)] == [True, False]
    assert f"{team} has no key named same" in packhorse("keys", "public", "same", "--owner", team, status=2)


def test_hand_over_shows_its_dry_run_and_moves_only_when_agreed(packhorse, stack, api, admin, folder):
    team = stack.team(api)["name"]
    api.job(name="stays")
    api.job(name="moves", targets=[folder.target()])
    command = "users", "hand-over", api.user["name"], "--to", team, "--job", "moves"

    assert "Ask an admin to lend" in packhorse(*command, status=1)
    assert f"Would lend to {team}: {folder.name}" in packhorse(*command, "--dry-run", user=admin)
    assert "  job moves\n" in packhorse(*command, input="n\n", user=admin, status=1)
    assert api.get("/jobs", owner=team)["items"] == []

    assert "Moved" in packhorse(*command, input="y\n", user=admin)
    assert [job["name"] for job in api.get("/jobs", owner=team)["items"]] == ["moves"]


def test_disable_says_first_what_ends_and_what_is_still_owned(packhorse, api, admin):
    me, job = api.user["name"], api.job()
    packhorse("users", "token", me, "--name", "acme", "--job", job["name"])

    told = packhorse("users", "disable", me, input="n\n", user=admin, status=1)
    assert (
        f"acme (upload to {job['name']})" in told and f"  job {job['name']}" in told and "hand-over" in told
    )
    packhorse("jobs")

    assert "disabled" in packhorse("users", "disable", me, "--yes", user=admin)
    packhorse("jobs", status=4)
    assert packhorse("users", "enable", me, "--json", user=admin)["active"]


def test_edit_makes_an_auditor_who_reads_all_and_changes_nothing(packhorse, api, admin, outsider):
    job = outsider.job()
    packhorse("users", "edit", api.user["name"], user=admin, status=2)

    edited = packhorse("users", "edit", api.user["name"], "--role", "auditor", "--json", user=admin)

    assert (edited["role"], edited["email"]) == ("auditor", api.user["email"])
    assert job["name"] in packhorse("jobs", job["name"])
    assert "changes nothing" in packhorse("pause", job["name"], status=4)
