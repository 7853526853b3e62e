"""The commands for mailboxes, against the real services."""

import paramiko
import pytest
import yaml

from tests.support.api import unique
from tests.support.mailboxes import PASSWORD
from tests.support.waiting import eventually


def test_list_and_details(packhorse, api, mailbox, folder):
    api.job(mailbox.source("in/*.csv", ready_marker="{name}.done"))
    api.job(targets=[mailbox.target(collect_within="1d")])

    printed = packhorse("mailboxes", "details", mailbox.name)

    assert f"Port: {mailbox.port}\nUser name: {mailbox.username}\n" in printed
    assert "Upload to: /in, with names like *.csv" in printed and "Collect from: /out" in printed
    assert "upload a marker named <the file's name>.done" in printed
    assert f"[127.0.0.1]:{mailbox.port} {mailbox.host_keys[0]}" in printed
    assert mailbox.username in packhorse("mailboxes") == packhorse("mailboxes", "list")
    assert [each["id"] for each in packhorse("mailboxes", "--json")["items"]] == [mailbox.id]
    assert "no mailbox named" in packhorse("mailboxes", "details", folder.name, status=2)


def test_files_are_listed_as_text_and_removed_only_if_confirmed(packhorse, mailbox):
    mailbox.put("\x1b[2Jodd.txt")
    mailbox.wait_until_quiet()

    printed = packhorse("mailboxes", "files", mailbox.name)

    assert "No job takes this name." in printed and "odd.txt" in printed and "\x1b" not in printed
    [entry] = packhorse("mailboxes", "files", mailbox.name, "--json")["items"]
    packhorse("mailboxes", "remove", mailbox.name, entry["id"] + 1, "--yes", status=2)
    packhorse("mailboxes", "remove", mailbox.name, entry["id"], input="n\n", status=1)
    assert len(mailbox.names()) == 1
    packhorse("mailboxes", "remove", mailbox.name, entry["id"], input="y\n")
    assert mailbox.names() == []


def test_list_that_is_cut_short_says_so(packhorse, mailbox):
    mailbox.put("a")
    mailbox.put("b")

    assert "A higher --limit" in packhorse("mailboxes", "files", mailbox.name, "--limit", 1)
    assert "--limit" not in packhorse("mailboxes", "files", mailbox.name)


def test_trail_gives_the_time_of_collection(packhorse, api, mailbox):
    job = api.job(targets=[mailbox.target()])
    file = api.upload(job, "a.csv")
    api.settle(job)
    mailbox.get("out/a.csv")

    assert "(collected at 2" in packhorse("trail", file["id"])


def test_logins(packhorse, mailbox):
    with mailbox.transport() as transport, pytest.raises(paramiko.AuthenticationException):
        transport.auth_password(mailbox.username, "not the password")

    with mailbox.session():
        connected = packhorse("mailboxes", "logins", mailbox.name, "--connected")

    assert "With an SSH key" in connected and "refused" not in connected
    assert "The password was wrong." in packhorse("mailboxes", "logins", mailbox.name)


def test_offered_file_does_not_read_as_delivered(packhorse, api, mailbox):
    job = api.job(targets=[mailbox.target()])
    api.upload(job, "a.csv")
    api.settle(job)

    printed = packhorse("files")

    assert "offered" in printed and "not collected yet" in printed and "delivered" not in printed
    mailbox.get("out/a.csv")
    eventually(lambda: "collected at" in packhorse("files"))


def test_mailbox_is_applied_and_exported_and_keeps_its_password(packhorse, admin, mailbox, tmp_path):
    name, file = unique("globex"), tmp_path / "setup.yaml"
    connection = {"name": name, "type": "mailbox", "username": name, "password": PASSWORD, "quota": "5MB"}
    source = {"type": "mailbox", "connection": name, "path": "in/*"}
    job = {"name": name, "source": source, "targets": [mailbox.target(collect_within="1d")]}
    file.write_text(yaml.safe_dump({"connections": [connection], "jobs": [job]}))
    packhorse("apply", file, user=admin)

    exported = yaml.safe_load(packhorse("export", user=admin))

    own = {
        kind: [each for each in exported[kind] if each["name"] == name] for kind in ("connections", "jobs")
    }
    assert own["connections"][0]["password"].startswith("${") and "argon2" not in str(exported)
    file.write_text(yaml.safe_dump(own | {"secret_variables": exported["secret_variables"]}))
    outcomes = packhorse("apply", file, "--json", user=admin)["items"]
    assert [each["result"] for each in outcomes] == ["unchanged", "unchanged"]
    with mailbox.transport() as transport:
        transport.auth_password(name, PASSWORD)
        assert transport.is_authenticated()
    assert "10GiB" in packhorse("connections", "types", "mailbox")
