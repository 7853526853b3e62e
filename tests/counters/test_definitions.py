import pytest

from tests.counters.helpers import counting, query, value
from tests.test_docs import blocks, run_shell


def test_counter_is_unset_at_first_and_only_its_owners(api, outsider, counter):
    path = f"/counters/{counter['id']}"
    assert (counter["value"], counter["updated_at"], api.get(f"{path}/history")["items"]) == (None, None, [])
    assert api.patch(path, counter | {"name": "renamed", "value": 5}) == counter | {"name": "renamed"}
    api.post("/counters", {"name": "renamed"}, 409)
    outsider.get(path, 404)
    outsider.get(f"{path}/history", 404)
    assert outsider.get("/counters")["items"] == []


def test_counter_stays_with_the_job_that_sets_it(admin, api, outsider, postgres, counter):
    job, path = counting(api, query(postgres)), f"/counters/{counter['id']}"
    api.run(job)

    api.delete(path, 409)
    assert "owner" in admin.patch(path, {"owner": outsider.user["name"]}, 422)["errors"]
    api.patch(path, {"name": "renamed"})
    assert api.get(f"/jobs/{job['id']}")["counter"] == "renamed"

    api.delete(f"/jobs/{job['id']}")
    api.delete(path)


def test_job_whose_parts_do_not_fit_is_refused(api, folder, warehouse, counter, orders_import):
    for field, source, fields in [
        ("counter", query(warehouse), {"counter": None}),
        ("counter", query(warehouse), {"counter": "unknown"}),
        ("counter", folder.source(), {}),
        ("targets", query(warehouse), {"targets": [folder.target()]}),
        ("import", query(warehouse), {"import": orders_import}),
        ("source.connection", query(folder), {}),
        ("source.sql", query(warehouse, "select 1; delete from orders"), {}),
        ("source.timeout", query(warehouse, timeout="2d"), {}),
    ]:
        assert list(counting(api, source, 422, **fields)["errors"]) == [field]


def test_source_changes_kind_and_keeps_its_ledger(api, folder, postgres, counter):
    folder.put("out/a.txt")
    job = api.job(folder.source())
    api.run(job)

    edited = api.edit(job, source=query(postgres), counter="orders")
    assert (api.run(job)["kind"], value(api, counter)) == ("query", 3)
    assert edited["source"]["endpoint_id"] == job["source"]["endpoint_id"]
    api.upload(job, "b.txt", status=409)

    api.edit(job, source=folder.source(), counter=None)
    run = api.run(job)
    assert (run["kind"], run["status"], api.names(job)) == ("pickup", "succeeded", ["a.txt"])


def test_change_of_kind_cancels_the_run_of_the_former_kind(api, folder, postgres, counter):
    job = api.job(folder.source("missing/*"), retry={"delay": "1h"})
    run = api.reach(api.trigger(job), lambda run: run["status"] == "retrying")

    api.edit(job, source=query(postgres), counter="orders")

    assert (api.wait(run)["status"], api.run(job)["status"]) == ("cancelled", "succeeded")


def test_database_in_use_keeps_its_type(admin, warehouse, orders_import, mariadb):
    changes = {"type": "mysql", "url": mariadb.url("erp")}

    assert "type" in admin.patch(f"/connections/{warehouse.connection['id']}", changes, 422)["errors"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:secret@127.0.0.1/db",
        "mysql://me:secret/x@127.0.0.1/db",
        "mysql://me:12#secret@127.0.0.1/db",
        "mysql://127.0.0.1/db",
        "mysql://me:secret@127.0.0.1/db?ssl=true",
        "mysql://me:secret@127.0.0.1/db?ssl-mode=required&ssl-ca=ca.pem",
    ],
)
def test_bad_mysql_url_is_refused_without_being_shown(admin, url):
    problem = admin.post("/connections", {"name": "bad", "type": "mysql", "url": url}, 422)

    assert list(problem["errors"]) == ["url"] and "secret" not in str(problem)


def test_example_in_the_manual(stack, admin, postgres):
    script = blocks("docs/counters.md", "sh")[0].replace('"erp"', f'"{postgres.name}"')

    counter, job = run_shell(stack, script)

    admin.settle(job)
    admin.delete(f"/jobs/{job['id']}")
    assert value(admin, counter) == 1
