"""A worker is killed, or frozen and replaced, between each two steps of its work."""

import gzip
import random
import signal

import psutil
import pytest

from tests.counters.helpers import counting, history, query
from tests.support import sftp_stub
from tests.support.far import far_place
from tests.support.waiting import eventually

COURIER = "packhorse.transfer_worker.delivery.courier:Courier"
DELIVERY_STEPS = {
    "named": (f"{COURIER}._save", "after", 3),
    "written": (f"{COURIER}._save", "before", 4),
    "committed": (f"{COURIER}._write", "after", 1),
    "about to rename": ("packhorse.transfer_worker.delivery.placing:rename", "before", 1),
    "renamed": (f"{COURIER}._finish", "before", 1),
    "recorded": (f"{COURIER}._finish", "after", 1),
}
CLEANUP = "packhorse.shared.files.cleanup:Cleanup"
PICKUP_STEPS = {
    "copied": ("packhorse.shared.intake:Intake.commit", "before", 1),
    "committed": ("packhorse.shared.intake:Intake.commit", "after", 1),
    "set aside": (f"{CLEANUP}._set_aside", "after", 1),
    "deleted": (f"{CLEANUP}._dispose", "after", 1),
}


def struck(victim):
    return victim.poll() is not None or victim.status() == psutil.STATUS_STOPPED


def replace(stack, service, step, signal_name="SIGKILL"):
    """Start a worker that is struck at this step, wait for that, and start a sound one."""
    victim = stack.start(service, (*step, signal_name))
    eventually(lambda: struck(victim))
    stack.start(service)
    return victim


def thaw(stack, victim, run):
    victim.send_signal(signal.SIGCONT)
    eventually(lambda: f"Run {run['id']} was taken over" in stack.log("transfer-worker"))


class Consuming(sftp_stub.Files):
    """Takes each file away as it gets its name, so that a second delivery would be seen."""

    def rename(self, path, to):
        super().rename(path, to)
        self.path(to).rename(self.path(b"consumed-%d" % len(self.stub.requests)))


@pytest.mark.parametrize("step", DELIVERY_STEPS)
def test_file_arrives_once_when_the_worker_dies_in_a_delivery(stack, api, new_place, step):
    bank = new_place("sftp")
    job = api.job(targets=[bank.target(if_exists="rename")])
    file = api.upload(job, "pay.txt")

    replace(stack, "transfer-worker", DELIVERY_STEPS[step])

    run = api.last(job, "delivery")
    assert [attempt["error"] and attempt["error"]["code"] for attempt in run["attempts"]] == [
        "worker_lost",
        None,
    ]
    assert (run["files"], bank.contents()) == (1, {"in/pay.txt": b"content"})
    assert api.delivery(file)["evidence"] == ("found" if step == "renamed" else "confirmed")
    assert stack.subjects(job) == ["delivery to bank succeeded"]


@pytest.mark.parametrize("step", ["written", "committed", "renamed"])
def test_packed_file_arrives_once_when_the_worker_dies(stack, api, new_place, step):
    bank = new_place("sftp")
    job = api.job(targets=[bank.target(if_exists="rename", pack=[{"type": "gzip"}])])
    file = api.upload(job, "pay.txt")

    replace(stack, "transfer-worker", DELIVERY_STEPS[step])
    api.settle(job)

    assert [gzip.decompress(content) for content in bank.contents().values()] == [b"content"]
    assert api.delivery(file)["evidence"] == ("found" if step == "renamed" else "confirmed")


@pytest.mark.parametrize("moment", ["before", "after"])
def test_contents_are_released_once_when_the_worker_dies_unpacking(stack, api, folder, moment):
    source = {"type": "upload", "unpack": [{"type": "gzip"}]}
    job = api.job(source, targets=[folder.target(if_exists="rename")])
    api.upload(job, "pay.txt.gz", gzip.compress(b"content"))

    replace(stack, "transfer-worker", ("packhorse.transfer_worker.unpacking:_release", moment, 1))
    api.settle(job)

    assert (api.names(job), folder.contents()) == (["pay.txt.gz", "pay.txt"], {"in/pay.txt": b"content"})


def test_file_that_was_consumed_before_the_worker_died_is_not_sent_again(stack, api, new_place):
    bank = new_place("stub", Consuming)
    job = api.job(targets=[bank.target()], notify="on_error")
    file = api.upload(job, "pay.txt")

    replace(stack, "transfer-worker", DELIVERY_STEPS["renamed"])
    api.settle(job)

    assert (api.delivery(file)["evidence"], list(bank.contents().values())) == ("inferred", [b"content"])
    assert stack.subjects(job) == ["delivery to bank could not be confirmed"]


@pytest.mark.parametrize("step", ["named", "written", "about to rename"])
def test_frozen_worker_that_wakes_sends_and_records_nothing(stack, api, new_place, step):
    bank = new_place("stub", Consuming)
    job = api.job(targets=[bank.target()])
    api.upload(job, "pay.txt")
    victim = replace(stack, "transfer-worker", DELIVERY_STEPS[step], "SIGSTOP")
    run = api.last(job, "delivery")

    thaw(stack, victim, run)

    assert list(bank.contents().values()) == [b"content"]
    assert api.last(job, "delivery") == run


@pytest.mark.parametrize("step", PICKUP_STEPS)
def test_file_is_taken_once_when_the_worker_dies_in_a_pickup(stack, api, folder, partner, step):
    partner.put("out/pay.txt")
    partner.put("out/pay.txt.ok")
    source = partner.source(after_pickup="delete", ready_marker="{name}.ok", required=True)
    job = api.job(source, targets=[folder.target(if_exists="rename")])
    before = stack.stored_copies()
    api.trigger(job)

    replace(stack, "transfer-worker", PICKUP_STEPS[step])

    assert {run["status"] for run in api.settle(job)} == {"succeeded"}
    assert (api.names(job), partner.contents(), folder.contents()) == (
        ["pay.txt"],
        {},
        {"in/pay.txt": b"content"},
    )
    assert len(stack.stored_copies() - before) == 1


def test_frozen_worker_that_wakes_deletes_no_newer_file(stack, api, partner):
    partner.put("out/pay.txt", b"first")
    job = api.job(partner.source(after_pickup="delete"))
    api.trigger(job)
    step = ("packhorse.transfer_worker.protocols.sftp.adapter:SftpEndpoint.run", "before", 7)
    victim = replace(stack, "transfer-worker", step, "SIGSTOP")
    run = api.last(job, "pickup")
    partner.put("out/pay.txt", b"second")

    thaw(stack, victim, run)
    api.run(job)

    assert ([file["size"] for file in api.files(job)], partner.contents()) == ([5, 6], {})


@pytest.mark.parametrize(
    ("step", "signal_name"),
    [
        (("packhorse.import_worker.receipts:Receipts.complete", "after", 1), "SIGKILL"),
        (("packhorse.import_worker.receipts:Receipts.complete", "after", 1), "SIGSTOP"),
        (("packhorse.import_worker.loading:Loader.load", "after", 1), "SIGKILL"),
    ],
    ids=["dies before", "freezes before", "dies after"],
)
def test_rows_load_once_whatever_befalls_the_worker_at_the_commit(
    stack, api, warehouse, orders_import, step, signal_name
):
    api.patch(f"/imports/{api.get('/imports')['items'][0]['id']}", {"max_rejects": 1})
    job = api.job(**{"import": orders_import})
    api.upload(job, "a.csv", b"id,item\n1,oats\nx,hay\n")

    replace(stack, "import-worker", step, signal_name)

    run = api.last(job, "import")
    assert (run["result"]["rows_loaded"], len(api.get(f"/runs/{run['id']}/rejects")["items"])) == (1, 1)
    assert warehouse.sql("TABLE orders") == [(1, "oats")]


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
@pytest.mark.parametrize("kind", ["sftp", "ftp"])
def test_large_file_resumes_after_its_worker_dies_or_freezes(stack, api, exits, tmp_path, kind, signal_name):
    content, far = (
        random.Random(2).randbytes(48 << 20),
        exits.enter_context(far_place(stack, api, kind, tmp_path / "far")),
    )
    stack.admin.patch(f"/connections/{far.connection['id']}", {"timeout": "2s"})
    far.put("out/big.bin", content)
    job = api.job(far.source(), targets=[far.target()])
    api.trigger(job)

    reader = stack.start(
        "transfer-worker", ("packhorse.shared.intake:Intake._checkpoint", "after", 2, signal_name)
    )
    eventually(lambda: struck(reader))
    writer = replace(
        stack,
        "transfer-worker",
        ("packhorse.transfer_worker.delivery.writing:Writing._checkpoint", "after", 1),
        signal_name,
    )
    pickup, delivery = api.settle(job)
    assert (pickup["error"], delivery["error"]) == (None, None)
    if signal_name == "SIGSTOP":
        thaw(stack, reader, pickup)
        thaw(stack, writer, delivery)
    else:
        assert far.relay.counts()["up"] < 1.8 * len(content) > far.relay.counts()["down"]

    assert far.contents("in") == {"big.bin": content}
    assert (pickup["files"], delivery["files"]) == (1, 1)


def test_max_connections_holds_over_all_workers(stack, api, exits, tmp_path):
    far = exits.enter_context(far_place(stack, api, "sftp", tmp_path / "far"))
    stack.admin.patch(f"/connections/{far.connection['id']}", {"max_connections": 2})
    far.put("out/a.txt")
    consuming = stack.log("transfer-worker").count("Consuming")
    for _ in range(3):
        stack.start("transfer-worker")
    eventually(lambda: stack.log("transfer-worker").count("Consuming") == consuming + 3)

    runs = [api.wait(run) for run in [api.trigger(api.job(far.source(settle="200ms"))) for _ in range(10)]]

    attempts = [attempt for run in runs for attempt in run["attempts"]]
    at_once = [sum(a["started_at"] <= b["started_at"] < a["finished_at"] for a in attempts) for b in attempts]
    assert (len(attempts), max(at_once)) == (10, 2) and len({a["worker"] for a in attempts}) > 1


def test_worker_that_dies_after_setting_a_counter_leaves_one_entry(stack, api, warehouse):
    counter = api.post("/counters", {"name": "orders"})
    run = api.trigger(counting(api, query(warehouse, "values (1)"), retry={"delay": "250ms"}))

    replace(stack, "transfer-worker", ("packhorse.shared.db.outcomes:finish", "before", 1))

    assert (len(api.wait(run)["attempts"]), history(api, counter)) == (2, [1])


def test_replaced_worker_cannot_set_a_counter_back(stack, api, warehouse):
    warehouse.sql("CREATE TABLE orders (id integer)")
    counter = api.post("/counters", {"name": "orders"})
    run = api.trigger(counting(api, query(warehouse), retry={"delay": "250ms"}))
    about_to_set = "packhorse.shared.runner.attempt:Attempt.transaction", "before", 1
    victim = stack.start("transfer-worker", (*about_to_set, "SIGSTOP"))
    eventually(lambda: struck(victim))
    warehouse.sql("INSERT INTO orders VALUES (1)")
    stack.start("transfer-worker")
    api.wait(run)

    thaw(stack, victim, run)

    assert history(api, counter) == [1]
