import pytest

from tests.support.api import Api, unique


def test_member_cannot_refer_to_anothers_things(api, outsider, folder, warehouse, orders_import):
    theirs = api.job()
    references = {
        "source.connection": {"source": folder.source()},
        "targets.0.connection": {"targets": [folder.target()]},
        "import": {"import": orders_import},
        "run_on_failure": {"run_on_failure": theirs["name"]},
    }

    for field, fields in references.items():
        assert list(outsider.job(status=422, **fields)["errors"]) == [field]
    document = {"name": "mine", "connection": warehouse.name, "table": "orders", "mode": "append"}
    assert list(outsider.post("/imports", document, 422)["errors"]) == ["connection"]


def test_only_an_admin_writes_users_and_connections_or_sets_another_owner(admin, api, outsider, folder):
    api.post("/users", {"name": unique("x")}, 403)
    api.patch(f"/users/{api.user['id']}", {"role": "admin"}, 403)
    api.post("/connections", {"name": unique("x"), "type": "local", "root": "/srv"}, 403)
    api.patch(f"/connections/{folder.connection['id']}", {"root": "/"}, 403)
    api.job(owner=outsider.user["name"], status=403)

    job = admin.job(owner=api.user["name"])

    assert api.get(f"/jobs/{job['id']}")["owner"] == api.user["name"]


def test_admin_cannot_give_a_member_a_job_on_a_connection_that_is_not_lent(admin, outsider, folder):
    assert "source.connection" in admin.job(folder.source(), 422, owner=outsider.user["name"])["errors"]


def test_token_is_shown_once_stored_hashed_and_can_be_revoked(stack, api):
    tokens = f"/users/{api.user['id']}/tokens"
    token = api.post(tokens, {"name": "script"})
    script = Api(stack.url, token["token"])
    assert script.get("/users/me") == api.user
    assert token["token"] not in f"{api.get(tokens)} {stack.sql('TABLE tokens')}"

    api.delete(f"{tokens}/{token['id']}")

    script.get("/users/me", 401)


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer wrong", "Basic dTpw", b"Bearer \xe9"])
def test_request_without_a_good_token_is_a_401(api, header):
    del api.http.headers["Authorization"]

    reply = api.http.get("/jobs", headers={"Authorization": header} if header else {})

    assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_blackout_is_for_admins_and_a_members_edit_keeps_it(admin, api):
    job, blackout = api.job(), {"start": "22:00", "end": "02:00"}
    admin.edit(job, blackout=blackout)

    api.edit(job, 403, blackout={"start": "01:00", "end": "01:01"})
    edited = api.edit(job, notify="never", blackout=None)

    assert "blackout" not in edited and "blackout" not in api.get("/jobs")["items"][0]
    assert admin.get(f"/jobs/{job['id']}")["blackout"] == blackout


def test_user_goes_only_once_nothing_of_theirs_is_left(admin, api):
    job, user = api.job(), f"/users/{api.user['id']}"
    admin.delete(user, 409)

    api.delete(f"/jobs/{job['id']}")
    admin.delete(user)

    api.get("/jobs", 401)
