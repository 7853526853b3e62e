"""The examples of the pages about people, leavers and rotation."""

import re

import paramiko
import pytest

from tests.support.api import Api
from tests.support.gnupg import GnuPG
from tests.support.sftp_stub import PASSWORD, Gate, SftpStub
from tests.support.stack import Stack
from tests.test_docs import blocks, shell

ROTATION = "docs/guides/rotate-a-password-or-key.md"


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(
        tmp_path_factory.mktemp("people"), *servers, ("gateway", "scheduler", "transfer-worker")
    ) as stack:
        yield stack


def example(stack, having, home, **variables):
    """Runs the one block of the guide to rotation that has this text."""
    [script] = [each for each in blocks(ROTATION, "sh") if having in each]
    return shell(stack, script, home, **variables)


def test_sharing_an_installation(stack, admin):
    add, *rest = blocks("docs/people.md", "sh")
    shell(stack, add)
    admin.job(name="wages", owner="dana")

    output = shell(stack, "".join(rest))

    assert "Would move to treasury:\n  job wages" in output
    assert admin.get("/teams", name="treasury")["items"][0]["members"] == ["dana"]
    assert {user["name"] for user in admin.get("/users", role="auditor")["items"]} == {"mia", "otto"}


def test_someone_leaves_and_her_partner_goes_on_uploading(stack, admin, api, folder):
    job = api.job(targets=[folder.target()])
    made = api.post(
        f"/users/{api.user['id']}/tokens", {"name": "acme", "scope": "upload", "job_id": job["id"]}
    )
    admin.patch(f"/users/{api.user['id']}", {"name": "lena"})
    stack.team(name="logistics")

    output = shell(stack, "".join(blocks("docs/guides/when-someone-leaves.md", "sh")))
    Api(stack.url, made["token"]).upload(job, "a.csv")
    admin.settle(job)

    assert re.search(r"MADE BY.*\n.*acme.*lena", output)
    assert list(folder.contents("in")) == ["a.csv"]
    api.get("/jobs", 401)
    shell(stack, "packhorse delete user lena --yes")


def test_new_password_and_new_host_key(stack, admin, exits, tmp_path):
    old, new = (exits.enter_context(SftpStub(tmp_path / name)) for name in ("old", "new"))
    path = f"/connections/{admin.post('/connections', old.connection('initech', password='stale'))['id']}"
    [fingerprint] = new.connection("any")["host_keys"]

    assert "initech works." in example(stack, "NEW_PASSWORD", tmp_path, NEW_PASSWORD=PASSWORD)

    example(stack, ".host_keys +", tmp_path, FINGERPRINT=fingerprint)
    for server in (old, new):
        admin.patch(path, {"port": server.port})
        shell(stack, "packhorse connections check initech")
    example(stack, "{host_keys: [", tmp_path, FINGERPRINT=fingerprint)
    assert admin.get(path)["host_keys"] == [fingerprint]


def test_new_ssh_key(stack, admin, exits, tmp_path):
    class TakesTheNewKey(Gate):
        def get_allowed_auths(self, username):
            return "publickey"

        def check_auth_publickey(self, username, key):
            is_new = key.get_base64() in (tmp_path / "new-key.pub").read_text()
            return paramiko.AUTH_SUCCESSFUL if is_new else paramiko.AUTH_FAILED

    partner = exits.enter_context(SftpStub(tmp_path / "partner", gate=TakesTheNewKey))
    admin.post(
        "/connections", partner.connection("vandelay", password=None, private_key={"generate": "ed25519"})
    )

    example(stack, "ssh-keygen", tmp_path)

    assert "vandelay works." in example(stack, "private_key", tmp_path)


def test_openpgp_keys_overlap(stack, admin, folder, tmp_path, tmp_path_factory):
    old = admin.post(
        "/keys", {"name": "ours-2030", "generate": {"user_id": "Old <old@example.com>", "bits": 2048}}
    )
    source = {"type": "upload", "unpack": [{"type": "pgp", "key": "ours-2030"}]}
    job = admin.job(source, name="statements", targets=[folder.target()])
    (tmp_path / "ours-2030.asc").write_text(old["public"])

    with GnuPG(tmp_path_factory.mktemp("gpg")) as gpg:

        def send(name, key):
            sealed = gpg.run(
                "--encrypt", "--recipient-file", str(tmp_path / f"{key}.asc"), input=name.encode()
            )
            admin.upload(job, f"{name}.pgp", sealed)
            admin.settle(job)

        example(stack, "keys generate", tmp_path)
        send("a", "ours-2030")
        send("b", "ours-2031")
        example(stack, "delete key", tmp_path)
        send("c", "ours-2031")

    assert sorted(folder.contents("in")) == ["a", "b", "c"]
    assert [key["name"] for key in admin.get("/keys")["items"]] == ["ours-2031"]


def test_tokens_overlap(stack, admin, tmp_path):
    team = stack.team(name="purchasing")
    job = admin.job(name="orders", owner="purchasing")
    old = admin.post(
        f"/teams/{team['id']}/tokens", {"name": "initech", "scope": "upload", "job_id": job["id"]}
    )

    new = example(stack, "--expires", tmp_path).strip()
    Api(stack.url, old["token"]).upload(job, "a")
    example(stack, "revoke", tmp_path, OLD_ID=str(old["id"]))

    Api(stack.url, old["token"]).upload(job, "b", status=401)
    Api(stack.url, new).upload(job, "c")
