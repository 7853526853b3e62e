"""After a restore: counts that have gone back, and files that were held before the targets."""

import pytest

from tests.deployment.test_restores import MANUAL, SERVICES, dump, load
from tests.support.stack import Stack
from tests.support.waiting import eventually


@pytest.fixture
def stack(servers, tmp_path):
    with Stack(tmp_path / "stack", *servers, SERVICES) as stack:
        yield stack


@pytest.fixture
def api(stack):
    """It puts up with the faults that services log while their tables are replaced."""
    return stack.user()


def restore(stack, file):
    load(stack, file)
    return eventually(lambda: stack.admin.http.get("/pause").json().get("review"))


def test_count_that_has_gone_back_must_be_set_before_resuming(stack, api, folder, tmp_path):
    job = api.job(targets=[folder.target("{seq}-{name}")])
    dump(stack, tmp_path / "dump")
    api.upload(job, "a")
    api.settle(job)

    review = restore(stack, tmp_path / "dump")

    assert [(each["next_seq"], each["is_set"]) for each in review["numbers"]] == [(1, False)]
    assert f"{job['name']}, bank: 1 is next" in stack.packhorse("maintenance", "off", status=1)
    stack.packhorse("maintenance", "number", job["name"], "--target", "bank", "--next", 2)
    stack.packhorse("maintenance", "off")
    api.upload(job, "b")
    api.settle(job)
    assert set(folder.contents()) == {"1-a", "2-b"}


def test_daily_count_is_listed_for_each_day_whose_files_wait(stack, api, folder, tmp_path):
    job = api.job(targets=[folder.target("{date}-{seq}", sequence={"reset": "daily"}, schedule=MANUAL)])
    api.upload(job, "a")
    stack.sql("UPDATE files SET arrived_at = '2020-02-03 12:00Z'")
    dump(stack, tmp_path / "dump")

    earlier, today = restore(stack, tmp_path / "dump")["numbers"]

    number = "maintenance", "number", job["name"], "--target", "bank", "--next"
    stack.packhorse(*number, 5, "--day", earlier["day"])
    assert f"bank on {today['day']}: 1 is next" in stack.packhorse("maintenance", "off", status=1)
    stack.packhorse(*number, 1)
    stack.packhorse("maintenance", "off")
    api.run(job, target="bank")
    assert set(folder.contents()) == {"2020-02-03-5"}


def test_held_files_are_listed_and_one_that_is_skipped_cannot_be_released(stack, api, folder, tmp_path):
    job = api.job(targets=[folder.target(match=["*.xml"])], checks=[{"type": "size", "min": 2}])
    small, _ = api.upload(job, "small.xml", b"a"), api.upload(job, "odd.txt")
    api.settle(job)
    dump(stack, tmp_path / "dump")
    api.post(f"/files/{small['id']}/release", {}, 200)
    api.settle(job)

    steps = restore(stack, tmp_path / "dump")["steps"]["items"]

    assert [(each["name"], each["step"], each["status"]) for each in steps] == [
        ("small.xml", "checks", "held"),
        ("odd.txt", "routing", "held"),
    ]
    assert "held at routing" in stack.packhorse("maintenance", "status")
    said = stack.packhorse("maintenance", "skip", job["name"], "--file", small["id"])
    assert "given up before the targets: 1." in said
    api.post(f"/files/{small['id']}/release", {}, 409)
    assert [file["status"] for file in api.files(job)] == ["skipped", "held"]
