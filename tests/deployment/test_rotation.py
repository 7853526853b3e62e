import pytest

from shared.crypto.secrets import Vault
from shared.errors import Failure
from tests.cli.up_process import packhorse
from tests.support.mailboxes import Mailbox, is_listening
from tests.support.seven_zip import opened_by_7zip
from tests.support.stack import Stack
from tests.support.waiting import eventually

OLD, NEW, LOST = "o" * 32, "n" * 32, "l" * 32


@pytest.fixture
def stack(servers, tmp_path):
    with Stack(tmp_path / "stack", *servers, ("gateway", "scheduler"), secret_key=OLD) as stack:
        yield stack


def rotate(stack):
    return packhorse(
        "rotate-secrets", DATABASE_URL=stack.settings["database_url"], SECRET_KEY=f"{NEW}, {OLD}"
    )


def test_first_key_seals_and_any_key_opens():
    vault, secrets = Vault(f"{NEW},{OLD}"), {"password": "hunter2"}
    assert vault.open(Vault(OLD).seal(secrets)) == Vault(NEW).open(vault.seal(secrets)) == secrets
    with pytest.raises(Failure):
        Vault(OLD).open(vault.seal(secrets))


def test_after_rotation_a_worker_logs_in_with_the_new_key_alone(stack, api, partner):
    partner.put("out/a.csv")

    assert rotate(stack).returncode == 0

    stack.start("transfer-worker", secret_key=NEW)
    assert api.wait(api.trigger(api.job(partner.source())))["files"] == 1


def test_after_rotation_a_zip_gets_its_password_with_the_new_key_alone(stack, api, folder, tmp_path):
    job = api.job(targets=[folder.target(pack=[{"type": "zip", "password": "sesame"}])])

    assert rotate(stack).returncode == 0

    stack.start("transfer-worker", secret_key=NEW)
    api.upload(job, "a.csv", b"1")
    api.settle(job)
    assert opened_by_7zip(tmp_path, folder.contents()["in/a.csv.zip"], "sesame") == b"1"


def test_after_rotation_the_sftp_server_has_the_same_host_keys_and_passwords(stack, api, tmp_path):
    first = stack.start("sftp-server")
    eventually(lambda: is_listening(stack.sftp_port))
    mailbox = Mailbox(stack, api, tmp_path / "partner")
    stack.kill(first)

    assert rotate(stack).returncode == 0

    stack.start("sftp-server", secret_key=NEW)
    eventually(lambda: is_listening(stack.sftp_port))
    mailbox.sftp("ls")  # It knows only the former host keys.
    with mailbox.transport() as transport:
        transport.auth_password(mailbox.username, mailbox.password)
        assert transport.is_authenticated()


def test_rotation_covers_any_table_with_secrets_and_names_the_rows_that_it_cannot_open(stack):
    good, lost = Vault(OLD).seal({"a": "b"}), Vault(LOST).seal({})
    stack.sql("CREATE TABLE later (name text, secrets bytea)")
    stack.sql("INSERT INTO later VALUES ('lost', %s), ('good', %s), ('none', NULL)", lost, good)

    outcome = rotate(stack)

    assert outcome.returncode == 1 and "opens lost (in later)." in outcome.stderr
    now = {row["name"]: row["secrets"] for row in stack.sql("TABLE later")}
    assert (Vault(NEW).open(now["good"]), now["lost"], now["none"]) == ({"a": "b"}, lost, None)
