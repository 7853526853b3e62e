import pytest

from tests.support.api import unique

SFTP = {"type": "sftp", "host": "127.0.0.1", "username": "dana", "password": "secret"}


def check(api, connection):
    return api.wait(api.post(f"/connections/{connection['id']}/check", status=202))


def test_secrets_are_encrypted_appear_in_no_reply_and_survive_an_edit(stack, admin, api, partner):
    key = partner.server.identity_file.read_text().splitlines()[3]

    edited = admin.patch(f"/connections/{partner.connection['id']}", {"timeout": "1 min"})

    assert (edited["secrets"], edited["timeout"]) == (["private_key"], "1m")
    assert key not in f"{edited} {admin.get('/connections')} {stack.sql('TABLE connections')}"
    assert check(api, edited)["status"] == "succeeded"


def test_check_shows_the_offered_key_so_that_it_can_be_trusted(admin, api, new_place):
    partner = new_place("sftp", settings={"host_keys": []})
    partner.put("hello.txt")

    refused = check(api, partner.connection)
    assert (refused["error"]["code"], refused["result"]["host_key"]) == (
        "host_key_mismatch",
        partner.server.host_key,
    )

    admin.patch(f"/connections/{partner.connection['id']}", {"host_keys": [refused["result"]["fingerprint"]]})
    assert check(api, partner.connection)["result"]["entries"] == ["hello.txt"]


def test_check_tries_once(api, partner, warehouse):
    partner.server.stop()

    assert [attempt["error"]["code"] for attempt in check(api, partner.connection)["attempts"]] == [
        "unreachable"
    ]
    assert check(api, warehouse.connection)["result"]["server_version"]


@pytest.mark.parametrize(
    ("document", "field"),
    [
        (SFTP | {"host": "sftp://example.com"}, "host"),
        (SFTP | {"port": 0}, "port"),
        (SFTP | {"password": None}, "password"),
        (SFTP | {"private_key": "ssh-ed25519 AAAA"}, "private_key"),
        (SFTP | {"host_keys": ["trust me"]}, "host_keys.0"),
        (SFTP | {"temp_dir": "../tmp"}, "temp_dir"),
        (SFTP | {"users": ["nobody at all"]}, "users"),
        ({"type": "local", "root": "relative"}, "root"),
        ({"type": "local", "root": "/"}, "root"),
        ({"type": "postgres", "url": "mysql://127.0.0.1/db"}, "url"),
        ({"type": "postgres", "url": "postgresql://me:se@cret@127.0.0.1/db"}, "url"),
        ({"type": "webhook", "url": "http://127.0.0.1/", "secret": "short"}, "secret"),
        ({"type": "carrier pigeon"}, "type"),
    ],
)
def test_bad_connection_is_refused_when_saved(admin, document, field):
    problem = admin.post("/connections", document | {"name": unique("bad")}, 422)

    assert list(problem["errors"]) == [field] and "cret" not in problem["detail"].removeprefix("secret")


def test_local_root_may_not_lie_in_the_store(stack, admin):
    admin.post("/connections", {"name": unique("spy"), "type": "local", "root": f"{stack.store}/00"}, 422)


def test_connection_in_use_can_neither_go_nor_become_a_database(admin, api, folder, warehouse):
    job, path = api.job(folder.source()), f"/connections/{folder.connection['id']}"
    admin.delete(path, 409)
    admin.patch(path, {"type": "postgres", "url": warehouse.url}, 422)

    api.delete(f"/jobs/{job['id']}")

    admin.delete(path)
