"""The examples of reports and bulk actions, run as they are written."""

import pytest

from tests.support.reports import backdate, rows_of
from tests.support.stack import Stack
from tests.test_docs import blocks, run_shell, shell


@pytest.fixture(scope="module")
def stack(servers, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("manual"), *servers, ["gateway"]) as stack:
        yield stack


def test_reports_and_answering_an_audit(stack, api, tmp_path):
    job = api.job()
    for name, day in (("march.xml", "2026-03-15"), ("april.xml", "2026-04-15")):
        backdate(stack, api.upload(job, name), day)
    examples = blocks("docs/reports.md", "sh") + blocks("docs/guides/answer-an-audit.md", "sh")

    assert "report files" in shell(stack, "".join(examples), tmp_path)

    for report in ("march.csv", "march-utc.csv", "transfers.csv"):
        assert [row["name"] for row in rows_of((tmp_path / report).read_bytes())] == ["march.xml"]


def test_skipping_and_resending_many_files(stack, api, folder):
    job = api.job(name="payments", targets=[folder.target()])
    for name in ("statement-1.xml", "statement-2.xml", "other.xml"):
        backdate(stack, api.upload(job, name), "2026-05-01")
    [by_command] = [each for each in blocks("docs/guides/when-a-partner-is-down.md", "sh") if "skip" in each]

    [done] = run_shell(stack, blocks("docs/bulk-actions.md", "sh")[0])
    told = shell(stack, by_command)

    assert (done["chosen"], done["dry_run"]) == (2, False)
    assert "1 would be skipped" in told and "2 would be queued" in told
