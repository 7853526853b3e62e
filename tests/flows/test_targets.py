"""Fan-out, backlogs and triggers."""

import threading

import pytest

from tests.support import sftp_stub
from tests.support.waiting import eventually

ONCE = {"max_attempts": 1}
API_ONLY = {"type": "daily", "days": []}


@pytest.fixture
def gate():
    """A stub whose renames and listings wait while the gate is shut."""
    opened, reached = threading.Event(), threading.Event()

    class Gated(sftp_stub.Files):
        def answer(self, name, request):
            if name in ("rename", "opendir"):
                reached.set()
                opened.wait(60)
            return super().answer(name, request)

    Gated.opened, Gated.reached = opened, reached
    yield Gated
    opened.set()


def test_each_target_has_a_backlog_of_its_own(api, folder, partner):
    partner.server.stop()
    job = api.job(targets=[partner.target(name="down"), folder.target(name="up")], retry=ONCE)

    api.upload(job, "a.txt")
    api.settle(job)

    assert [(d["target"], d["status"]) for d in api.files(job)[0]["deliveries"]] == [
        ("down", "waiting"),
        ("up", "delivered"),
    ]
    assert api.files(job)[0]["deliveries"][0]["error"]["code"] == "unreachable"


@pytest.mark.parametrize("nudge", ["arrival", "job trigger", "target trigger"])
def test_stranded_file_waits_for_the_next_arrival_or_a_trigger(api, folder, partner, nudge):
    partner.server.stop()
    folder.put("out/a.txt")
    job = api.job(
        folder.source(), schedule={"type": "every", "interval": "1s"}, targets=[partner.target()], retry=ONCE
    )
    eventually(lambda: api.runs(job, kind="delivery", status="failed"))
    partner.server.start()
    polls = len(api.runs(job, kind="pickup"))
    eventually(lambda: len(api.runs(job, kind="pickup", status="succeeded")) > polls)
    assert len(api.runs(job, kind="delivery")) == 1 and not partner.contents()
    api.edit(job, schedule={"type": "manual"})
    api.settle(job)

    if nudge == "arrival":
        api.edit(job, source={"type": "upload"})
        api.upload(job, "b.txt")
        api.settle(job)
    else:
        api.run(job, target="bank" if nudge == "target trigger" else None)

    assert "in/a.txt" in partner.contents()


def test_file_that_arrives_in_mid_delivery_gets_its_follow_up(api, new_place, gate):
    bank = new_place("stub", gate)
    job = api.job(targets=[bank.target()])
    api.upload(job, "a.txt")
    assert gate.reached.wait(30)

    api.upload(job, "b.txt")
    gate.opened.set()

    assert [run["files"] for run in api.settle(job) if run["kind"] == "delivery"] == [1, 1]
    assert set(bank.contents("in")) == {"a.txt", "b.txt"}


def test_running_step_gets_one_follow_up_however_often_it_is_triggered(api, new_place, gate):
    acme = new_place("stub", gate)
    acme.put("out/a.txt")
    job = api.job(acme.source())
    api.trigger(job)
    assert gate.reached.wait(30)

    assert len({api.trigger(job)["id"] for _ in range(3)}) == 1
    gate.opened.set()

    first, second = api.settle(job)
    assert first["finished_at"] <= second["started_at"]


def test_max_connections_holds_and_waiting_spends_no_attempt(api, new_place, gate):
    acme = new_place("stub", gate, settings={"max_connections": 2})
    acme.put("out/a.txt")
    jobs = [api.job(acme.source(), retry=ONCE) for _ in range(5)]
    runs = [api.trigger(job) for job in jobs]

    def states():
        return [(run["status"], run["next_attempt_at"] != run["due_at"]) for run in api.get("/runs")["items"]]

    eventually(lambda: sorted(states()) == [("queued", True)] * 3 + [("running", True)] * 2)
    gate.opened.set()

    assert [(run["status"], len(run["attempts"])) for run in map(api.wait, runs)] == [("succeeded", 1)] * 5


def test_scheduled_target_sends_its_backlog_on_its_own_schedule(api, folder):
    job = api.job(targets=[folder.target(schedule=API_ONLY)])
    api.upload(job, "a.txt")
    api.run(job)
    assert not folder.contents()

    api.edit(job, targets=[folder.target(schedule={"type": "every", "interval": "1h"})])

    [run] = eventually(lambda: api.runs(job, kind="delivery", status="succeeded"))
    assert (run["trigger"], list(folder.contents())) == ("schedule", ["in/a.txt"])


def test_api_only_job_runs_by_its_endpoint_ids(stack, api, new_place):
    acme, bank = new_place(), new_place()
    acme.put("out/a.txt")
    job = api.job(acme.source(), schedule=API_ONLY, targets=[bank.target(schedule=API_ONLY)])
    assert job["next_run_at"] is None
    url = f"{stack.url}/api/Flow/runFlowEndpointNow"

    pickup = api.wait(api.post(url, status=202, params={"flowEndpointId": job["source"]["endpoint_id"]}))
    assert (pickup["kind"], pickup["files"], bank.contents()) == ("pickup", 1, {})

    delivery = api.wait(api.post(url, {"flowEndpointId": job["targets"][0]["endpoint_id"]}, 202))
    assert (delivery["target"], list(bank.contents())) == ("bank", ["in/a.txt"])


def test_edit_matches_targets_by_name_and_a_new_one_gets_later_files_only(api, folder):
    held = folder.target("one/", "one", schedule=API_ONLY)
    job = api.job(targets=[held])
    api.upload(job, "early.txt")

    edited = api.edit(job, targets=[folder.target("two/", "two"), held | {"path": "moved/"}])
    api.upload(job, "late.txt")
    api.run(job, target="one")

    assert edited["targets"][1]["endpoint_id"] == job["targets"][0]["endpoint_id"]
    assert set(folder.contents()) == {"moved/early.txt", "moved/late.txt", "two/late.txt"}


def test_renamed_target_keeps_its_waiting_files_and_its_history(api, folder):
    target = folder.target(schedule=API_ONLY)
    job = api.job(targets=[target])
    sent = api.upload(job, "sent.txt")
    api.run(job, target="bank")
    for name in "abcd":
        api.upload(job, name)

    refusal = api.edit(job, 409, targets=[target | {"name": "bank2", "path": "elsewhere/"}])
    assert refusal["reason"] == "4 files wait for the target bank: a, b, c and 1 more."
    api.edit(job, targets=[target | {"name": "bank2"}])
    api.run(job, target="bank2")

    assert len(folder.contents()) == 5
    [resend] = [each for each in api.get(f"/files/{sent['id']}")["actions"] if each["action"] == "resend"]
    assert resend["warning"].startswith("bank2 has had this file already")


def test_file_that_a_target_never_got_is_partly_skipped_and_says_why(api, folder):
    targets = [folder.target(f"{name}/", name, schedule=API_ONLY) for name in ("got", "skipped", "removed")]
    job = api.job(targets=targets)
    path = f"/files/{api.upload(job, 'a.txt')['id']}"
    api.run(job, target="got")
    api.post(f"{path}/skip", {"target": "skipped"}, 200)
    api.patch(f"/jobs/{job['id']}", {"targets": targets[:1]}, params={"force": True})

    file = api.get(path)
    assert file["status"] == "partly_skipped"
    assert {each["target"]: (each["skipped_by"], each["given_up"]) for each in file["states"]} == {
        "got": (None, False),
        "skipped": (api.user["name"], False),
        "removed": (None, True),
    }


def test_target_or_job_for_which_files_wait_is_removed_only_by_force(api, folder):
    job = api.job(targets=[folder.target(name=name, schedule=API_ONLY) for name in ("one", "two")])
    file, path = api.upload(job, "a.txt"), f"/jobs/{job['id']}"

    assert "two" in api.patch(path, {"targets": job["targets"][:1]}, 409)["detail"]
    api.patch(path, {"targets": job["targets"][:1]}, params={"force": True})
    api.delete(path, 409)
    api.delete(path, force=True)

    api.get(path, 404)
    assert [each["status"] for each in api.get(f"/files/{file['id']}")["deliveries"]] == ["skipped"] * 2
    assert len(api.runs(job)) == 1, "its history stays"
    api.job(name=job["name"])


def test_run_on_failure_runs_the_other_job_once_the_first_has_finally_failed(api, folder):
    folder.put("spare/a.txt")
    spare = api.job(folder.source("spare/*"))
    job = api.job(
        folder.source("missing/*"), run_on_failure=spare["name"], retry={"max_attempts": 2, "delay": "100ms"}
    )

    failed = api.run(job)

    [run] = api.settle(spare)
    assert (run["trigger"], run["parent_id"], run["files"]) == ("failure", failed["id"], 1)


def test_preview_tells_what_would_happen_and_changes_nothing(api, place):
    place.put("out/old.txt")
    job = api.job(place.source(), targets=[place.target("in/{stem}.dat")])
    api.run(job)
    place.put("out/new.txt")
    api.edit(job, active=False)
    before = place.contents()

    run = api.wait(api.post(f"/jobs/{job['id']}/preview", status=202))

    expected = {"path": "out/new.txt", "size": 7, "deliveries": [{"target": "bank", "path": "in/new.dat"}]}
    assert (run["kind"], run["result"]) == (
        "check",
        {"matching": 2, "count": 1, "files": [expected], "checks": []},
    )
    assert (place.contents(), api.names(job)) == (before, ["old.txt"])


def test_connection_that_is_taken_back_stops_the_job(admin, api, folder):
    folder.put("out/a.txt")
    job = api.job(folder.source())
    admin.patch(f"/connections/{folder.connection['id']}", {"users": []})

    run = api.run(job)

    assert (run["error"]["code"], len(run["attempts"]), api.files(job)) == ("not_allowed", 1, [])
    api.edit(job, active=False)


def test_backlog_goes_when_its_target_becomes_on_arrival(api, folder):
    job = api.job(targets=[folder.target(schedule=API_ONLY)])
    api.upload(job, "a.txt")

    api.edit(job, targets=[folder.target()])

    assert api.last(job, "delivery")["files"] == 1
