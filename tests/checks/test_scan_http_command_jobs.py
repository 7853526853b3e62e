"""Jobs whose checks read each file, through the API."""

import shutil

import pytest

from tests.support.check_service import CheckService
from tests.support.clamd import VIRUS, VIRUS_NAME, Clamd
from tests.support.stack import REPOSITORY, Stack
from tests.support.waiting import eventually

PAYMENTS = (REPOSITORY / "examples/commands/payments-sample.xml").read_bytes()


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return shutil.copytree(REPOSITORY / "examples/commands", tmp_path_factory.mktemp("operator") / "commands")


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory, commands):
    services = ("gateway", "scheduler", "transfer-worker")
    with Stack(tmp_path_factory.mktemp("checked"), *servers, services, commands_dir=commands) as stack:
        yield stack


@pytest.fixture
def checked_job(api, folder):
    def checked_job(check, files):
        for name, content in files.items():
            folder.put(f"out/{name}", content)
        job = api.job(folder.source(), checks=[check], targets=[folder.target()], notify="never")
        api.trigger(job)
        return job

    return checked_job


def holds_once_delivered(api, job, folder, files):
    eventually(lambda: (folder.root / "in").exists() and set(files) <= set(folder.contents("in")))
    eventually(lambda: any(file["hold"] for file in api.files(job)))
    api.settle(job)
    assert folder.contents("in") == files
    return {file["name"]: file["hold"] for file in api.files(job) if file["hold"]}


def failed_check(api, job):
    return eventually(lambda: [run for run in api.runs(job, kind="checks") if run["error"]])[0]


def test_scan_holds_a_virus_and_lets_the_rest_go(api, folder, scanner, checked_job):
    job = checked_job({"type": "scan", "connection": scanner["name"]}, {"a.exe": VIRUS, "b.xml": PAYMENTS})

    [hold] = holds_once_delivered(api, job, folder, {"b.xml": PAYMENTS}).values()

    assert (hold["code"], hold["message"]) == (
        "infected",
        f"The scanner {scanner['name']} found {VIRUS_NAME}.",
    )


def test_file_waits_while_the_scanner_is_down(stack, api, folder, checked_job, tmp_path):
    clamd = Clamd(tmp_path / "clamd")
    scanner = stack.lend(clamd.connection(), api)
    job = checked_job({"type": "scan", "connection": scanner["name"]}, {"b.xml": PAYMENTS})

    assert failed_check(api, job)["error"]["code"] == "unreachable"
    assert folder.contents("in") == {}

    with clamd:
        eventually((folder.root / "in/b.xml").exists)


def test_file_waits_until_the_service_gives_a_verdict(stack, api, folder, checked_job):
    with CheckService(200, b"No cost centre") as service:
        connection = stack.lend(service.connection(authorization="Bearer sesame"), api)
        job = checked_job({"type": "http", "connection": connection["name"]}, {"a.xml": PAYMENTS})
        assert "answered 200 OK" in failed_check(api, job)["error"]["message"]

        service.status = 422
        hold = eventually(lambda: api.files(job)[0]["hold"])
        service.status = 204
        folder.put("out/b.xml", b"good")
        api.trigger(job)

        assert holds_once_delivered(api, job, folder, {"b.xml": b"good"}) == {"a.xml": hold}
    assert hold["message"].endswith("refused it: No cost centre")
    headers, _ = service.requests[-1]
    assert (headers["Authorization"], headers["Packhorse-Job"]) == ("Bearer sesame", job["name"])


def test_command_holds_invalid_xml_whatever_its_name(api, folder, checked_job):
    check = {"type": "command", "program": "check-xml-schema", "args": ["payments.xsd"]}
    job = checked_job(check, {"--help": PAYMENTS.replace(b"EUR", b"euro"), "$(exit 1) b.xml": PAYMENTS})

    holds = holds_once_delivered(api, job, folder, {"$(exit 1) b.xml": PAYMENTS})

    assert holds["--help"]["code"] == "refused"
    assert "line 7: element currency" in holds["--help"]["message"]


def test_command_that_hangs_on_one_file_holds_up_no_other(api, folder, commands, checked_job):
    (commands / "moody").write_text("#!/bin/sh\ngrep -q good || sleep 100\n")
    (commands / "moody").chmod(0o755)
    job = checked_job({"type": "command", "program": "moody", "timeout": "1s"}, {"a": b"bad", "b": b"good"})

    assert "was stopped after 1s" in failed_check(api, job)["error"]["message"]

    eventually((folder.root / "in/b").exists)
    assert folder.contents("in") == {"b": b"good"}


def test_no_local_connection_may_reach_the_commands(admin, commands):
    for root in (commands, commands.parent, commands / "below"):
        problem = admin.post("/connections", {"name": "programs", "type": "local", "root": str(root)}, 422)

        assert "overlaps" in problem["errors"]["root"][0]
