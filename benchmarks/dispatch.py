"""5,000 jobs due at once, beside 5,000 Celery tasks on the same broker and database server.

Each side has two worker processes, and is timed from before its first message to its last commit.
"""

import os
import statistics
import subprocess
import sys
import time

import psycopg

from benchmarks.many_jobs import define_polling_jobs
from benchmarks.rig import running_stack
from tests.support.stack import REPOSITORY, create_database
from tests.support.waiting import eventually

JOBS, ROUNDS = 5000, 3
SERVICES = ("gateway", "scheduler", "transfer-worker", "transfer-worker")


def wait_for(count, total):
    while count() < total:
        time.sleep(0.25)


def packhorse_rates(stack):
    define_polling_jobs(stack, JOBS)
    for _ in range(ROUNDS):
        [row] = stack.sql("WITH due AS (UPDATE steps SET next_run_at = now()) SELECT now()")
        select = "SELECT count(*), max(finished_at) FROM runs WHERE finished_at > %s AND status = 'succeeded'"
        wait_for(lambda select=select, row=row: stack.sql(select, row["now"])[0]["count"], JOBS)
        yield JOBS / (stack.sql(select, row["now"])[0]["max"] - row["now"]).total_seconds()


def celery_rates(stack, *options):
    url = create_database(stack.postgres)
    os.environ |= {"PEER_AMQP_URL": stack.rabbitmq.url, "PEER_DATABASE_URL": url, "C_FORCE_ROOT": "1"}
    from benchmarks.celery_peer import record

    command = [sys.executable, "-m", "celery", "-A", "benchmarks.celery_peer", "worker", "-c", "2", *options]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        psycopg.connect(url, autocommit=True) as database,
        subprocess.Popen(command, cwd=REPOSITORY, **quiet) as worker,
    ):
        try:
            database.execute("CREATE TABLE done (number integer, at timestamptz DEFAULT now())")
            record.delay(0)
            eventually(lambda: database.execute("TABLE done").rowcount, 60)
            for _ in range(ROUNDS):
                database.execute("TRUNCATE done")
                [began] = database.execute("SELECT now()").fetchone()
                for number in range(JOBS):
                    record.delay(number)
                wait_for(lambda: database.execute("SELECT count(*) FROM done").fetchone()[0], JOBS)
                yield (
                    JOBS
                    / (database.execute("SELECT max(at) FROM done").fetchone()[0] - began).total_seconds()
                )
        finally:
            worker.terminate()


def measure():
    """Median runs a second."""
    with running_stack(services=SERVICES) as stack:
        return {
            "Packhorse": statistics.median(packhorse_rates(stack)),
            "Celery": statistics.median(celery_rates(stack)),
            "Celery tuned": statistics.median(
                celery_rates(stack, "--prefetch-multiplier", "64", "--without-gossip")
            ),
        }


if __name__ == "__main__":
    for name, rate in measure().items():
        print(f"{name:13} {rate:.0f} a second")
