"""Work that is bound by a partner's latency, with one worker and with four."""

import time

from benchmarks.rig import running_stack
from tests.support.far import far_place
from tests.support.waiting import eventually

JOBS, SLOTS, ROUND_TRIP = 32, 2, 0.2


def drain(api, jobs):
    began = time.monotonic()
    for run in [api.trigger(job) for job in jobs]:
        assert api.wait(run)["files"] == 1
    return time.monotonic() - began


if __name__ == "__main__":
    with (
        running_stack(services=("gateway", "scheduler", "transfer-worker"), slots=SLOTS) as stack,
        far_place(stack, api := stack.user(), "sftp", stack.folder / "far", ROUND_TRIP) as far,
    ):
        stack.admin.patch(f"/connections/{far.connection['id']}", {"max_connections": 100})
        far.put("out/a.txt")
        jobs = [api.job(far.source(take="all"), notify="never") for _ in range(JOBS)]
        one = drain(api, jobs)
        for _ in range(3):
            stack.start("transfer-worker")
        eventually(lambda: stack.log("transfer-worker").count("Consuming") == 4)
        four = drain(api, jobs)
    print(f"one worker {one:.1f} s, four {four:.1f} s: {one / four:.2f}x")
    assert one / four >= 3.5
