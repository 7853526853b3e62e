"""Deliveries that await a partner's answer. The scheduler matches the two.

Call these with the row of the delivering job locked.
"""

from collections.abc import Sequence

from psycopg.types.json import Jsonb

from shared.db.pool import Row, Tx
from shared.definitions import layer_names
from shared.definitions.matching import answer_patterns
from shared.definitions.parsing import Json, parse
from shared.definitions.steps import Target
from shared.endpoints.paths import from_bytes
from shared.errors import printable

STATUSES = ("rejected", "overdue", "awaited", "accepted")
"""The most urgent first."""
ADVICE = {
    "rejected": "Read the partner's answer. Then resend the file, or send a corrected one and dismiss this.",
    "overdue": "Check that the job which picks up the answers runs, and ask the partner whether it has the "
    "file. If no answer will come, dismiss this. Do not resend a file that the partner may have.",
}

_TARGET = "SELECT spec FROM steps WHERE id = %s AND answer_job_id IS NOT NULL AND removed_at IS NULL"
_DELIVERIES = "SELECT id, path, seq FROM deliveries WHERE id = ANY(%s)"
_AWAIT = """
    INSERT INTO acknowledgements AS a (
        delivery_id, step_id, answer_job_id, names, rejected_names, has_wildcard, due_at)
    SELECT d.id, d.step_id, %(job)s, names, rejected_names, %(has_wildcard)s, d.finished_at + %(within)s
    FROM jsonb_to_recordset(%(rows)s) AS new (id bigint, names text[], rejected_names text[])
    JOIN deliveries d USING (id)
    ON CONFLICT (delivery_id) DO UPDATE SET
        answer_job_id = excluded.answer_job_id, names = excluded.names, due_at = excluded.due_at,
        rejected_names = excluded.rejected_names, has_wildcard = excluded.has_wildcard,
        status = CASE WHEN a.status = 'overdue' AND excluded.due_at > now() THEN 'awaited'
                      ELSE a.status END"""
_CLOSE_EARLIER = """
    UPDATE acknowledgements a SET is_open = false FROM deliveries new, deliveries earlier
    WHERE new.id = ANY(%s) AND (earlier.file_id, earlier.step_id) = (new.file_id, new.step_id)
      AND earlier.id < new.id AND a.delivery_id = earlier.id AND a.is_open"""
# An answer may have come before the delivery was recorded.
_LOOK_AGAIN = """
    UPDATE possible_answers SET is_due = true WHERE job_id = %s AND NOT is_due
      AND arrived_at >= (SELECT min(began_at) FROM deliveries WHERE id = ANY(%s))"""
# One that has been accepted may yet be rejected.
_ANSWERABLE = """
    SELECT delivery_id FROM acknowledgements WHERE step_id = %s
      AND (is_open AND answer_id IS NULL OR status = 'accepted' AND due_at > now() - interval '90 days')"""
_STOP_WAITING = """
    DELETE FROM acknowledgements WHERE step_id = ANY(%s) AND is_open AND status = 'awaited'"""


def await_answers(tx: Tx, step_id: int, delivery_ids: Sequence[int]) -> None:
    """For deliveries that have been made, if their target has an `acknowledgement`."""
    if _expect(tx, step_id, delivery_ids):
        tx.execute(_CLOSE_EARLIER, [list(delivery_ids)])


def _expect(tx: Tx, step_id: int, delivery_ids: Sequence[int]) -> bool:
    step = tx.execute(_TARGET, [step_id]).fetchone() if delivery_ids else None
    if step is None:
        return False
    ids, target = list(delivery_ids), parse(Target, step["spec"])
    wanted = target.acknowledgement
    assert wanted
    values = {
        "job": wanted.job,
        "within": wanted.within,
        "has_wildcard": "*" in wanted.name + (wanted.rejected_name or ""),
        "rows": Jsonb([_names(target, delivery) for delivery in tx.execute(_DELIVERIES, [ids])]),
    }
    tx.execute(_AWAIT, values)
    tx.execute(_LOOK_AGAIN, [wanted.job, ids])
    return True


def _names(target: Target, delivery: Row) -> Json:
    assert target.acknowledgement
    path = printable(from_bytes(delivery["path"]))
    suffix = layer_names.suffix(target.pack)
    return {
        "id": delivery["id"],
        "names": answer_patterns(target.acknowledgement.name, path, suffix, delivery["seq"]),
        "rejected_names": answer_patterns(
            target.acknowledgement.rejected_name, path, suffix, delivery["seq"]
        ),
    }


def follow_edit(tx: Tx, step_id: int) -> None:
    """Have the deliveries that could still be answered go by the target's new `acknowledgement`."""
    _expect(tx, step_id, [row["delivery_id"] for row in tx.execute(_ANSWERABLE, [step_id])])


def stop_waiting(tx: Tx, step_ids: Sequence[int]) -> None:
    """For targets that no longer expect answers. What has been rejected or is overdue stays on record."""
    tx.execute(_STOP_WAITING, [list(step_ids)])
    update = "UPDATE acknowledgements SET is_open = false WHERE step_id = ANY(%s) AND is_open"
    tx.execute(update, [list(step_ids)])
