"""Makes a mailbox's finished uploads into its jobs' files.

The SFTP server does this as soon as a session lets go of an upload. The scheduler does it for a session that
is still busy or whose server has died, and after an edit.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from shared.db.pool import Tx
from shared.errors import printable
from shared.mailboxes import audit, entries, layout
from shared.mailboxes.entries import Entry
from shared.mailboxes.layout import Taker
from shared.mailboxes.readiness import Plan
from shared.process.presence import worker_name
from shared.runs import claims, ledger, outcomes
from shared.runs.ledger import NewFile
from shared.runs.records import Job

RETRY_KNOWN_FOR = timedelta(hours=12)
# An edit brings the next look forward. This covers a new day's {date}, and a change of an owner's role.
_LOOK_EVERY = timedelta(minutes=1)

_LOCK_JOBS = """SELECT * FROM jobs WHERE id IN (
                    SELECT job_id FROM steps WHERE connection_id = %s AND kind = 'pickup')
                ORDER BY id FOR NO KEY UPDATE"""
# An upload must not overtake the one that it replaced: it may be a newer version, or a retry of that one.
_END_HOLDS = """
    UPDATE mailbox_entries e SET is_held = false
    WHERE connection_id = %s AND state = 'uploaded' AND is_held
      AND (look_at <= now() OR NOT is_listed AND EXISTS (
        SELECT FROM mailbox_entries WHERE connection_id = e.connection_id AND state = 'uploaded'
        AND path = e.path AND changed_at > e.changed_at AND (NOT is_held OR look_at <= now())))"""
_REMOVE_EXPIRED = """DELETE FROM mailbox_entries
                     WHERE connection_id = %s AND state <> 'uploaded' AND look_at <= now()"""
_UPLOADS = """SELECT * FROM mailbox_entries WHERE connection_id = %s AND state IN ('uploaded', 'partial')
              ORDER BY changed_at, id"""
_LEAVE_WAITING = """
    UPDATE mailbox_entries SET waits_for = %(reason)s, step_id = %(step)s, look_at = now() + %(again)s
    WHERE id = ANY(%(ids)s) AND (look_at <= now() OR waits_for IS DISTINCT FROM %(reason)s)"""
_NOTES = "SELECT * FROM mailbox_entries WHERE connection_id = %s AND state = 'taken'"
_KEEP_AS_NOTES = """
    UPDATE mailbox_entries SET state = 'taken', is_listed = false, store_key = NULL, look_at = now() + %s
    WHERE id = ANY(%s) AND state = 'uploaded'"""


def hand_over(tx: Tx, mailbox_id: int) -> None:
    """Also removes the entries whose time is up. Call it before taking any other lock."""
    jobs = {row["id"]: Job.from_row(row) for row in tx.execute(_LOCK_JOBS, [mailbox_id])}
    entries.lock(tx, mailbox_id)
    tx.execute(_REMOVE_EXPIRED, [mailbox_id])
    tx.execute(_END_HOLDS, [mailbox_id])
    uploads = [Entry.from_row(row) for row in tx.execute(_UPLOADS, [mailbox_id])]
    plan = Plan(layout.read(tx, mailbox_id), uploads)
    for taker, ready in plan.ready:
        if taker.job_id in jobs:  # Else the job is newer than our locks, and the next pass serves it.
            _take(tx, mailbox_id, jobs[taker.job_id], taker, ready)
            entries.remove(tx, plan.spent_markers(taker, ready))
    for (reason, step_id), ids in plan.waiting.items():
        tx.execute(_LEAVE_WAITING, {"reason": reason, "step": step_id, "again": _LOOK_EVERY, "ids": ids})


def _take(tx: Tx, mailbox_id: int, job: Job, taker: Taker, uploads: Sequence[Entry]) -> None:
    notes = [Entry.from_row(row) for row in tx.execute(_NOTES, [mailbox_id])]
    in_doubt = {(note.path, note.sha256): note.id for note in notes}
    files = []
    for upload in uploads:
        assert upload.sha256 and upload.store_key
        # These bytes came under this name before, and the partner may not have heard that they did.
        if in_doubt.pop((upload.path, upload.sha256), None):
            audit.record(tx, "repeat", mailbox_id, {"path": printable(upload.path), "sha256": upload.sha256})
        else:
            path, mtime = upload.path.removeprefix(taker.folder).lstrip("/"), upload.mtime.timestamp()
            files.append(
                NewFile(path, upload.size, mtime, upload.sha256, upload.store_key, None, upload.changed_at)
            )
        if upload.reply_in_doubt:
            in_doubt[upload.path, upload.sha256] = upload.id
    for batch in _batches(files):
        run_id, token = claims.begin_upload(tx, taker.step_id, worker_name())
        ledger.record_files(tx, job, run_id, batch)
        outcomes.finish(tx, run_id, token, None)
    # Only now, because an entry that lets go of a copy that no file owns has it removed.
    tx.execute(_KEEP_AS_NOTES, [RETRY_KNOWN_FOR, list(in_doubt.values())])
    entries.remove(tx, {each.id for each in [*notes, *uploads]} - set(in_doubt.values()))


def _batches(files: Sequence[NewFile]) -> Iterator[list[NewFile]]:
    """A run's files may be loaded as one snapshot, so a name that comes again begins another run."""
    batch: dict[str, NewFile] = {}
    for file in files:
        if file.path in batch:
            yield list(batch.values())
            batch = {}
        batch[file.path] = file
    if batch:
        yield list(batch.values())
