"""After a restore: what lies in mailboxes, and may have been collected or passed on since the copy."""

from collections.abc import Sequence

from gateway.api.problems import Problem
from shared.db.pool import Row, Tx
from shared.endpoints.paths import from_bytes
from shared.errors import printable
from shared.mailboxes import entries

_ENTRIES = """
    SELECT e.id, e.connection_id, c.name AS mailbox, e.path, e.size, e.sha256, e.changed_at AS since,
           j.id AS job_id, j.name AS job, s.name AS target, e.delivery_id, d.file_id
    FROM mailbox_entries e JOIN connections c ON c.id = e.connection_id
         LEFT JOIN steps s ON s.id = e.step_id LEFT JOIN jobs j ON j.id = s.job_id
         LEFT JOIN deliveries d ON d.id = e.delivery_id
    WHERE (%(job_id)s::bigint IS NULL OR j.id = %(job_id)s)"""
OFFERS = f"{_ENTRIES} AND e.state = 'offered' AND NOT e.is_marker AND d.collection = 'offered'"
# What was uploaded after the restore is new for certain.
UPLOADS = f"{_ENTRIES} AND e.state = 'uploaded' AND e.changed_at < (SELECT paused_at FROM installation)"

_MAILBOXES = "SELECT DISTINCT connection_id FROM mailbox_entries WHERE id = ANY(%s) ORDER BY 1"
_CHOSEN = f"SELECT * FROM ({OFFERS} UNION ALL {UPLOADS}) listed WHERE id = ANY(%(ids)s) ORDER BY id"
# The partner has the file, so its owner must not be told that nobody came for it.
_DROP_DEADLINES = "UPDATE deliveries SET collect_by = NULL WHERE id = ANY(%s)"


def shown(entry: Row) -> Row:
    return entry | {"path": printable(from_bytes(entry["path"]))}


def remove(tx: Tx, ids: Sequence[int]) -> list[Row]:
    """Take all of them out of their mailboxes, or none. An offered file's ready marker goes with it."""
    for mailbox in tx.execute(_MAILBOXES, [ids]).fetchall():
        entries.lock(tx, mailbox["connection_id"])
    chosen = tx.execute(_CHOSEN, {"ids": ids, "job_id": None}).fetchall()
    if others := sorted(set(ids) - {entry["id"] for entry in chosen}):
        raise Problem(
            409,
            f"The review lists no offer or upload {', '.join(map(str, others))}, so nothing was removed. "
            "If a job has just taken an upload, skip its deliveries and loads instead.",
        )
    deliveries = [entry["delivery_id"] for entry in chosen if entry["delivery_id"]]
    tx.execute(_DROP_DEADLINES, [deliveries])
    entries.remove_with_markers(tx, ids)
    return list(map(shown, chosen))
