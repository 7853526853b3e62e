"""Lends connections, so that jobs go on when their owner, or their owner's role, changes."""

from collections.abc import Sequence

from gateway.audit import trail
from shared.db.accounts import may_use_connection
from shared.db.pool import Row, Tx, one
from shared.mailboxes import entries

_NEEDED = """
    SELECT connection_id FROM steps
    WHERE job_id = ANY(%(jobs)s) AND removed_at IS NULL AND connection_id IS NOT NULL
    UNION SELECT connection_id FROM job_webhooks WHERE job_id = ANY(%(jobs)s)
    UNION SELECT connection_id FROM job_checkers WHERE job_id = ANY(%(jobs)s)
    UNION SELECT connection_id FROM imports WHERE id = ANY(%(imports)s)"""
_OF_OWNER = """SELECT ARRAY(SELECT id FROM jobs WHERE owner_id = %(id)s AND deleted_at IS NULL) AS jobs,
                      ARRAY(SELECT id FROM imports WHERE owner_id = %(id)s) AS imports"""
_LACKING = f"""
    SELECT id, name FROM connections c
    WHERE id = ANY(%(ids)s) AND NOT {may_use_connection("c.id", "%(user)s", "%(role)s")} ORDER BY id"""
_USERS = """SELECT ARRAY(SELECT u.name FROM connection_users JOIN users u ON u.id = user_id
                         WHERE connection_id = %s ORDER BY u.name) AS users"""


def needed_by(tx: Tx, job_ids: Sequence[int], import_ids: Sequence[int]) -> list[int]:
    return [row["connection_id"] for row in tx.execute(_NEEDED, {"jobs": job_ids, "imports": import_ids})]


def needed_by_all_of(tx: Tx, owner_id: int) -> list[int]:
    owned = one(tx.execute(_OF_OWNER, {"id": owner_id}))
    return needed_by(tx, owned["jobs"], owned["imports"])


def lacking(tx: Tx, connection_ids: Sequence[int], user: Row) -> list[Row]:
    """Those of the connections that the user or team may not use."""
    return tx.execute(_LACKING, {"ids": connection_ids, "user": user["id"], "role": user["role"]}).fetchall()


def lend(tx: Tx, connections: Sequence[Row], user: Row, reason: str) -> None:
    for connection in connections:
        tx.execute("UPDATE connections SET version = version + 1 WHERE id = %s", [connection["id"]])
        before = one(tx.execute(_USERS, [connection["id"]]))
        tx.execute(
            "INSERT INTO connection_users VALUES (%s, %s) ON CONFLICT DO NOTHING",
            [connection["id"], user["id"]],
        )
        changes = trail.changes_between(before, one(tx.execute(_USERS, [connection["id"]])))
        trail.record(tx, "edit", "connection", connection, changes, reason=reason)
    entries.look_again(tx, [connection["id"] for connection in connections])
