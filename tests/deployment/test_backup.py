"""Runs the manual's commands for backup and restore."""

import subprocess

import pytest

from tests.support.stack import Stack, create_database
from tests.support.waiting import eventually
from tests.test_docs import blocks

SERVICES = ("gateway", "scheduler", "transfer-worker")


@pytest.fixture
def stack(servers, tmp_path):
    with Stack(tmp_path / "stack", *servers, SERVICES) as stack:
        yield stack


def run_manual(stack, program, folder):
    [script] = [block for block in blocks("docs/deployment.md", "sh") if program in block]
    subprocess.run(["bash", "-ec", script], env=stack.environment(), cwd=folder, check=True)


def test_a_restore_sends_what_waited_at_the_backup_and_nothing_earlier(
    stack, api, partner, servers, tmp_path
):
    job = api.job(targets=[partner.target(schedule={"type": "manual"})])
    early = api.upload(job, "early.csv", b"early")
    api.run(job, target="bank")
    api.upload(job, "waiting.csv", b"waiting")
    skipped = api.upload(job, "skipped.csv")
    run_manual(stack, "pg_dump", tmp_path)
    api.run(job, target="bank")
    for path in (partner.root / "in").iterdir():
        path.unlink()
    stack.kill(*stack.started)
    stack.started.clear()

    stack.settings |= {
        "database_url": create_database(servers[0]),
        "store_url": tmp_path / "new-store",
        "queue_prefix": stack.settings["queue_prefix"] + "-new",
        "secret_key": (tmp_path / "backup/secret-key").read_text(),
    }
    run_manual(stack, "pg_restore", tmp_path)
    stack.start("gateway")
    eventually(stack._is_ready)
    api.post(f"/files/{skipped['id']}/skip", {"target": "bank"}, 200)
    stack.start("scheduler")
    stack.start("transfer-worker")

    assert api.run(job, target="bank")["status"] == "succeeded"
    assert partner.contents() == {"in/waiting.csv": b"waiting"}
    assert api.http.get(f"/files/{early['id']}/content").content == b"early"
