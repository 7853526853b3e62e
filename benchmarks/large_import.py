"""One and ten million typed rows: the time, and the import worker's peak memory."""

import random
import time

import psycopg

from benchmarks.memory import peak_mib
from benchmarks.rig import running_stack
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


def importer(stack):
    """The URL of a new database, and a function that times a file's import into an empty table there."""
    api, url = stack.user(), create_database(stack.postgres)
    connection = stack.lend({"name": "warehouse", "type": "postgres", "url": url}, api)
    api.post(
        "/imports", {"name": "orders", "connection": connection["name"], "table": "orders", "mode": "append"}
    )
    job = api.job(**{"import": "orders"})

    def timed_import(path, rows):
        with psycopg.connect(url) as database:
            database.execute(f"DROP TABLE IF EXISTS orders; CREATE TABLE orders ({TABLE})")
        with path.open("rb") as file:
            api.upload(job, path.name, file)
        began = time.monotonic()
        run = api.runs(job, kind="import")[-1]
        while run["finished_at"] is None:
            run = api.get(f"/runs/{run['id']}", wait=60)
        seconds = time.monotonic() - began
        with psycopg.connect(url) as database:
            assert database.execute("SELECT count(*) FROM orders").fetchone() == (rows,), run
        return seconds

    return url, timed_import


if __name__ == "__main__":
    with running_stack() as stack:
        _, timed_import = importer(stack)
        for rows in (10**6, 10**7):
            write_orders(path := stack.folder / "orders.csv", rows)
            seconds, peak = timed_import(path, rows), peak_mib(stack.processes["import-worker"].pid)
            print(f"{rows:>10,} rows  {seconds:5.1f} s  peak {peak:.0f} MiB")
            assert peak < 200
