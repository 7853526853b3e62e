"""Looks at the jobs that have reached a deadline, or the warning before one."""

from packhorse.shared.db import deadlines
from packhorse.shared.db.pool import Database

_BATCH = 50

# Files arrive under the job's lock, so none can slip in between the look and the notice.
_DUE = f"""
    SELECT j.* FROM deadlines d JOIN jobs j ON j.id = d.job_id WHERE d.check_at <= now() AND j.active
    ORDER BY d.check_at LIMIT {_BATCH} FOR NO KEY UPDATE OF j SKIP LOCKED"""


def watch(database: Database) -> None:
    while _review_batch(database) == _BATCH:
        pass


def _review_batch(database: Database) -> int:
    with database.transaction() as tx:
        jobs = tx.execute(_DUE).fetchall()
        for job in jobs:
            deadlines.review(tx, job)
    return len(jobs)
