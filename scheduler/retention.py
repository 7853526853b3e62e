"""Removes the copies and the history that are older than PACKHORSE_RETENTION, and old audit entries."""

from datetime import timedelta

from scheduler import unowned_copies
from shared.db import agent_calls
from shared.db.pool import Database
from shared.mailboxes import entries
from shared.store import Store

_BATCH = 1000

_UNNEEDED = """
    NOT EXISTS (SELECT FROM deliveries d WHERE d.file_id = f.id AND d.status = 'waiting')
    AND NOT EXISTS (
        SELECT FROM deliveries d
        WHERE d.file_id = f.id AND (d.collection = 'offered' OR d.collected_at >= now() - %(keep_for)s))
    AND NOT EXISTS (
        SELECT FROM deliveries d JOIN steps s ON s.id = d.step_id
        WHERE d.file_id = f.id AND d.evidence = 'inferred' AND d.status = 'delivered' AND s.removed_at IS NULL
          AND NOT EXISTS (SELECT FROM deliveries WHERE file_id = f.id AND step_id = d.step_id AND id > d.id))
    AND NOT EXISTS (
        SELECT FROM file_steps w JOIN steps s ON s.id = w.step_id
        WHERE w.file_id = f.id AND w.status IN ('waiting', 'failed', 'held') AND s.removed_at IS NULL)
    AND NOT EXISTS (
        SELECT FROM deliveries d JOIN acknowledgements a ON a.delivery_id = d.id
        WHERE d.file_id = f.id AND a.is_open)
    AND NOT EXISTS (SELECT FROM acknowledgements WHERE answer_id = f.id AND is_open)
    AND NOT EXISTS (
        SELECT FROM signatures s JOIN file_steps w USING (file_id)
        WHERE s.signature_id = f.id AND w.status IN ('waiting', 'failed'))
    AND NOT coalesce((
        SELECT l.status IN ('waiting', 'failed') AND s.removed_at IS NULL
        FROM loads l JOIN steps s ON s.id = l.step_id
        WHERE l.file_id = f.id ORDER BY l.id DESC LIMIT 1), false)"""
_LOCK_OLD_FILES = f"""
    SELECT id FROM files f WHERE expired_at IS NULL AND arrived_at < now() - %(keep_for)s AND {_UNNEEDED}
    ORDER BY arrived_at LIMIT {_BATCH} FOR NO KEY UPDATE SKIP LOCKED"""
# Asked again under the lock, because a resend may have committed since the first statement began.
_EXPIRE = f"""
    WITH expired AS (
        UPDATE files f SET expired_at = now() WHERE id = ANY(%(ids)s) AND {_UNNEEDED}
        RETURNING id, store_key, arrived_at),
    rejected AS (DELETE FROM rejects USING loads l, expired WHERE l.id = load_id AND l.file_id = expired.id),
    collected AS (
        DELETE FROM mailbox_entries USING deliveries d, expired
        WHERE d.id = delivery_id AND d.file_id = expired.id)
    INSERT INTO dead_keys SELECT store_key, arrived_at FROM expired"""
_GIVE_UP_SAMPLES = """
    UPDATE loose_keys SET remove_after = '-infinity', preview_run_id = NULL WHERE preview_run_id IS NOT NULL
      AND NOT EXISTS (SELECT FROM runs WHERE id = preview_run_id AND finished_at IS NULL)"""
_DROP_RUNS = f"""
    DELETE FROM runs WHERE id IN (
        SELECT id FROM runs r WHERE finished_at < now() - %s
          AND NOT EXISTS (SELECT FROM runs WHERE parent_id = r.id AND finished_at IS NULL)
        LIMIT {_BATCH} FOR UPDATE SKIP LOCKED)"""
_DROP_COUNTER_HISTORY = f"""
    DELETE FROM counter_history WHERE id IN (
        SELECT id FROM counter_history h WHERE at < now() - %s
          AND EXISTS (SELECT FROM counter_history WHERE counter_id = h.counter_id AND -id < -h.id)
        LIMIT {_BATCH} FOR UPDATE SKIP LOCKED)"""
_MARK_REPLACED_LOADS = """
    UPDATE loads SET is_replaced = true WHERE id IN (
        SELECT id FROM loads l WHERE status = 'failed' AND NOT is_replaced AND finished_at < now() - %s
          AND EXISTS (SELECT FROM loads WHERE file_id = l.file_id AND id > l.id)
        FOR NO KEY UPDATE SKIP LOCKED)"""
_EMPTY_FOLDERS = """
    FROM mailbox_entries e WHERE state = 'folder' AND step_id IS NOT NULL AND changed_at < now() - %s
      AND NOT EXISTS (
          SELECT FROM mailbox_entries
          WHERE connection_id = e.connection_id AND folder = e.path AND is_listed)"""
_DROP_LOGINS = """DELETE FROM mailbox_logins WHERE started_at < now() - %s
                  AND (ended_at IS NOT NULL OR worker_id NOT IN (SELECT id FROM workers))"""
_DROP_UNMATCHED_ANSWERS = "DELETE FROM possible_answers WHERE arrived_at < now() - interval '90 days'"
_DROP_SIGHTINGS = "DELETE FROM sightings WHERE missing_since < now() - %s"
_DROP_AUDIT_ENTRIES = f"""
    DELETE FROM audit WHERE id IN (
        SELECT id FROM audit WHERE (at AT TIME ZONE 'UTC')::date < ((now() - %s) AT TIME ZONE 'UTC')::date
        LIMIT {_BATCH} FOR UPDATE SKIP LOCKED)"""


def expire_audit(database: Database, keep_for: timedelta | None) -> None:
    """A whole day at a time, so that the oldest day in the log is complete."""
    while keep_for and _execute(database, _DROP_AUDIT_ENTRIES, keep_for) == _BATCH:
        pass


def expire(database: Database, store: Store, keep_for: timedelta) -> None:
    while _expire_files(database, keep_for) == _BATCH:
        pass
    for statement in (_DROP_RUNS, _DROP_COUNTER_HISTORY):
        while _execute(database, statement, keep_for) == _BATCH:
            pass
    _execute(database, _MARK_REPLACED_LOADS, keep_for)
    _execute(database, _DROP_SIGHTINGS, keep_for)
    _execute(database, _DROP_LOGINS, keep_for)
    _execute(database, _DROP_UNMATCHED_ANSWERS)
    _drop_empty_folders(database, keep_for)
    _execute(database, "DELETE FROM agents WHERE checked_in_at < now() - %s", keep_for)
    _execute(database, agent_calls.DROP_ABANDONED)
    _execute(database, _GIVE_UP_SAMPLES)
    unowned_copies.remove(database, store, keep_for)  # Last, because a store that is away makes it slow.


def _expire_files(database: Database, keep_for: timedelta) -> int:
    with database.transaction() as tx:
        ids = [row["id"] for row in tx.execute(_LOCK_OLD_FILES, {"keep_for": keep_for})]
        return tx.execute(_EXPIRE, {"ids": ids, "keep_for": keep_for}).rowcount


def _drop_empty_folders(database: Database, keep_for: timedelta) -> None:
    """Those in mailboxes that a target made, as for each day's files."""
    with database.transaction() as tx:
        for row in tx.execute(
            f"SELECT DISTINCT connection_id {_EMPTY_FOLDERS} ORDER BY 1", [keep_for]
        ).fetchall():
            entries.lock(tx, row["connection_id"])
            tx.execute(f"DELETE {_EMPTY_FOLDERS} AND connection_id = %s", [keep_for, row["connection_id"]])


def _execute(database: Database, statement: str, *values: object) -> int:
    with database.transaction() as tx:
        return tx.execute(statement, values).rowcount
