from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.flows import act, look, reach

MANUAL = {"type": "manual"}


def bulk(api, action, status=200, **body):
    return api.post(f"/files/{action}", ({} if "step" in body else {"target": "bank"}) | body, status)


def outcomes(reply):
    return [(item["name"], item["outcome"]) for item in reply["items"]]


def statuses(api, job):
    return [[each["status"] for each in file["deliveries"]] for file in api.files(job)]


@pytest.fixture
def job(api, folder):
    return api.job(targets=[folder.target(schedule=MANUAL)])


def test_dry_run_changes_nothing_and_later_files_are_not_swept_in(admin, api, job):
    for name in "ab":
        api.upload(job, name)
    waiting = {"job_id": job["id"], "status": "waiting"}

    plan = bulk(api, "skip", filter=waiting, dry_run=True)
    assert statuses(api, job) == [["waiting"]] * 2
    api.upload(job, "later")
    done = bulk(api, "skip", filter=waiting, seen=plan["seen"])

    assert outcomes(plan) == outcomes(done) == [("a", "skip"), ("b", "skip")]
    assert statuses(api, job) == [["skipped"], ["skipped"], ["waiting"]]
    entries = admin.get("/audit", action="skip", user=api.user["name"])["items"]
    details = {"job_id": job["id"], "target": "bank", "bulk": True}
    assert [(each["name"], each["details"]) for each in entries] == [("b", details), ("a", details)]


def test_resend_leaves_what_was_delivered_and_keeps_the_order(api, folder):
    job = api.job(targets=[folder.target("in/{seq}-{name}", schedule=MANUAL)])
    ids = [api.upload(job, name)["id"] for name in "abc"]
    bulk(api, "skip", ids=ids[1:])
    api.run(job, target="bank")

    done = bulk(api, "resend", ids=ids[::-1])
    while_waiting = bulk(api, "resend", ids=ids)
    api.run(job, target="bank")

    assert outcomes(done) == [("a", "leave"), ("b", "resend"), ("c", "resend")]
    assert done["items"][0]["repeats"] and "has had it" in done["items"][0]["reason"]
    assert while_waiting["items"][1]["reason"] == "It waits for bank already."
    assert while_waiting["chosen"] == bulk(api, "resend", ids=ids)["chosen"] == 0
    assert sorted(folder.contents("in")) == ["1-a", "2-b", "3-c"]
    refused = bulk(api, "resend", ids=ids, if_exists="rename", even_if_delivered=True, dry_run=True)
    assert refused["chosen"] == 0 and "new_seq" in refused["items"][0]["reason"]


def test_repeated_request_does_not_send_twice(api, folder):
    job = api.job(targets=[folder.target()])
    file = reach(api, api.upload(job, "a.txt"), status="delivered")
    body = {"filter": {"job_id": job["id"]}, "even_if_delivered": True, "if_exists": "rename"}
    plan = bulk(api, "resend", **body, dry_run=True)
    assert plan["items"][0]["warning"] == look(api, file)["actions"][-1]["warning"]

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: bulk(api, "resend", **body, seen=plan["seen"]), range(4)))
    api.settle(job)
    replies.append(bulk(api, "resend", **body, seen=plan["seen"]))

    assert sum(reply["chosen"] for reply in replies) == 1
    assert "changed since you looked" in replies[-1]["items"][0]["reason"]
    assert statuses(api, job) == [["delivered", "delivered"]] and len(folder.contents()) == 2


def test_each_file_that_is_left_says_why(api, outsider, folder, job):
    checked = api.job(checks=[{"type": "approval"}], targets=[folder.target()])
    held = reach(api, api.upload(checked, "held"), status="held")
    elsewhere, foreign = api.upload(api.job(), "elsewhere"), outsider.upload(outsider.job(), "foreign")
    act(api, "skip", good := api.upload(job, "good"), target="bank")

    done = bulk(api, "resend", ids=[each["id"] for each in (held, elsewhere, foreign, good, good)])

    assert [(item["name"], item["reason"]) for item in done["items"]] == [
        ("held", f"File {held['id']} is held."),
        ("elsewhere", "The job has no target of this name."),
        (None, "There is no such file."),
        ("good", None),
    ]
    assert (done["chosen"], done["left"]) == (1, 3)
    assert bulk(outsider, "skip", filter={"job_id": job["id"]}, dry_run=True)["items"] == []


def test_failed_imports_are_skipped_by_their_step(api, orders_import):
    job = api.job(**{"import": orders_import})
    files = [reach(api, api.upload(job, name, b"id,item\nbad,a\n"), status="failed") for name in "ab"]
    api.settle(job)

    bulk(api, "skip", step="import", ids=[file["id"] for file in files])

    assert [file["status"] for file in api.files(job)] == ["skipped"] * 2


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "ids"),
        ({"ids": []}, "ids"),
        ({"ids": list(range(1, 1002))}, "ids"),
        ({"ids": [1], "filter": {"job_id": 1}}, "ids"),
        ({"filter": {}, "dry_run": True}, "filter"),
        ({"filter": {"search": " ", "target": "bank"}, "dry_run": True}, "filter"),
        ({"filter": {"job": "payments"}, "dry_run": True}, "filter.job"),
        ({"filter": {"job_id": 1, "target": "other"}, "dry_run": True}, "filter.target"),
        ({"filter": {"job_id": 1}}, "seen"),
        ({"ids": [1], "even_if_delivered": True}, "seen"),
        ({"ids": [1], "new_seq": True}, "new_seq"),
    ],
)
def test_request_that_could_do_too_much_is_refused(api, body, field):
    assert list(bulk(api, "resend", 422, **body)["errors"]) == [field]


def test_filter_may_take_a_thousand_files_and_no_more(stack, api, job):
    first = api.upload(job, "first")
    stack.sql(
        """WITH new AS (INSERT INTO files (job_id, run_id, name, path, size, sha256, store_key)
                        SELECT %s, 1, 'more', '', 1, '', '' FROM generate_series(1, 1000) RETURNING id)
           INSERT INTO deliveries (file_id, step_id) SELECT id, %s FROM new""",
        job["id"],
        job["targets"][0]["endpoint_id"],
    )

    refusal = bulk(api, "skip", 422, filter={"status": "waiting"}, dry_run=True)
    plan = bulk(api, "skip", filter={"name": "more"}, dry_run=True)

    assert "More than 1,000" in refusal["detail"]
    assert bulk(api, "skip", filter={"name": "more"}, seen=plan["seen"])["chosen"] == 1000
    assert [file["id"] for file in api.get("/files", status="waiting")["items"]] == [first["id"]]
