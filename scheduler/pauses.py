"""Wakes what has waited for a paused connection or target.

A pause ends in many ways: by a resume, by its time, or by an edit that takes another connection or route. So
this asks what is still stopped, and no edit has to remember to wake anything.
"""

from shared.db.pool import Database
from shared.runs import pauses

# A run between two attempts meets no claim, but its time towards `give_up_after` must stand still too.
_NOTE_WAITS = f"""
    UPDATE runs SET paused_since = now() WHERE id IN (
        SELECT id FROM runs r
        WHERE wakeup IS NOT NULL AND status = 'retrying' AND paused_since IS NULL AND {pauses.stops("r")}
        FOR NO KEY UPDATE SKIP LOCKED)"""
# The claim parks again those that wait for another reason too.
_WAKE = f"""
    UPDATE runs SET {pauses.END_WAIT}, not_before = greatest(not_before, now()),
           next_attempt_at = CASE wakeup WHEN 'parked' THEN greatest(not_before, now())
                                  ELSE next_attempt_at END,
           wakeup = CASE wakeup WHEN 'parked' THEN 'pending' ELSE wakeup END
    WHERE id IN (
        SELECT id FROM runs r WHERE paused_since IS NOT NULL AND (wakeup IS NULL OR NOT {pauses.stops("r")})
        FOR NO KEY UPDATE SKIP LOCKED)"""
_SHOW_UPLOADS = f"""
    UPDATE mailbox_entries SET look_at = now() WHERE id IN (
        SELECT id FROM mailbox_entries
        WHERE waits_for = 'pause' AND state = 'uploaded' AND NOT is_held AND look_at > now()
          AND connection_id <> ALL({pauses.STOPPED_CONNECTION_IDS})
        FOR NO KEY UPDATE SKIP LOCKED)"""


def follow(database: Database) -> None:
    with database.transaction() as tx:
        for statement in (_NOTE_WAITS, _WAKE, _SHOW_UPLOADS):
            tx.execute(statement)
