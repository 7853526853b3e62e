"""Checks, holds, routing, numbers and answers, from the command line."""

import re

import pytest
from click.shell_completion import ShellComplete

from packhorse.main import main
from tests.flows.test_trails import set_import
from tests.support.flows import look, reach
from tests.support.waiting import eventually

APPROVAL, DUPLICATE, SMALL = {"type": "approval"}, {"type": "duplicate"}, {"type": "size", "max": "10B"}
LARGE = b"x" * 11


def has_row(output, *cells):
    return re.search(".*".join(map(re.escape, map(str, cells))), output)


def test_run_does_not_exit_as_if_all_went_through(packhorse, api, folder):
    job = api.job(folder.source(), checks=[SMALL], targets=[folder.target(ordered=True)])
    folder.put("out/large", LARGE)

    said = packhorse("run", job["name"], "--wait", status=6)
    assert "It held 1 of its files" in said and has_row(said, "large", "held", "wrong_size: ")

    folder.put("out/small")
    said = packhorse("run", job["name"], "--wait", status=6)
    assert has_row(said, "small", "bank", "waiting", "held behind large")
    assert has_row(packhorse("runs", "--job", job["name"]), "delivery to bank", "waiting behind large")
    held = packhorse("run", job["name"], "--target", "bank", "--wait", "--json", status=6)["held"]
    assert [file["name"] for file in held] == ["large"]

    assert "can't be undone" in packhorse("discard", held[0]["id"], "--reason", "Sent by mistake")
    api.settle(job)
    assert list(folder.contents("in")) == ["small"]
    assert packhorse("run", job["name"], "--wait", "--json")["held"] == []


def test_run_tells_of_a_snapshot_that_waits_for_a_held_file(packhorse, api, folder, orders_import):
    set_import(api, mode="replace_batch")
    job = api.job(folder.source(take="all"), checks=[SMALL], **{"import": orders_import})
    folder.put("out/large.csv", LARGE)
    folder.put("out/small.csv", b"id\n1\n")

    said = packhorse("run", job["name"], "--wait", status=6)

    assert has_row(said, "small.csv", "waiting", "It waits for large.csv to pass its checks")


def test_run_waits_for_a_delivery_that_was_retrying_before_it(packhorse, api, folder):
    job = api.job(
        folder.source(), checks=[SMALL], targets=[folder.target(ordered=True)], retry={"delay": "1h"}
    )
    folder.put("in/first", b"in the way")
    folder.put("out/first")
    api.trigger(job)
    eventually(lambda: api.runs(job, kind="delivery", status="retrying"))
    folder.put("out/second")

    said = packhorse("run", job["name"], "--wait", "--timeout", "3s", status=5)

    assert has_row(said, "delivery to bank", "name_taken")


def test_held_file_is_found_released_and_traced(packhorse, api, folder):
    job = api.job(name="pay run", checks=[SMALL, DUPLICATE], targets=[folder.target()])
    first, second = api.upload(job, "first"), api.upload(job, "second")
    reach(api, second, status="held")

    assert "`packhorse files --job 'pay run' --status held`" in packhorse("status", status=1)
    assert has_row(packhorse("files", "--status", "held"), "second", "(checks)", "held", "duplicate: ")
    assert "What to do: Discard it, unless" in packhorse("trail", second["id"])
    assert "is not held" in packhorse("release", first["id"], status=1)
    for action in ("resend", "skip"):
        assert "is held" in packhorse(action, second["id"], status=1)
    assert "sends it a second time" in packhorse("release", second["id"], "--reason", "Meant twice")

    reach(api, second, status="delivered")
    rows = [line.split(None, 2)[2].split() for line in packhorse("trail", second["id"]).splitlines()[2:]]
    assert [row[:2] for row in rows[:3]] == [
        ["arrival", "succeeded"],
        ["size", "passed"],
        ["duplicate", "held"],
    ]
    assert [" ".join(row) for row in rows[3:]] == [
        f"duplicate released By {api.user['name']}. Reason: Meant twice",
        "delivery to bank delivered as in/second",
    ]


def test_declining_the_warning_leaves_the_file_held(packhorse, api, monkeypatch):
    file = reach(api, api.upload(api.job(checks=[SMALL]), "large", LARGE), status="held")
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)

    assert "Go on?" in packhorse("discard", file["id"], input="n\n", status=1)
    assert look(api, file)["status"] == "held"
    assert packhorse("discard", file["id"], "--yes", "--json")["status"] == "discarded"


def test_recheck_meets_the_corrected_check(packhorse, api, folder):
    job = api.job(checks=[SMALL], targets=[folder.target()])
    file = reach(api, api.upload(job, "large", LARGE), status="held")
    api.edit(job, checks=[SMALL | {"max": "1KB"}])

    packhorse("recheck", file["id"])

    reach(api, file, status="delivered")


def test_only_a_second_person_approves(packhorse, api, admin, folder):
    file = reach(api, api.upload(api.job(checks=[APPROVAL], targets=[folder.target()]), "pay"), status="held")

    assert "someone else must approve it" in packhorse("release", file["id"], status=4)
    assert "someone else must approve it" in packhorse("trail", file["id"])
    packhorse("release", file["id"], user=admin)

    reach(api, file, status="delivered")


def test_file_that_no_target_takes_is_foreseen_and_released_to_one(packhorse, api, folder):
    folder.put("out/notes\x1b.txt")
    folder.put("out/pay.xml")
    job = api.job(folder.source(), checks=[SMALL], targets=[folder.target("in/{seq:03}", match=["*.xml"])])

    said = packhorse("preview", job["name"])
    assert has_row(said, "notes", "It would be held") and has_row(said, "pay.xml", "bank", "in/001")
    assert "does not run: size." in said and "\x1b" not in said

    api.edit(job, checks=[])
    [file] = packhorse("run", job["name"], "--wait", "--json", status=6)["held"]
    assert has_row(packhorse("status", status=1), "routing", "held")
    assert "choose --target bank" in packhorse("release", file["id"], status=2)
    assert "does not take this file" in packhorse("release", file["id"], "--target", "bank")
    reach(api, file, status="delivered")


@pytest.mark.parametrize(("answer", "standing"), [("pay.nack", "rejected"), (None, "overdue")])
def test_file_without_acceptance_is_shown_until_dismissed(packhorse, api, folder, answer, standing):
    answers = api.job()
    acknowledgement = {"job": answers["name"], "rejected_name": "{stem}.nack", "within": "1s"}
    file = api.upload(api.job(targets=[folder.target(acknowledgement=acknowledgement)]), "pay.xml")
    reach(api, file, status="delivered")
    if answer:
        api.upload(answers, answer)
    reach(api, file, acknowledgement=standing)

    assert f"--acknowledgement {standing}`" in packhorse("status", status=1)
    listed = packhorse("files", "--acknowledgement", standing)
    assert has_row(listed, "pay.xml", "bank", standing) and "delivered" not in listed
    assert f"Dismissed by {api.user['name']}." in packhorse("dismiss", file["id"], "--reason", "Paid by hand")
    assert "Nothing needs attention" in packhorse("status")


def test_trail_ends_with_the_answer(packhorse, api, folder):
    answers = api.job()
    job = api.job(targets=[folder.target(acknowledgement={"job": answers["name"]})])
    file = reach(api, api.upload(job, "pay.xml"), acknowledgement="awaited")
    assert has_row(packhorse("files"), "pay.xml", "awaited", "An answer is due by")

    answer = api.upload(answers, "pay.ack")
    reach(api, file, acknowledgement="accepted")

    last = packhorse("trail", file["id"]).splitlines()[-1]
    assert has_row(last, "Accepted by bank at", f"in pay.ack (file {answer['id']})")
    for command in (["trail", answer["id"]], ["files", "pay.ack"]):
        assert f"With it, bank accepted pay.xml (file {file['id']})." in packhorse(*command)


def test_resend_keeps_its_number_unless_it_asks_for_a_new_one(packhorse, api, folder):
    job = api.job(targets=[folder.target("in/PAY{seq:03}")])
    file = reach(api, api.upload(job, "pay.xml"), status="delivered")

    for options in (["--if-exists", "overwrite"], ["--new-seq"]):
        packhorse("resend", file["id"], *options)
        api.settle(job)

    assert re.findall(r"\(number (\d)\)", packhorse("trail", file["id"])) == ["1", "1", "2"]
    assert sorted(folder.contents()) == ["in/PAY001", "in/PAY002"]


def test_shell_completes_the_ids_of_held_files(stack, api, monkeypatch):
    job = api.job(checks=[SMALL])
    api.upload(job, "small")
    file = reach(api, api.upload(job, "large", LARGE), status="held")
    monkeypatch.setenv("PACKHORSE_URL", stack.url)
    monkeypatch.setenv("PACKHORSE_TOKEN", api.token)

    offered = ShellComplete(main, {}, "packhorse", "_PACKHORSE_COMPLETE").get_completions(["release"], "")

    assert [(each.value, each.help) for each in offered] == [(str(file["id"]), "large")]
