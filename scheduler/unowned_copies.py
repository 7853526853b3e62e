"""Removes the store's copies that no file owns.

A loose key may have been given up behind the back of a frozen writer, which makes the copy when it wakes.
So that copy is removed twice: at once, and again as a dead key, when the retention time has passed.
"""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from shared.db.pool import Database
from shared.store import Store

log = logging.getLogger(__name__)

_BATCH = 1000

_MARK_LOOSE = f"""
    WITH marked AS (
        UPDATE loose_keys SET remove_after = '-infinity', step_id = NULL WHERE key IN (
            SELECT key FROM loose_keys WHERE remove_after < now() AND key > %s
            ORDER BY key LIMIT {_BATCH} FOR UPDATE SKIP LOCKED)
        RETURNING key)
    SELECT key FROM marked ORDER BY key"""
_MAKE_DEAD = """
    WITH removed AS (DELETE FROM loose_keys WHERE key = ANY(%s) RETURNING key)
    INSERT INTO dead_keys SELECT key, now() FROM removed ON CONFLICT DO NOTHING"""
_NEXT_DEAD = f"""
    SELECT since, key FROM dead_keys WHERE since < now() - %s AND (since, key) > (%s, %s)
    ORDER BY since, key LIMIT {_BATCH}"""
_FORGET = "DELETE FROM dead_keys WHERE key = ANY(%s)"


def remove(database: Database, store: Store, keep_for: timedelta) -> None:
    """A copy that can't be removed keeps its row, and is tried again in the next pass."""
    place = datetime.min.replace(tzinfo=UTC), ""
    while dead := _next_dead(database, keep_for, place):
        place = dead[-1]
        _remove_copies(database, store, [key for _, key in dead], then=_FORGET)
    last_key = ""
    while keys := _mark_loose(database, last_key):
        last_key = keys[-1]
        _remove_copies(database, store, keys, then=_MAKE_DEAD)


def _next_dead(
    database: Database, keep_for: timedelta, after: tuple[datetime, str]
) -> list[tuple[datetime, str]]:
    with database.transaction() as tx:
        return [(row["since"], row["key"]) for row in tx.execute(_NEXT_DEAD, [keep_for, *after])]


def _mark_loose(database: Database, after: str) -> list[str]:
    with database.transaction() as tx:
        return [row["key"] for row in tx.execute(_MARK_LOOSE, [after])]


def _remove_copies(database: Database, store: Store, keys: Sequence[str], then: str) -> None:
    failures = dict(store.try_to_remove(keys))
    with database.transaction() as tx:
        tx.execute(then, [list(set(keys) - set(failures))])
    if failures:
        log.warning("Can't remove %d old copies, such as %s. %s", len(failures), *failures.popitem())
