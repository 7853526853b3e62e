import pytest


def test_upsert_updates_inserts_and_lets_the_last_row_win(bench):
    bench.table("id integer, name text, kept text DEFAULT 'new'")
    bench.database.execute("INSERT INTO t VALUES (1, 'old', 'mine'), (9, 'other', 'mine')")

    rows = bench.load("id,name\n1,first\n2,two\n01,last\n", mode="upsert", key=["ID"])

    assert sorted(rows) == [(1, "last", "mine"), (2, "two", "new"), (9, "other", "mine")]
    assert (bench.result["rows_loaded"], bench.result["duplicate_keys"]) == (3, 1)


def test_upsert_rejects_an_empty_key_and_what_the_database_refuses(bench):
    bench.table("a text, b text, n integer CHECK (n > 0), PRIMARY KEY (a, b)")

    rows = bench.load("a,b,n\nx,y,1\nx,,2\nx,z,-3\nx,y,4\n", mode="upsert", key=["a", "b"], max_rejects=2)

    assert (rows, [reject.line for reject in bench.rejects], bench.result["duplicate_keys"]) == (
        [("x", "y", 4)],
        [3, 4],
        1,
    )


@pytest.mark.parametrize("content", ["id\n2\nx\n", "id\n"], ids=["bad last row", "only a header"])
def test_replace_that_fails_keeps_the_old_rows(bench, content):
    bench.table("id integer")
    bench.load("id\n1\n")

    bench.error(content, mode="replace")

    assert bench.load("id\n3\n", mode="replace") == [(3,)]


def test_rows_that_the_database_refuses_are_rejects(bench):
    bench.table("id integer PRIMARY KEY, code varchar(3) NOT NULL")
    rows = [f"{n},ok" for n in range(60_000)]
    bad = {5: "4,ok", 30_000: "30000,toolong", 30_001: "30001,", 59_999: "99999999999,ok"}
    content = "id,code\n" + "".join(f"{bad.get(n, row)}\n" for n, row in enumerate(rows))
    assert "Line 7: The database refused the row: duplicate key" in bench.error(content, max_rejects=3)

    assert len(bench.load(content, max_rejects=4)) == 59_996
    assert [(reject.line, reject.text.strip()) for reject in bench.rejects] == [
        (n + 2, text) for n, text in bad.items()
    ]


def test_file_of_bad_rows_is_given_up_soon_after_the_limit(bench):
    bench.table("id integer CHECK (id < 0)")

    bench.error("id\n" + "1\n" * 500_000, max_rejects=5)

    assert len(bench.rejects) == 105
