"""A pause that comes while a pickup is half done."""

import pytest

from tests.pauses.helpers import parked
from tests.support.waiting import eventually


@pytest.mark.parametrize("point", ["before_set_aside", "after_set_aside"])
def test_a_clean_up_that_was_owed_before_a_pause_is_done_after_it(stack, admin, api, folder, point):
    path = f"/connections/{folder.connection['id']}"
    folder.put("out/a.csv")
    job = api.job(folder.source(after_pickup="delete"))
    worker = stack.start("transfer-worker", (point, "SIGKILL"))
    run = api.trigger(job)
    eventually(lambda: worker.poll() is not None)

    admin.patch(path, {"paused": True})
    stack.start("transfer-worker")
    parked(stack, job)
    assert folder.contents()
    admin.patch(path, {"paused": False})

    assert api.wait(run)["status"] == "succeeded"
    assert (api.names(job), folder.contents()) == (["a.csv"], {})
