"""A worker is killed, or frozen and replaced, between each two steps of its work."""

import signal

import psutil
import pytest

from tests.support import sftp_stub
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


def replace(stack, service, step, signal_name="SIGKILL"):
    """Start a worker that is struck at this step, wait for that, and start a sound one."""
    victim = stack.start(service, (*step, signal_name))
    eventually(lambda: victim.poll() is not None or victim.status() == psutil.STATUS_STOPPED)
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


@pytest.mark.parametrize("when", ["before", "after"])
def test_rows_load_once_when_the_worker_dies_around_its_record(stack, api, warehouse, orders_import, when):
    job = api.job(**{"import": orders_import})
    api.upload(job, "a.csv", b"id,item\n1,oats\n")

    replace(stack, "import-worker", ("packhorse.import_worker.queries:finish_load", when, 1))

    assert api.last(job, "import")["result"]["rows_loaded"] == 1
    assert warehouse.sql("TABLE orders") == [(1, "oats")]
