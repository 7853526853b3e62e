"""`paused` and `paused_until` in the API."""

from tests.support.api import unique

LATER, EARLIER = "2999-01-01T06:00:00+00:00", "2001-01-01T06:00:00Z"


def pause_of(reply):
    return reply["paused"], reply["paused_until"]


def new_connection(stack, api, tmp_path):
    return stack.lend({"name": unique("folder"), "type": "local", "root": str(tmp_path)}, api)


def test_a_connection_keeps_its_pause_until_an_edit_mentions_it(stack, api, admin, tmp_path):
    connection = new_connection(stack, api, tmp_path)
    path = f"/connections/{connection['id']}"
    assert pause_of(connection) == (False, None)

    assert pause_of(admin.patch(path, {"paused_until": "2999-01-01T06:00"})) == (True, LATER)
    assert pause_of(admin.patch(path, {"name": unique("renamed")})) == (True, LATER)
    assert pause_of(admin.patch(path, admin.get(path))) == (True, LATER)
    assert pause_of(admin.patch(path, admin.get(path) | {"paused": False})) == (False, None)
    assert pause_of(admin.patch(path, {"paused": True})) == (True, None)
    assert pause_of(admin.patch(path, {"paused_until": EARLIER})) == (False, None)
    assert "paused_until" in admin.patch(path, {"paused": False, "paused_until": LATER}, 422)["errors"]
    assert "paused_until" in admin.patch(path, {"paused_until": "soon"}, 422)["errors"]


def test_a_list_of_targets_that_does_not_mention_a_pause_keeps_it(stack, api, admin, tmp_path):
    target = {"name": "bank", "connection": new_connection(stack, api, tmp_path)["name"], "path": "in/"}
    job = api.job(timezone="Etc/GMT-1", targets=[target | {"paused_until": "2999-01-01T07:00"}])
    assert pause_of(job["targets"][0]) == (True, LATER)

    job = api.edit(job, targets=[target | {"name": "other", "path": "other/"}, target])
    assert [pause_of(each) for each in job["targets"]] == [(False, None), (True, LATER)]

    job = api.edit(job, targets=[job["targets"][0], target | {"paused": False}])
    assert pause_of(job["targets"][1]) == (False, None)
    entry = admin.get("/audit", resource="job", resource_id=job["id"])["items"][0]
    assert entry["changes"]["targets.1.paused"] == {"from": True, "to": False}
