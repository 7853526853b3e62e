"""Taking a run under a lease. The claim alone decides whether an attempt may start."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from packhorse.shared import schedule
from packhorse.shared.db import runs
from packhorse.shared.db.pool import Row, Tx, one
from packhorse.shared.model import Calendar, Schedule, parse

# A finishing attempt passes its connection on at once; this is for one whose waiter went elsewhere.
_CONNECTION_RECHECK = timedelta(seconds=10)


class LeaseLost(Exception):
    """The run has been given to another attempt, so this one may record nothing."""


@dataclass(frozen=True)
class Claim:
    token: UUID
    run: Row
    job: Row
    """Empty for a connection's check."""
    step: Row
    """Empty for a check or a notice."""
    connection: Row
    """Empty if the run uses none. Its `allowed` tells whether the owner may still use it."""


def claim(tx: Tx, run_id: int, worker: str, lease: timedelta, by_agent: bool = False) -> Claim | None:
    """Begin an attempt, unless the wake-up is stale or the run must wait."""
    job = lock_job_of(tx, run_id)
    due = """SELECT *, now() FROM runs WHERE id = %s AND wakeup IS NOT NULL AND next_attempt_at <= now()
             FOR NO KEY UPDATE"""
    run = tx.execute(due, [run_id]).fetchone()
    if run is None:
        return None
    step = _step(tx, run) if run["step_id"] else {}
    if step.get("by_agent", False) != by_agent:
        return None
    if job and run["kind"] != "notice" and not _may_start(tx, job, step, run):
        return None
    connection = _connection(tx, step.get("connection_id", run["connection_id"]), job, run)
    if _is_full(tx, connection):
        runs.put_off(tx, run_id, run["now"] + _CONNECTION_RECHECK, connection["id"])
        return None
    if step:
        _restart_schedule(tx, job, step, run["now"])
    run = _begin_attempt(tx, run_id, worker, lease, connection.get("id"))
    return Claim(run["lease_token"], run, job, step, connection)


def _begin_attempt(tx: Tx, run_id: int, worker: str, lease: timedelta, connection_id: int | None) -> Row:
    begin = """
        WITH run AS (
            UPDATE runs SET status = 'running', lease_token = gen_random_uuid(),
                   lease_expires_at = now() + %s, started_at = coalesce(started_at, now()),
                   next_attempt_at = NULL, wakeup = NULL, awaits_connection = false,
                   follow_up = false, has_arrivals = false, connection_id = %s
            WHERE id = %s RETURNING *),
        attempt AS (INSERT INTO attempts (lease_token, run_id, worker) SELECT lease_token, id, %s FROM run)
        SELECT *, now() FROM run"""
    return one(tx.execute(begin, [lease, connection_id, run_id, worker]))


def begin_upload(tx: Tx, step: Row, worker: str) -> Row:
    """A pickup that begins and must end in this transaction, so it waits for no other."""
    begin = """
        WITH run AS (
            INSERT INTO runs (kind, job_id, step_id, trigger, status, lease_token, started_at,
                              next_attempt_at, wakeup)
            VALUES ('pickup', %s, %s, 'upload', 'running', gen_random_uuid(), now(), NULL, NULL) RETURNING *),
        attempt AS (INSERT INTO attempts (lease_token, run_id, worker) SELECT lease_token, id, %s FROM run)
        SELECT * FROM run"""
    return one(tx.execute(begin, [step["job_id"], step["id"], worker]))


def hold(tx: Tx, run_id: int, token: UUID) -> tuple[Row, Row]:
    """Lock the job and the run for this transaction, and return them, if the lease is still ours."""
    job = lock_job_of(tx, run_id)
    select = "SELECT *, now() FROM runs WHERE id = %s AND lease_token = %s FOR NO KEY UPDATE"
    run = tx.execute(select, [run_id, token]).fetchone()
    if run is None:
        raise LeaseLost
    return job, run


def renew(tx: Tx, run_id: int, token: UUID, lease: timedelta, bytes_in_flight: int) -> bool:
    """Extend the lease, and tell whether someone has asked to cancel the run."""
    update = """UPDATE runs SET lease_expires_at = now() + %s, bytes_in_flight = %s
                WHERE id = %s AND lease_token = %s RETURNING cancel_requested"""
    run = tx.execute(update, [lease, bytes_in_flight, run_id, token]).fetchone()
    if run is None:
        raise LeaseLost
    return bool(run["cancel_requested"])


def count_files(tx: Tx, run_id: int, files: int, size: int) -> None:
    update = "UPDATE runs SET files = files + %s, bytes = bytes + %s, bytes_in_flight = 0 WHERE id = %s"
    tx.execute(update, [files, size, run_id])


def lock_job_of(tx: Tx, run_id: int) -> Row:
    select = "SELECT *, now() FROM jobs WHERE id = (SELECT job_id FROM runs WHERE id = %s) FOR NO KEY UPDATE"
    return tx.execute(select, [run_id]).fetchone() or {}


def _step(tx: Tx, run: Row) -> Row:
    select = """
        SELECT s.*, CASE s.kind WHEN 'import' THEN i.connection_id ELSE s.connection_id END AS connection_id,
               CASE s.kind WHEN 'import' THEN i.spec ELSE s.spec END AS spec,
               EXISTS (SELECT FROM runs WHERE step_id = s.id
                       AND status IN ('running', 'retrying') AND id <> %s) AS busy
        FROM steps s JOIN jobs j ON j.id = s.job_id LEFT JOIN imports i ON i.id = j.import_id
        WHERE s.id = %s"""
    return one(tx.execute(select, [run["id"], run["step_id"]]))


def _may_start(tx: Tx, job: Row, step: Row, run: Row) -> bool:
    calendar = parse(Calendar, job["spec"])
    unbegun = run["trigger"] == "schedule" and run["status"] == "queued"
    if step and (step["busy"] or not job["active"]):
        runs.park(tx, run["id"])
    elif unbegun and schedule.has_ended(calendar, run["now"]):
        runs.cancel(tx, [run["id"]])
    elif not run["forced"] and (end := schedule.blackout_end(calendar, run["now"])):
        runs.put_off(tx, run["id"], end)
    else:
        return True
    return False


def _connection(tx: Tx, connection_id: int | None, job: Row, run: Row) -> Row:
    if connection_id is None:
        return {}
    select = """
        SELECT c.*, EXISTS (
            SELECT FROM users u WHERE u.id = %s AND (u.role = 'admin' OR u.role = 'member' AND EXISTS (
                SELECT FROM connection_users WHERE connection_id = c.id AND user_id = u.id))) AS allowed
        FROM connections c WHERE c.id = %s"""
    return tx.execute(select, [job.get("owner_id", run["user_id"]), connection_id]).fetchone() or {}


def _is_full(tx: Tx, connection: Row) -> bool:
    """A server that has stopped answering gets one attempt at a time, or its waits would fill every slot."""
    limit = 1 if connection.get("is_silent") else connection.get("spec", {}).get("max_connections")
    if limit is None:
        return False
    lock_connection(tx, connection["id"])
    live = """SELECT count(*) FROM runs
              WHERE connection_id = %s AND status = 'running' AND lease_expires_at > now()"""
    return bool(one(tx.execute(live, [connection["id"]]))["count"] >= limit)


def lock_connection(tx: Tx, connection_id: int) -> bool:
    """Serialise the attempts that take and give back a limited connection. False if it has no limit."""
    select = (
        "SELECT FROM connections WHERE id = %s AND (spec ? 'max_connections' OR is_silent) FOR NO KEY UPDATE"
    )
    return bool(tx.execute(select, [connection_id]).rowcount)


def note_silence(tx: Tx, connection_id: int, is_silent: bool) -> bool:
    """Whether that is news."""
    update = "UPDATE connections SET is_silent = %(silent)s WHERE id = %(id)s AND is_silent <> %(silent)s"
    return bool(tx.execute(update, {"silent": is_silent, "id": connection_id}).rowcount)


def others_wait(tx: Tx, kinds: Sequence[str]) -> bool:
    """Whether runs of these kinds have been due for a while, and found no free slot."""
    select = """SELECT FROM runs WHERE wakeup = 'sent' AND kind = ANY(%s)
                AND next_attempt_at < now() - interval '1 second' LIMIT 1"""
    return bool(tx.execute(select, [list(kinds)]).rowcount)


def _restart_schedule(tx: Tx, job: Row, step: Row, now: datetime) -> None:
    """An attempt that begins now serves every due time up to now."""
    moment = schedule.next_run(parse(Schedule, step["schedule"]), parse(Calendar, job["spec"]), now, now)
    tx.execute(
        "UPDATE steps SET last_started_at = now(), next_run_at = %s WHERE id = %s", [moment, step["id"]]
    )
