"""A job's row is the lock under which its runs change status and its files arrive.

Where a transaction locks several jobs, it locks them in the order of their ids.
"""

from collections.abc import Sequence
from dataclasses import fields

from shared.db.pool import Tx
from shared.runs.records import Job

_JOBS = f"SELECT {', '.join(column.name for column in fields(Job))} FROM jobs"


def lock_job(tx: Tx, job_id: int) -> Job | None:
    row = tx.execute(f"{_JOBS} WHERE id = %s FOR NO KEY UPDATE", [job_id]).fetchone()
    return Job.from_row(row) if row else None


def lock_jobs(tx: Tx, job_ids: Sequence[int]) -> dict[int, Job]:
    select = f"{_JOBS} WHERE id = ANY(%s) ORDER BY id FOR NO KEY UPDATE"
    return {row["id"]: Job.from_row(row) for row in tx.execute(select, [list(job_ids)])}


def lock_job_of(tx: Tx, run_id: int) -> Job | None:
    select = f"{_JOBS} WHERE id = (SELECT job_id FROM runs WHERE id = %s) FOR NO KEY UPDATE"
    row = tx.execute(select, [run_id]).fetchone()
    return Job.from_row(row) if row else None


def lock_jobs_of(tx: Tx, run_ids: Sequence[int]) -> dict[int, Job]:
    select = f"""{_JOBS} WHERE id = ANY(ARRAY(SELECT job_id FROM runs WHERE id = ANY(%s)))
                 ORDER BY id FOR NO KEY UPDATE"""
    return {row["id"]: Job.from_row(row) for row in tx.execute(select, [list(run_ids)], binary=True)}


def lock_for_failure(tx: Tx, run_id: int) -> None:
    """Lock the run's job and its `run_on_failure`. Call it before taking any other lock."""
    select = """SELECT FROM jobs WHERE id IN (
                    SELECT unnest(ARRAY[j.id, j.failure_job_id]) FROM runs r JOIN jobs j ON j.id = r.job_id
                    WHERE r.id = %s)
                ORDER BY id FOR NO KEY UPDATE"""
    tx.execute(select, [run_id])
