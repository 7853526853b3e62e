"""Hands over the uploads that no SFTP server has, and tells owners of files that nobody has collected."""

from collections.abc import Sequence
from itertools import groupby

from scheduler.isolation import together_or_singly
from shared.db.pool import Database, Tx
from shared.endpoints.paths import from_bytes
from shared.errors import MOST_LISTED, printable
from shared.mailboxes.handover import hand_over
from shared.runs import locks, notices
from shared.runs.notice_types import CollectionNotice, UncollectedFile

_DUE = "SELECT DISTINCT connection_id FROM mailbox_entries WHERE look_at <= now()"
_IS_OVERDUE = "d.collect_by <= now() AND d.collected_at IS NULL AND NOT d.uncollected_told"
_JOBS = f"SELECT DISTINCT job_id FROM deliveries d JOIN steps s ON s.id = d.step_id WHERE {_IS_OVERDUE}"
_TAKE = f"""
    WITH told AS (
        UPDATE deliveries d SET uncollected_told = true FROM steps s, files f
        WHERE s.id = d.step_id AND f.id = d.file_id AND s.job_id = %s AND {_IS_OVERDUE}
        RETURNING s.name AS target, f.id, f.name, d.path, d.collection, d.collect_by,
                  EXISTS (SELECT FROM deliveries WHERE file_id = f.id AND step_id = s.id AND id > d.id
                          AND status <> 'skipped') AS was_resent)
    SELECT * FROM told WHERE NOT was_resent ORDER BY target, id"""


def hand_over_uploads(database: Database) -> None:
    with database.transaction() as tx:
        due = [row["connection_id"] for row in tx.execute(_DUE)]
    for mailbox_id in due:  # A transaction each, since each locks its own jobs.
        together_or_singly(database, "mailbox", [mailbox_id], lambda tx, ids: hand_over(tx, ids[0]))


def report_uncollected(database: Database) -> None:
    with database.transaction() as tx:
        job_ids = sorted(row["job_id"] for row in tx.execute(_JOBS))
    together_or_singly(database, "uncollected files of job", job_ids, _report)


def _report(tx: Tx, job_ids: Sequence[int]) -> None:
    for job in filter(None, [locks.lock_job(tx, id) for id in job_ids]):
        for target, group in groupby(tx.execute(_TAKE, [job.id]).fetchall(), lambda row: row["target"]):
            rows = [] if job.deleted_at else list(group)
            files = [
                UncollectedFile(
                    id=row["id"],
                    name=row["name"],
                    path=printable(from_bytes(row["path"])),
                    collection=row["collection"],
                )
                for row in rows
            ]
            for start in range(0, len(files), MOST_LISTED):
                listed, due_at = files[start : start + MOST_LISTED], rows[start]["collect_by"]
                notices.announce_error(
                    tx, job, None, CollectionNotice(target=target, due_at=due_at, files=listed)
                )
