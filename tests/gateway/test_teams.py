"""Teams, auditors, and what becomes of people's jobs when they leave or change roles."""

import httpx
import pytest

from tests.gateway.belongings import AGENT, public_key
from tests.support.api import Api, unique
from tests.support.flows import act, reach
from tests.support.waiting import eventually

PASSWORD = "long enough to pass"


@pytest.fixture
def mate(stack):
    return stack.user()


@pytest.fixture
def team(stack, api, mate):
    return stack.team(api, mate)


@pytest.fixture
def shared_folder(admin, folder, team):
    admin.patch(f"/connections/{folder.connection['id']}", {"users": [team["name"]]})
    return folder


def edit(admin, user, status=200, **changes):
    return admin.patch(f"/users/{user.user['id']}", changes, status)


def hand_over(by, user, to, status=200, **options):
    return by.post(f"/users/{user.user['id']}/hand-over", {"to": to, **options}, status)


def token_of(stack, by, holder, **fields):
    return Api(stack.url, by.post(f"{holder}/tokens", {"name": unique("t"), **fields})["token"])


def moved(reply):
    return sorted((item["kind"], item["name"]) for item in reply["items"])


class TestTeams:
    def test_members_share_its_jobs_until_they_leave(self, api, admin, mate, outsider, team, shared_folder):
        job = api.job(owner=team["name"], targets=[shared_folder.target()])

        reach(mate, mate.upload(job, "a"), status="delivered")
        assert mate.edit(job, notify="never")["owner"] == team["name"]
        assert mate.get("/users/me")["teams"] == [team["name"]]
        assert mate.get(f"/connections/{shared_folder.connection['id']}")["users"] == [team["name"]]
        outsider.job(status=403, owner=team["name"])

        admin.patch(f"/teams/{team['id']}", {"members": [api.user["name"]]})
        for path in ("/jobs", "/files", "/runs", "/connections", "/teams"):
            assert mate.get(path)["items"] == []

    def test_its_job_uses_only_what_is_lent_to_it_or_owned_by_it(self, api, team, folder):
        api.post("/keys", {"name": "mine", "armored": public_key()})
        sealed = folder.target(pack=[{"type": "pgp", "key": "mine"}])

        assert (
            "may use no connection"
            in api.job(status=422, owner=team["name"], targets=[folder.target()])["detail"]
        )
        assert "has no key" in api.job(status=422, owner=team["name"], targets=[sealed])["detail"]

    def test_member_may_use_its_connection_in_a_job_of_their_own(self, mate, shared_folder):
        job = mate.job(targets=[shared_folder.target()])

        reach(mate, mate.upload(job, "a"), status="delivered")

    def test_only_an_admin_takes_a_job_away_from_it(self, api, admin, team):
        job = api.edit(api.job(), owner=team["name"])

        api.edit(job, 403, owner=api.user["name"])
        admin.edit(job, owner=api.user["name"])

    def test_mail_goes_to_its_address_or_else_its_active_members(self, stack, api, admin, mate, team):
        job = api.job(owner=team["name"])

        def readers_of_an_upload():
            before = len(stack.mail.received)
            api.upload(job, unique("a"))
            stack.mails(job)
            return sorted(to for to, mail in stack.mail.received[before:] if job["name"] in mail["Subject"])

        assert readers_of_an_upload() == sorted([api.user["email"], mate.user["email"]])
        edit(admin, mate, active=False)
        assert readers_of_an_upload() == [api.user["email"]]
        admin.patch(f"/teams/{team['id']}", {"email": "payments@example.com"})
        assert readers_of_an_upload() == ["payments@example.com"]

    def test_a_teammate_approves_but_not_the_one_who_made_the_token(self, stack, api, mate, team):
        job = api.job(owner=team["name"], checks=[{"type": "approval"}])
        partner = token_of(stack, api, f"/teams/{team['id']}", scope="upload", job_id=job["id"])
        file = reach(api, partner.upload(job, "pay"), status="held")

        act(api, "release", file, 403)
        act(mate, "release", file)

    def test_its_agent_runs_its_jobs_and_outlasts_whoever_set_it_up(self, stack, api, admin, mate, team):
        job = api.job({"type": "agent", "path": "/srv/out/*"}, owner=team["name"])
        agent, own_agent = (
            token_of(stack, api, holder, scope="agent")
            for holder in (f"/teams/{team['id']}", f"/users/{api.user['id']}")
        )
        api.post(f"/teams/{team['id']}/tokens", {"name": "all"}, 422)
        run = api.trigger(job)
        own_agent.post("/agent/claims", AGENT, 204)

        edit(admin, api, active=False)

        assert agent.post("/agent/claims", AGENT, 200)["run_id"] == run["id"]
        mate.edit(job, active=False)

    def test_name_is_no_users_or_teams_in_any_case(self, api, admin, team):
        for path in ("/users", "/teams"):
            for name in (api.user["name"], team["name"]):
                admin.post(path, {"name": name.upper()}, 409)
        admin.post("/teams", {"name": unique("t"), "members": [team["name"]]}, 422)
        admin.get(f"/users/{team['id']}", 404)
        admin.get(f"/teams/{api.user['id']}", 404)
        admin.call("PUT", f"/users/{team['id']}/password", 404, json={"password": PASSWORD})

    def test_it_is_deleted_only_once_it_owns_nothing(self, api, admin, team):
        job = api.job(owner=team["name"])
        assert job["name"] in admin.delete(f"/teams/{team['id']}", 409)["detail"]

        admin.post(f"/teams/{team['id']}/hand-over", {"to": api.user["name"]}, 200)

        admin.delete(f"/teams/{team['id']}")
        assert api.get("/users/me")["teams"] == []


class TestDisabling:
    def test_every_way_in_ends_at_once_and_stays_ended(self, stack, api, admin):
        admin.call("PUT", f"/users/{api.user['id']}/password", 204, json={"password": PASSWORD})
        proof = {"name": api.user["name"], "password": PASSWORD}
        with httpx.Client(base_url=f"{stack.url}/api/v1") as browser:
            assert browser.post("/session", json=proof).is_success

            edit(admin, api, active=False)

            assert (browser.get("/jobs").status_code, browser.post("/session", json=proof).status_code) == (
                401,
                401,
            )
            admin.post(f"/users/{api.user['id']}/tokens", {"name": "t"}, 409)
            edit(admin, api, active=True)
            api.get("/jobs", 401)
            assert browser.get("/jobs").status_code == 401 and browser.post("/session", json=proof).is_success

    def test_jobs_go_on_and_the_admins_get_their_mail(self, stack, api, admin, folder):
        folder.put("out/a")
        job = api.job(folder.source(), targets=[folder.target()])

        edit(admin, api, active=False)
        admin.run(admin.edit(job, notify="always"))

        assert list(folder.contents("in")) == ["a"]
        assert (len(stack.mails(job)), len(stack.mails(job, "admin@example.com"))) == (0, 1)
        assert "disabled" in admin.job(status=422, owner=api.user["name"])["detail"]


@pytest.mark.parametrize("role", ["member", "auditor", "monitor"])
def test_admins_jobs_go_on_in_any_other_role(stack, admin, folder, new_place, role):
    owner, unused = stack.user("admin"), new_place()
    job = owner.job(targets=[folder.target()])

    edit(admin, owner, role=role)

    reach(admin, admin.upload(admin.edit(job, notify="never"), "a"), status="delivered")
    assert owner.user["name"] not in admin.get(f"/connections/{unused.connection['id']}")["users"]
    [loan, *_] = admin.get("/audit", resource="connection", resource_id=folder.connection["id"])["items"]
    assert owner.user["name"] in loan["changes"]["users"]["to"]


class TestHandOver:
    def test_everything_moves_and_goes_on_working(
        self, stack, api, admin, mate, folder, warehouse, orders_import
    ):
        api.post("/keys", {"name": "bank", "armored": public_key()})
        api.post("/counters", {"name": "n"})
        answers, gone = api.job(name="answers"), api.job()
        old_file = api.upload(gone, "old")
        api.delete(f"/jobs/{gone['id']}")
        target = folder.target(pack=[{"type": "pgp", "key": "bank"}], acknowledgement={"job": "answers"})
        job = api.job(name="pay", targets=[target], run_on_failure="answers", **{"import": orders_import})
        partner = token_of(
            stack, api, f"/users/{api.user['id']}", name="erp", scope="upload", job_id=job["id"]
        )

        planned = hand_over(admin, api, mate.user["name"], dry_run=True)
        assert mate.get("/jobs")["items"] == []
        done = hand_over(admin, api, mate.user["name"])
        admin.delete(f"/users/{api.user['id']}")

        assert done == planned | {"dry_run": False}
        assert moved(done) == [
            ("counter", "n"),
            ("import", "orders"),
            ("job", "answers"),
            ("job", "pay"),
            ("key", "bank"),
            ("token", "erp"),
        ]
        assert done["lent"] == sorted([folder.name, warehouse.name])
        assert mate.edit(job, notify="never")["targets"] == job["targets"]
        file = reach(mate, partner.upload(job, "a.csv", b"id,item\n1,oats\n"), acknowledgement="awaited")
        mate.upload(answers, "a.ack")
        reach(mate, file, acknowledgement="accepted", status="delivered")
        assert warehouse.sql("TABLE orders") == [(1, "oats")]
        assert mate.get(f"/files/{old_file['id']}")["name"] == "old"

    def test_name_that_both_have_moves_nothing(self, api, admin, mate):
        for user, name in ((api, "same"), (api, "other"), (mate, "same")):
            user.job(name=name)

        assert "the job same" in hand_over(admin, api, mate.user["name"], 409)["detail"]
        assert len(api.get("/jobs")["items"]) == 2

    def test_connection_that_was_taken_back_is_not_lent_again(self, api, admin, mate, folder):
        api.job(targets=[folder.target()])
        admin.patch(f"/connections/{folder.connection['id']}", {"users": []})

        assert hand_over(admin, api, mate.user["name"])["lent"] == []

    def test_member_shares_a_job_with_all_that_is_tied_to_it(
        self, api, admin, mate, team, warehouse, orders_import
    ):
        api.job(name="alone")
        api.job(name="alarm")
        api.job(name="also-loads", **{"import": orders_import})
        api.job(name="loads", run_on_failure="alarm", **{"import": orders_import})
        hand_over(api, api, mate.user["name"], 403)
        hand_over(api, api, team["name"], 422, jobs=["absent"])
        assert warehouse.name in hand_over(api, api, team["name"], 409, jobs=["loads"])["detail"]
        admin.patch(f"/connections/{warehouse.connection['id']}", {"users": [team["name"]]})

        hand_over(api, api, team["name"], jobs=["loads"])

        assert sorted(job["name"] for job in mate.get("/jobs")["items"]) == ["alarm", "also-loads", "loads"]
        assert len(mate.get("/imports")["items"]) == 1

    def test_agent_goes_on_under_the_new_owner(self, stack, api, admin, team):
        job = api.job({"type": "agent", "path": "/srv/out/*"})
        agent = token_of(stack, api, f"/users/{api.user['id']}", scope="agent")
        assert (
            "needs a site agent"
            in hand_over(api, api, team["name"], jobs=[job["name"]], dry_run=True)["warnings"][0]
        )

        hand_over(admin, api, team["name"])
        edit(admin, api, active=False)
        run = admin.trigger(job)

        assert agent.post("/agent/claims", AGENT, 200)["run_id"] == run["id"]
        admin.edit(job, active=False)


def test_auditor_reads_trails_but_is_offered_nothing_and_sees_no_content(stack, api, folder, orders_import):
    auditor = stack.user("auditor")
    job = api.job(targets=[folder.target(schedule={"type": "manual"})], **{"import": orders_import})
    file = reach(api, api.upload(job, "a.csv", b"id,item\n1,private\n"), status="waiting")
    import_id = api.get("/imports")["items"][0]["id"]
    preview = api.wait(api.post(f"/imports/{import_id}/preview", {"file_id": file["id"]}, 202))
    assert "private" in str(preview)

    assert auditor.get(f"/files/{file['id']}")["actions"] == []
    assert "private" not in str(auditor.get(f"/runs/{preview['id']}"))
    [state] = eventually(lambda: auditor.get("/overview/jobs", id=job["id"])["items"])
    assert not any(each["actions"] for each in (state, *state["steps"]))
    assert "changes nothing" in auditor.get(f"/files/{file['id']}/content", 403)["detail"]
