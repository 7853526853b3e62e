"""The Prometheus series. They come from Postgres, RabbitMQ and the store, so any gateway gives the same."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import product

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from gateway.api.context import services, transaction
from gateway.operations import queries
from gateway.overview import troubles
from gateway.overview.queries.scope import EVERYTHING
from gateway.overview.troubles import Trouble
from gateway.runs.schemas import ENDED, KINDS
from shared.db import installation
from shared.db.pool import Row, now
from shared.errors import Failure

_SERVICES = ("gateway", "scheduler", "transfer-worker", "import-worker", "notifier")
# Prometheus keeps the label `job` for itself.
_JOB = ("job_id", "job_name", "owner")
_STEP = (*_JOB, "kind", "target")


class _Scrape:
    def collect(self) -> Iterator[Metric]:
        yield from _queues([queue | {"queue": queue["name"]} for queue in queries.queues()])
        with transaction() as tx:
            is_paused = installation.is_paused(tx)
            workers = Counter(worker["service"] for worker in queries.workers(tx))
            attention, moment = troubles.find(tx, EVERYTHING).troubles, now(tx)
            paused = [
                tx.execute(each).fetchall() for each in (queries.STEP_PAUSES, queries.CONNECTION_PAUSES)
            ]
            mailboxes, failed_logins = queries.mailboxes(tx), queries.failed_sftp_logins(tx)
            totals, lateness, steps, deadlines, counters = (
                tx.execute(select).fetchall()
                for select in (
                    queries.TOTALS,
                    queries.LATENESS,
                    queries.STEPS,
                    queries.DEADLINES,
                    queries.COUNTERS,
                )
            )
        yield GaugeMetricFamily("packhorse_paused", "1 while the installation is paused.", int(is_paused))
        # An installation with no mailbox needs no SFTP server, so there it is not counted as missing.
        expected = (*_SERVICES, "sftp-server") if mailboxes or workers["sftp-server"] else _SERVICES
        alive = [{"service": service, "count": workers[service]} for service in expected]
        yield _series("workers", "Processes with a fresh heartbeat.", alive, ["service"], "count")
        yield _series("schedule_lateness_seconds", "The longest wait of a due time.", lateness, [], "seconds")
        yield from _store()
        yield from _mailboxes(mailboxes, failed_logins)
        yield from _totals(totals)
        yield from _steps(steps)
        yield from _pauses(steps, *paused)
        yield _attention(attention, steps, moment)
        yield _series("job_late_seconds", "How long an expected file is overdue.", deadlines, _JOB, "seconds")
        named = ["counter", "owner"]
        yield _series("query_value", "A counter's value.", counters, named, "value")
        yield _series("query_updated_timestamp_seconds", "When it was set.", counters, named, "updated")


def exposition() -> bytes:
    return generate_latest(_Scrape())


def _queues(queues: list[Row]) -> Iterator[Metric]:
    answers = queues[0]["ready"] is not None
    yield GaugeMetricFamily("packhorse_broker_up", "1 if RabbitMQ answers.", int(answers))
    for figure, about in {
        "ready": "Messages that wait for a worker.",
        "due": "Runs that wait for a worker, by the database.",
        "running": "Runs that a worker holds.",
        "delayed": "Runs whose next attempt lies ahead.",
        "dead": "Messages in the dead queue.",
        "consumers": "Workers that have a free slot.",
        "oldest_seconds": "The longest that a due run has waited.",
    }.items():
        known = [queue for queue in queues if queue[figure] is not None]
        yield _series(f"queue_{figure}", about, known, ["queue"], figure)


def _store() -> Iterator[Metric]:
    try:
        space = services().store.space()
    except Failure:  # The other series matter all the more while the store is broken.
        return
    if space:
        yield GaugeMetricFamily("packhorse_store_size_bytes", "The size of the store's disk.", space.size)
        yield GaugeMetricFamily("packhorse_store_free_bytes", "Free space, with the reserve.", space.free)
        yield GaugeMetricFamily("packhorse_store_reserve_bytes", "Space that is left free.", space.reserve)


def _mailboxes(mailboxes: list[Row], failed_logins: int) -> Iterator[Metric]:
    about = "Recent failed SFTP logins, under any name."
    yield GaugeMetricFamily("packhorse_sftp_failed_logins", about, failed_logins)
    for name, figure, about in (
        ("sessions", "sessions", "Sessions that are connected."),
        ("failed_logins", "failed_logins", "Failed logins in the last 15 minutes."),
        ("waiting_uploads", "waiting", "Whole uploads that no job has taken."),
        ("waiting_oldest_seconds", "oldest_seconds", "The age of the oldest of them."),
        ("used_bytes", "used", "Bytes that count towards the quota."),
        ("quota_bytes", "quota", "The quota."),
        ("overdue_files", "overdue", "Offered files that are past their collect_within."),
    ):
        yield _series(f"mailbox_{name}", about, mailboxes, ["mailbox"], figure)


def _totals(totals: list[Row]) -> Iterator[Metric]:
    """Every series begins at 0, or `increase` would miss its first rise."""
    found = {(row["kind"], row["status"]): row for row in totals}
    rows = [
        found.get((kind, status), {"kind": kind, "status": status, "runs": 0, "files": 0, "bytes": 0})
        for kind, status in product((*KINDS, "notice"), ENDED)
    ]
    moving = [row for row in rows if row["kind"] in ("pickup", "delivery", "import")]
    yield _series("runs_total", "Runs that have ended.", rows, ["kind", "status"], "runs")
    yield _series("files_total", "Files of the runs that have ended.", moving, ["kind", "status"], "files")
    yield _series("bytes_total", "Bytes of the runs that have ended.", moving, ["kind", "status"], "bytes")


def _steps(steps: list[Row]) -> Iterator[Metric]:
    for outcome, figure in (("success", "succeeded"), ("failure", "failed")):
        about = f"When a run of this step last {figure}; 0 if none has."
        yield _series(f"job_last_{outcome}_timestamp_seconds", about, steps, _STEP, figure)
    fed = [step | {"files": step["files"] or 0} for step in steps if step["kind"] not in ("pickup", "query")]
    yield _series("backlog_files", "Files that wait for this step.", fed, _STEP, "files")
    yield _series("backlog_oldest_seconds", "The age of the oldest of them.", fed, _STEP, "oldest_seconds")


def _pauses(steps: list[Row], of_steps: list[Row], connections: list[Row]) -> Iterator[Metric]:
    by_id = {pause["id"]: pause for pause in of_steps}
    stopped = [step | by_id[step["id"]] for step in steps if step["id"] in by_id]
    about = "How long a paused connection or target has stopped this step."
    yield _series("job_paused_seconds", about, stopped, (*_STEP, "has_end"), "seconds")
    about = "How long this connection has been paused."
    yield _series("connection_paused_seconds", about, connections, ("connection", "has_end"), "seconds")


def _attention(found: list[Trouble], steps: list[Row], moment: datetime) -> Metric:
    """A step may have two troubles of one status, and then the older counts."""
    by_id, ages = {step["id"]: step for step in steps}, dict[tuple[int, str], float]()
    for each in found:
        if each.step_id in by_id and each.step_id and each.since:
            key = each.step_id, each.status
            ages[key] = max(ages.get(key, 0), (moment - each.since).total_seconds())
    rows = [by_id[id] | {"status": status, "seconds": age} for (id, status), age in ages.items()]
    about = "How long this step has needed attention."
    return _series("job_attention_seconds", about, rows, (*_STEP, "status"), "seconds")


def _series(name: str, about: str, rows: Iterable[Row], labels: Sequence[str], figure: str) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"packhorse_{name}", about, labels=labels)
    for row in rows:
        family.add_metric([str(row[label]) for label in labels], float(row[figure]))
    return family
