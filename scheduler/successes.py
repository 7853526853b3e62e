"""Runs a job's `run_on_success`, once all the files of a pickup have been delivered and imported."""

from collections.abc import Sequence

from scheduler.isolation import together_or_singly
from shared.db.pool import Database, Tx, one
from shared.runs import locks, queueing
from shared.runs.file_states import states_of
from shared.runs.ledger import WAITING_FILES
from shared.runs.records import Trigger

_DUE = "SELECT DISTINCT job_id FROM pending_successes WHERE is_due"
_LOOK = "UPDATE pending_successes SET is_due = false WHERE job_id = %s AND is_due RETURNING *"
_FILES = """
    SELECT id FROM files WHERE run_id = %(run)s
    UNION ALL SELECT f.id FROM files arrived JOIN files f ON f.parent_id = arrived.id
    WHERE arrived.run_id = %(run)s"""
_SOME_WAIT = f"SELECT FROM ({_FILES}) f JOIN ({WAITING_FILES}) w ON w.file_id = f.id LIMIT 1"
_PROGRESS = f"""
    SELECT coalesce(bool_or(status IN ('failed', 'held', 'unconfirmed')), false) AS needs_a_person,
           coalesce(bool_or(status IN ('delivered', 'loaded')), false) AS some_went,
           coalesce(bool_or(status IN ('skipped', 'discarded')), false) AS some_were_given_up
    FROM ({_FILES}) f, LATERAL ({states_of("f.id")}) state"""


def follow_up(database: Database) -> None:
    with database.transaction() as tx:
        due = [row["job_id"] for row in tx.execute(_DUE)]
    for job_id in due:  # A transaction each, since each locks two jobs.
        together_or_singly(database, "run_on_success of job", [job_id], _follow_up)


def _follow_up(tx: Tx, job_ids: Sequence[int]) -> None:
    [job_id] = job_ids
    next_id = one(tx.execute("SELECT success_job_id FROM jobs WHERE id = %s", [job_id]))["success_job_id"]
    jobs = locks.lock_jobs(tx, [job_id, next_id or job_id])
    if jobs[job_id].success_job_id != next_id:
        return
    tx.execute("SET LOCAL jit = off")
    for pickup in tx.execute(_LOOK, [job_id]).fetchall():
        has_succeeded = next_id and _has_succeeded(tx, pickup["run_id"])
        if next_id and has_succeeded is None:
            continue
        tx.execute("DELETE FROM pending_successes WHERE run_id = %s", [pickup["run_id"]])
        if has_succeeded and jobs[next_id].active:
            queueing.trigger_job(tx, next_id, Trigger.SUCCESS, pickup["run_id"], pickup["asked_by"])


def _has_succeeded(tx: Tx, run_id: int) -> bool | None:
    """None while any of its files has yet to end. False if all of them were given up."""
    if tx.execute(_SOME_WAIT, {"run": run_id}).rowcount:
        return None
    files = one(tx.execute(_PROGRESS, {"run": run_id}))
    return None if files["needs_a_person"] else bool(files["some_went"] or not files["some_were_given_up"])
