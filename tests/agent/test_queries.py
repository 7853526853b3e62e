import sqlite3
from contextlib import closing

import pytest


@pytest.fixture
def sqlite(site):
    with closing(sqlite3.connect(site.config.with_name("erp.db"))) as database, database:
        database.execute(
            "CREATE TABLE orders AS SELECT 1 id, 'oats' item UNION SELECT 2, 'hay' UNION SELECT 3, '5%'"
        )
    return "sqlite:///erp.db"


def define(site, url, **queries):
    site.configure(
        "".join(
            f'[queries.{name}]\nurl = "{url}"\nsql = "{sql}"\ntimeout = "2s"\n'
            for name, sql in queries.items()
        )
    )


def count(api, site, counter, query, **source):
    run = api.trigger(
        api.job(
            {"type": "agent", "query": query} | source, counter=counter["name"], retry={"max_attempts": 1}
        )
    )
    site.once()
    return api.wait(run), api.get(f"/counters/{counter['id']}")["value"]


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mysql"])
def test_named_query_sets_the_counter_by_the_usual_rule(request, api, site, counter, database):
    erp = request.getfixturevalue(database)
    define(
        site,
        getattr(erp, "url", erp),
        total="select sum(id) from orders",
        some="select * from orders where item like '%a%'",
    )

    run, value = count(api, site, counter, "total")
    assert (run["kind"], run["result"]["rule"], value) == ("query", "value", 6)

    run, value = count(api, site, counter, "some")
    assert (run["result"]["rule"], value) == ("rows", 2)


def test_one_job_sends_files_and_a_count(api, site, counter, sqlite):
    site.put("a.txt")
    define(site, sqlite, all="select count(*) from orders")

    run, value = count(api, site, counter, "all", **site.source())

    assert (run["kind"], run["files"], value) == ("pickup", 1, 3)


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("select max(item) from orders", "not_a_number"),
        ("select count(*) from oats", "database_error"),
        ("delete from orders where item = 'oats'", "bad_query"),
        (
            "with recursive oats(n) as (select 1 union all select n from oats) select count(*) from oats",
            "query_timeout",
        ),
    ],
    ids=lambda value: value[:12],
)
def test_failed_query_tells_the_server_neither_sql_nor_data(api, site, counter, sqlite, sql, code):
    define(site, sqlite, bad=sql)

    run, value = count(api, site, counter, "bad")

    assert (run["error"]["code"], value) == (code, None) and "oats" not in str(run)


def test_server_cannot_have_its_own_sql_run(api, site, counter, sqlite):
    define(site, sqlite, all="select count(*) from orders")

    run, _ = count(api, site, counter, "select 1")

    assert "no query named" in run["error"]["message"]
    api.job({"type": "agent", "query": "all", "sql": "select 1"}, 422, counter=counter["name"])
