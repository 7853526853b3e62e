"""What POST /apply keeps and prunes, its users and teams, and selections for GET /export."""

import pytest

from gateway.apply.references import Identity
from gateway.apply.variables import for_file
from tests.gateway.test_apply import apply, ftp, job, results, stack  # noqa: F401
from tests.support.api import unique

PRUNE = {"prune": True}
HOST_KEYS, PIN = ["SHA256:" + "A" * 43], "ab" * 32


@pytest.fixture
def project():
    return unique("project")


def deleted(applied):
    return [item["name"] for item in applied["items"] if item["result"] == "deleted"]


def test_pauses_stay_until_the_file_ends_them(admin):
    connection, name = ftp(), unique("job")
    target = {"name": "t", "connection": connection["name"], "path": "in/"}

    def setup(of_job, pause):
        return {"connections": [connection | pause], "jobs": [job(name, targets=[target | pause], **of_job)]}

    apply(admin, **setup({"active": False}, {"paused": True}))

    assert set(results(apply(admin, **setup({}, {}))).values()) == {"unchanged"}
    assert "paused" not in str(admin.get("/export", job=name))
    assert [
        item["changes"] for item in apply(admin, **setup({"active": True}, {"paused": False}))["items"]
    ] == [
        {"paused": {"from": True, "to": False}},
        {"active": {"from": False, "to": True}, "targets.0.paused": {"from": True, "to": False}},
    ]


def test_only_new_jobs_are_created_paused(api):
    apply(api, jobs=[job("old")])

    apply(api, params={"paused": True}, jobs=[job("old"), job("new", active=True)])

    assert {each["name"]: each["active"] for each in api.get("/jobs")["items"]} == {"old": True, "new": False}


@pytest.mark.parametrize(
    ("type", "field", "trusted", "none", "port"),
    [("sftp", "host_keys", HOST_KEYS, [], "22"), ("ftpes", "certificate_sha256", PIN, None, "21")],
)
def test_trust_is_kept_only_for_the_same_server(admin, type, field, trusted, none, port):
    connection = ftp(type=type, host="localhost", password="p")

    def after(**edit):
        apply(admin, connections=[connection | {field: trusted}])
        apply(admin, connections=[connection | edit])
        return admin.get("/connections", name=connection["name"])["items"][0][field]

    assert after() == after(host="LocalHost", port=port, username="other") == trusted
    assert after(host="127.0.0.1") == after(port=2222) == after(**{field: none}) == none


def test_disabled_user_stays_so_until_the_file_says_otherwise(admin):
    user = {"name": unique("user")}
    apply(
        admin, teams=[{"name": unique("team"), "members": [user["name"]]}], users=[user | {"active": False}]
    )

    assert apply(admin, users=[user])["items"][0]["result"] == "unchanged"
    assert apply(admin, users=[user | {"active": True}])["items"][0]["changes"]["active"]["to"] is True


def test_admin_does_not_lock_themselves_out_and_only_admins_write_people(stack, api):  # noqa: F811
    admin = stack.user("admin")
    me = {"name": admin.user["name"]}

    assert set(apply(admin, 422, users=[me | {"role": "member"}])["errors"]) == {"users.0.role"}
    assert set(apply(admin, 422, users=[me | {"role": "admin", "active": False}])["errors"]) == {
        "users.0.active"
    }
    assert set(apply(admin, 422, users=[{"name": "x", "password": "p"}])["errors"]) == {"users.0.password"}
    apply(api, 403, users=[{"name": api.user["name"], "role": "admin"}])
    apply(api, 403, teams=[{"name": "mine", "members": [api.user["name"]]}])


def test_prune_deletes_in_order_and_spares_people_and_all_that_is_not_the_projects(admin, project):
    hop, shared, team = ftp(type="sftp", password="p"), ftp(), unique("team")
    far = hop | {"name": unique("far"), "via": hop["name"]}
    stays, by_hand, theirs = (job(unique("job"), owner=team) for _ in range(3))
    goes = [
        job("first", owner=team, run_on_success="second"),
        job("second", owner=team, targets=[{"name": "t", "connection": far["name"], "path": "in/"}]),
    ]
    people = {"teams": [{"name": team}], "users": [{"name": unique("user")}]}
    connections = [hop, far | {"users": [team]}, shared]
    apply(admin, project=project, connections=connections, jobs=[stays, *goes], **people)
    apply(admin, project=f"{project}-2", connections=[shared], jobs=[theirs])
    admin.post("/jobs", by_hand)

    pruned = apply(admin, params=PRUNE, project=project, jobs=[stays])

    assert deleted(pruned) == ["first", "second", far["name"], hop["name"]]
    assert len(admin.get("/jobs", owner=team)["items"]) == 3
    assert deleted(apply(admin, params=PRUNE, project=f"{project}-2", jobs=[theirs])) == [shared["name"]]


def test_copy_of_a_project_does_not_prune_another_owners(api, outsider, admin, project):
    apply(api, project=project, jobs=[job("a")])

    assert deleted(apply(outsider, params=PRUNE, project=project, jobs=[job("b")])) == []
    assert deleted(apply(admin, params=PRUNE, project=project, jobs=[job(unique("c"))])) == []
    assert deleted(apply(api, params=PRUNE, project=project, jobs=[job("d")])) == ["a"]


def test_prune_needs_a_project_with_something_in_it(api, project):
    apply(api, project=project, jobs=[job()])

    assert "name the project" in apply(api, 422, PRUNE, jobs=[job("b")])["detail"]
    assert "define nothing" in apply(api, 422, PRUNE, project=project)["detail"]


def test_prune_deletes_what_was_shown_or_nothing(api, project):
    apply(api, project=project, jobs=[job("a"), job("b")])
    shown = apply(api, params=PRUNE | {"dry_run": True}, project=project, jobs=[job("a")])
    apply(api, project=project, jobs=[job("c")])

    apply(api, 409, PRUNE | {"confirm": shown["confirm"]}, project=project, jobs=[job("a")])

    assert len(api.get("/jobs")["items"]) == 3


def test_prune_refuses_what_is_in_use_and_a_rename_that_would_send_again(api, folder, project):
    flow = {"source": folder.source(), "targets": [folder.target()]}
    apply(api, project=project, jobs=[job("old", **flow), job("next")])
    api.job(name="by hand", run_on_failure="next")

    assert "the job by hand" in apply(api, 409, PRUNE, project=project, jobs=[job("old", **flow)])["detail"]
    renamed = apply(api, 422, PRUNE, project=project, jobs=[job("new", **flow), job("next")])
    assert "that the job old has sent" in renamed["detail"]


def test_pruned_job_makes_way_for_one_that_removes_the_same_files(api, folder, project):
    source = folder.source(after_pickup="delete")
    apply(api, project=project, jobs=[job("old", source=source)])

    applied = apply(api, params=PRUNE, project=project, jobs=[job("new", source=source)])

    assert results(applied) == {"new": "created", "old": "deleted"}


def test_jobs_that_remove_the_same_files_are_refused_but_may_swap_folders(api, folder):
    def taking(**paths):
        return [job(name, source=folder.source(path, after_pickup="delete")) for name, path in paths.items()]

    apply(api, jobs=taking(a="out/1/*", b="out/2/*"))

    assert set(results(apply(api, jobs=taking(a="out/2/*", b="out/1/*"))).values()) == {"changed"}
    for path in ("out/**/*", "out/2/*.csv"):
        assert set(apply(api, 422, jobs=taking(c=path, a="out/2/*"))["errors"]) == {"jobs.0.source.path"}


def test_selection_brings_what_it_refers_to_and_no_defaults(stack, api, admin, folder):  # noqa: F811
    owner, first = api.user["name"], unique("job")
    second = job("b", source={"type": "agent", "path": "/out/*"}, targets=[folder.target()])
    apply(
        api,
        counters=[{"name": "n"}],
        jobs=[job(first, run_on_success="b"), second | {"os_user": "x"}, job("c")],
    )

    def listed(**selection):
        return {
            key: [each["name"] for each in items]
            for key, items in admin.get("/export", **selection).items()
            if items
        }

    assert listed(job=first) == {
        "users": [owner],
        "connections": [folder.target()["connection"]],
        "jobs": ["b", first],
    }
    assert listed(owner=owner, kind="counter", without="user") == {"counters": ["n"]}
    assert listed(owner=owner)["jobs"] == ["b", "c", first]
    assert api.get("/export", job="b")["jobs"] == [second | {"owner": owner}]
    assert "typo" in admin.get("/export", 422, job=[first, "typo"])["detail"]
    api.get("/export", 422, owner="admin")
    assert stack.user("auditor").get("/export", variables=True) == admin.get("/export", variables=True)


def test_names_that_look_alike_get_variables_of_their_own():
    names = ["a-b", "a_b", "A-B", "a b", "a--b", "à-b", "東", "西", "a-b-"]

    variables = [for_file(Identity("connection", None, name), {}, ["sas_token"])[1][0] for name in names]

    assert len(set(variables)) == len(names)
    assert variables[0] == "CONNECTION__A_B__SAS_TOKEN"
    assert all(each.isascii() and each.isidentifier() for each in variables)


def test_file_that_disagrees_with_a_hand_over_makes_no_second_job(api, admin, outsider, folder, project):
    pulling = job("pull", source=folder.source(), targets=[folder.target()], owner=api.user["name"])
    counter = {"name": "n", "owner": api.user["name"]}
    apply(admin, project=project, jobs=[pulling], counters=[counter])
    admin.post(f"/users/{api.user['id']}/hand-over", {"to": outsider.user["name"]}, 200)

    assert "belongs to someone else" in apply(api, 422, jobs=[pulling])["detail"]
    for stale in ({"jobs": [pulling]}, {"counters": [counter]}):
        refusal = apply(admin, 422, {"prune": True}, project=project, **stale)
        assert f"belongs to {outsider.user['name']}" in refusal["detail"]
    assert api.get("/jobs")["items"] == []
    assert results(apply(api, params={"force": True}, jobs=[pulling])) == {"pull": "created"}


def test_target_that_replaces_a_paused_one_begins_paused(api, folder):
    apply(api, jobs=[job(targets=[folder.target(paused=True)])])

    apply(api, jobs=[job(targets=[folder.target("other/", "other")])])

    assert api.get("/jobs")["items"][0]["targets"][0]["paused"]


def test_role_and_members_stay_unless_the_file_has_them(admin):
    user, team = {"name": unique("mia")}, {"name": unique("team")}
    apply(admin, users=[user | {"role": "auditor"}], teams=[team | {"members": [user["name"]]}])

    assert set(results(apply(admin, users=[user], teams=[team])).values()) == {"unchanged"}
    assert team in admin.get("/export", kind="team", without="user")["teams"]


def test_apply_names_the_jobs_that_it_would_stop(api, admin, folder):
    running = api.job(targets=[folder.target()])
    lent_to_nobody = {"name": folder.name, "type": "local", "root": str(folder.root)}

    [warning] = apply(admin, params={"dry_run": True}, connections=[lent_to_nobody])["warnings"]

    assert running["name"] in warning and folder.name in warning
