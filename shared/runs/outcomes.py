"""Ending an attempt, and all that follows from it, in one transaction.

Every attempt ends here, a dead worker's too, so a file in the ledger always gets its follow-on runs.
"""

from collections.abc import Mapping
from dataclasses import asdict
from uuid import UUID

from shared.db.pool import Tx, one
from shared.definitions import kinds
from shared.definitions.parsing import Json
from shared.errors import MOST_LISTED, Failure
from shared.pickup import seen_files, settling_files
from shared.runs import (
    connection_limits,
    fencing,
    held_back,
    holds,
    ledger,
    locks,
    logins,
    notices,
    queueing,
    stalled_steps,
    successes,
    verdicts,
)
from shared.runs.records import Job, Run, Status, Step, Trigger
from shared.scheduling import schedule

_FINISH = """
    WITH attempt AS (UPDATE attempts SET finished_at = now(), error = %(error)s WHERE lease_token = %(token)s)
    UPDATE runs SET status = %(status)s, error = %(error)s, result = coalesce(%(result)s, result),
           attempts_spent = %(spent)s, lease_token = NULL, lease_expires_at = NULL, bytes_in_flight = 0,
           not_before = coalesce(%(again_at)s, not_before), next_attempt_at = %(again_at)s,
           backoff_until = %(backoff_until)s, settle_cutoff = %(settle_cutoff)s,
           wakeup = CASE WHEN %(status)s = 'retrying' THEN 'pending' END,
           finished_at = CASE WHEN %(status)s <> 'retrying' THEN now() END
    WHERE id = %(id)s RETURNING *, now()"""
_FINISH_EMPTY_POLLS = """
    WITH ended AS (
        UPDATE runs r SET status = 'succeeded', finished_at = now(), error = NULL,
               attempts_spent = attempts_spent + 1, lease_token = NULL, lease_expires_at = NULL
        WHERE id = ANY(%s) AND lease_token = ANY(%s) AND trigger = 'schedule' AND files = 0
          AND result = '{}'
          AND (SELECT failing_code IS NULL FROM steps WHERE id = r.step_id)
          AND (SELECT NOT (is_silent OR spec ? 'max_connections') AND login_refusal IS NULL
               FROM connections WHERE id = r.connection_id)
          AND (SELECT id FROM runs WHERE step_id = r.step_id AND status = 'queued') IS NULL
        RETURNING id)
    UPDATE attempts SET finished_at = now()
    WHERE run_id = ANY(ARRAY(SELECT id FROM ended)) AND finished_at IS NULL RETURNING run_id"""


def finish(tx: Tx, run_id: int, token: UUID, failure: Failure | None, result: Json | None = None) -> str:
    """Record how the attempt ended, and return the run's new status.

    A caller that locks the job beforehand must begin with `locks.lock_for_failure`.
    """
    if failure:
        locks.lock_for_failure(tx, run_id)
    held = fencing.hold(tx, run_id, token)
    step = queueing.get_step(tx, held.run.step_id) if held.run.step_id else None
    verdict = verdicts.decide(tx, held, step, failure, result or {})
    if held.run.kind is kinds.PICKUP and result is not None:
        result = _with_earlier_remarks(result, held.run.result)
    values = {"id": run_id, "token": token, "error": failure and failure.as_json(), "result": result}
    run = Run.from_row(one(tx.execute(_FINISH, values | asdict(verdict))))
    if held.job and step:
        if run.status is Status.FAILED and run.kind is kinds.PICKUP:
            seen_files.forget_lost(tx, step.id, token)
        _follow_on(tx, held.job, step, run)
    if run.connection_id:
        connection_limits.give_back(tx, run.connection_id, failure)
        logins.note_outcome(tx, run.id, failure, held.attempt_began)
    return "waits for files to settle" if run.waits_for_files_to_settle else run.status


def _with_earlier_remarks(result: Json, earlier: Json) -> Json:
    """These are found once, so they must outlast the attempt that found them."""
    held = {"held": earlier["held"]} if "held" in earlier else {}
    return (
        held
        | result
        | {
            key: list(dict.fromkeys([*earlier[key], *result.get(key, [])]))[:MOST_LISTED]
            for key in ("unchanged", "grew")
            if key in earlier
        }
    )


def finish_empty_polls(tx: Tx, leases: Mapping[int, UUID]) -> set[int]:
    """End those of these successful pickups from which nothing follows, and return their ids.

    Most runs are such polls. The others are left for `finish`.
    """
    locks.lock_jobs_of(tx, list(leases))
    return {row["run_id"] for row in tx.execute(_FINISH_EMPTY_POLLS, [list(leases), list(leases.values())])}


def _follow_on(tx: Tx, job: Job, step: Step, run: Run) -> None:
    if run.kind.yields_files or run.kind.is_per_file:
        _wake_later_steps(tx, job, run)
    if run.kind is kinds.FILE_CHECKS:
        held_back.send_if_free(tx, job.id)
    if run.has_arrivals:
        holds.announce(tx, job, run.id)
    if job.success_job_id:
        successes.note_attempt(tx, job, run)
    if run.status is Status.RETRYING:
        return
    queueing.release_queued(tx, step.id)
    if run.follow_up and step.id in {waiting.id for waiting in ledger.awaited_steps(tx, job.id)}:
        queueing.announce_arrival(tx, step.id, run.parent_id)
    stalled_steps.note_end(tx, job, step, run)
    if run.kind is kinds.DELIVERY:
        held_back.note_end(tx, job, step, run)
    if run.status is Status.CANCELLED or _is_fruitless_resume(run):
        return
    if "settling" in run.result:
        _hand_over_settling_files(tx, job, step, run)
    notices.announce_outcome(tx, job, step, run)
    if run.status is Status.FAILED and job.failure_job_id:
        remedy = locks.lock_job(tx, job.failure_job_id)
        if remedy and remedy.active:
            queueing.trigger_job(tx, remedy.id, Trigger.FAILURE, run.id, run.asked_by)


def _is_fruitless_resume(run: Run) -> bool:
    """A later try at waiting files that got nowhere. Another will follow, so nobody is told of it."""
    failed_again = run.trigger is Trigger.RESUME and run.status is Status.FAILED and not run.files
    return failed_again and run.error is not None and run.error.may_pass


def _hand_over_settling_files(tx: Tx, job: Job, step: Step, run: Run) -> None:
    """If a scheduled time passed while this run was open, a new run comes for the files still settling."""
    due = schedule.next_run(step.schedule, job.calendar, run.started_at, run.started_at)
    if step.next_run_at and due and due <= run.now:
        update = "UPDATE steps SET next_run_at = least(next_run_at, %s) WHERE id = %s"
        tx.execute(update, [settling_files.next_look(tx, step.id), step.id])


def _wake_later_steps(tx: Tx, job: Job, run: Run) -> None:
    """Once for the attempt, not for each batch, so that one pickup makes one delivery and one mail."""
    has_ended = run.status in (Status.SUCCEEDED, Status.FAILED)
    triggered = has_ended and run.trigger in (Trigger.MANUAL, Trigger.FAILURE, Trigger.SUCCESS)
    # An import that takes a pickup's files together waits for the whole run's end.
    batch_is_closed = (run.files or run.kind.is_per_file) and run.status is not Status.RETRYING
    if not (run.has_arrivals or triggered or batch_is_closed):
        return
    for step in ledger.awaited_steps(tx, job.id):
        has_new_work = run.has_arrivals or triggered or step.kind is kinds.IMPORT
        if not step.runs_on_arrival or step.id == run.step_id or not has_new_work:
            continue
        if triggered:
            queueing.trigger(tx, step.id, Trigger.ARRIVAL, run.id, run.forced)
        else:
            queueing.announce_arrival(tx, step.id, run.id, run.forced)
