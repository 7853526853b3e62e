"""What lies in a mailbox. A path has no slash at either end, and the top folder is the empty string."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from enum import StrEnum
from typing import Self
from uuid import UUID

from shared.db.pool import Row, Tx, one
from shared.endpoints.paths import from_bytes, to_bytes
from shared.errors import Code, FileFailure, printable

LONGEST_PATH = 1024
LONGEST_NAME = 255

_RELIST = """
    UPDATE mailbox_entries SET is_listed = true WHERE id IN (
        SELECT max(id) FROM mailbox_entries e
        WHERE connection_id = %s AND state = 'uploaded' AND NOT is_listed
          AND NOT EXISTS (SELECT FROM mailbox_entries WHERE connection_id = e.connection_id AND is_listed
                          AND folder = e.folder AND sha256(path) = sha256(e.path))
        GROUP BY path)"""
_PASS_MARKERS_ON = """
    UPDATE mailbox_entries m SET delivery_id = coalesce((
        SELECT delivery_id FROM mailbox_entries
        WHERE connection_id = m.connection_id AND marker_path = m.path AND folder = m.folder LIMIT 1
    ), delivery_id)
    WHERE delivery_id = ANY(%s) AND is_marker AND size = 0"""


class State(StrEnum):
    FOLDER = "folder"
    PARTIAL = "partial"
    """An upload that is under way, or broke off."""
    UPLOADED = "uploaded"
    OFFERED = "offered"
    TAKEN = "taken"
    """Only a note of an upload, by which the partner's retry is recognised."""


@dataclass(frozen=True)
class Entry:
    """A row of `mailbox_entries`; the schema describes the fields."""

    id: int
    state: State
    path: str
    is_listed: bool
    size: int
    sha256: str | None
    store_key: str | None
    mtime: datetime
    changed_at: datetime
    writer: UUID | None
    is_held: bool
    reply_in_doubt: bool
    delivery_id: int | None
    is_marker: bool
    """It lies beside a delivery's file: a ready marker or, if it has a size, a detached signature."""

    @classmethod
    def from_row(cls, row: Row) -> Self:
        converted: Row = row | {"state": State(row["state"]), "path": from_bytes(row["path"])}
        return cls(**{field.name: converted[field.name] for field in fields(cls)})


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def with_ancestors(folder: str) -> list[str]:
    """The outermost first, without the top folder."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:depth]) for depth in range(1, len(parts) + 1)]


def check_length(path: str) -> None:
    raw = to_bytes(path)
    if len(raw) > LONGEST_PATH or max(map(len, raw.split(b"/"))) > LONGEST_NAME:
        message = f"In a mailbox, a name may have {LONGEST_NAME} bytes, and a path {LONGEST_PATH}."
        raise FileFailure(Code.BAD_PATH, message)


def place(path: str) -> dict[str, bytes]:
    """The values of the columns `path` and `folder`."""
    return {"path": to_bytes(path), "folder": to_bytes(folder_of(path))}


def lock(tx: Tx, mailbox_id: int) -> None:
    """Take it before changing what a mailbox holds, and after the lock of any job."""
    tx.execute("SELECT pg_advisory_xact_lock(hashtextextended('packhorse mailbox', %s))", [mailbox_id])


def find(tx: Tx, mailbox_id: int, path: str) -> Entry | None:
    select = """SELECT * FROM mailbox_entries WHERE connection_id = %(mailbox)s AND is_listed
                AND folder = %(folder)s AND sha256(path) = sha256(%(path)s)"""
    row = tx.execute(select, place(path) | {"mailbox": mailbox_id}).fetchone()
    return Entry.from_row(row) if row else None


def get(tx: Tx, id: int) -> Entry | None:
    row = tx.execute("SELECT * FROM mailbox_entries WHERE id = %s", [id]).fetchone()
    return Entry.from_row(row) if row else None


def add(tx: Tx, mailbox_id: int, state: State, path: str, **columns: object) -> Entry:
    values = {"connection_id": mailbox_id, "state": state, **place(path), **columns}
    insert = f"""INSERT INTO mailbox_entries ({", ".join(values)})
                 VALUES ({", ".join(f"%({name})s" for name in values)}) RETURNING *"""
    return Entry.from_row(one(tx.execute(insert, values)))


def make_folders(tx: Tx, mailbox_id: int, folder: str, step_id: int | None = None) -> None:
    """`step_id` is the target that needs them, if the partner does not."""
    for path in with_ancestors(folder):
        if (found := find(tx, mailbox_id, path)) is None:
            add(tx, mailbox_id, State.FOLDER, path, step_id=step_id)
        elif found.state is not State.FOLDER:
            raise FileFailure(Code.REFUSED, f"{path} is a file in the mailbox, so it can't be a folder.")


def remove(tx: Tx, ids: Iterable[int]) -> None:
    """The schema then frees their copies, and marks deliveries that were never collected."""
    tx.execute("DELETE FROM mailbox_entries WHERE id = ANY(%s)", [list(ids)])


def remove_with_markers(tx: Tx, ids: Sequence[int]) -> None:
    """An offered file's signature goes too, and so does its ready marker, unless a waiting file shares it."""
    select = """SELECT delivery_id, is_marker FROM mailbox_entries
                WHERE id = ANY(%s) AND delivery_id IS NOT NULL"""
    offered = tx.execute(select, [list(ids)]).fetchall()
    pass_markers_on(tx, [each["delivery_id"] for each in offered if not each["is_marker"]])
    delete = "DELETE FROM mailbox_entries WHERE id = ANY(%s) OR (is_marker AND delivery_id = ANY(%s))"
    tx.execute(delete, [list(ids), [each["delivery_id"] for each in offered]])


def pass_markers_on(tx: Tx, delivery_ids: Sequence[int]) -> None:
    """These deliveries need no ready marker any more. One that a waiting file shares now goes with that."""
    update = """UPDATE mailbox_entries SET marker_path = NULL
                WHERE delivery_id = ANY(%s) AND marker_path IS NOT NULL"""
    if tx.execute(update, [list(delivery_ids)]).rowcount:
        tx.execute(_PASS_MARKERS_ON, [list(delivery_ids)])


def relist(tx: Tx, mailbox_id: int) -> None:
    """Where the upload that took an older one's name has gone, give that name back."""
    tx.execute(_RELIST, [mailbox_id])


def look_again(tx: Tx, connection_ids: Sequence[int | None]) -> None:
    """After an edit, have the uploads that wait there shown to the jobs anew."""
    update = """UPDATE mailbox_entries SET look_at = now() WHERE id IN (
                    SELECT id FROM mailbox_entries WHERE connection_id = ANY(%s::bigint[])
                    AND state = 'uploaded' AND NOT is_held FOR NO KEY UPDATE SKIP LOCKED)"""
    tx.execute(update, [list(connection_ids)])


def names_of_files_to_pass_on(tx: Tx, mailbox_id: int) -> str:
    """For a message: a few of the uploads that wait, and of the deliveries that are not collected."""
    select = """SELECT e.path, count(*) OVER () FROM mailbox_entries e
                LEFT JOIN deliveries d ON d.id = e.delivery_id AND NOT is_marker
                WHERE e.connection_id = %s AND (state = 'uploaded' OR d.collection = 'offered')
                ORDER BY e.id LIMIT 3"""
    rows = tx.execute(select, [mailbox_id]).fetchall()
    more = rows[0]["count"] - len(rows) if rows else 0
    return ", ".join(printable(from_bytes(row["path"])) for row in rows) + (
        f" and {more:,} more" * bool(more)
    )
