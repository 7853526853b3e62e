import pytest

from tests.support.flows import act, reach
from tests.support.waiting import eventually

ROWS = b"id,item\n1,oats\n"


@pytest.fixture
def follower(api, folder):
    return api.job(folder.source("next/*"))


def follower_runs(stack, api, follower):
    eventually(lambda: not stack.sql("SELECT FROM pending_successes WHERE is_due"))
    return api.runs(follower)


def test_it_runs_once_after_every_target_and_the_import(stack, api, folder, follower, orders_import):
    for name in "ab":
        folder.put(f"out/{name}.csv", ROWS)
    targets = [folder.target(), folder.target("late/", "late", schedule={"type": "manual"})]
    job = api.job(
        folder.source(), targets=targets, run_on_success=follower["name"], **{"import": orders_import}
    )

    pickup = api.run(job)
    assert follower_runs(stack, api, follower) == []
    api.run(job, target="late")
    api.run(job)

    [run] = follower_runs(stack, api, follower)
    assert (run["trigger"], run["parent_id"]) == ("success", pickup["id"])


def test_it_waits_for_a_failed_load_to_be_put_right(stack, api, follower, warehouse, orders_import):
    job = api.job(run_on_success=follower["name"], **{"import": orders_import})
    file = reach(api, api.upload(job, "a.csv", b"id,item\nx,oats\n"), status="failed")
    api.settle(job)
    assert follower_runs(stack, api, follower) == []

    warehouse.sql("ALTER TABLE orders ALTER id TYPE text")
    act(api, "reimport", file, 202)

    eventually(lambda: api.runs(follower))


@pytest.mark.parametrize(
    ("contents", "runs"), [([b""], 0), ([b"", b"pay"], 1)], ids=["none-went", "one-went"]
)
def test_discarded_file_no_longer_keeps_it_waiting(stack, api, folder, follower, contents, runs):
    for number, content in enumerate(contents):
        folder.put(f"out/{number}", content)
    checks = [{"type": "size", "min": 1}]
    job = api.job(folder.source(), checks=checks, targets=[folder.target()], run_on_success=follower["name"])
    api.run(job)
    assert follower_runs(stack, api, follower) == []

    act(api, "discard", *api.get("/files", job_id=job["id"], status="held")["items"])

    assert len(follower_runs(stack, api, follower)) == runs


def test_cycle_through_either_field_is_refused(api, follower):
    job = api.job(run_on_success=follower["name"])

    for field in ("run_on_success", "run_on_failure"):
        assert "cycle" in api.edit(follower, 422, **{field: job["name"]})["errors"][field][0]
    assert job["name"] in api.delete(f"/jobs/{follower['id']}", 409)["detail"]
