"""What should grow with size, and what should not: each at one size and at ten times it."""

import statistics
import time

import psutil

from benchmarks import long_history
from benchmarks.many_jobs import define_polling_jobs
from benchmarks.memory import peak_mib
from benchmarks.resuming import sha256, write_random
from benchmarks.rig import running_stack
from tests.support.places import Place
from tests.support.sshd import SftpPartner
from tests.support.waiting import eventually

DUE_RUNS, DUE_EVERY, IDLE_SECONDS = 300, "30 ms", 5


def worker_peak(stack, api, partner, size):
    write_random(source := partner.root / f"{size}/big.bin", size)
    api.run(api.job(partner.source(f"{size}/*"), targets=[partner.target(f"{size}-copy/")]))
    copy = partner.root / f"{size}-copy/big.bin"
    assert sha256(source) == sha256(copy)
    source.unlink()
    copy.unlink()
    return f"{peak_mib(stack.processes['transfer-worker'].pid):.0f} MiB"


def empty_poll(api, partner, files):
    (folder := partner.root / f"poll-{files}").mkdir()
    for number in range(files):
        (folder / f"{number}.csv").touch()
    job, seconds = api.job(partner.source(f"{folder.name}/*.csv", existing="skip")), []
    for _ in range(4):
        began = time.monotonic()
        assert api.wait(api.trigger(job))["status"] == "succeeded"
        seconds.append(time.monotonic() - began)
    return f"{statistics.median(seconds[1:]):.2f} s"


def start_delay(stack):
    due = """WITH few AS (SELECT id, row_number() OVER () AS n
                          FROM steps TABLESAMPLE BERNOULLI (10) LIMIT %s),
             due AS (UPDATE steps s SET next_run_at = now() + interval '2 s' + n * %s::interval
                     FROM few WHERE s.id = few.id)
             SELECT now()"""
    [began] = stack.sql(due, DUE_RUNS, DUE_EVERY)
    delays = """SELECT count(*), percentile_cont(0.99) WITHIN GROUP (ORDER BY started_at - due_at) AS p99
                FROM runs WHERE finished_at > %s"""
    time.sleep(11)  # So that looking does not disturb it.
    [found] = eventually(lambda: (rows := stack.sql(delays, began["now"]))[0]["count"] == DUE_RUNS and rows)
    return f"{found['p99'].total_seconds() * 1000:.0f} ms"


def idle_cpu(stack):
    tops = [
        psutil.Process(pid)
        for pid in (stack.postgres.pid, stack.rabbitmq.pid, *(p.pid for p in stack.started))
    ]

    def used():
        return sum(sum(process.cpu_times()[:4]) for top in tops for process in [top, *top.children()])

    before = used()
    time.sleep(IDLE_SECONDS)
    return f"{(used() - before) / IDLE_SECONDS:.1%} of a core"


def measure():
    """Rows of what was measured, and its figure at the two sizes."""
    with running_stack() as stack, SftpPartner(stack.folder / "partner") as server:
        api = stack.user()
        partner = Place(server.root, stack.lend(server.connection("partner"), api))
        rows = [
            (
                "worker's peak, a file of 200 MiB and of 2,000, down and up",
                *(worker_peak(stack, api, partner, n << 20) for n in (200, 2000)),
            ),
            (
                "an SFTP poll that finds nothing new, 10,000 files and 100,000",
                *(empty_poll(api, partner, n) for n in (10**4, 10**5)),
            ),
        ]
    with running_stack() as stack:
        figures = []
        for more_jobs in (10_000, 90_000):
            define_polling_jobs(stack, more_jobs)
            figures.append((start_delay(stack), idle_cpu(stack)))
        delays, idle = zip(*figures, strict=True)
    return [
        *rows,
        ("due time to start, 99th percentile, 10,000 jobs and 100,000", *delays),
        ("the idle stack with its servers, the same jobs", *idle),
        *long_history.measure(),
    ]
