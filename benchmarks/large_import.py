"""Typed rows, beside psql and pgloader. Run alone, it gives the worker's peak memory at two sizes."""

import random
from functools import partial
from statistics import median

import psycopg

from benchmarks import peers
from benchmarks.measuring import OURS, Result, timed_run
from benchmarks.memory import peak_mib
from benchmarks.rig import running_stack
from tests.support.api import unique
from tests.support.stack import create_database

TABLE = "id bigint, customer text, day date, quantity integer, total numeric(12, 2)"


def write_orders(path, rows):
    generator = random.Random(rows)
    with path.open("w") as file:
        file.write("id,customer,day,quantity,total\n")
        for id in range(rows):
            n = generator.randrange(10**7)
            file.write(
                f"{id},Customer {n % 9973},2026-{n % 12 + 1:02}-{n % 28 + 1:02},{n % 500},{n / 100:.2f}\n"
            )


def timed_load(url, rows, load):
    """The seconds that `load` gives for filling an empty table, and a digest of what the table then holds."""
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(f"DROP TABLE IF EXISTS orders; CREATE TABLE orders ({TABLE})")
        database.execute("CHECKPOINT")
        seconds = load()
        count, digest = database.execute("SELECT count(*), sum(hashtext(o::text)) FROM orders o").fetchone()
    assert count == rows, f"{count} rows arrived, of {rows}"
    return seconds, digest


def importer(stack, url, path, rows):
    """Imports the file once, and gives a function that times its import again."""
    api = stack.user()
    connection = stack.lend({"name": "warehouse", "type": "postgres", "url": url}, api)
    name = unique("orders")
    api.post(
        "/imports", {"name": name, "connection": connection["name"], "table": "orders", "mode": "append"}
    )
    job = api.job(**{"import": name})

    def upload():
        with path.open("rb") as content:
            api.upload(job, path.name, content)
        timed_run(api, lambda: api.runs(job, kind="import")[-1])

    timed_load(url, rows, upload)
    [file] = api.files(job)

    def reimport():
        api.post(f"/files/{file['id']}/reimport", status=202)
        return api.runs(job, kind="import")[-1]

    return partial(timed_run, api, reimport)


def measure(stack, sizes):
    url, folder = create_database(stack.postgres), stack.folder
    write_orders(path := folder / "orders.csv", sizes.rows)
    loads = {
        OURS: importer(stack, url, path, sizes.rows),
        "psql": partial(peers.psql, folder, url, path),
        "psql tuned": partial(peers.psql, folder, url, path, tuned=True),
        "pgloader": partial(peers.pgloader, folder, url, path),
        "pgloader tuned": partial(peers.pgloader, folder, url, path, tuned=True),
    }
    seconds, digests = {name: [] for name in loads}, {}
    for _ in range(sizes.rounds):
        for name, load in loads.items():
            taken, digests[name] = timed_load(url, sizes.rows, load)
            seconds[name].append(taken)
        assert len(set(digests.values())) == 1, f"The tables differ: {digests}"
    figures = {name: median(each) for name, each in seconds.items()}
    return [Result(f"import, {sizes.rows:,} rows", figures, {"psql": 0.4, "pgloader": 5})]


if __name__ == "__main__":
    with running_stack() as stack:
        url = create_database(stack.postgres)
        for rows in (10**6, 10**7):
            write_orders(path := stack.folder / "orders.csv", rows)
            seconds, _ = timed_load(url, rows, importer(stack, url, path, rows))
            peak = peak_mib(stack.processes["import-worker"].pid)
            print(f"{rows:>10,} rows  {seconds:5.1f} s  peak {peak:.0f} MiB")
            assert peak < 200
