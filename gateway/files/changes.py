"""What users change in the ledger. Call these with the job's row locked, once `actions` has allowed it."""

from collections.abc import Sequence

from gateway.api.access import caller
from gateway.api.problems import Problem, invalid
from gateway.files import actions
from gateway.files.actions import JobStep
from gateway.files.trails import IS_BEING_SENT
from gateway.jobs.target_schemas import NO_RENAMING
from shared.db.pool import Row, Tx, one
from shared.definitions.steps import Target
from shared.runs import acknowledgements, queueing, skipping, stalled_steps

_GETTING_ITS_NAME = "The file may be getting its final name. Try again when its run has ended."

_LATEST_DELIVERY = f"""
    SELECT d.*, {IS_BEING_SENT} FROM deliveries d
    WHERE file_id = %s AND step_id = %s ORDER BY id DESC LIMIT 1"""
_SEND_AGAIN = """
    INSERT INTO deliveries (file_id, step_id, if_exists) VALUES (%s, %s, %s)
    ON CONFLICT (file_id, step_id) WHERE status = 'waiting'
    DO UPDATE SET if_exists = coalesce(excluded.if_exists, deliveries.if_exists) RETURNING id"""
_KEEP_NUMBER = """
    UPDATE deliveries d
    SET seq = earlier.seq, seq_period = earlier.seq_period, seq_is_final = true, named_at = earlier.named_at
    FROM deliveries earlier WHERE d.id = %s AND earlier.id = (
        SELECT max(id) FROM deliveries WHERE file_id = %s AND step_id = %s AND seq_is_final)"""
_DROP_NUMBER = "UPDATE deliveries SET seq = NULL, seq_period = NULL, seq_is_final = false WHERE id = %s"
_LOAD_AGAIN = """
    INSERT INTO loads (file_id, step_id, is_retry) SELECT unnest(%s::bigint[]), %s, %s
    ON CONFLICT (file_id) WHERE status = 'waiting'
    DO UPDATE SET is_retry = loads.is_retry AND excluded.is_retry"""
_PASS_AGAIN = """
    INSERT INTO file_steps (file_id, step_id, kind) SELECT unnest(%s::bigint[]), id, kind FROM steps
    WHERE id = %s ON CONFLICT (file_id, kind)
    DO UPDATE SET step_id = excluded.step_id, status = 'waiting', queued_at = now(), error = NULL,
                  skipped_by = NULL, finished_at = NULL"""
_SKIPPED = "status = 'skipped', skipped_by = %(user)s, finished_at = now()"
_SKIP_LOADS = f"""
    UPDATE loads l SET {_SKIPPED} WHERE file_id = ANY(%(files)s) AND status IN ('waiting', 'failed')
      AND NOT EXISTS (SELECT FROM loads WHERE file_id = l.file_id AND id > l.id)"""
_SKIP_STEP = f"UPDATE file_steps SET {_SKIPPED} WHERE file_id = %(file)s AND step_id = %(step)s"
_ATTEST = """
    UPDATE deliveries SET status = 'delivered', evidence = 'attested',
           finished_at = coalesce(finished_at, now())
    WHERE id = %s"""
_SETTLE = """
    UPDATE deliveries SET unconfirmed = NULL, phase = NULL, temp_path = NULL, rename_unknown = false,
           written = 0, resumed_at = 0, error = NULL, withdraw = withdraw AND status <> 'waiting',
           evidence = CASE WHEN status <> 'waiting' THEN evidence END
    WHERE id = %s"""
_DISMISS = """
    UPDATE acknowledgements a SET is_open = false, dismissed_by = %s FROM deliveries d
    WHERE d.id = a.delivery_id AND d.file_id = %s AND d.step_id = %s
      AND a.is_open AND a.status <> 'awaited'"""
_STILL_WAITING = """
    SELECT count(*) AS files, count(error) AS failed,
           (array_agg(error) FILTER (WHERE error IS NOT NULL))[1] AS error
    FROM deliveries WHERE step_id = %s AND status = 'waiting'"""
_IS_ITS_OUTAGE = "step_id = %(step)s AND starts_with(error->>'message', %(message)s)"
_END_OUTAGE = f"DELETE FROM outages WHERE {_IS_ITS_OUTAGE}"
_PASS_OUTAGE_ON = f"UPDATE outages SET error = %(error)s WHERE {_IS_ITS_OUTAGE}"


def hold_copies(tx: Tx, file_ids: Sequence[int]) -> None:
    """Keep retention off the files until this transaction ends."""
    select = "SELECT FROM files WHERE id = ANY(%s) AND expired_at IS NULL FOR SHARE"
    if tx.execute(select, [list(file_ids)]).rowcount < len(set(file_ids)):
        raise Problem(410, actions.NO_COPY)


def send_again(tx: Tx, file_id: int, step: JobStep, if_exists: str | None, new_seq: bool) -> None:
    """Have the file wait for the target. If it does already, only these two choices change."""
    is_numbered = queueing.get_step(tx, step.id).definition_as(Target).is_numbered
    if new_seq and not is_numbered:
        raise invalid("new_seq", "This target's path has no {seq}.")
    if is_numbered and if_exists == "rename":
        raise invalid("if_exists", f"{NO_RENAMING} Ask for new_seq instead.")
    hold_copies(tx, [file_id])
    last = _latest_delivery(tx, file_id, step.id)
    if last and last["unconfirmed"]:
        tx.execute(_SETTLE, [last["id"]])
    elif last and skipping.may_have_arrived(last) and if_exists not in (None, last["if_exists"]):
        raise Problem(409, _GETTING_ITS_NAME)
    if new_seq and last and last["status"] == "waiting" and last["seq_is_final"]:
        _drop_number(tx, last, step)
    id = one(tx.execute(_SEND_AGAIN, [file_id, step.id, if_exists]))["id"]
    if is_numbered and not new_seq and last and last["id"] != id:
        tx.execute(_KEEP_NUMBER, [id, file_id, step.id])


def _drop_number(tx: Tx, delivery: Row, step: JobStep) -> None:
    if step.is_running or (skipping.may_have_arrived(delivery) and not delivery["unconfirmed"]):
        raise Problem(409, _GETTING_ITS_NAME)
    tx.execute(_DROP_NUMBER, [delivery["id"]])


def load_again(tx: Tx, file_ids: Sequence[int], step_id: int, is_retry: bool = False) -> None:
    hold_copies(tx, file_ids)
    tx.execute(_LOAD_AGAIN, [sorted(set(file_ids)), step_id, is_retry])


def pass_again(tx: Tx, file_ids: Sequence[int], step_id: int) -> None:
    """Have the files wait for a per-file step."""
    hold_copies(tx, file_ids)
    tx.execute(_PASS_AGAIN, [sorted(set(file_ids)), step_id])


def skip_delivery(tx: Tx, file_id: int, step_id: int) -> bool:
    """False if a worker has yet to remove something at the partner."""
    delivery = _latest_delivery(tx, file_id, step_id)
    if refusal := actions.refusal_to_skip(delivery):
        raise refusal
    assert delivery
    skipping.skip(tx, delivery, caller().name)
    return delivery["phase"] is None


def skip_loads(tx: Tx, file_ids: Sequence[int]) -> None:
    tx.execute(_SKIP_LOADS, {"files": list(file_ids), "user": caller().name})


def skip_step(tx: Tx, file_id: int, step_id: int) -> None:
    tx.execute(_SKIP_STEP, {"file": file_id, "step": step_id, "user": caller().name})


def confirm(tx: Tx, delivery: Row) -> None:
    """Record a user's word that the partner has the file."""
    tx.execute(_ATTEST, [delivery["id"]])
    tx.execute(_SETTLE, [delivery["id"]])
    if delivery["status"] == "waiting":
        acknowledgements.await_answers(tx, delivery["step_id"], [delivery["id"]])


def dismiss(tx: Tx, file_id: int, step_id: int) -> None:
    tx.execute(_DISMISS, [caller().name, file_id, step_id])


def release_those_behind(tx: Tx, delivery: Row, step: JobStep) -> None:
    """Once a delivery is skipped or confirmed, its failure is not the target's, and holds nothing back.

    `delivery` is the entry as it was before.
    """
    if not delivery.get("own_error"):
        return
    rest = one(tx.execute(_STILL_WAITING, [step.id]))
    values = {"step": step.id, "message": delivery["own_error"]["message"], "error": rest["error"]}
    tx.execute(_PASS_OUTAGE_ON if rest["failed"] else _END_OUTAGE, values)
    if rest["files"] == (0 if step.is_ordered else rest["failed"]):
        return
    if step.runs_on_arrival:
        queueing.announce_arrival(tx, step.id, None)
        return
    # A target with a schedule gets only the files that its failed run owed.
    queueing.bring_retry_forward(tx, step.id)
    if (stalled := queueing.get_step(tx, step.id)).failing_code:
        stalled_steps.resume(tx, stalled)


def _latest_delivery(tx: Tx, file_id: int, step_id: int) -> Row | None:
    return tx.execute(_LATEST_DELIVERY, [file_id, step_id]).fetchone()
