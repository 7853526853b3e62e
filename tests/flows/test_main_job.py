import hashlib

from tests.support.waiting import eventually

FIRST, SECOND = b"id,item\n1,saddle\n2,bridle\n", b"id,item\n3,oats\n"


def test_scheduled_job_fetches_delivers_imports_and_mails(stack, api, new_place, warehouse, orders_import):
    acme, bank = new_place("sftp"), new_place("sftp")
    acme.put("outbox/a.csv", FIRST, age=20)
    acme.put("outbox/b.csv", SECOND, age=10)
    acme.put("outbox/notes.txt")

    job = api.job(
        acme.source("outbox/*.csv", settle="1s", after_pickup="delete"),
        schedule={"type": "every", "interval": "1h"},
        targets=[bank.target("inbox/")],
        **{"import": orders_import},
    )

    eventually(lambda: len(api.runs(job)) == 3)
    pickup, *followers = api.settle(job)
    assert (pickup["kind"], pickup["trigger"], pickup["files"]) == ("pickup", "schedule", 2)
    assert pickup["bytes"] == len(FIRST + SECOND)
    assert {(run["kind"], run["status"], run["parent_id"]) for run in followers} == {
        ("delivery", "succeeded", pickup["id"]),
        ("import", "succeeded", pickup["id"]),
    }
    assert acme.contents() == {"outbox/notes.txt": b"content"}
    assert bank.contents() == {"inbox/a.csv": FIRST, "inbox/b.csv": SECOND}
    assert warehouse.sql("SELECT * FROM orders") == [(1, "saddle"), (2, "bridle"), (3, "oats")]
    assert stack.subjects(job) == ["delivery to bank succeeded", "import succeeded"]

    file = api.files(job)[0]
    assert (file["name"], file["size"], file["sha256"]) == (
        "a.csv",
        len(FIRST),
        hashlib.sha256(FIRST).hexdigest(),
    )
    [delivery] = file["deliveries"]
    assert (delivery["status"], delivery["path"], delivery["evidence"]) == (
        "delivered",
        "inbox/a.csv",
        "confirmed",
    )
    assert delivery["size_verified"] is True
    assert (file["import"]["status"], file["import"]["result"]["rows_loaded"]) == ("loaded", 2)


def test_pickup_of_many_batches_makes_one_delivery_and_one_mail(stack, api, new_place):
    acme, bank = new_place(), new_place("sftp")
    for number in range(1100):
        acme.put(f"out/{number}.txt", b"%d" % number)
    job = api.job(acme.source(), targets=[bank.target()])

    assert api.run(job)["files"] == 1100

    assert bank.contents("in") == acme.contents("out")
    assert [run["files"] for run in api.runs(job, kind="delivery")] == [1100]
    assert stack.subjects(job) == ["delivery to bank succeeded"]
