"""Times /metrics and the lists with 100,000 and then 1,000,000 runs in history, and a month's report."""

import statistics
import time
from itertools import product

import psutil

from benchmarks.memory import peak_mib
from benchmarks.rig import running_stack

# One job is the member's and ran only at first; 199 are another's. One run in a thousand fails.
# One ends every 30 seconds, so a million take most of a year.
GROW = """
    WITH ids AS (SELECT array_agg(id ORDER BY id) AS steps FROM steps),
    new AS (
        INSERT INTO runs (kind, job_id, step_id, trigger, status, wakeup, next_attempt_at,
                          finished_at, files, parent_id)
        SELECT s.kind, s.job_id, s.id, 'manual', CASE WHEN n %% 997 = 0 THEN 'failed' ELSE 'succeeded' END,
               NULL, NULL, timestamptz '2025-01-01Z' + n * interval '30 s', 1, n - 1
        FROM ids, generate_series(%s::int, %s) n,
             LATERAL (SELECT * FROM steps
                      WHERE id = steps[CASE WHEN n <= 30000 THEN 1 + n %% 2 ELSE 3 + n %% 398 END]) s
        ORDER BY n RETURNING *),
    tried AS (INSERT INTO attempts (lease_token, run_id, worker) SELECT gen_random_uuid(), id, 'w' FROM new),
    asked AS (
        INSERT INTO audit (user_id, user_name, action, resource, resource_id, changes, details, at)
        SELECT 1, 'script', 'trigger', 'job', job_id, '{}', '{}', finished_at FROM new WHERE kind = 'pickup')
    INSERT INTO files (job_id, run_id, name, path, size, sha256, store_key, arrived_at)
    SELECT job_id, id, 'orders.csv', '', 1, '', '', finished_at FROM new WHERE kind = 'pickup'"""
PERIODS = (
    "since=2025-01-05&until=2025-02-05",
    "since=2025-01-20",
    "until=2025-01-20T12:00",
    "until=2024-01-01",
)
# A million delivered files in March, over all the jobs.
MONTH = """
    WITH ids AS (SELECT array_agg(id) AS jobs FROM jobs),
    new AS (
        INSERT INTO files (job_id, run_id, name, path, size, sha256, store_key, arrived_at)
        SELECT jobs[1 + n %% cardinality(jobs)], n, n || '.csv', '', n,
               encode(sha256(int4send(n)), 'hex'), '', timestamptz '2025-03-01Z' + n * interval '2.592 s'
        FROM ids, generate_series(%s::int, %s) n RETURNING *)
    INSERT INTO deliveries (file_id, step_id, status, evidence, path, finished_at)
    SELECT new.id, s.id, 'delivered', 'confirmed', convert_to('in/' || new.name, 'UTF8'), arrived_at
    FROM new JOIN steps s ON s.job_id = new.job_id AND s.kind = 'delivery'"""


def combinations(path, **choices):
    for values in product(*([None, *options] for options in choices.values())):
        yield f"{path}?" + "&".join(f"{name}={v}" for name, v in zip(choices, values, strict=True) if v)


def milliseconds(api, url):
    def once():
        began = time.perf_counter()
        api.http.get(url).raise_for_status()
        return 1000 * (time.perf_counter() - began)

    return min(once() for _ in range(3))


def define_jobs(stack):
    callers = {"admin": stack.admin, "quiet member": stack.user(), "busy member": stack.user()}
    (root := stack.folder / "partner").mkdir()
    users = [api.user["name"] for api in callers.values() if api.user]
    stack.admin.post("/connections", {"name": "c", "type": "local", "root": str(root), "users": users})
    for owner in ["quiet member"] + ["busy member"] * 199:
        callers[owner].job(targets=[{"name": "bank", "connection": "c", "path": "in/"}])
    return callers


def time_calls():
    """Each call's milliseconds, by caller and URL, at the two sizes."""
    with running_stack(services=["gateway"]) as stack:
        callers = define_jobs(stack)
        lists = [
            *combinations(
                "/runs", job_id=[1], kind=["delivery"], status=["failed", "cancelled"], target=["bank"]
            ),
            "/runs?parent_id=5",
            "/runs?cursor=50000",
            *combinations("/files", job_id=[1], name=["orders.csv", "none"], run_id=[2]),
            *combinations("/jobs", search=["job"], connection=["c"]),
            "/overview/jobs?id=1&id=2",
        ]
        audits = combinations(
            "/audit", user=["admin", "script"], action=["create"], resource=["job"], resource_id=[1]
        )
        calls = [
            *product(callers, lists),
            *product(["admin"], [f"{stack.url}/metrics", "/queues", "/workers", *audits]),
        ]
        histories = [call for call in calls if call[1].startswith(("/runs?", "/files?", "/audit?"))]
        calls += [(who, f"{url}&{period}") for (who, url), period in product(histories, PERIODS)]
        times = []
        for start, end in ((0, 100_000), (100_000, 1_000_000)):
            for low in range(start, end, 2000):
                stack.sql(GROW, low + 1, low + 2000)
            stack.sql("ANALYZE")
            times.append({(who, url): milliseconds(callers[who], url) for who, url in calls})
        return times


def time_reports():
    """The seconds and the gateway's peak in MiB, for three days' 100,000 files and a month's 1,000,000."""
    with running_stack(services=["gateway"]) as stack:
        define_jobs(stack)
        for low in range(0, 1_000_000, 5000):
            stack.sql(MONTH, low, low + 4999)
        stack.sql("ANALYZE")
        auditor, figures = stack.user("auditor"), []
        workers = psutil.Process(stack.processes["gateway"].pid).children()
        for until, files in (("2025-03-04", 100_000), ("2025-04-01", 1_000_000)):
            began = time.monotonic()
            with auditor.http.stream("GET", f"/files?format=csv&since=2025-03-01&until={until}") as reply:
                assert sum(piece.count(b"\n") for piece in reply.iter_bytes()) == 1 + files
            figures.append((time.monotonic() - began, max(peak_mib(worker.pid) for worker in workers)))
        return figures


def measure():
    """Rows of what was measured, and its figure at the two sizes."""
    times = time_calls()

    def lists(with_period):
        for each in times:
            chosen = [
                ms
                for (_, url), ms in each.items()
                if "metrics" not in url and url.endswith(PERIODS) == with_period
            ]
            yield f"{statistics.median(chosen):.0f} ms, {max(chosen):.0f} ms"

    return [
        ("the API's lists, median and slowest, 100,000 runs and 1,000,000", *lists(with_period=False)),
        ("the same lists with `since` or `until`", *lists(with_period=True)),
        (
            "`/metrics`, the same runs",
            *(f"{ms:.0f} ms" for each in times for (_, url), ms in each.items() if "metrics" in url),
        ),
        (
            "a CSV report and the gateway's peak, 100,000 files and 1,000,000",
            *(f"{seconds:.0f} s, {peak:.0f} MiB" for seconds, peak in time_reports()),
        ),
    ]
