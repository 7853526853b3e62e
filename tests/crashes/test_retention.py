import pytest

from scheduler import retention
from shared.definitions.durations import parse_duration
from shared.store import Store
from tests.counters.helpers import counting, history, query, value
from tests.crashes.test_dying_workers import replace, thaw


@pytest.fixture
def expire(stack):
    stack.start("transfer-worker")
    stack.start("import-worker")
    return lambda keep_for="0s": retention.expire(
        stack.database, Store(str(stack.store)), parse_duration(keep_for)
    )


def has_copy(api, file):
    return {200: True, 410: False}[api.http.get(f"/files/{file['id']}/content").status_code]


def test_old_file_loses_its_copy_and_keeps_its_trail(stack, api, folder, expire):
    job = api.job(targets=[folder.target()], notify="never")
    file = api.upload(job, "a.txt")
    api.settle(job)
    [row] = stack.sql("SELECT store_key FROM files WHERE id = %s", file["id"])
    expire("1h")
    assert has_copy(api, file) and api.runs(job)

    expire()

    assert not has_copy(api, file) and row["store_key"] not in stack.stored_copies()
    assert (api.delivery(file)["status"], api.runs(job)) == ("delivered", [])
    api.post(f"/files/{file['id']}/resend", {"target": "bank"}, 410)


def test_file_that_waits_or_failed_is_kept(api, folder, orders_import, expire):
    held = api.job(targets=[folder.target(schedule={"type": "manual"})])
    broken = api.job(**{"import": orders_import})
    files = [api.upload(held, "a.txt"), api.upload(broken, "bad.csv", b"id,item\nx,y\n")]
    packed = api.job({"type": "upload", "unpack": [{"type": "zip"}]})
    files.append(api.upload(packed, "bad.zip"))
    api.settle(broken)
    api.settle(packed)

    expire()

    assert all(has_copy(api, file) for file in files)


def test_file_still_at_its_source_is_remembered_after_its_copy_has_gone(api, folder, expire):
    folder.put("out/a.txt")
    job = api.job(folder.source())
    api.run(job)

    expire()

    assert not has_copy(api, api.files(job)[0])
    assert api.run(job)["files"] == 0


def test_counter_loses_its_old_history_and_keeps_its_value(api, warehouse, expire):
    counter = api.post("/counters", {"name": "orders"})
    job = counting(api, query(warehouse, "values (1)"))
    api.run(job)
    api.edit(job, source={"sql": "values (1), (2)"})
    api.run(job)
    expire("1h")
    assert history(api, counter) == [2, 1]

    expire()

    assert (value(api, counter), history(api, counter)) == (2, [2])


def test_copy_that_cannot_be_removed_stops_no_other_and_is_tried_again(stack, api, expire):
    job = api.job(notify="never")
    for number in range(5):
        api.upload(job, f"{number}.txt")
    keys = sorted(row["store_key"] for row in stack.sql("SELECT * FROM files WHERE job_id = %s", job["id"]))
    [stuck] = stack.store.glob(f"*/{keys[0]}")
    stuck.unlink()
    stuck.mkdir()

    expire()

    assert (stack.stored_copies() & set(keys), api.runs(job)) == ({keys[0]}, [])
    stuck.rmdir()
    stuck.touch()
    expire()
    assert not stuck.exists()


def test_copy_that_a_replaced_worker_writes_on_waking_is_removed(stack, api, folder):
    store = Store(str(stack.store))
    folder.put("out/a.txt")
    job = api.job(folder.source())
    api.trigger(job)
    victim = replace(stack, "transfer-worker", "before_copy", "SIGSTOP")
    run = api.last(job, "pickup")
    retention.expire(stack.database, store, parse_duration("1h"))
    before = stack.stored_copies()
    thaw(stack, victim, run)
    [late] = stack.stored_copies() - before

    retention.expire(stack.database, store, parse_duration("0s"))

    assert late not in stack.stored_copies()
