"""Turns faults of Packhorse and its database into failed runs, of which the job's owner hears."""

import logging
from uuid import uuid4

from shared.db.pool import Database, DatabaseBusy, DatabaseError, Tx, one
from shared.definitions import kinds
from shared.definitions.kinds import Kind
from shared.errors import Code, Failure
from shared.runs import locks, notices, outcomes, queueing
from shared.runs.notice_types import RunNotice

log = logging.getLogger(__name__)

_BEGIN = """
    WITH run AS (
        UPDATE runs SET status = 'running', lease_token = %(token)s, started_at = coalesce(started_at, now()),
                        next_attempt_at = NULL, wakeup = NULL, awaits_connection = false
        WHERE id = %(id)s AND status IN ('queued', 'retrying') AND next_attempt_at <= now() RETURNING id)
    INSERT INTO attempts (lease_token, run_id, worker) SELECT %(token)s, id, %(worker)s FROM run"""
_RECORD_UNLESS_RECENT = """
    INSERT INTO runs (kind, job_id, step_id, trigger, params, status, error, started_at, finished_at,
                      next_attempt_at, wakeup)
    SELECT %(kind)s, job_id, id, 'schedule', %(params)s, 'failed', %(error)s, now(), now(),
           NULL, NULL
    FROM steps s WHERE id = %(step)s AND NOT EXISTS (
        SELECT FROM runs WHERE job_id = s.job_id AND step_id = s.id AND params = %(params)s
          AND finished_at > now() - interval '1 hour')
    RETURNING id"""
_SAME_FAILURES = "SELECT count(*) FROM attempts WHERE run_id = %s AND error->>'message' = %s"

_FREE_CONFLICTS = 3


def as_failure(error: Exception, context: str = "") -> Failure:
    if isinstance(error, DatabaseError):
        code, cause = Code.OWN_DATABASE_ERROR, f"Packhorse's own database answered: {error}."
    else:
        code, cause = Code.INTERNAL, f"Unexpected {type(error).__name__}."  # Its text may hold a secret.
    return Failure(code, f"{context} {cause}".lstrip())


def give_up_claim(database: Database, run_id: int, worker: str, error: Exception) -> None:
    """Spend an attempt of a run whose claim raised, so that its retry policy ends it in time.

    After a deadlock or a lock timeout the run just stays due, and is offered again.
    """
    if isinstance(error, DatabaseBusy):
        log.warning("Can't claim run %d yet: %s", run_id, error)
        return
    log.error("Can't claim run %d", run_id, exc_info=error)
    try:
        with database.transaction() as tx:
            locks.lock_for_failure(tx, run_id)
            token = uuid4()
            if tx.execute(_BEGIN, {"id": run_id, "token": token, "worker": worker}).rowcount:
                outcomes.finish(tx, run_id, token, as_failure(error, "The run could not start."))
    except Exception:
        log.exception("Can't record that against run %d", run_id)


def report_schedule(tx: Tx, step_id: int, error: Exception) -> None:
    step = queueing.get_step(tx, step_id)
    failure = as_failure(error, "The schedule could not start a run.")
    _report(tx, step.job_id, step_id, step.kind, "schedule.failed", failure)


def report_deadline(tx: Tx, job_id: int, error: Exception) -> None:
    failure = as_failure(error, "The job's deadline could not be checked.")
    _report(tx, job_id, queueing.live_steps(tx, job_id)[0].id, kinds.CHECK, "deadline.failed", failure)


def _report(tx: Tx, job_id: int, step_id: int, kind: Kind, event: str, failure: Failure) -> None:
    """Record the fault as a failed run, at most once an hour."""
    job = locks.lock_job(tx, job_id)
    values = {"step": step_id, "kind": kind.name, "params": {"fault": event}, "error": failure.as_json()}
    row = tx.execute(_RECORD_UNLESS_RECENT, values).fetchone()
    if job and row:
        notices.announce_error(tx, job, row["id"], RunNotice(event=event))


def judge_conflict(tx: Tx, run_id: int, failure: Failure) -> Failure:
    """A run's first few deadlocks or lock timeouts spend no attempt. Later ones do, or it might never end."""
    earlier = one(tx.execute(_SAME_FAILURES, [run_id, failure.message]))["count"]
    return Failure(Code.INTERRUPTED, failure.message) if earlier < _FREE_CONFLICTS else failure
