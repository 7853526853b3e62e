"""What an import worker keeps of the files that it has read. It lives for months."""

import psutil
import pytest

from tests.support.stack import Stack
from tests.support.waiting import eventually

WIDE_ROWS = b"id,item,notes\n" + b"1,oats,%s\n" % (b"x" * 800_000) * 12


@pytest.fixture
def stack(servers, tmp_path):
    """With a worker of its own, whose memory no earlier file has stretched."""
    with Stack(tmp_path, *servers, ("gateway", "scheduler", "import-worker")) as stack:
        yield stack


@pytest.mark.parametrize("last_row", [b"", b"one,oats,x\n"], ids=["loaded", "refused"])
def test_memory_stays_level_from_file_to_file(stack, api, orders_import, last_row):
    job, worker = api.job(**{"import": orders_import}), psutil.Process(stack.processes["import-worker"].pid)
    mebibytes = []
    for number in range(8):
        api.upload(job, f"{number}.csv", WIDE_ROWS + last_row)
        eventually(lambda: not stack.sql("SELECT FROM loads WHERE finished_at IS NULL"))
        mebibytes.append(worker.memory_info().rss >> 20)

    assert [row["status"] for row in stack.sql("SELECT status FROM loads")] == 8 * [
        "failed" if last_row else "loaded"
    ]
    assert mebibytes[-1] - max(mebibytes[:2]) < 50, mebibytes
