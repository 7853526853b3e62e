"""No unchecked file leaves, no hold goes untold and no answer is lost, whichever process dies."""

import signal

import pytest

from tests.crashes.test_dying_workers import strike, struck, thaw
from tests.support.flows import act, look, outcomes, reach
from tests.support.waiting import eventually

SMALL = {"type": "size", "max": "10B"}
LARGE = b"x" * 11


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
@pytest.mark.parametrize("point", ["after_check", "after_check_record"])
def test_each_file_is_checked_once_and_each_hold_told_once(stack, api, folder, point, signal_name):
    job = api.job(checks=[SMALL, {"type": "duplicate"}], targets=[folder.target()], notify="on_error")
    for name, content in {"good": b"pay", "large": LARGE, "again": b"pay"}.items():
        api.upload(job, name, content)
    victim = strike(stack, point, signal_name)
    assert folder.contents() == {}

    stack.start("transfer-worker")
    api.settle(job)
    if signal_name == "SIGSTOP":
        thaw(stack, victim, api.last(job, "checks"))

    assert folder.contents() == {"in/good": b"pay"}
    assert [outcomes(file) for file in api.files(job)] == [
        [("size", "passed"), ("duplicate", "passed")],
        [("size", "held")],
        [("size", "passed"), ("duplicate", "held")],
    ]
    assert stack.subjects(job) == ["2 files are held"]


def test_check_that_is_added_during_an_attempt_is_not_missed(stack, api, folder):
    job = api.job(checks=[{"type": "duplicate"}], targets=[folder.target()])
    file = api.upload(job, "large", LARGE)
    victim = stack.start("transfer-worker", ("after_check", "SIGSTOP"), lease="60s")
    eventually(lambda: struck(victim))

    api.edit(job, checks=[{"type": "duplicate"}, SMALL])
    victim.send_signal(signal.SIGCONT)

    assert reach(api, file, status="held")["hold"]["code"] == "wrong_size"
    assert folder.contents() == {}


def test_file_that_is_skipped_during_its_check_stays_skipped(stack, api, folder):
    job = api.job(checks=[SMALL], targets=[folder.target()])
    file = api.upload(job, "pay")
    victim = stack.start("transfer-worker", ("after_check", "SIGSTOP"), lease="60s")
    eventually(lambda: struck(victim))

    act(api, "skip", file, step="checks")
    victim.send_signal(signal.SIGCONT)
    api.settle(job)

    assert (look(api, file)["status"], folder.contents()) == ("skipped", {})


def test_answer_that_comes_before_the_record_matches_and_settles_the_doubt(stack, api, folder):
    answers, follower = api.job(), api.job(folder.source("next/*"))
    target = folder.target(acknowledgement={"job": answers["name"]})
    file = api.upload(api.job(targets=[target], run_on_success=follower["name"]), "pay.xml")
    strike(stack, "after_publish")
    (folder.root / "in/pay.xml").unlink()
    answer = api.upload(answers, "pay.ack")
    eventually(lambda: not stack.sql("SELECT FROM possible_answers WHERE is_due"))
    assert look(api, file)["status"] == "waiting"

    stack.start("transfer-worker")

    [delivery] = reach(api, file, acknowledgement="accepted", status="delivered")["deliveries"]
    assert (delivery["evidence"], delivery["acknowledgement"]["file_id"]) == ("answered", answer["id"])
    assert folder.contents() == {}
    assert len(api.settle(follower)) == 1
