"""Ending an attempt, and all that follows from it, in one transaction.

Every attempt ends here, a dead worker's too, so a file in the ledger always gets its follow-on runs.
"""

import random
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from packhorse.shared import retry
from packhorse.shared.db import claims, ledger, notices, runs, sightings
from packhorse.shared.db.pool import Row, Tx, one
from packhorse.shared.errors import Code, Failure
from packhorse.shared.model import Json, Retry, parse

_FINISH_EMPTY_POLLS = """
    WITH ended AS (
        UPDATE runs r SET status = 'succeeded', finished_at = now(), error = NULL, result = '{}',
               attempts_spent = attempts_spent + 1, lease_token = NULL, lease_expires_at = NULL
        WHERE id = ANY(%s) AND lease_token = ANY(%s) AND trigger = 'schedule' AND files = 0
          AND (SELECT failing_code IS NULL FROM steps WHERE id = r.step_id)
          AND (SELECT NOT (is_silent OR spec ? 'max_connections') FROM connections WHERE id = r.connection_id)
          AND (SELECT id FROM runs WHERE step_id = r.step_id AND status = 'queued') IS NULL
        RETURNING id)
    UPDATE attempts SET finished_at = now()
    WHERE run_id = ANY(ARRAY(SELECT id FROM ended)) AND finished_at IS NULL RETURNING run_id"""


def finish(tx: Tx, run_id: int, token: UUID, failure: Failure | None, result: Json | None = None) -> str:
    """Record how the attempt ended, and return the run's new status."""
    job, run = claims.hold(tx, run_id, token)
    step = tx.execute("SELECT * FROM steps WHERE id = %s", [run["step_id"]]).fetchone() or {}
    spent = run["attempts_spent"] + (0 if failure and failure.code is Code.INTERRUPTED else 1)
    status, again_at = _verdict(job, step, run, failure, spent)
    update = """
        WITH attempt AS (
            UPDATE attempts SET finished_at = now(), error = %(error)s WHERE lease_token = %(token)s)
        UPDATE runs SET status = %(status)s, error = %(error)s, result = coalesce(%(result)s, result),
               attempts_spent = %(spent)s, lease_token = NULL, lease_expires_at = NULL, bytes_in_flight = 0,
               not_before = coalesce(%(again_at)s, not_before), next_attempt_at = %(again_at)s,
               wakeup = CASE WHEN %(retrying)s THEN 'pending' END,
               finished_at = CASE WHEN NOT %(retrying)s THEN now() END
        WHERE id = %(id)s RETURNING *, now()"""
    values = {"id": run_id, "token": token, "status": status, "spent": spent, "again_at": again_at}
    values |= {"retrying": bool(again_at), "error": failure.as_json() if failure else None, "result": result}
    run = one(tx.execute(update, values))
    if status == "failed" and run["kind"] == "pickup":
        sightings.forget_lost(tx, step["id"], token)
    if step:
        _follow_on(tx, job, step, run)
    if run["connection_id"]:
        _give_back(tx, run["connection_id"], failure)
    return status


def finish_empty_polls(tx: Tx, leases: Mapping[int, UUID]) -> set[int]:
    """End those of these successful pickups from which nothing follows, and return their ids.

    Most runs are such polls. The others are left for `finish`.
    """
    claims.lock_jobs_of(tx, list(leases))
    return {run["run_id"] for run in tx.execute(_FINISH_EMPTY_POLLS, [list(leases), list(leases.values())])}


def _give_back(tx: Tx, connection_id: int, failure: Failure | None) -> None:
    code = failure.code if failure else None
    is_silent = code in (Code.TIMEOUT, Code.UNREACHABLE)
    tells_of_server = code not in (Code.INTERRUPTED, Code.CANCELLED, Code.WORKER_LOST)
    if tells_of_server and claims.note_silence(tx, connection_id, is_silent) and not is_silent:
        runs.pass_connection_on(tx, connection_id, to=None)
    elif claims.lock_connection(tx, connection_id):
        runs.pass_connection_on(tx, connection_id, to=1)


def _verdict(
    job: Row, step: Row, run: Row, failure: Failure | None, spent: int
) -> tuple[str, datetime | None]:
    if failure is None:
        return "succeeded", None
    if run["cancel_requested"]:
        return "cancelled", None
    if failure.code is Code.INTERRUPTED:
        return "retrying", run["now"]
    if not failure.code.retry or run["kind"] in ("check", "trial"):
        return "failed", None
    policy = (
        parse(Retry, job["spec"]["retry"] | (step["spec"].get("retry") or {})) if step else retry.NOTICE_RETRY
    )
    again_at = retry.next_attempt(policy, spent, run["started_at"], run["now"], random.random())
    return "retrying" if again_at else "failed", again_at


def _follow_on(tx: Tx, job: Row, step: Row, run: Row) -> None:
    ended = run["status"] != "retrying"
    if run["kind"] in ("pickup", "unpack"):
        _wake_later_steps(tx, run)
    if not ended:
        return
    runs.release_queued(tx, step["id"])
    if run["follow_up"] and step["id"] in {waiting["id"] for waiting in ledger.awaited_steps(tx, job["id"])}:
        runs.announce_arrival(tx, step, run["parent_id"])
    if run["status"] != "cancelled":
        notices.announce_outcome(tx, job, step, run)
    if run["status"] == "failed" and job["failure_job_id"]:
        remedy = runs.lock_job(tx, job["failure_job_id"])
        if remedy and remedy["active"]:
            runs.trigger(tx, runs.live_steps(tx, remedy["id"])[0], "failure", run["id"])


def _wake_later_steps(tx: Tx, run: Row) -> None:
    """Once for the attempt, not for each batch, so that one pickup makes one delivery and one mail."""
    triggered = run["trigger"] in ("manual", "failure") and run["status"] in ("succeeded", "failed")
    # An import that takes a pickup's files together waits for the whole run's end.
    batch_is_closed = (run["files"] or run["kind"] == "unpack") and run["status"] != "retrying"
    if not (run["has_arrivals"] or triggered or batch_is_closed):
        return
    for step in ledger.awaited_steps(tx, run["job_id"]):
        has_news = run["has_arrivals"] or triggered or step["kind"] == "import"
        if step["schedule"]["type"] != "on_arrival" or step["id"] == run["step_id"] or not has_news:
            continue
        if triggered:
            runs.trigger(tx, step, "arrival", run["id"], run["forced"])
        else:
            runs.announce_arrival(tx, step, run["id"], run["forced"])
