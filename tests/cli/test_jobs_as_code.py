"""Folders of files, pruning, and promoting an export to another installation."""

import json
import re

import pytest
import yaml

from tests.cli.test_client import gpg, secrets  # noqa: F401
from tests.support.api import unique
from tests.support.sshd import keygen
from tests.support.stack import REPOSITORY, Stack

UPLOAD = {"type": "upload"}


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), *servers, ["gateway"]) as stack:
        yield stack


@pytest.fixture
def write(tmp_path):
    def write(name, **setup):
        file = tmp_path / "setup" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(setup))
        return file

    return write


def job(name, **fields):
    return {"name": name, "source": UPLOAD} | fields


def names(api):
    return sorted(each["name"] for each in api.get("/jobs")["items"])


def test_folder_is_one_change_and_each_mistake_names_its_file(packhorse, api, write):
    first = write("a.yaml", jobs=[job("a", run_on_failure="c")])
    second = write("deeper/b.JSON", jobs=[job("b", notify="x")])
    third = write("c.yml", jobs=[job("c"), job("d", typo=1)])
    write(".hidden/e.yaml", jobs=[job("e")])
    write("notes.txt", jobs=[job("f")])

    said = packhorse("apply", first.parent, status=2)

    assert f'{second}: job "b": notify: ' in said and f'{third}: job "d": typo: ' in said
    assert names(api) == []
    write("deeper/b.JSON", jobs=[job("b")])
    write("c.yml", jobs=[job("c")])
    assert "3 created" in packhorse("apply", first.parent, first)
    assert names(api) == ["a", "b", "c"]


def test_files_that_do_not_go_together_are_refused(packhorse, write, tmp_path):
    first, second = (
        write("a.yaml", project="x", jobs=[job("a")]),
        write("b.yaml", project="y", jobs=[job("a")]),
    )
    said = packhorse("apply", first, second, status=2)

    assert f'{second}: job "a": Is also defined in {first}.' in said
    assert f"{second}: project: {first} names the project x." in said
    assert f"{second}: job: Unknown" in packhorse("apply", first, write("b.yaml", job=[]), status=2)
    (tmp_path / "empty").mkdir()
    assert "Holds no .yaml" in packhorse("apply", tmp_path / "empty", "--prune", "--yes", status=2)
    assert "No such file" in packhorse("apply", first, tmp_path / "typo", "--prune", "--yes", status=2)


def test_prune_shows_and_asks(packhorse, api, write):
    project = unique("project")
    packhorse("apply", write("a.yaml", project=project, jobs=[job("a"), job("b")]))
    file = write("a.yaml", project=project, jobs=[job("a"), job("c")])

    assert f"job b ({api.user['name']}'s)" in packhorse("apply", file, "--prune", input="n\n", status=1)
    packhorse("apply", file, "--prune", input="", status=1)
    assert "Add --yes" in packhorse("apply", "-", "--prune", input=file.read_text(), status=2)
    assert "1 deleted" in packhorse("apply", file, "--prune", "--dry-run")
    assert names(api) == ["a", "b"]
    assert "1 created, 0 changed, 1 unchanged, 1 deleted" in packhorse("apply", file, "--prune", input="y\n")
    assert names(api) == ["a", "c"]


def test_prune_names_the_job_for_which_files_wait(packhorse, api, folder, write):
    project = unique("project")
    packhorse("apply", write("a.yaml", project=project, jobs=[job("a"), job("b", targets=[folder.target()])]))
    api.upload(api.get("/jobs", name="b")["items"][0], "a.csv")
    file = write("a.yaml", project=project, jobs=[job("a"), job("c")])

    said = packhorse("apply", file, "--prune", "--yes", status=1)

    assert "Error: The job b can't be deleted. 1 file waits" in said and "--force" in said
    assert names(api) == ["a", "b"]
    packhorse("apply", file, "--prune", "--yes", "--force")
    assert names(api) == ["a", "c"]


def what_the_examples_lack():
    def locked(password):
        return {"type": "zip", "password": password}

    def answered_by(other):
        return [{"name": "t", "connection": "a_b", "path": "in/", "acknowledgement": {"job": other}}]

    sftp = {"type": "sftp", "host": "127.0.0.1", "username": "u", "users": ["finance", "léa"]}
    targets = [
        {"name": "one", "connection": "a-b", "path": "1/", "pack": [locked("hunter2a"), locked("hunter2b")]},
        {"name": "two", "connection": "a-b", "path": "2/{seq}", "pack": [{"type": "pgp", "sign": "made"}]},
        {"name": "${x}", "connection": "a-b", "path": "3/", "pack": [{"type": "zip"}, locked("hunter2c")]},
    ]
    targets[0]["retry"], targets[1]["sequence"] = {"give_up_after": None}, {"start": 7}
    return {
        "users": [
            {"name": "mia", "email": "mia@example.com"},
            {"name": "léa", "active": False},
            {"name": "ola", "role": "auditor"},
        ],
        "teams": [{"name": "finance", "members": ["mia", "léa"]}],
        "connections": [
            sftp
            | {"name": "a-b", "private_key": {"generate": "ed25519"}, "host_keys": ["SHA256:" + "A" * 43]},
            sftp | {"name": "a_b", "password": "hunter2", "paused": True},
            {
                "name": "hook",
                "type": "webhook",
                "url": "http://127.0.0.1/hunter2",
                "secret": "whsec_" + "hunter2x" * 5,
            },
        ],
        "keys": [{"name": "made", "owner": "finance", "generate": {"user_id": "us", "bits": 2048}}],
        "counters": [{"name": "n", "owner": "ola"}],
        "jobs": [
            job("zips", owner="finance", targets=targets, retry={"give_up_after": "1h"}),
            job("zips", owner="mia", source=UPLOAD | {"unpack": [locked("hunter2d")]}),
            job("ping", owner="léa", targets=answered_by("pong")),
            job("pong", owner="léa", targets=answered_by("ping")),
            job("${HOME} $${x}", webhooks=["hook"], blackout={"start": "08:00", "end": "09:00"}),
        ],
    }


def stored(stack):
    """All definitions with their defaults, but for what is the installation's own."""
    own = {"id", "endpoint_id", "next_run_at", "paused", "public_key", "key_fingerprint", "address"}

    def shown(value):
        if isinstance(value, dict):
            return {key: shown(each) for key, each in value.items() if key not in own}
        return [shown(each) for each in value] if isinstance(value, list) else value

    return {
        (plural, each["name"], each.get("owner")): shown(each)
        for plural in ("users", "teams", "connections", "imports", "counters", "jobs")
        for each in stack.admin.get(f"/{plural}", limit=1000)["items"]
    }


def test_export_applies_to_an_empty_installation(packhorse, servers, tmp_path, gpg, secrets):  # noqa: F811
    def on(stack, *arguments, **options):
        return packhorse(*arguments, user=stack.admin, PACKHORSE_URL=stack.url, **options)

    with (
        Stack(tmp_path / "test", *servers, ["gateway"]) as test,
        Stack(tmp_path / "production", *servers, ["gateway"]) as production,
    ):
        on(test, "apply", REPOSITORY / "examples", **secrets)
        test.admin.post("/apply", what_the_examples_lack(), 200)

        exported = on(test, "export")

        assert not re.search("hunter2|PRIVATE KEY|scrypt|argon|paused|timezone: UTC", exported)
        assert "BEGIN PGP PUBLIC KEY" in exported
        variables = yaml.safe_load(exported)["secret_variables"]
        assert variables == sorted(re.findall(r"(?<!\$)\$\{(\w+)\}", exported)) == sorted(set(variables))
        assert {"CONNECTION__MILL_BASTION__PROXY", "JOB__FINANCE__ZIPS__ONE__ZIP_PASSWORD_2"} < set(variables)
        assert "0 created, 0 changed" in on(test, "apply", "-", input=exported)
        said = on(production, "apply", "-", input=exported, status=2)
        assert (
            'connection "mill-bastion": proxy: The environment variable CONNECTION__MILL_BASTION__PROXY'
            in said
        )

        keygen(tmp_path / "key")
        gpg.generate("production")
        values = dict.fromkeys(variables, "a password for production") | {
            "CONNECTION__A_B__PRIVATE_KEY": (tmp_path / "key").read_text(),
            "CONNECTION__HOOK__SECRET": "whsec_" + "A" * 40,
            "CONNECTION__HOOK__URL": "http://127.0.0.1/hook",
            "CONNECTION__LAKE__SAS_TOKEN": secrets["LAKE_SAS_TOKEN"],
            "CONNECTION__MILL_BASTION__PROXY": secrets["PROXY_URL"],
            "KEY__ADMIN__OURS__ARMORED": secrets["OUR_KEY"],
            "KEY__ADMIN__OURS__PASSPHRASE": secrets["OUR_PASSPHRASE"],
            "KEY__FINANCE__MADE__ARMORED": gpg.private("production"),
        }
        values |= {
            f"CONNECTION__{name}__URL": secrets["WAREHOUSE_URL"] for name in ("LEDGER", "SHOP", "WAREHOUSE")
        }
        zip_password = "JOB__MIA__ZIPS__UNZIP_PASSWORD"
        lacking = {name: value for name, value in values.items() if name != zip_password}
        assert f"{zip_password} is not set" in on(
            production, "apply", "-", input=exported, status=2, **lacking
        )

        on(production, "apply", "-", input=exported, **values)

        assert "0 created, 0 changed" in on(production, "apply", "-", input=exported, **values)
        assert on(production, "export") == exported
        assert stored(production) == stored(test)
        part = yaml.safe_load(on(test, "export", "--job", "mill-stock", "--without", "user"))
        assert [each["name"] for each in part["connections"]] == ["mill", "mill-bastion", "stock-lists"]
        assert list(part) == ["secret_variables", "connections", "jobs"]
        assert set(part["secret_variables"]) < set(variables)
