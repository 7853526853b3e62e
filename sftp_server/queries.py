"""The SQL of a session. Each change is made under the mailbox's lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from uuid import UUID

from psycopg.types.json import Jsonb

from shared.db import guesses
from shared.db.pool import Tx, one
from shared.endpoints.paths import to_bytes
from shared.mailboxes import audit, entries
from shared.mailboxes.entries import Entry
from shared.runs.ledger import UNFINISHED_FOR

_USAGE = """
    SELECT count(*) AS entries,
           coalesce(sum(greatest(size, received)) FILTER (WHERE id <> %s), 0)::bigint AS bytes
    FROM mailbox_entries WHERE connection_id = %s AND state IN ('folder', 'partial', 'uploaded')
      AND (state <> 'folder' OR step_id IS NULL)"""
_PAGE = """SELECT * FROM mailbox_entries WHERE connection_id = %s AND is_listed AND folder = %s
           AND sha256(path) > %s ORDER BY sha256(path) LIMIT %s"""
_BELOW = """SELECT * FROM mailbox_entries WHERE connection_id = %(mailbox)s AND is_listed
            AND substr(path, 1, length(%(prefix)s)) = %(prefix)s"""
_HOLD = "is_held = true, look_at = now() + %(hold)s, reply_in_doubt = true, waits_for = NULL, step_id = NULL"
_BEGIN = """
    UPDATE mailbox_entries SET state = 'partial', writer = %s, received = 0, is_held = false,
           waits_for = NULL, step_id = NULL, changed_at = now(), look_at = now() + %s,
           size = CASE WHEN state = 'uploaded' THEN size - 1 ELSE size END
    WHERE id = %s"""
_REPORT = """UPDATE mailbox_entries SET received = %s, changed_at = now(), look_at = now() + %s
             WHERE id = %s AND writer = %s"""
_FINISH = f"""
    UPDATE mailbox_entries SET state = 'uploaded', writer = NULL, received = 0, store_key = %(key)s,
           size = %(size)s, sha256 = %(sha256)s, mtime = coalesce(%(mtime)s, now()), changed_at = now(),
           {_HOLD}
    WHERE id = %(id)s"""
_KEEP_PART = """UPDATE mailbox_entries SET store_key = %s, size = %s, mtime = now(), changed_at = now()
                WHERE id = %s AND writer = %s"""
_COLLECT = """
    UPDATE deliveries d SET collection = 'collected', collected_at = now() FROM steps s
    WHERE d.id = %s AND s.id = d.step_id AND d.collected_at IS NULL
    RETURNING s.spec->>'after_collection' = 'remove' AS removes"""
# A signature stays until it has been read too, which may be in a later session.
_REMOVE_SOON = """
    UPDATE mailbox_entries SET is_held = true, look_at = now() + %s WHERE delivery_id = %s
      AND NOT (is_marker AND size > 0 AND served <> jsonb_build_array(jsonb_build_array(0, size)))
    RETURNING id"""
_REMOVE_SIGNATURE_SOON = """
    UPDATE mailbox_entries e SET is_held = true, look_at = now() + %s FROM deliveries d, steps s
    WHERE e.id = %s AND d.id = e.delivery_id AND s.id = d.step_id AND d.collected_at IS NOT NULL
      AND s.spec->>'after_collection' = 'remove' RETURNING e.id"""


@dataclass(frozen=True)
class Usage:
    """By the partner. What is delivered to it does not count."""

    entries: int
    bytes: int


@dataclass(frozen=True)
class Content:
    key: str
    size: int
    sha256: str
    mtime: datetime | None


def usage(tx: Tx, mailbox_id: int, bytes_without: int = 0) -> Usage:
    return Usage(**one(tx.execute(_USAGE, [bytes_without, mailbox_id])))


def page(tx: Tx, mailbox_id: int, folder: str, after: str | None, limit: int) -> list[Entry]:
    """In an order that renames and new files don't disturb."""
    cursor = b"" if after is None else sha256(to_bytes(after)).digest()
    return [Entry.from_row(row) for row in tx.execute(_PAGE, [mailbox_id, to_bytes(folder), cursor, limit])]


def below(tx: Tx, mailbox_id: int, folder: str) -> list[Entry]:
    values = {"mailbox": mailbox_id, "prefix": to_bytes(folder + "/")}
    return [Entry.from_row(row) for row in tx.execute(_BELOW, values)]


def move(tx: Tx, entry_id: int, path: str) -> None:
    update = "UPDATE mailbox_entries SET path = %(path)s, folder = %(folder)s WHERE id = %(id)s"
    tx.execute(update, entries.place(path) | {"id": entry_id})


def hold(tx: Tx, entry_id: int, duration: timedelta) -> None:
    update = f"UPDATE mailbox_entries SET changed_at = now(), {_HOLD} WHERE id = %(id)s"
    tx.execute(update, {"id": entry_id, "hold": duration})


def unlist(tx: Tx, entry_id: int) -> None:
    tx.execute("UPDATE mailbox_entries SET is_listed = false WHERE id = %s", [entry_id])


def set_mtime(tx: Tx, entry_id: int, mtime: datetime) -> None:
    tx.execute("UPDATE mailbox_entries SET mtime = %s WHERE id = %s", [mtime, entry_id])


def begin_writing(tx: Tx, entry_id: int, writer: UUID) -> None:
    tx.execute(_BEGIN, [writer, UNFINISHED_FOR, entry_id])


def report_progress(tx: Tx, entry_id: int, writer: UUID, received: int) -> bool:
    """Return whether the entry is still that writer's."""
    return bool(tx.execute(_REPORT, [received, UNFINISHED_FOR, entry_id, writer]).rowcount)


def finish_upload(tx: Tx, entry_id: int, content: Content, hold: timedelta) -> None:
    tx.execute(_FINISH, vars(content) | {"id": entry_id, "hold": hold})


def holds_copy(tx: Tx, entry_id: int, key: str) -> bool:
    return bool(
        tx.execute("SELECT FROM mailbox_entries WHERE id = %s AND store_key = %s", [entry_id, key]).rowcount
    )


def keep_part(tx: Tx, entry_id: int, writer: UUID, key: str, size: int) -> bool:
    return bool(tx.execute(_KEEP_PART, [key, size, entry_id, writer]).rowcount)


def stop_writing(tx: Tx, entry_id: int, writer: UUID, remove_if_empty: bool) -> None:
    values = [entry_id, writer]
    if remove_if_empty:
        tx.execute("DELETE FROM mailbox_entries WHERE id = %s AND writer = %s AND store_key IS NULL", values)
    tx.execute("UPDATE mailbox_entries SET writer = NULL, received = 0 WHERE id = %s AND writer = %s", values)


def served(tx: Tx, entry_id: int) -> list[tuple[int, int]]:
    row = tx.execute("SELECT served FROM mailbox_entries WHERE id = %s", [entry_id]).fetchone()
    return [(start, end) for start, end in row["served"]] if row else []


def set_served(tx: Tx, entry_id: int, ranges: Sequence[tuple[int, int]]) -> None:
    tx.execute("UPDATE mailbox_entries SET served = %s WHERE id = %s", [Jsonb(list(ranges)), entry_id])


def collect(tx: Tx, delivery_id: int, hold: timedelta) -> list[int]:
    """Return the entries that are to be removed: the file and its marker, if the target says so."""
    entries.pass_markers_on(tx, [delivery_id])
    row = tx.execute(_COLLECT, [delivery_id]).fetchone()
    return (
        [each["id"] for each in tx.execute(_REMOVE_SOON, [hold, delivery_id])]
        if row and row["removes"]
        else []
    )


def collect_signature(tx: Tx, signature: Entry, hold: timedelta) -> list[int]:
    """Return it if it is to be removed, as its file has been."""
    set_served(tx, signature.id, [(0, signature.size)])
    return [each["id"] for each in tx.execute(_REMOVE_SIGNATURE_SOON, [hold, signature.id])]


def confirm_replies(tx: Tx, mailbox_id: int, entry_ids: Sequence[int]) -> None:
    entries.lock(tx, mailbox_id)
    tx.execute("DELETE FROM mailbox_entries WHERE id = ANY(%s) AND state = 'taken'", [entry_ids])
    tx.execute("UPDATE mailbox_entries SET reply_in_doubt = false WHERE id = ANY(%s)", [entry_ids])


def is_withdrawn(tx: Tx, delivery_id: int) -> bool:
    select = "SELECT FROM deliveries WHERE id = %s AND collection = 'removed'"
    return bool(tx.execute(select, [delivery_id]).rowcount)


def audit_no_room(tx: Tx, mailbox_id: int, message: str) -> None:
    """Once in each window, however often the partner tries."""
    if guesses.count(tx, "sftp no room", str(mailbox_id))["count"] == 1:
        audit.record(tx, "upload_refused", mailbox_id, {"message": message})


def end_holds(tx: Tx, entry_ids: Sequence[int]) -> None:
    update = "UPDATE mailbox_entries SET look_at = now() WHERE id = ANY(%s) AND is_held AND state <> 'taken'"
    tx.execute(update, [entry_ids])
