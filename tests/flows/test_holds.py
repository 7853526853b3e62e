"""The checks that need no server, and what becomes of a file that is held."""

import gzip
from datetime import timedelta

import pytest

from scheduler import retention
from shared.store import Store
from tests.flows.test_notices import text
from tests.support.api import unique
from tests.support.flows import act, look, offered, outcomes, reach, troubles
from tests.support.waiting import eventually

APPROVAL, DUPLICATE, SMALL = {"type": "approval"}, {"type": "duplicate"}, {"type": "size", "max": "10B"}
LARGE = b"x" * 11


@pytest.mark.parametrize(
    ("check", "field"),
    [
        ({"type": "virus"}, "type"),
        ({"type": "size"}, "max"),
        ({"type": "size", "min": "2KB", "max": "1KB"}, "max"),
        ({"type": "size", "max": "large"}, "max"),
        ({"type": "duplicate", "within": "0s"}, "within"),
        ({"type": "command", "program": "../bin/sh"}, "program"),
        ({"type": "command", "program": "xmllint --noout"}, "program"),
        ({"type": "scan", "connection": "nowhere"}, "connection"),
    ],
)
def test_check_that_could_never_work_is_refused(api, check, field):
    assert list(api.job(status=422, checks=[check])["errors"]) == [f"checks.0.{field}"]


def test_connection_of_a_check_is_in_use_may_be_renamed_and_must_be_lent(stack, api, admin, outsider, clamd):
    scanner = stack.lend({"name": "scanner", "type": "clamd", "host": "127.0.0.1", "port": 1}, api)
    checks = [{"type": "scan", "connection": scanner["name"]}]
    job = api.job(checks=checks)
    outsider.job(status=422, checks=checks)
    api.job(status=422, checks=[{"type": "http", "connection": scanner["name"]}])

    renamed = admin.patch(f"/connections/{scanner['id']}", {"name": unique("clam"), "users": []})

    assert job["name"] in admin.delete(f"/connections/{scanner['id']}", 409)["detail"]
    assert api.edit(job, notify="never")["checks"] == [{"type": "scan", "connection": renamed["name"]}]
    file = api.upload(job, "a")
    assert api.last(job, "checks")["error"]["code"] == "not_allowed"
    assert look(api, file)["status"] == "waiting"

    admin.patch(f"/connections/{scanner['id']}", {"users": [api.user["name"]], "port": clamd.port})
    reach(api, file, status="stored")


def test_size_holds_only_what_is_outside_its_bounds(stack, api, folder):
    for size in (0, 1, 10, 11):
        folder.put(f"out/{size}", b"x" * size)
    job = api.job(
        folder.source(), checks=[{"type": "size", "min": 1, "max": "10B"}], targets=[folder.target()]
    )

    api.run(job)

    assert sorted(folder.contents("in")) == ["1", "10"]
    held = {file["name"]: file["hold"]["message"] for file in api.files(job) if file["hold"]}
    assert held == {
        "0": "It has 0 bytes, and the least allowed is 1.",
        "11": "It has 11 bytes, and the most allowed is 10B.",
    }
    assert api.last(job, "checks")["result"] == {"held": 2}
    assert stack.subjects(job) == ["2 files are held", "delivery to bank succeeded"]
    assert troubles(api, job) == [("held", "held_files", 2)]


def test_same_content_under_any_name_is_held_even_within_one_pickup(api, folder):
    for age, (name, content) in enumerate(
        {"c": b"other", "b": b"pay", "a": b"pay", "e": b"", "f": b""}.items()
    ):
        folder.put(f"out/{name}", content, age=3600 + age)
    job = api.job(folder.source(), checks=[DUPLICATE], targets=[folder.target()])

    api.run(job)

    assert sorted(folder.contents("in")) == ["a", "c", "e", "f"]
    [held] = api.get("/files", job_id=job["id"], status="held")["items"]
    assert held["hold"]["code"] == "duplicate" and "same content as a (file" in held["hold"]["message"]
    assert "second time" in held["actions"][0]["warning"]


def test_duplicate_goes_by_its_window_and_its_own_job(stack, api, folder):
    job, other = (api.job(checks=[DUPLICATE], targets=[folder.target(f"{name}/")]) for name in "ab")
    first = reach(api, api.upload(job, "1"), status="delivered")
    reach(api, api.upload(other, "1"), status="delivered")

    stack.sql("UPDATE files SET arrived_at = now() - interval '31 days' WHERE id = %s", first["id"])

    reach(api, api.upload(job, "2"), status="delivered")
    reach(api, api.upload(job, "3"), status="held")


def test_file_that_was_discarded_makes_no_later_one_a_duplicate(api, folder):
    job = api.job(checks=[DUPLICATE, APPROVAL], targets=[folder.target()])
    act(api, "discard", reach(api, api.upload(job, "1"), status="held"))

    assert reach(api, api.upload(job, "2"), status="held")["hold"]["code"] == "approval"


def test_checks_see_what_is_unpacked(api, folder):
    source = {"type": "upload", "unpack": [{"type": "gzip"}]}
    job = api.job(source, checks=[DUPLICATE], targets=[folder.target()])

    for number in (1, 2):
        api.upload(job, f"{number}.gz", gzip.compress(b"pay", mtime=number))
        api.settle(job)

    assert [file["status"] for file in api.files(job)] == ["unpacked", "delivered", "unpacked", "held"]


def test_release_passes_only_the_check_that_held_the_file(api, admin, folder):
    job = api.job(checks=[SMALL, APPROVAL], targets=[folder.target()])
    file = reach(api, api.upload(job, "pay", LARGE), status="held")
    seen = file["actions"][0]["seen"]

    act(api, "release", file, seen=seen, reason="Month end")
    eventually(lambda: (look(api, file)["hold"] or {}).get("code") == "approval")

    assert "changed since you looked" in act(admin, "release", file, 409, seen=seen)["detail"]
    assert folder.contents() == {}
    act(admin, "release", file)
    file = reach(api, file, status="delivered")
    assert outcomes(file) == [
        (type, status) for type in ("size", "approval") for status in ("held", "released")
    ]
    assert (file["checks"][1]["by"], file["checks"][1]["message"]) == (api.user["name"], "Month end")
    _, first = admin.get("/audit", action="release", resource_id=file["id"])["items"]
    assert (first["details"]["hold"]["code"], first["details"]["reason"]) == ("wrong_size", "Month end")
    assert "not held" in act(admin, "release", file, 409)["detail"]


def test_release_that_is_sent_twice_approves_nothing(stack, api, admin, folder):
    job = api.job(checks=[SMALL, APPROVAL], targets=[folder.target()])
    file = reach(api, api.upload(job, "pay", LARGE), status="held")
    act(admin, "release", file)
    api.settle(job)

    assert "give the code approval" in act(admin, "release", file, 409)["detail"]
    act(admin, "release", file, 409, code="wrong_size")
    stack.packhorse("release", str(file["id"]), "--yes", status=1)
    stack.packhorse("release", str(file["id"]), "--code", "approval")

    reach(api, file, status="delivered")


@pytest.mark.parametrize(("action", "sent"), [("release", "123"), ("discard", "13")])
def test_files_that_missed_their_run_are_told_of_and_go_once_they_can(stack, api, folder, action, sent):
    job = api.job(checks=[SMALL], targets=[folder.target(ordered=True, schedule={"type": "manual"})])
    _, held, missed = (api.upload(job, name, LARGE if name == "2" else b"") for name in "123")
    api.settle(job)
    for _ in range(2):
        api.run(job, target="bank")
    api.upload(job, "4")
    api.settle(job)
    assert stack.subjects(job) == [
        "2 is held",
        "delivery to bank left files waiting behind 2",
        "delivery to bank sent only the files ahead of 2",
    ]

    act(api, action, held)

    reach(api, missed, status="delivered")
    api.settle(job)
    assert sorted(folder.contents("in")) == list(sent)


def test_uploader_can_not_approve_even_what_came_out_of_the_upload(stack, api, admin, outsider, folder):
    source = {"type": "upload", "unpack": [{"type": "gzip"}]}
    job = api.job(source, checks=[APPROVAL], targets=[folder.target()])
    admin.upload(job, "pay.gz", gzip.compress(b"pay"))
    api.settle(job)
    file = api.files(job)[-1]

    assert offered(look(admin, file)) == ["discard"]
    assert "someone else must approve" in act(admin, "release", file, 403)["detail"]
    act(outsider, "release", file, 404)
    act(api, "recheck", file, 409)
    assert stack.subjects(job) == ["pay awaits approval"]

    act(api, "release", file)
    reach(api, file, status="delivered")


def test_whoever_made_the_upload_token_counts_as_the_uploader(stack, api, folder):
    job = api.job(checks=[APPROVAL], targets=[folder.target()])
    token = api.post(
        f"/users/{api.user['id']}/tokens", {"name": "erp", "scope": "upload", "job_id": job["id"]}
    )

    file = type(api)(stack.url, token["token"]).upload(job, "pay")

    act(api, "release", reach(api, file, status="held"), 403)


@pytest.mark.parametrize("through", ["trigger", "run_on_success", "run_on_failure"])
def test_whoever_triggered_the_pickup_can_not_approve(api, admin, folder, through):
    folder.put("out/pay")
    folder.put("ready/go")
    first = job = api.job(folder.source(), checks=[APPROVAL], targets=[folder.target()])
    if through != "trigger":
        path = "ready/go" if through == "run_on_success" else "ready/absent"
        first = api.job(folder.source(path), retry={"max_attempts": 1}, **{through: job["name"]})

    api.trigger(first)
    file = reach(api, eventually(lambda: api.files(job))[0], status="held")

    act(api, "release", file, 403)
    act(admin, "release", file)


def test_discarded_file_never_goes_on(api, folder):
    job = api.job(checks=[SMALL], targets=[folder.target()])
    file = reach(api, api.upload(job, "pay", LARGE), status="held")
    for action in ({"target": "bank"}, {"step": "checks"}):
        act(api, "skip", file, 409, **action)
    act(api, "resend", file, 409, target="bank")

    assert act(api, "discard", file, reason="A test file")["status"] == "discarded"
    api.edit(job, checks=[])

    assert offered(look(api, file)) == []
    act(api, "resend", file, 409, target="bank")
    assert (troubles(api, job), folder.contents()) == ([], {})
    assert len(api.get("/files", job_id=job["id"], status="discarded")["items"]) == 1


def test_recheck_puts_the_file_to_the_corrected_check(api, folder):
    job = api.job(checks=[SMALL], targets=[folder.target()])
    file = reach(api, api.upload(job, "pay", LARGE), status="held")

    api.edit(job, checks=[{"type": "size", "max": "1KB"}])
    assert look(api, file)["status"] == "held"
    act(api, "recheck", file, 202)

    assert outcomes(reach(api, file, status="delivered"))[-2:] == [("size", "rechecked"), ("size", "passed")]


def test_check_that_is_added_while_a_file_is_held_applies_to_it(api, admin, folder):
    job = api.job(checks=[APPROVAL], targets=[folder.target()])
    file = reach(api, api.upload(job, "pay", LARGE), status="held")

    api.edit(job, checks=[SMALL, APPROVAL])
    act(admin, "release", file)

    assert reach(api, file, status="held")["hold"]["code"] == "wrong_size"


def test_removing_the_checks_lets_no_held_file_through(api, folder):
    job = api.job(checks=[SMALL], targets=[folder.target(ordered=True)])
    held = reach(api, api.upload(job, "1", LARGE), status="held")
    behind = api.upload(job, "2")
    api.settle(job)

    assert "1 file is held" in api.edit(job, 409, checks=[])["detail"]
    api.patch(f"/jobs/{job['id']}?force=true", {"checks": []})

    reach(api, behind, status="delivered")
    assert (look(api, held)["status"], list(folder.contents())) == ("skipped", ["in/2"])
    assert "given up while it was held" in act(api, "resend", held, 409, target="bank")["detail"]


@pytest.mark.parametrize(
    ("action", "order"),
    [("release", [b"1", LARGE, b"3"]), ("discard", [b"1", b"3"])],
    ids=["release", "discard"],
)
def test_held_file_holds_back_those_behind_it_on_an_ordered_target(stack, api, folder, action, order):
    targets = [
        folder.target("bank/pay", ordered=True, if_exists="rename"),
        folder.target("archive/", "archive"),
    ]
    job = api.job(checks=[SMALL], targets=targets)
    _, held, last = (api.upload(job, name, LARGE if name == "2" else name.encode()) for name in "123")
    api.settle(job)

    assert sorted(folder.contents()) == ["archive/1", "archive/3", "bank/pay"]
    [wait] = [state["waiting"] for state in look(api, last)["states"] if state["target"] == "bank"]
    assert (wait["code"], wait["file_id"]) == ("held", held["id"])
    assert api.run(job, target="bank")["result"]["waits_behind"] == {"file_id": held["id"], "name": "2"}
    assert troubles(api, job) == [("held", "held_files", 1)]
    assert any("later files do not go to bank" in text(mail) for mail in stack.mails(job))

    act(api, action, held)
    reach(api, last, status="delivered")

    assert [content for _, content in sorted(folder.contents("bank").items())] == order


def test_resent_file_does_not_hold_back_what_a_scheduled_target_owes(api, folder):
    target = folder.target(ordered=True, schedule={"type": "manual"}, retry={"max_attempts": 1})
    job = api.job(targets=[target])
    old = api.upload(job, "1")
    api.run(job, target="bank")
    obstacle, _ = folder.put("in/2"), api.upload(job, "2")
    failed = api.run(job, target="bank")
    api.upload(job, "3")
    for path in (obstacle, folder.root / "in/1"):
        path.unlink()

    act(api, "resend", old, 202, target="bank")
    api.wait(api.post(f"/runs/{failed['id']}/retry", status=202))

    assert sorted(folder.contents("in")) == ["1", "2"]


def test_held_file_holds_back_no_target_that_would_not_take_it(api, folder):
    targets = [folder.target(match=["*.xml"], ordered=True), folder.target("rest/", "rest", match=["*.txt"])]
    job = api.job(checks=[SMALL], targets=targets)
    reach(api, api.upload(job, "1.txt", LARGE), status="held")

    reach(api, api.upload(job, "2.xml"), status="delivered")


def test_snapshot_is_loaded_only_once_all_its_files_are_released(api, admin, folder, warehouse):
    warehouse.sql("CREATE TABLE stock (id integer)")
    api.post(
        "/imports", {"name": "stock", "connection": warehouse.name, "table": "stock", "mode": "replace_batch"}
    )
    for number in (1, 2):
        folder.put(f"out/{number}.csv", b"id\n%d\n" % number)
    job = api.job(folder.source(after_pickup="delete"), checks=[APPROVAL], **{"import": "stock"})
    api.run(job)
    first, second = api.files(job)

    act(admin, "release", first)
    api.settle(job)
    assert look(api, first)["states"][-1]["waiting"]["code"] == "snapshot"
    assert (warehouse.sql("TABLE stock"), troubles(api, job)) == ([], [("held", "held_files", 1)])

    act(admin, "release", second)
    reach(api, first, status="loaded")
    assert sorted(warehouse.sql("TABLE stock")) == [(1,), (2,)]


def test_retention_keeps_a_held_file_until_it_is_discarded(stack, api, folder):
    job = api.job(checks=[APPROVAL], targets=[folder.target()])
    file = reach(api, api.upload(job, "pay"), status="held")
    stack.sql("UPDATE files SET arrived_at = now() - interval '20 years' WHERE id = %s", file["id"])

    def is_expired():
        retention.expire(stack.database, Store(str(stack.store), None), timedelta(days=3650))
        return look(api, file)["expired_at"] is not None

    assert not is_expired()
    act(api, "discard", file)
    eventually(is_expired)
