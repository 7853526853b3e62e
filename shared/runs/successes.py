"""The pickups after whose files a job's `run_on_success` has yet to run. The scheduler runs it.

Call these with the job's row locked.
"""

from shared.db.pool import Tx
from shared.definitions import kinds
from shared.runs.records import Job, Run, Status


def note_attempt(tx: Tx, job: Job, run: Run) -> None:
    if run.kind.takes_files:
        if run.files or run.status is Status.SUCCEEDED:
            look_again(tx, job.id)
    elif run.status is Status.SUCCEEDED and (run.files or run.kind is kinds.QUERY):
        tx.execute("INSERT INTO pending_successes VALUES (%s, %s, %s)", [run.id, job.id, run.asked_by])


def look_again(tx: Tx, job_id: int) -> None:
    """Some of the job's files may have moved on."""
    tx.execute("UPDATE pending_successes SET is_due = true WHERE job_id = %s AND NOT is_due", [job_id])
