"""The examples of the pages on jobs as code, promotion and moving from cron, run as they are written."""

import pytest
import yaml

from tests.support.sftp_stub import SftpStub
from tests.support.stack import Stack
from tests.test_docs import blocks, folder_at, job_named, leading_to, replaced, shell, without_settling


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(
        tmp_path_factory.mktemp("manual"), *servers, ["gateway", "scheduler", "transfer-worker"]
    ) as stack:
        yield stack


def test_folder_is_applied_pruned_and_exported(stack, tmp_path):
    page = "docs/jobs-as-code.md"
    [setup], (_, apply, prune, export) = blocks(page, "yaml"), blocks(page, "sh")
    (file := tmp_path / "finance/jobs.yaml").parent.mkdir()

    file.write_text(setup)
    assert "4 created" in shell(stack, apply, tmp_path)
    file.write_text(setup.rpartition("  - <<")[0])
    assert "deleted    job receipts" in shell(stack, f"echo y | {prune}", tmp_path)
    shell(stack, export, tmp_path)

    assert yaml.safe_load((tmp_path / "finance.yaml").read_text()) == {
        "teams": [{"name": "finance", "email": "finance@example.com"}],
        "jobs": [
            {
                "name": "invoices",
                "owner": "finance",
                "timezone": "Europe/London",
                "source": {"type": "upload"},
            }
        ],
    }


def test_promoting_to_production(stack, servers, exits, tmp_path):
    page, bureau = "docs/guides/promote-to-production.md", exits.enter_context(SftpStub(tmp_path / "bureau"))
    (exported, host), (export, apply, start) = blocks(page, "yaml"), blocks(page, "sh")
    test, file = (
        exits.enter_context(Stack(tmp_path / "test", *servers, ["gateway"])),
        tmp_path / "payroll.yaml",
    )
    file.write_text(exported)
    shell(test, "packhorse apply payroll.yaml", tmp_path, CONNECTION__BUREAU__PASSWORD="for test")

    shell(stack, export, tmp_path, TEST_URL=test.url, TEST_TOKEN=test.admin.token)
    assert yaml.safe_load(file.read_text()) == yaml.safe_load(exported)
    file.write_text(
        replaced(exported, {"  host: test.bureau.example.com\n": f"{host}  port: {bureau.port}\n"})
    )
    apply = replaced(apply, {"sftp.example.com": "127.0.0.1"})
    shell(stack, apply, tmp_path, PRODUCTION_URL=stack.url, PRODUCTION_TOKEN=stack.admin.token)
    assert not job_named(stack, "payroll")["active"]
    assert "bureau works." in shell(stack, f"echo y | {start}", tmp_path)

    assert job_named(stack, "payroll")["active"]
    assert "3 unchanged" in shell(stack, "packhorse apply payroll.yaml", tmp_path, BUREAU_HOST="127.0.0.1")


def test_moving_from_cron_sends_no_old_file(stack, partner, tmp_path):
    page, server = "docs/guides/move-from-cron.md", partner.server
    [setup], (apply, switch, send) = blocks(page, "yaml"), blocks(page, "sh")
    reports = folder_at(tmp_path / "reports")
    reports.put("old.csv")
    reports.put("../.ssh/globex", server.identity_file.read_bytes())
    ours = {"/srv/reports": reports.root, "username: reports": f"username: {server.username}"}
    (tmp_path / "reports.yaml").write_text(without_settling(replaced(setup, leading_to(server) | ours)))

    assert shell(stack, apply, tmp_path).endswith("globex works.\n")
    shell(stack, switch, tmp_path)
    assert partner.contents() == {}
    reports.put("new.csv")

    assert "new.csv" in shell(stack, send, tmp_path)
    assert partner.contents() == {"inbox/new.csv": b"content"}
